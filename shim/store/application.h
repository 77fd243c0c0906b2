/* shim/store/application.h: all that the shim keeps for an application. The files in shim/apps/
 * change it. */
#pragma once

#include "shim/store/pod.h"

/* It borrows its name, unless it was copied. */
struct queue_request {
    atom_t name;          /* NULL if it names none. */
    const char *spelling; /* Such as "label monoq.dev/queue". */
    bool is_local_queue;  /* Kueue's label names a LocalQueue rather than a queue. */
    bool is_bare;
    const struct object *owner; /* The one that has the label, if it is inherited. Never copied. */
    atom_t outranked_local_queue; /* What Kueue's label names, if it comes later. Never copied. */
};

/* What is kept for a declared gang: an application's, or a further one that its pods launched. */
struct gang_state {
    struct application *application;
    const struct job_gang *further; /* NULL for the application's own. */
    struct ordered declarers;       /* The members that declare a gang and that a pod controls. */
    atom_t default_role;
    atom_t group;       /* The name that its members bear, if it is a pod group. */
    int64_t ungated_ms; /* NEVER while it is gated. */
    bool timed_out, failed, warned;
    struct timer timer;
};

/* An Application object, ours or YuniKorn's former one. */
struct application_object {
    struct object object;
    struct application_object_facts {
        atom_t queue;
        labels_t labels;
        struct identity claimed;
        int64_t created_ms;
        struct gang_facts gang;
        struct record record; /* From its status, once it has started. */
        struct tree *status;
    } facts;
    struct application *application;
    unsigned applied_summary;
    const char *told_phase; /* In an Event, while the status may still lag. */
};

struct application {
    char *key;
    atom_t namespace, name, owner_uid;
    int64_t owned_since_ms; /* When the first of that owner's pods to join was created. */
    bool has_made_way;
    struct list_link dirty, unpinned;
    VEC(struct application_object *) app_objects;
    struct ordered members;    /* Its live pods, oldest first, */
    struct list inactive_pods; /* but for those that wait for its object; and its finished ones. */
    size_t counts[CATEGORY_COUNT];
    struct pod *record_source; /* Within one step: the pod with the best record. */
    bool has_bound_pod;
    enum { OUTCOME_UNKNOWN, OUTCOME_OPEN, OUTCOME_COMPLETED, OUTCOME_FAILED } outcome;
    /* Since a pod last joined: the latest to end, or a driver, was evicted or otherwise disrupted.
     */
    bool lost_last_pod, lost_driver;

    /* Its `queue` is NULL while it has none. */
    struct record record;
    struct queue_request request;
    bool pinned;
    bool is_marked_idle; /* Some waiting pod says that it does not count as running. */
    char *refusal;   /* Why no rule places it; its running pods are then in the recovery queue. */
    uint64_t inputs; /* What placement was last given. */
    uint64_t policy_version;
    uint64_t told_conflict; /* A hash of the last labels that were said to disagree. */
    int64_t started_ms, lingers_until_ms;
    struct app *app;
    atom_t revision_group; /* If it is set, its apps count once against max_applications. */
    VEC(struct app *) retired_apps; /* Freed once their asks have moved. */
    struct timer timer;

    /* shim/apps/gang.c */
    struct gang_state gang;
    bool is_gang, gang_failed; /* The latter is about its own gang. */
    struct limit_usage *gang_limit_usage, *queue_limit_usage;

    /* shim/apps/job_gang.c */
    VEC(struct job_gang *) job_gangs;
    resources_t usage; /* Of all its apps, if it has several. */
};

/* Its oldest live pod, or NULL. */
static inline struct pod *application_leader(const struct application *application)
{
    return ORDERED_FIRST(&application->members, struct pod, member);
}
