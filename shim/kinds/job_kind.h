/* shim/kinds/job_kind.h: the kinds of job, as rows of one table. A row says how to read a job's pod
 * sets, how to suspend it and how to tell that it has ended. The scheduler, the webhook and the
 * embedded cluster all go by it, so it works on trees and knows nothing of any of them. */
#pragma once

#include "base/doc/faults.h"
#include "base/k8s/labels.h"
#include "shim/seam.h"

/* The most pods are those of all sets together, in one group. */
enum { JOB_POD_SETS_MAX = 64, JOB_PODS_MAX = 150000, JOB_GROUPS_MAX = 150000 };

/* Pods of one job that are made from one template. */
struct job_pod_set {
    char *name; /* As in Kueue's Workload: "main", or the role. Unique in its job. */
    /* `{metadata, spec}` as the operator will make the pod, with the containers and the labels that
     * it adds. It is a copy that keeps the lines of the original. */
    struct tree *pod;
    char *source;  /* The path of the template in the job, for messages about `pod`. */
    int64_t count; /* How many the operator makes. It may be 0. */
    int64_t
        least; /* How many must start together: `count`, or less under Volcano's minAvailable. */
    int64_t min_count; /* Under partial admission, the least that `count` may be cut to; else 0. */
    int64_t completions; /* The successes that end the set, in sum; -1 if any first success does. */
    bool comes_later;    /* Some or all are made only after other pods are bound or Ready. */
    /* The operator keeps these pods in one topology domain, by rules that only the pods get. */
    struct job_exclusion {
        char *level;        /* NULL if it does not. */
        const char *label;  /* Other pods with this label are kept out of the domain. */
        int64_t slice_size; /* Each run of so many has a domain; or 0 for one domain in all. */
        size_t group;       /* If not 0, the two sets with this number share their domain. */
    } exclusion;
};

struct job_layout {
    VEC(struct job_pod_set) pod_sets;
    int64_t groups;    /* The pod sets describe one of this many groups, each admitted by itself. */
    bool is_elastic;   /* The job is expected to change its counts while it runs. */
    bool uses_runtime; /* Its templates come from another object, so they need the lookup. */
};

typedef VEC(const struct tree *) lent_trees_t;

/* Lends another object that a job refers to, such as a TrainJob's runtime, or returns NULL. */
struct job_lookup {
    const struct tree *(*find)(void *context, enum kind kind, const char *namespace,
                               const char *name);
    void *context;
    /* Appends a namespace's LimitRanges, or the PriorityClasses. Only pod_apply_defaults uses it.
     */
    void (*list)(void *context, enum kind kind, const char *namespace, lent_trees_t *found);
};

/* Reads the pod sets from the job's `metadata` and `spec`, with upstream's defaults. Returns false,
 * with a fault that names the field, if the job is unreadable, is over a limit, or refers to an
 * object that is missing. Clear the layout either way. With a NULL `lookup`, the sets that other
 * objects would give are left out. */
bool job_layout_read(enum kind kind, const struct tree *job, const struct job_lookup *lookup,
                     struct faults *faults, struct job_layout *layout);
void job_layout_clear(struct job_layout *layout);
/* Warns of what job_layout_read would find without other objects. These are no errors, since such a
 * job only waits. */
void job_layout_check(enum kind kind, const struct tree *job, struct faults *faults);

/* What is cheap to read on every update. Its texts are borrowed from the tree. */
struct job_state {
    enum job_ending { JOB_NOT_ENDED, JOB_SUCCEEDED, JOB_FAILED } ending;
    /* How this very object can be kept from making pods. */
    enum job_control {
        JOB_CANNOT_SUSPEND, /* Such as a LeaderWorkerSet, or a RayJob that it would fail. */
        JOB_SUSPENDS,
        JOB_WAITS_FOR_POD_GROUP, /* Volcano's Job makes no pods while its PodGroup is Pending. */
    } control;
    /* If this object cannot be suspended but its kind can, what to change; else NULL. */
    const char *obstacle;
    bool is_suspended;          /* For Volcano's Job, this means that a person has aborted it. */
    bool keeps_successes;       /* Pods that have succeeded do not run again after a suspension. */
    bool has_other_manager;     /* `managedBy` names another controller, so no pod appears here. */
    const char *queue;          /* One that its spec names, as Volcano's Job does; or NULL. */
    const char *priority_class; /* One that its spec names for the whole job; or NULL. */
};

struct job_state job_state_read(enum kind kind, const struct tree *job);
/* Returns the names of the pod sets that the status says have succeeded whole, each between spaces;
 * or NULL. Their pods may be long gone. The caller drops it. */
atom_t job_finished_sets(enum kind kind, const struct tree *job);
/* Writes the status that the kind's operator would. Does nothing for a kind that never ends. */
void job_write_ending(enum kind kind, struct tree *job, enum job_ending ending);
/* The dotted path of the kind's suspend field, such as "spec.runPolicy.suspend", or NULL. */
const char *job_suspend_path(enum kind kind);
/* Sets that field, which the kind must have, in a job or a patch of one. */
void job_write_suspend(enum kind kind, struct tree *job, bool suspended);
/* Whether partial admission lowers this batch Job's completions along with its parallelism. */
bool job_cuts_completions(const struct tree *job);
/* Removes from a batch Job the fields that have no bearing on its layout, or have their default. */
void batch_job_trim(struct tree *job);

#define JOB_GROUP_LABEL "leaderworkerset.sigs.k8s.io/group-index"

/* Where a pod belongs in the topmost job above it. Its texts are borrowed from `labels`. */
struct job_place {
    const char *pod_set; /* NULL if the labels do not name it; see job_pod_likeness. */
    const char *group;   /* NULL unless the kind has groups. */
    bool is_outside;     /* It is in no set, and may have to run while the job is suspended. */
};

struct job_place job_place_of(enum kind kind, const labels_t *labels);
/* Whether a pod that is below a pod of such a job is the job's own, as a Spark executor is. */
bool job_launches(enum kind kind, const labels_t *labels);
/* For a pod whose place names none of its job's sets, as in an AppWrapper: it belongs to a set
 * for which this is highest. `of_set` are the labels of the set's `pod`. */
int64_t job_pod_likeness(const labels_t *of_set, const labels_t *of_pod);
