/* shim/apps/job.h: all that the shim keeps for a job of any kind, and how a pod finds its job. The
 * files in shim/jobs/ change it. */
#pragma once

#include "shim/apps/application.h"
#include "shim/apps/related_objects.h"
#include "shim/kinds/job_kind.h"

#define SUSPENSION MONOQ "suspension"
#define ADMISSION MONOQ "admission"

/* What few pod sets have. */
struct job_set_rare {
    atom_t updates; /* What its admission checks add to its pods, as JSON; or NULL. */
    /* These four are as in a pod's facts. */
    pod_pvcs_t pvcs;
    struct pod_claims *claims;
    atom_t node;
    bool gated;
    bool comes_later;
    bool lacks_class;    /* Its PriorityClass or RuntimeClass is missing. */
    struct pod *volumes; /* See shim/volumes/pod_volumes.h; NULL until the core needs it. */
    struct claim_user *claim_user; /* See shim/devices/claim_user.h. */
};

/* One pod set, as read and then given the API server's defaults. */
struct job_set {
    atom_t name;
    uint64_t hash; /* Of its template, which job_templates gives. */
    /* Those of a pod's facts that every template has too. */
    struct template_facts {
        const labels_t *labels;
        struct pod_common *common;
    } facts;
    int32_t count, least, min_count, completions;
    struct job_set_rare *rare; /* Or NULL. */
};

/* For reading. It gives zeros if the set has none. */
static inline const struct job_set_rare *job_set_rare(const struct job_set *set)
{
    static const struct job_set_rare none;
    return set->rare ? set->rare : &none;
}

/* The facts of a pod of the set, lent until the end of the block. */
#define POD_FACTS_OF(set)                                                                          \
    (&(struct pod_facts){.labels = (set)->facts.labels,                                            \
                         .common = (set)->facts.common,                                            \
                         .pvcs = job_set_rare(set)->pvcs,                                          \
                         .claims = job_set_rare(set)->claims,                                      \
                         .node = job_set_rare(set)->node,                                          \
                         .gated = job_set_rare(set)->gated})

/* What a pod set was given. */
struct job_assignment {
    atom_t pod_set;
    int64_t count;
    labels_t flavors;    /* By resource. */
    node_counts_t nodes; /* Where its room was reserved. */
};

enum job_mode {
    JOB_BY_POD,  /* It is a child, or is not queued whole. */
    JOB_AS_GANG, /* monoq cannot keep it from making pods, so those wait as a gang. */
    JOB_PODLESS,
};

enum job_stage {
    JOB_NOT_QUEUED,
    JOB_WAITING,        /* It has nothing. It may be held, rejected or in line. */
    JOB_QUOTA_RESERVED, /* It waits for its admission checks, and then for nodes. */
    JOB_ADMITTED,
    JOB_FINISHED,
};

/* The facts that the waiting jobs of a sweep have in common, which then share one copy. */
struct job_common {
    atom_t admission;   /* The annotation, if it is this job's own; see shim/jobs/record.h. */
    int64_t serial;     /* Of that annotation, or 0. */
    atom_t time_record; /* See shim/decode/time_record.h. */
    atom_t priority_class, stamp;
    atom_t finished_sets;                       /* See job_finished_sets. */
    const struct queue_labels *template_queues; /* Of a batch Job. */
    const labels_t *provisioning_parameters;    /* For its ProvisioningRequests. */
    int64_t succeeded;
    int64_t started_ms;   /* A batch Job's startTime, or 0. */
    int64_t pod_count;    /* How many a batch Job runs at once. */
    const char *obstacle; /* What to change so that it can be suspended, or NULL. */
    const char *ignored;
};

struct job_facts {
    /* This comes first, so that a job can be used as a `struct owner`. */
    const struct owner_facts *owner;
    const struct job_common *common;
    /* What its pod sets are read from; see job_source_parse. NULL for a child or once it ends. */
    atom_t source;
    uint64_t source_hash;
    int64_t created_ms;
    enum job_ending ending : 8;
    enum job_control control : 8;
    enum { HOLD_UNSAID, HOLD_ON, HOLD_OFF } hold : 8;
    bool is_suspended : 1, is_deleted : 1, is_gang : 1;
    bool keeps_successes : 1, ignores_disruption : 1;
    bool has_other_manager : 1, has_unknown_owner : 1;
    bool is_marked : 1;       /* An annotation says that it was suspended for monoq. */
    bool is_untouched : 1;    /* It has never run, and its spec is as it was created. */
    bool is_of_train_job : 1; /* Such a JobSet has a `source` although it is a child. */
};

/* What a job has only where there are time limits; see shim/jobs/time_limit.h. */
struct job_time {
    struct countdown *countdown; /* These two are NULL if it has never had a limit. */
    struct time_writes *writes;
    struct start_note start_note; /* shim/jobs/start_notes.c */
};

/* What a job has only once it does more than stand in line, which most of a backlog has not. */
struct job_progress {
    struct job *job;

    /* shim/jobs/record.c keeps these in the cluster. */
    int64_t serial;
    VEC(struct job_assignment) assignments; /* From JOB_QUOTA_RESERVED on. */
    int64_t full_count;                     /* Its parallelism, if partial admission has cut it. */
    /* Kueue's reason for its last eviction, until it is admitted again. */
    atom_t eviction_reason, eviction_message;

    /* shim/jobs/stages.c and shim/jobs/review.c */
    uint64_t admitted_hash; /* Of the spec and the queue that it was given room for; or 0. */
    uint64_t updates_hash;  /* Of the podSetUpdates that its pod sets were read with. */
    int64_t queued_ms;      /* The age that it queues by, or 0 for its own. */
    struct timer stop_timer;

    /* shim/jobs/suspension.c */
    struct list_link unwritten;
    uint64_t sent_hash;
    bool is_writing;
    unsigned write_failures;
    atom_t write_refusal;
    struct timer write_timer;

    /* shim/pods/eviction.c, shim/pods/demand_pod.c and shim/pods/preference.c */
    int64_t backoff_until_ms;
    unsigned refusals;
    struct demand_pods demand;
    struct timer prefer_wait_timer;

    /* shim/jobs/time_limit.c: the startTime that it had when it was last seen suspended. */
    int64_t stale_start_ms;

    /* shim/jobs/pod_sets.c: why its pod sets cannot be read, or NULL. */
    char *fault;

    /* shim/apps/pod_group.c: the PodGroup that its operator last made for it. */
    enum kind pod_group_kind;
    atom_t pod_group;
};

struct job {
    struct object object;
    struct dependency *on_owner;
    struct job_facts facts;

    /* shim/jobs/pod_sets.c */
    VEC(struct job_set) sets;
    /* The `source` that they were read from or, if that alone would not give their templates again,
     * a JSON list of those. */
    atom_t templates;
    uint64_t read_hash;
    uint32_t defaults_version;

    /* shim/jobs/job.c */
    int32_t priority;
    atom_t application_name;         /* See job_app_ref. */
    struct application *application; /* Set for a job that is queued whole. */
    struct job_gang *gang;
    int64_t first_seen_ms;
    enum job_mode mode : 8;
    bool is_elastic : 1;
    bool names_application : 1;   /* Its application is named after it. */
    bool is_ours : 1;             /* If it is suspended, monoq is to resume it. */
    bool is_inherited : 1;        /* Kueue had queued it, and monoq has replaced Kueue. */
    bool is_checked : 1;          /* At JOB_QUOTA_RESERVED, its admission checks have passed. */
    bool is_held_by_workload : 1; /* It is deactivated, or backs off. */
    bool holds_pods : 1;          /* Any pod that it has must wait outside the core. */
    bool was_reviewed : 1;        /* By this process as the leader, and in a queue. */
    bool told_ignored : 1, told_stranded : 1;
    bool in_prefer_wait; /* For shim/pods/preference.c. */
    bool is_reason_cores;
    uint8_t quota_flips; /* For shim/jobs/reason.c. */
    enum reason reason : 8;

    /* shim/jobs/record.c keeps these two in the cluster. */
    enum job_stage stage : 8;
    int64_t stage_since_ms;

    /* shim/jobs/reason.c */
    atom_t message;
    int64_t told_ms;

    struct job_time *time;         /* NULL until job_time_ensure. */
    struct job_progress *progress; /* NULL until job_progress_ensure. */
    struct job_workload *workload; /* See shim/jobs/workload.h. */
};

/* It is empty for a job that has made none. */
static inline const struct job_progress *job_progress(const struct job *job)
{
    static const struct job_progress none;
    return job->progress ? job->progress : &none;
}

/* The same, to be filled in. It lasts as long as the job. */
static inline struct job_progress *job_progress_ensure(struct job *job)
{
    if (!job->progress) {
        job->progress = xcalloc(1, sizeof *job->progress);
        job->progress->job = job;
    }
    return job->progress;
}

static inline const struct job_time *job_time(const struct job *job)
{
    static const struct job_time none;
    return job->time ? job->time : &none;
}

static inline struct job_time *job_time_ensure(struct job *job)
{
    if (!job->time)
        job->time = xcalloc(1, sizeof *job->time);
    return job->time;
}

/* NULL for an object of another kind, such as a pod that the core hands back. */
static inline struct job *as_job(const struct object *object)
{
    return object && kind_is_job(object->kind) ? (struct job *)object : NULL;
}

/* The application that it is in, or that its pods are. It has no name until the job is applied. */
static inline struct application_ref job_app_ref(const struct job *job)
{
    return (struct application_ref){job->application_name,
                                    job->names_application ? job->object.uid : NULL};
}

static inline bool job_is_active(const struct job *job)
{
    return job->stage != JOB_NOT_QUEUED && job->stage != JOB_FINISHED;
}

/* Whether it was stopped at its time limit, or at that of one of its pods. */
static inline bool job_is_out_of_time(const struct job *job)
{
    return job_time(job)->countdown && job_time(job)->countdown->state.is_over;
}

/* A job that is rejected has no limit to show, since it does not get the one that it asks for. */
static inline const struct countdown *job_shown_countdown(const struct job *job)
{
    return job->reason == REASON_APPLICATION_REJECTED ? NULL : job_time(job)->countdown;
}

/* How it has ended, by its operator's word or else by monoq's. */
static inline enum job_ending job_ending_of(const struct job *job)
{
    return !job->facts.ending && job_is_out_of_time(job) ? JOB_FAILED : job->facts.ending;
}

/* Since when a job that is not admitted has waited: its creation, or its last eviction. */
static inline int64_t job_waiting_since_ms(const struct job *job)
{
    return job_progress(job)->eviction_reason ? job->stage_since_ms : job->facts.created_ms;
}

/* Whether monoq starts and stops it through its suspend field. */
static inline bool job_uses_suspend(const struct job *job)
{
    return job->mode == JOB_PODLESS && job->facts.control == JOB_SUSPENDS;
}

/* Returns the topmost job above the pod, or NULL. A pod that one of a job's pods has launched is
 * that job's only if its labels say so. The pod need not be in the store. */
struct job *job_above(const struct shim *shim, const struct pod *pod);
/* Returns the pod set of that job that the pod is in, or NULL if the job has none. */
const struct job_set *job_set_of(const struct job *job, const struct pod *pod);
/* Returns the job that the pod is queued whole with, or NULL. */
struct job *job_of(const struct shim *shim, const struct pod *pod);
/* Returns the job's next live pod after `after`, or its first if `after` is NULL. */
struct pod *job_next_pod(const struct job *job, const struct pod *after);
/* Returns more than any set has if the job's status says that the set is done. */
int64_t job_succeeded_pods(const struct job *job, atom_t pod_set);
/* NULL if the pod set has been given nothing. */
const struct job_assignment *job_assignment_of(const struct job *job, atom_t pod_set);
/* The job itself comes first. */
struct inheritance job_and_owners(const struct shim *shim, const struct job *job);
/* The queue that its labels ask for, or else those of its first pod set that names one. */
struct queue_request job_queue_request(const struct shim *shim, const struct job *job,
                                       const struct inheritance *owners);
/* The name of its WorkloadPriorityClass, or NULL. */
atom_t job_priority_class(const struct job *job, const struct inheritance *owners);
