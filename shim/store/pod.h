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
    bool were_withdrawn; /* All of them, at some time. */
};

/* See shim/usage/usage.h. */
struct pod_usage {
    struct requirements *charged; /* What `meter` counts for the pod, or NULL. */
    struct usage_meter *meter;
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

/* What most pods never need. It is allocated by the first write, and kept until the pod is gone. */
struct pod_rare {
    struct pod *pod;
    struct timer wait_timer;
    struct dependency on_name, on_group; /* shim/pods/membership.c */
    struct ordered_link declarer;        /* shim/apps/gang.c */
    /* The pod's own app in the core, if it is charged to another queue than its application. */
    struct app *stray_app;
    struct pod_info *nominated_info; /* See shim/pods/nominated.h. */

    /* shim/pods/binding.c */
    struct timer binding_timer;
    unsigned binding_failures, binding_doubts;

    /* shim/pods/eviction.c */
    atom_t evicted_for, eviction_cause;
    struct list_link ready_to_evict; /* Also the link in `ready_to_nominate`. */
    int64_t leaves_by_ms, backoff_until_ms;
    int64_t grace_ms;    /* The grace period of its eviction, or 0 for the pod's own. */
    struct timer spared; /* Set for a while after an eviction of the pod was refused. */
    unsigned refusals;
    enum eviction_rule eviction_rule;
    enum kind evicted_for_kind;
    bool awaits_suspension; /* It is a victim, which its job's operator is to stop. */
    bool overrides_budget;  /* The pod is deleted if a disruption budget refuses its eviction. */

    /* A terminating pod has the timer set during its grace period, and is in the shim's `overdue`
     * list after it. */
    struct timer grace_timer;
    struct list_link overdue;

    struct surge_patch *surge_patch; /* shim/pods/surge.c */

    /* shim/pods/preference.c and shim/pods/demand_pod.c */
    struct timer prefer_wait_timer;
    struct demand_pods demand;

    /* shim/volumes/pod_volumes.c */
    struct list_link with_unbound_pvcs;
    struct object *template_of; /* A job, if this only stands for the pods that it will make. */
};

struct pod {
    struct object object;
    struct pod_facts facts;
    int64_t first_seen_ms;
    struct pod_rare *rare; /* Or NULL. */

    /* shim/pods/membership.c */
    struct application_ref app_ref;
    struct dependency on_owner;

    struct application *application; /* NULL if the pod is charged to no queue. */
    /* It is in its application's `members` or else, by `inactive`, in its `inactive`. */
    union {
        struct ordered_link member;
        struct list_link inactive;
    };

    /* shim/apps/job_gang.c */
    struct job_gang *job_gang;
    struct ordered_link in_job_gang;
    atom_t job_set;

    atom_t message;
    struct pod_info *info;
    struct limit_usage *limit_usage;
    atom_t charged_queue; /* This and `flavors` are fixed once the pod has a node. */
    labels_t flavors;

    struct pod_time *time; /* shim/pods/time_limit.c; NULL if it has never had a time limit. */

    /* shim/pods/binding.c */
    atom_t chosen_node;
    /* In the shim's `ready_to_bind` and, while its Scheduled Event is yet to be made, in
     * `unannounced`. */
    struct list_link in_binding;
    int64_t announced_ms;

    /* shim/pods/eviction.c */
    atom_t nominated;

    struct pod_usage usage;
    struct claim_user *claims; /* shim/devices/claim_user.h; NULL if it uses no devices. */

    /* shim/volumes/pod_volumes.c */
    struct storage *storage;
    const struct shim *shim;
    bool storage_stale;

    bool in_prefer_wait; /* shim/pods/preference.c */

    /* The other small fields are bits, so that all take one word. */
    enum reason reason : 5;
    enum pod_category category : 3;
    bool warned : 1; /* An Event has said that the pod's own queue label is ignored. */
    bool told_ignored : 1, told_gated : 1;
    bool waits_alone : 1;   /* shim/usage/usage.c: it waits, and not as part of a job. */
    bool has_bad_limit : 1; /* shim/pods/time_limit.c */

    /* shim/pods/membership.c and shim/pods/foreign.c */
    enum { TO_JOIN, JOINING, JOINED } progress : 2; /* How far pod_join has come in this step. */
    bool follows_owner : 1;
    bool lacked_owner : 1; /* An owner was missing when its application was chosen. */
    bool is_foreign : 1;   /* Another scheduler binds this pod, and would bind its replacement. */
    bool needs_confirmed_record : 1, told_unscheduled : 1;

    /* shim/pods/inherited.c */
    bool lifts_gates : 1;     /* It has only gates of peers that monoq has replaced. */
    bool has_void_record : 1; /* Its record was provisional, and no longer counts. */

    /* shim/apps/gang.c and shim/apps/job_gang.c */
    bool must_fail : 1; /* Its Hard gang timed out. */
    /* How `job_gang` currently counts the pod. */
    bool is_job_member : 1, is_job_success : 1, is_job_staying : 1, is_job_early : 1;

    /* shim/pods/binding.c */
    enum binding_state binding : 3;
    bool has_tolerations : 1; /* The tolerations of its flavors have been added. */
    bool has_lifted_gates : 1;
    bool binding_uncertain : 1; /* An earlier Binding that got no answer may yet take effect. */
};

static_assert(offsetof(struct ordered_link, weight) >= sizeof(struct list_link),
              "an inactive pod must not seem to be a member");

/* For reading. It gives zeros if the pod has none. */
static inline const struct pod_rare *pod_rare(const struct pod *pod)
{
    extern const struct pod_rare pod_rare_none;
    return pod->rare ? pod->rare : &pod_rare_none;
}

struct pod_rare *pod_ensure_rare(struct pod *pod);

/* Whether it belongs to an application without being one of its members. */
static inline bool pod_is_inactive(const struct pod *pod)
{
    return !ordered_linked(&pod->member) && pod->inactive.list;
}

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
