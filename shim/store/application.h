/* shim/store/application.h: all that the shim keeps for an application. The files in shim/apps/
 * change it. */
#pragma once

#include "shim/store/pod.h"

/* The queue that an object asks for. The request borrows its name, unless it is an
 * application's. */
struct queue_request {
    atom_t name;          /* NULL if the object names no queue. */
    const char *spelling; /* Such as "label monoq.dev/queue". */
    bool is_local_queue;  /* Kueue's label names a LocalQueue rather than a queue. */
    bool is_bare;
    bool is_default; /* It is `api`'s default Queue, which is named for those who name none. */
    /* The owner that has the label, if the label is inherited. An application's has NULL. */
    const struct object *owner;
    /* The LocalQueue that Kueue's label names, if another label outranks that one. An
     * application's has NULL. */
    atom_t outranked_local_queue;
    /* If a Queue of Volcano's or KAI's is asked for, its API. `name` is then its path, unless it is
     * not in the tree. */
    const struct queue_api_info *api;
};

/* The state of a declared gang, which is the application's own or a further one (see
 * shim/apps/gang.h). */
struct gang_state {
    struct application *application;
    const struct job_gang *further; /* NULL for the application's own gang. */
    struct ordered declarers; /* The members that declare a gang and whose controller is a pod. */
    atom_t default_pod_set;
    atom_t group;  /* If the gang is a pod group, the group name that its members carry. */
    atoms_t tasks; /* That group's other pod sets. */
    /* When the gang's scheduling gates were lifted, or NEVER while it is gated. */
    int64_t ungated_ms;
    bool timed_out, failed, warned;
    struct countdown *countdown; /* Of its present run, if that has a time limit. */
    struct timer timer;
};

/* The start that an object was last expected to have; see shim/apps/expected_start.h. */
struct start_note {
    int64_t at_ms; /* NEVER if it is unknown, and 0 until the core has been asked. */
    bool is_after_unlimited;
    atom_t awaited; /* What it waits for, in words; or NULL. */
};

/* An Application object, of monoq's CRD or of YuniKorn's former one. */
struct application_object {
    struct object object;
    struct application_object_facts {
        atom_t queue;
        labels_t labels;
        struct identity claimed;
        int64_t created_ms;
        struct gang_facts gang;
        struct declared_limit limit;
        struct record record; /* Read from the status, once the application has started. */
        struct tree *status;
    } facts;
    struct application *application;
    uint64_t applied_summary;
    /* The phase that an Event last announced. The status may lag behind it. */
    const char *told_phase;
};

/* What an application keeps of its pods. A job that waits suspended has none. */
struct application_pods {
    struct ordered members; /* The live pods that have a say in its queue and gang, oldest first. */
    /* Its other pods: finished ones, and waiting ones that cannot run, as for want of the
     * Application object. */
    struct list inactive;
    size_t counts[CATEGORY_COUNT];
    struct pod *record_source; /* Within one step, the pod with the best record of the queue. */
};

/* What an application has only once it is more than one job that waits in line. */
struct application_progress {
    struct application *application;
    VEC(struct application_object *) app_objects;
    /* Why no rule places the application. Its running pods are then charged to the recovery
     * queue. */
    char *refusal;
    uint64_t told_conflict; /* A hash of the last warning that queue labels disagree. */
    int64_t started_ms, lingers_until_ms;
    /* If this is set, all of the application's apps in the core count as one against
     * max_applications. */
    atom_t revision_group;
    /* Apps of the core that are freed once their pods have moved to others. */
    VEC(struct app *) retired_apps;
    struct timer timer;
    struct limit_usage *queue_limit_usage;

    /* shim/apps/gang.c */
    struct gang_state *gang; /* NULL until it has a pod or an Application object. */
    struct limit_usage *gang_limit_usage;

    struct start_note start_note; /* shim/jobs/start_notes.c */

    /* shim/apps/job_gang.c */
    struct job_gangs *job_gangs; /* NULL unless it has had several at once. */
    resources_t usage;           /* The sum over its apps in the core, if it has several. */
};

struct application {
    char *key;
    atom_t namespace, name, owner_uid;
    int64_t owned_since_ms; /* The creation time of the first pod of that owner that joined. */
    struct work_mark dirty;
    uint32_t policy_version;
    struct application_pods *pods;         /* NULL until it has had one; see application_pods. */
    struct application_progress *progress; /* NULL until application_progress_ensure. */
    struct job_gang *only_job_gang;        /* See EACH_JOB_GANG. */

    /* See shim/apps/shared_record.h. `record->queue` is NULL while the application has no queue. */
    const struct record *record;
    const struct queue_request *request;
    uint64_t inputs; /* A hash of what the placement rules were last given. */
    struct app *app;

    bool has_bound_pod : 1;
    bool pinned : 1;
    bool follows_rules : 1;  /* It has been placed, or is about to be, and is not pinned. */
    bool is_marked_idle : 1; /* Some waiting pod's condition has the reason RECORD_IDLE. */
    bool has_made_way : 1;   /* Then `key` has an allocation of its own. */
    enum { OUTCOME_UNKNOWN, OUTCOME_OPEN, OUTCOME_COMPLETED, OUTCOME_FAILED } outcome : 2;
    /* Whether the last pod to end, or a driver, was evicted or otherwise disrupted. A pod that
     * joins resets both. */
    bool lost_last_pod : 1, lost_driver : 1;
    /* Some of it was stopped at a time limit, and no pod has joined since. */
    bool is_out_of_time : 1;
    /* If it is one job. */
    enum { JOB_RESULT_NONE, JOB_RESULT_SUCCEEDED, JOB_RESULT_FAILED } job_result : 2;

    /* shim/apps/job_gang.c */
    bool has_groups : 1;  /* One of its jobs has had groups. */
    bool has_changed : 1; /* In a way that all its job gangs must be reviewed for. */

    /* shim/apps/gang.c. `gang_failed` is about the application's own gang, not a further one. */
    bool is_gang : 1, gang_failed : 1;
    bool has_new_time_limit : 1; /* The core has yet to be told of that of one of its gangs. */
    int32_t gang_pods;           /* How many must start together, or last had to, and their sum. */
    const resources_t *gang_request; /* Shared; NULL if it has never been a gang. */
};

/* It is empty for an application that has made none. */
static inline const struct application_progress *
application_progress(const struct application *application)
{
    static const struct application_progress none;
    return application->progress ? application->progress : &none;
}

/* The same, to be filled in. It lasts as long as the application. */
static inline struct application_progress *
application_progress_ensure(struct application *application)
{
    if (!application->progress) {
        application->progress = xcalloc(1, sizeof *application->progress);
        application->progress->application = application;
    }
    return application->progress;
}

static inline const char *application_refusal(const struct application *application)
{
    return application_progress(application)->refusal;
}

static inline bool application_has_object(const struct application *application)
{
    return application_progress(application)->app_objects.count;
}

static inline const struct application_pods *application_pods(const struct application *application)
{
    static const struct application_pods none;
    return application->pods ? application->pods : &none;
}

/* How many of its pods are in the category. */
static inline size_t application_count_of(const struct application *application,
                                          enum pod_category category)
{
    return application_pods(application)->counts[category];
}

/* Whether it has a live pod that has a say in it. */
static inline bool application_has_members(const struct application *application)
{
    return application_pods(application)->members.count;
}

/* Returns the application's oldest live pod, or NULL. */
static inline struct pod *application_leader(const struct application *application)
{
    return ORDERED_FIRST(&application_pods(application)->members, struct pod, member);
}
