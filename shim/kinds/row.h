/* shim/kinds/row.h: a row of the table of job kinds, and what the readers of pod sets share. It is
 * private to this folder. Paths are dotted, and start at the job unless a comment says otherwise.
 */
#pragma once

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/kinds/job_kind.h"

struct layout_reader {
    struct faults *faults;
    const struct job_lookup *lookup;
    struct job_layout *layout;
    const char *namespace;
    const char *wrapper; /* The name of the AppWrapper whose component is being read, or NULL. */
    size_t first;        /* The index of the first pod set of the job or component at hand. */
    size_t copied_size;
    /* For each set, the `holder` or `at` that it was added with. */
    const struct tree *holders[JOB_POD_SETS_MAX];
};

/* Says where the templates and the counts of one or more pod sets are. */
struct pod_set_rule {
    /* The list or map whose items are pod sets, or NULL for a single set. With it, the other paths
     * start at the item. */
    const char *each;
    /* The name of a single set. With `each`, the path of the name; NULL means the item's key. */
    const char *name;
    const char *template, *count; /* Without a `count` there are always `default_count` pods. */
    int64_t default_count;
    bool is_optional; /* Without its template there is no such set. */
    bool comes_later;
};

typedef void job_reader(struct layout_reader *reader, const struct tree *job);
typedef void job_state_amender(const struct tree *job, struct job_state *state);
typedef void job_place_amender(const labels_t *labels, struct job_place *place);

struct job_kind {
    const char *suspend; /* NULL if the kind has no such field. */
    /* A job whose `managed_by` is set to anything but `manager` is another controller's. */
    const char *managed_by, *manager;
    const char *queue, *priority_class;
    bool keeps_successes;
    /* The field whose value tells how the job ended. If it is NULL, the words are types of
     * conditions. The lists end with NULL, and may be NULL. */
    const char *phase;
    const char *const *succeeded, *const *failed;
    const char *set_statuses;         /* A list that counts each set's Jobs, as JobSet's does. */
    const char *pod_set_label;        /* Its value names a pod's set. */
    const char *launched_label;       /* Those of its pods that another of them owns have it. */
    const struct pod_set_rule *rules; /* They end with one that has no `template`. May be NULL. */
    /* These three do what the columns cannot say, after those have been applied. Each may be NULL.
     */
    job_reader *read;
    job_state_amender *amend_state;
    job_place_amender *amend_place;
};

const struct job_kind *job_kind_row(enum kind kind);
const struct job_kind *configured_row(enum kind kind);

/* Adds the job's pod sets to the layout. */
void layout_read_row(struct layout_reader *reader, const struct job_kind *row,
                     const struct tree *job);
/* Adds a set of `count` pods that must all start and succeed, and lends it until the next call.
 * `template` may be NULL for a pod that the caller builds, and `at` is the place for messages.
 * Returns NULL, with a fault, if the job is then over a limit. */
struct job_pod_set *layout_add(struct layout_reader *reader, const struct tree *at,
                               const char *name, const struct tree *template, int64_t count);
/* Like layout_add, for the template at `path` in `holder`, which must have a container. An
 * empty path means the holder itself. */
struct job_pod_set *layout_add_template(struct layout_reader *reader, const struct tree *holder,
                                        const char *path, const char *name, int64_t count);
/* These follow a path, and record a fault where a value has the wrong type. */
struct tree *layout_map(struct layout_reader *reader, const struct tree *map, const char *path);
struct tree *layout_maps(struct layout_reader *reader, const struct tree *map, const char *path);
const char *layout_text(struct layout_reader *reader, const struct tree *map, const char *path);
bool layout_flag(struct layout_reader *reader, const struct tree *map, const char *path);
/* Returns 0 to INT32_MAX, or the fallback, so that the product of two cannot overflow. */
int64_t layout_count(struct layout_reader *reader, const struct tree *map, const char *path,
                     int64_t fallback);

/* Merges a map into the map at `path` in `to`, as a strategic merge patch does: lists of named
 * items merge by name, and other values replace. `patch` may be NULL. */
void layout_merge(struct layout_reader *reader, struct tree *to, const char *path,
                  const struct tree *patch);

/* These two do nothing if `set` or `value` is NULL. */
void pod_set_label(struct job_pod_set *set, const char *key, const char *value);
void pod_set_field(struct job_pod_set *set, const char *key, const char *value);
/* Says that the set's pods are numbered from 1, as Kueue's webhook does. `set` may be NULL. */
void pod_set_number_from_one(struct job_pod_set *set);
/* Appends copies of a list's items to the list `key` of the pod's spec. */
void pod_set_append(struct job_pod_set *set, const char *key, const struct tree *list);
/* Reads a boolean, and takes anything else as false. */
bool job_flag(const struct tree *map, const char *path);

#define JOB_SET_LABEL "jobset.sigs.k8s.io/replicatedjob-name"
#define KUBEFLOW_JOB_LABEL "training.kubeflow.org/job-name"
#define RAY_GROUP_LABEL "ray.io/group"
#define SPARK_ROLE_LABEL "spark-role"
#define VOLCANO_TASK_LABEL "volcano.sh/task-spec"

/* The functions that the rows name. Each is in the file of its kind. */
job_reader batch_job_read, job_set_read, ray_cluster_read, ray_job_read, ray_service_read,
    kubeflow_job_read, mpi_job_read, train_job_read, spark_application_read, leader_worker_set_read,
    app_wrapper_read, volcano_job_read;
job_state_amender ray_job_amend_state, volcano_job_amend_state;
job_place_amender ray_amend_place, ray_job_amend_place, leader_worker_set_amend_place;
