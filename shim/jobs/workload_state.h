/* shim/jobs/workload_state.h: what the files behind shim/jobs/workload.h share. */
#pragma once

#include "shim/jobs/workload.h"

#define WORKLOAD_JOB_UID KUEUE "job-uid"
/* The priority that monoq last wrote, by which it knows one that someone else has set. */
#define WORKLOAD_PRIORITY MONOQ "priority"
/* Why monoq has set `active` to false. */
#define WORKLOAD_DEACTIVATION MONOQ "deactivated-because"
/* The reason of a Workload that waits for its turn or for room. Its message is not kept up to date,
 * since that would rewrite every waiting Workload whenever a count changes. */
#define WORKLOAD_PENDING "Pending"

enum { WORKLOAD_POD_SETS_MAX = 18 };

struct priority_class_ref {
    atom_t name;      /* NULL if there is no class. */
    bool is_of_kueue; /* It is a WorkloadPriorityClass rather than a PriorityClass. */
};

/* The facts that the Workloads of a sweep have in common, which then share one copy. */
struct workload_common {
    atom_t queue, deactivation;
    /* If it has Kueue's finalizer, the list of its other ones; else NULL. */
    struct tree *other_finalizers;
    struct tree *checks; /* The status's admissionChecks, or NULL if there are none. */
    struct priority_class_ref priority_class;
    int32_t priority;
    uint32_t set_count;
    enum kind owner_kind;
    int64_t generation, max_execution_s;
    bool is_active, has_set_priority, is_reserved, is_finished, is_terminating;
    bool has_label;
    bool is_of_kueue; /* Kueue made it, and monoq did not. */
};

/* A Workload as it was last seen. */
struct kueue_workload {
    struct object object;
    struct workload_facts {
        const struct workload_common *common;
        atom_t owner_name, owner_uid; /* As in `struct owner_reference`. */
        uint64_t sets_hash;           /* See workload_hash_pod_sets. */
        /* The parts of the status that monoq writes. They are kept as JSON, which is smaller than a
         * tree and is shared by Workloads that began to wait together. */
        atom_t status;
    } facts;
    struct job *job;             /* NULL unless it is that job's Workload. */
    struct dependency *on_owner; /* Set while it has no job. */
};

/* What a job has only once it is deactivated, backs off, or has its pods watched. */
struct workload_progress {
    struct job *job;
    atom_t deactivation; /* Why monoq deactivates the job, until its Workload says so. */
    int64_t requeue_ms;  /* The end of its back-off, or 0. */
    struct timer timer;  /* Has the job reviewed again. */

    /* shim/jobs/pods_ready.c */
    struct readiness {
        enum { PODS_UNWATCHED, PODS_STARTING, PODS_READY, PODS_RECOVERING } phase;
        int32_t timeouts;
        int64_t since_ms, timed_out_ms;
    } readiness;
};

/* It lasts from a write until nothing more needs writing; see shim/jobs/workload_writer.c. */
struct workload_writing {
    struct job_workload *own;
    uint64_t sent; /* A hash of the last write, which is not sent again until `retry` fires. */
    struct timer retry;
    atom_t fault; /* Why the last write failed, or NULL. */
    uint8_t failures;
    bool is_in_flight;
};

/* What a job keeps, whether or not its Workload exists. */
struct job_workload {
    struct job *job;
    struct kueue_workload *seen; /* NULL until the Workload is seen. */
    bool was_queued;             /* This process has seen the job go through a LocalQueue. */
    bool had_quota;              /* The job had a reservation when last looked at. */
    bool lost_quota;             /* It has lost a reservation that its Workload still shows. */
    bool trims_templates;        /* The API server has refused the whole templates. */
    struct work_mark unsent;     /* In one of the two worklists of shim/jobs/workload_writer.c. */
    struct workload_progress *progress; /* NULL until workload_progress_ensure. */

    /* shim/jobs/workload_writer.c */
    uint64_t inputs;                  /* A hash of all that the Workload was last made from. */
    struct workload_writing *writing; /* Or NULL. */
};

/* It is empty for a job that has made none. */
static inline const struct workload_progress *workload_progress(const struct job_workload *own)
{
    static const struct workload_progress none;
    return own->progress ? own->progress : &none;
}

/* Why the last write failed, or NULL. `own` may be NULL. */
static inline atom_t workload_fault(const struct job_workload *own)
{
    return own && own->writing ? own->writing->fault : NULL;
}

/* A write that a job needs. Whoever takes it frees the body. */
struct workload_write {
    enum verb verb;
    enum kind kind;
    const char *name, *subresource; /* A creation has its name in the body. */
    struct tree *body;              /* NULL if nothing needs writing. */
};

/* shim/jobs/workload.c */
struct job_workload *job_workload_ensure(struct job *job);
struct workload_progress *workload_progress_ensure(struct job_workload *own);
/* Returns the LocalQueue that the job goes through or asks for, or NULL. */
atom_t workload_local_queue(const struct job *job);
/* Whether the Workload is inactive, or is about to be made so. */
bool workload_is_deactivated(const struct job_workload *own);
/* Evicts the job if it has quota and may be evicted now. Returns whether it did. */
bool workload_evict(struct shim *shim, struct job *job, const char *reason, const char *cause);
/* Has the job reviewed again at that time. Each review cancels this. */
void workload_wake_at(struct shim *shim, struct job_workload *own, int64_t at_ms);

static inline bool job_has_quota(const struct job *job)
{
    return job->stage == JOB_QUOTA_RESERVED || job->stage == JOB_ADMITTED;
}

static inline bool workload_can_describe(const struct job *job)
{
    return job->sets.count && job->sets.count <= WORKLOAD_POD_SETS_MAX;
}

/* shim/jobs/workload_spec.c */
/* Kueue's name for the job's Workload. The caller frees it. */
char *workload_name(const struct job *job);
/* Returns `name`, or if that is too long, its start and a hash, as Kueue does. Takes over `name`.
 */
char *workload_shorten_name(char *name);
/* A pod set's name in the letters that a Workload allows. */
struct pod_set_name {
    char text[64];
} workload_pod_set_name(const char *name);
/* Returns a new object that `owner` controls. */
struct tree *workload_new_object(const struct shim *shim, enum kind kind, const char *name,
                                 const struct object *owner);
/* Returns what a Workload holds of one of job_templates, as a new tree. */
struct tree *workload_template(const struct tree *pod);
/* Hashes the counts, and those fields of the templates that the API server stores unchanged. */
uint64_t workload_hash_pod_sets(const struct tree *pod_sets);
struct priority_class_ref workload_priority_class(const struct shim *shim, const struct job *job);
/* Whether someone has set the Workload's priority since the job last changed its class. */
bool workload_overrides_priority(const struct shim *shim, const struct job *job);
struct tree *workload_manifest(const struct shim *shim, const struct job *job);
/* Whether the spec needs a change that Kueue's definition forbids while quota is reserved. */
bool workload_spec_is_locked(const struct job *job);
/* Returns NULL if the metadata and the spec are up to date. */
struct tree *workload_spec_patch(const struct shim *shim, const struct job *job);

/* shim/jobs/workload_status.c */
/* How many of the set's pods have quota, which includes those that an elastic job has added. */
int64_t workload_admitted_count(const struct job *job, const struct job_set *set);
/* Returns `status.admission` as a new tree. The job must have quota. */
struct tree *workload_admission(const struct shim *shim, const struct job *job);
/* Whether the job waits only for its turn or for room; see WORKLOAD_PENDING. */
bool workload_is_pending(const struct job *job);
/* Returns NULL if the status is up to date. */
struct tree *workload_status_patch(const struct shim *shim, const struct job *job);
/* Returns the condition if it has this status, and otherwise NULL. */
const struct tree *condition_with(const struct tree *status, const char *type, const char *value);
/* Reads a number or a time that monoq or a controller wrote. A bad or absent one gives 0. */
int64_t status_number(const struct tree *map, const char *key);
int64_t status_time(const struct tree *map, const char *key);

/* shim/jobs/workload_writer.c */
/* Has the job's Workload compared with what it should be. */
void workload_queue(struct shim *shim, struct job_workload *own);
struct workload_write workload_deletion(const struct object *object);
/* Lets the last write be sent again. */
void workload_forget_sent(struct job_workload *own);
void workload_stop_writing(struct shim *shim, struct job_workload *own);
/* Returns the version in which the kind is served, or NULL if it is not. */
const char *workload_served_version(const struct shim *shim, enum kind kind);
/* Says why the job's Workload or its requests cannot be written, if that is so. */
void workload_describe_fault(const struct shim *shim, const struct job *job,
                             struct buffer *message);
