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
    REASON_WAITING_FOR_DEVICES,
    REASON_WAITING_FOR_PREFERRED,
    REASON_WAITING_FOR_NODES,
    REASON_WAITING_FOR_ADMISSION,
};

extern const char *const reason_names[];

/* Those of one pod or job; see shim/pods/demand_pod.h. */
struct demand_pods {
    VEC(struct demand_pod *) all;
    struct limit_usage *limit_usage;
    bool told_refused;
};

struct pod_plans {
    bool awaits_suspension; /* It is a victim, which its job's operator is to stop. */
    enum kind evicted_for_kind;
    bool overrides_budget; /* The pod is deleted if a disruption budget refuses its eviction. */
    int64_t grace_ms;      /* The grace period of its eviction, or 0 for the pod's own. */
    struct pod_info *nominated_info; /* See shim/pods/nominated.h. */
    /* A terminating pod has the timer set during its grace period, and is in the shim's `overdue`
     * list after it. */
    struct timer grace_timer;
    struct list_link overdue;
};

/* See shim/usage/usage.h. */
struct pod_usage {
    struct requirements *charged; /* What `meter` counts for the pod, or NULL. */
    struct usage_meter *meter;
    bool waits; /* By itself, and not as part of a job. */
};

/* The categories in which an application counts its pods. */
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
    BINDING_VOLUMES,   /* The pod has a node, and waits for its PVCs to be bound. */
    BINDING_DEVICES,   /* It waits for its ResourceClaims to be written, or their devices. */
    BINDING_UNDER_WAY, /* The Binding is queued, in flight, or to be sent again. */
    BINDING_DONE,      /* The Binding succeeded, but the watch has yet to show it. */
    BINDING_BACKOFF,   /* The Binding failed, and the pod backs off before it is placed again. */
};

struct pod {
    struct object object;
    struct pod_facts facts;
    int64_t first_seen_ms;
    struct timer wait_timer;

    /* shim/pods/membership.c and shim/pods/foreign.c */
    struct application_ref app_ref;
    struct dependency on_owner, on_name, on_group;
    enum { TO_JOIN, JOINING, JOINED } progress; /* How far pod_join has come in this step. */
    bool follows_owner;
    bool lacked_owner; /* An owner was missing when its application was chosen. */
    bool is_foreign;   /* Another scheduler binds this pod, and would bind its replacement. */
    bool needs_confirmed_record, told_unscheduled;

    /* shim/pods/inherited.c */
    bool lifts_gates;     /* It has only gates of peers that monoq has replaced. */
    bool has_void_record; /* Its record was provisional, and no longer counts. */

    struct application *application; /* NULL if the pod is charged to no queue. */
    struct ordered_link member;      /* The link in its application's `members`. */
    struct list_link inactive;       /* The link in its application's `inactive`. */
    enum pod_category category;
    bool warned; /* An Event has said that the pod's own queue label is ignored. */
    bool told_ignored, told_gated;

    /* shim/apps/gang.c and shim/apps/job_gang.c */
    bool must_fail; /* Its Hard gang timed out. */
    struct ordered_link declarer;
    struct job_gang *job_gang;
    struct ordered_link in_job_gang;
    atom_t job_set;
    /* How `job_gang` currently counts the pod. */
    bool is_job_member, is_job_success, is_job_staying, is_job_early;

    enum reason reason;
    atom_t message;
    struct pod_info *info;
    struct limit_usage *limit_usage;
    atom_t charged_queue; /* This and `flavors` are fixed once the pod has a node. */
    labels_t flavors;
    /* The pod's own app in the core, if it is charged to another queue than its application. */
    struct app *stray_app;

    /* shim/pods/time_limit.c */
    struct pod_time *time; /* NULL if it has never had a time limit. */
    bool has_bad_limit;

    /* shim/pods/binding.c */
    atom_t chosen_node;
    struct list_link ready_to_bind;
    struct list_link unannounced; /* Linked while its Scheduled Event is yet to be made. */
    int64_t announced_ms;
    struct timer binding_timer;
    enum binding_state binding;
    unsigned binding_failures, binding_doubts;
    bool has_tolerations; /* The tolerations of its flavors have been added. */
    bool has_lifted_gates;
    bool binding_uncertain; /* An earlier Binding that got no answer may yet take effect. */

    /* shim/pods/eviction.c */
    atom_t nominated, evicted_for, eviction_cause;
    struct list_link ready_to_evict; /* Also the link in `ready_to_nominate`. */
    int64_t leaves_by_ms, backoff_until_ms;
    struct timer spared; /* Set for a while after an eviction of the pod was refused. */
    unsigned refusals;

    enum eviction_rule eviction_rule;

    struct surge_patch *surge_patch; /* shim/pods/surge.c */

    /* shim/pods/preference.c and shim/pods/demand_pod.c */
    bool in_prefer_wait;
    struct pod_plans plans;
    struct timer prefer_wait_timer;
    struct demand_pods demand;

    struct pod_usage usage;

    struct claim_user *claims; /* shim/devices/claim_user.h; NULL if it uses no devices. */

    /* shim/volumes/pod_volumes.c */
    struct storage *storage;
    bool storage_stale;
    struct list_link with_unbound_pvcs;
    const struct shim *shim;
    struct object *template_of; /* A job, if this only stands for the pods that it will make. */
};

static inline bool pod_is_live(const struct pod *pod)
{
    return !pod->object.gone && pod->facts.phase == PHASE_LIVE;
}

/* Returns the node that the pod is on or is being bound to, or NULL. */
static inline atom_t pod_node(const struct pod *pod)
{
    return pod->facts.node ? pod->facts.node : pod->chosen_node;
}

/* Whether it has a scheduling gate that monoq does not lift. */
static inline bool pod_waits_at_gate(const struct pod *pod)
{
    return pod->facts.gated && !pod->lifts_gates;
}

static inline bool pod_is_controlled_by_pod(const struct pod *pod)
{
    return pod->facts.common->owner.kind == KIND_POD;
}

/* Returns the record of its queue that the pod carries, or an empty one if that cannot be
 * trusted. */
static inline const struct record *pod_record(const struct pod *pod)
{
    static const struct record none;
    const struct pod_common *common = pod->facts.common;
    bool is_trusted = !pod->needs_confirmed_record || common->has_confirmed_record;
    return is_trusted && !pod->has_void_record ? &common->record : &none;
}
