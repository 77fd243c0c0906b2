/* shim/store/pod.h: all that the shim keeps for a pod. The comments in the struct name the file
 * that changes each group of fields. */
#pragma once

#include "base/ordered.h"
#include "shim/decode/pod.h"
#include "shim/store/dependents.h"
#include "shim/store/state.h"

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

struct pod_plans {
    bool told_no_demand;
    bool overrides_budget; /* It is deleted if a disruption budget refuses its eviction. */
    int64_t grace_ms;      /* Of its eviction, if that is not its own. */
    struct pod_info *nominated_info; /* See shim/pods/nominated.h. */
    /* While it stops: until its grace period is over, and after. */
    struct timer grace_timer;
    struct list_link overdue;
};

/* As an application counts its pods. */
enum pod_category {
    CATEGORY_WAITING,
    CATEGORY_REJECTED,
    CATEGORY_RUNNING,
    CATEGORY_SUCCEEDED,
    CATEGORY_FAILED,
    CATEGORY_COUNT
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
    struct application_ref app_ref;
    struct dependency on_owner, on_name;
    enum { TO_JOIN, JOINING, JOINED } progress; /* Within one step. */
    bool follows_owner;
    bool is_foreign; /* Another scheduler binds it, and would bind its replacement. */
    bool needs_confirmed_record, told_unscheduled;

    struct application *application; /* NULL if it answers to no queue. */
    struct ordered_link member;      /* In its application's members, */
    struct list_link inactive;       /* or else among those that have no say. */
    enum pod_category category;
    bool warned; /* That its own queue is ignored. */
    bool told_ignored, told_gated;

    /* shim/apps/gang.c and shim/apps/job_gang.c */
    bool must_fail; /* Its Hard gang timed out. */
    struct ordered_link declarer;
    struct job_gang *job_gang;
    bool is_job_member, is_job_success; /* As counted there. */

    enum reason reason;
    atom_t message;
    struct pod_info *info;
    struct limit_usage *limit_usage;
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
    int64_t leaves_by_ms, backoff_until_ms;
    struct timer spared; /* Set for a while after its eviction was refused. */
    unsigned refusals;

    enum eviction_rule eviction_rule;

    /* shim/pods/preference.c and shim/pods/demand_pod.c */
    bool in_prefer_wait;
    struct pod_plans plans;
    struct timer prefer_wait_timer;
    VEC(struct demand_pod *) demand_pods;
    struct limit_usage *demand_limit_usage;

    /* shim/volumes/pod_volumes.c */
    struct storage *storage;
    bool storage_stale;
    struct list_link with_unbound_pvcs;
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
