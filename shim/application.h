/* shim/application.h: an application is a namespace and a name, and has exactly one queue.
 *
 * Until its first Binding the queue follows what its object, oldest pod or owners request. That
 * Binding *pins* it, and from then on it is only ever read back from records. */
#pragma once

#include "shim/pod.h"

/* An Application object, ours or YuniKorn's former one. */
struct declaration {
    struct object object;
    struct declaration_facts {
        atom_t queue;
        labels_t labels;
        struct identity claimed;
        int64_t created_ms;
        struct gang_facts gang;
        struct record record; /* From its status, once it has started. */
        struct tree *status;
    } facts;
    struct application *application;
    unsigned applied_gist;
};

struct application {
    char *key;
    atom_t namespace, name;
    struct list_link dirty, unpinned, deferred;
    VEC(struct declaration *) declarations;
    struct ordered members; /* Its live pods, oldest first, */
    struct list bystanders; /* but for those that wait for its object; and its finished ones. */
    size_t counts[STANDING_COUNT];
    struct pod *witness; /* Within one step: the pod with the best record. */
    bool has_bound_pod;

    /* Its `queue` is NULL while it has none. */
    struct record record;
    struct queue_request request;
    bool pinned, replicas;
    atom_t workload_class; /* That its pods' owners name. */
    char *refusal;   /* Why no rule places it; its running pods are then in the recovery queue. */
    uint64_t inputs; /* What placement was last given. */
    uint64_t policy_version;
    int64_t started_ms, lingers_until_ms;
    struct app *app;
    VEC(struct app *) retired_apps; /* Freed once their asks have moved. */
    struct timer timer;

    /* shim/gang.c */
    atom_t default_role;
    int64_t queued_since_ms; /* Of a Job, whose pods all have its age; else 0. */
    bool is_gang, gang_timed_out, gang_failed, gang_warned;
    struct timer gang_timer;
    struct grant *gang_grant, *queue_grant;
};

/* Its oldest live pod, or NULL. */
static inline struct pod *application_leader(const struct application *application)
{
    return ORDERED_FIRST(&application->members, struct pod, member);
}

struct application *application_for(struct shim *shim, atom_t namespace, const char *name);
/* The object that speaks for it, or NULL. */
struct declaration *application_object(const struct application *application);
void application_declare(struct shim *shim, struct application *application,
                         struct declaration *declaration);
void application_undeclare(struct shim *shim, struct declaration *declaration);

/* Moves the pod from any other application. */
void application_join(struct shim *shim, struct pod *pod, const char *name);
/* The pod has no more say, but is still counted. */
void application_withdraw(struct shim *shim, struct pod *pod);
void application_leave(struct shim *shim, struct pod *pod);
/* After the pod's standing may have changed. */
void application_count(struct shim *shim, struct pod *pod);

void application_touch(struct shim *shim, struct application *application);
void application_touch_pods(struct shim *shim, struct application *application);
void applications_touch_all(struct shim *shim);
/* Those in these namespaces, as if the policy were new. */
void applications_judge_afresh(struct shim *shim, const struct counts *namespaces);
/* Something that placement reads has come or, with `changed`, is different. */
void applications_reconsider(struct shim *shim, atom_t namespace, bool changed);

/* After its pods were applied: ends it, or starts to count down to that. */
void application_settle(struct shim *shim, struct application *application);

const char *application_phase(const struct application *application);

/* shim/application_queue.c */

/* Gives a dirty application its queue, and dirties its pods if that changes anything for them. */
void application_resolve(struct shim *shim, struct application *application);
void application_pin(struct shim *shim, struct application *application);
/* Forgets its queue. */
void application_unplace(struct shim *shim, struct application *application);

/* shim/application_judge.c */

/* Why the application will not have this waiting pod; REASON_NONE if it will. */
enum reason application_judge(struct shim *shim, struct pod *pod, struct buffer *message);
void application_describe_mismatch(const struct application *application,
                                   const struct queue_request *request, struct buffer *message);
/* Whether a name means the application's queue, or the one that it requested. */
bool application_answers_to(const struct shim *shim, const struct application *application,
                            const struct queue_request *request);
/* If its object came too late and names another queue, says so. The caller frees it. */
char *application_disagreement(const struct shim *shim, const struct application *application);

/* shim/applicant.c */

/* Why no rule would place an Application that is yet to be stored, or NULL; the caller frees it.
 * The refusal is final unless its first pod could give the rules more to go by. */
char *application_foresee(const struct shim *shim, atom_t namespace, const char *name,
                          const struct declaration *object, bool *is_final);
/* Runs the placement rules as they stand, only to show what each finds. */
void application_trace_placement(const struct shim *shim, const struct application *application,
                                 rule_observer *observe, void *context);
