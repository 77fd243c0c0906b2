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
    bool is_wrapped; /* The job at hand is a component of an AppWrapper. */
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

struct job_kind {
    const char *suspend; /* NULL if the kind has no such field. */
    /* A job whose `managed_by` is set to anything but `manager` is another controller's. */
    const char *managed_by, *manager;
    const char *queue, *priority_class;
    /* The field whose value tells how the job ended. If it is NULL, the words are types of
     * conditions. The lists end with NULL, and may be NULL. */
    const char *phase;
    const char *const *succeeded, *const *failed;
    const char *pod_set_label;        /* Its value names a pod's set. */
    const struct pod_set_rule *rules; /* They end with one that has no `template`. May be NULL. */
    /* These three do what the columns cannot say, after those have been applied. Each may be NULL.
     */
    void (*read)(struct layout_reader *reader, const struct tree *job);
    void (*amend_state)(const struct tree *job, struct job_state *state);
    void (*amend_place)(const labels_t *labels, struct job_place *place);
};

const struct job_kind *job_kind_row(enum kind kind);

/* Adds the job's pod sets to the layout. */
void layout_read_row(struct layout_reader *reader, const struct job_kind *row,
                     const struct tree *job);
/* Adds a set of `count` pods that must all start and succeed, and lends it until the next call.
 * `template` may be NULL for a pod that the caller builds, and `at` is the place for messages.
 * Returns NULL, with a fault, if the job is then over a limit. */
struct job_pod_set *layout_add(struct layout_reader *reader, const struct tree *at,
                               const char *name, const struct tree *template, int64_t count);
/* Like layout_add, for the template at `path` in `holder`, which must have a container. */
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

/* Does nothing if `set` or `value` is NULL. */
void pod_set_label(struct job_pod_set *set, const char *key, const char *value);
/* Reads a boolean, and takes anything else as false. */
bool job_flag(const struct tree *map, const char *path);

#define JOB_SET_LABEL "jobset.sigs.k8s.io/replicatedjob-name"

/* batch.c */
void batch_job_read(struct layout_reader *reader, const struct tree *job);
void job_set_read(struct layout_reader *reader, const struct tree *job);
