/* shim/pods/pod.h: a pod, from its facts to its ask in the core. */
#pragma once

#include "base/ordered.h"
#include "shim/decode/pod_common.h"
#include "shim/store/dependents.h"
#include "shim/store/state.h"

enum pod_phase { PHASE_LIVE, PHASE_SUCCEEDED, PHASE_FAILED };

struct pod_claim {
    atom_t name;
    bool ephemeral; /* The pod must own it. */
};

struct pod_facts {
    const labels_t *labels; /* Shared. */
    VEC(struct pod_claim) claims;
    struct pod_common *common;
    atom_t node, nominated;
    enum pod_phase phase;
    bool terminating, gated, is_demand;
    bool timed_out;        /* It was failed, as a member of a Hard gang. */
    bool came_with_record; /* It was bound, and had one, when it was first seen. */
    struct conduct_status status;
    int64_t created_ms, bound_ms, finished_ms;
    int64_t deleted_ms; /* No later than monoq waits for. */

    /* Its PodScheduled condition, if that is False. */
    atom_t reason, message;
    int64_t reason_since_ms;
};

enum reason {
    REASON_NONE,
    REASON_UNSCHEDULABLE,
    REASON_OVER_QUOTA,
    REASON_WAITING_IN_LINE,
    REASON_WAITING_FOR_GANG,
    REASON_UNSUPPORTED,
    REASON_APPLICATION_NOT_FOUND,
    REASON_QUEUE_MISMATCH,
    REASON_APPLICATION_REJECTED,
    REASON_SCHEDULER_ERROR,
    REASON_WAITING_FOR_VOLUMES,
    REASON_WAITING_FOR_PREFERRED,
    REASON_WAITING_FOR_NODES,
    REASON_WAITING_FOR_ADMISSION,
};

extern const char *const reason_names[];

/* YuniKorn's reason in the status of a pod whose Hard gang timed out. */
#define TIMED_OUT_REASON "ResourceReservationTimeout"

/* Starts the message of a pod that is Unsupported for its size. */
#define OVER_LIMIT "the pod is over a limit: "

/* As an application counts its pods. */
enum standing {
    STANDING_WAITING,
    STANDING_REJECTED,
    STANDING_RUNNING,
    STANDING_SUCCEEDED,
    STANDING_FAILED,
    STANDING_COUNT
};

enum binding_state {
    BINDING_NONE,
    BINDING_VOLUMES,   /* It has its node, and waits for its claims to be bound. */
    BINDING_UNDER_WAY, /* Queued, in flight, or to be sent again. */
    BINDING_DONE,      /* The watch has yet to show it. */
    BINDING_BACKOFF,   /* It failed, and the pod rests before it is tried again. */
};

struct pod {
    struct object object;
    struct pod_facts facts;
    int64_t first_seen_ms;
    struct timer wait_timer;

    /* shim/pods/membership.c and shim/pods/foreign.c */
    struct affiliation affiliation;
    struct dependency on_owner, on_name;
    enum { TO_JOIN, JOINING, JOINED } progress; /* Within one step. */
    bool follows_owner;
    bool is_foreign; /* Another scheduler binds it, and would bind its replacement. */
    bool needs_confirmed_record, told_unscheduled;

    struct application *application; /* NULL if it answers to no queue. */
    struct ordered_link member;      /* In its application's members, */
    struct list_link bystander;      /* or else among those that have no say. */
    enum standing standing;
    bool warned; /* That its own queue is ignored. */
    bool told_ignored, told_gated;

    /* shim/apps/gang.c and shim/apps/job_gang.c */
    bool must_fail; /* Its Hard gang timed out. */
    struct ordered_link declarer;
    struct job_gang *job_gang;
    bool is_job_member, is_job_success; /* As counted there. */

    enum reason reason;
    atom_t message;
    struct ask *ask;
    struct grant *grant;
    atom_t charged_queue;  /* Fixed once the pod has a node. */
    labels_t flavors;      /* Likewise. */
    struct app *stray_app; /* If that is not its application's queue. */

    /* shim/pods/binding.c */
    atom_t chosen_node;
    struct list_link ready_to_bind;
    struct list_link unannounced; /* Its Event is yet to be made, and will have this time: */
    int64_t announced_ms;
    struct timer binding_timer;
    enum binding_state binding;
    unsigned binding_failures, binding_doubts;
    bool has_tolerations;   /* Those of its flavors have been added. */
    bool binding_uncertain; /* An earlier try may yet take effect. */

    /* shim/pods/eviction.c */
    atom_t nominated, evicted_for, eviction_cause;
    struct list_link ready_to_evict; /* Or to be nominated. */
    int64_t leaves_by_ms, rests_until_ms;
    struct timer spared; /* Set for a while after its eviction was refused. */
    unsigned refusals;

    enum eviction_rule eviction_rule;

    /* shim/pods/preference.c and shim/pods/demand_pod.c */
    bool bids;
    struct pod_plans plans;
    struct timer bid_timer;
    VEC(struct demand *) demands;
    struct grant *demand_grant;

    /* shim/volumes/pod_volumes.c */
    struct storage *storage;
    bool storage_stale;
    struct list_link choosy;
    const struct shim *shim;
};

static inline bool pod_is_live(const struct pod *pod)
{
    return !pod->object.gone && pod->facts.phase == PHASE_LIVE;
}

/* Where it is, or is being bound; else NULL. */
static inline atom_t pod_node(const struct pod *pod)
{
    return pod->facts.node ? pod->facts.node : pod->chosen_node;
}

static inline bool pod_is_controlled_by_pod(const struct pod *pod)
{
    return pod->facts.common->owner.kind == KIND_POD;
}

/* What it carries, as far as that is believed. */
static inline const struct record *pod_record(const struct pod *pod)
{
    static const struct record none;
    const struct pod_common *common = pod->facts.common;
    return !pod->needs_confirmed_record || common->has_confirmed_record ? &common->record : &none;
}

void pod_read(const struct reading *reading, void *facts);
void pod_clear(void *facts);
/* With no `request`, it is that of the containers. */
struct needs *pod_read_needs(const struct reading *reading, const labels_t *labels,
                             const resources_t *request);

/* The three turns of a dirty pod: it joins its application; once that has a queue, a live pod is
 * judged and given to the core; and one that is not live leaves. */
void pod_join(struct shim *shim, struct pod *pod);
void pod_apply(struct shim *shim, struct pod *pod);
void pod_retire(struct shim *shim, struct pod *pod);

/* While pods are joining: gives it another turn, if it has had one. */
void pod_join_again(struct shim *shim, struct pod *pod);
/* Whether that time is yet to come; the pod is then applied again when it does. */
bool pod_waits_until(struct shim *shim, struct pod *pod, int64_t until_ms);
/* The core's app for a waiting pod, or NULL. */
struct app *pod_app(const struct pod *pod);
/* True, with the reason set if there is one to give, if the core must not see the waiting pod. */
bool pod_is_held_back(struct shim *shim, struct pod *pod);
/* By a scheduling gate, or by Kueue's annotation on it or an owner. */
bool pod_is_gated(const struct shim *shim, const struct pod *pod);
/* Whether its namespace's allowance has room for its needs. */
bool pod_is_allowed(struct shim *shim, struct pod *pod);
/* Has it applied again; for a `struct wish`. */
void pod_touch(struct shim *shim, void *pod);
struct ask_spec pod_ask_spec(const struct shim *shim, struct pod *pod);
/* Its task group, or NULL. */
atom_t pod_role(const struct pod *pod);
void pod_set_reason(struct shim *shim, struct pod *pod, enum reason reason, const char *message);
reason_receiver pod_hear_reason;
enum reason pod_reason_of_wait(const struct pod *pod, enum wait_reason wait);
/* The core's message, with what only the shim knows. The caller frees it. */
char *pod_word_reason(const struct pod *pod, enum wait_reason reason, const char *message);

struct tree *pod_compose_status(struct shim *shim, struct object *object);
void pod_status_written(struct shim *shim, struct object *object, const struct tree *patch);
/* From a `compose_status`, in place of a patch. If it fails, the status is composed again. */
void pod_send_deletion(struct shim *shim, struct pod *pod);
/* Adds the annotations that record the pod's queue. */
void pod_add_record(const struct pod *pod, struct tree *metadata);
