/* core/core.h: the scheduling core. Facts and the time go in, decisions and reasons come out, and
 * equal input gives equal output. It does no I/O, reads no clock and knows no dialect.
 *
 * An *ask* is a pod, waiting or on a node. An *app* ties asks to the one queue that pays for them.
 * Arguments are copied or counted, never borrowed. */
#pragma once

#include "core/model/policy.h"
#include "core/model/requirements.h"

struct core;
struct app;
struct pod_info;

/* It starts with a root queue and no nodes. */
struct core *core_new(void);
/* Its asks and apps must be freed first. */
void core_free(struct core *core);

/* Queues that are no longer listed drain, and nothing is evicted. O(asks). */
void core_set_policy(struct core *core, const struct core_policy *policy);

struct node_spec {
    labels_t labels;
    taints_t taints;
    taints_t cordon; /* What a pod must tolerate while the node is cordoned. */
    resources_t allocatable;
    resources_t volume_limits; /* By driver. */
    atom_t zone;               /* Or NULL. */
    atoms_t features;          /* Those that its kubelet declares. */
    atoms_t volume_drivers;    /* Those that are installed on it. */
    bool is_unreachable;       /* Its kubelet cannot say that a pod has stopped. */
};

void node_spec_clear(struct node_spec *spec);
/* A NULL spec removes the node. The asks on it stay charged until they are freed. */
void core_set_node(struct core *core, atom_t name, const struct node_spec *spec);
/* NULL labels remove the namespace. */
void core_set_namespace(struct core *core, atom_t name, const labels_t *labels);

struct app_spec {
    const char *name;  /* Unique, and the last tie-break between applications. */
    const char *queue; /* Created if it is missing. */
    /* The queue comes from a record rather than from placement, so creating it does not open it to
     * other applications. */
    bool restored;
    atom_t revision_group; /* Applications that share one count once against max_applications. */
    atom_t user;
    const atoms_t *groups;
    int64_t created_ms;
};

struct app *core_app_new(struct core *core, const struct app_spec *spec);
/* Its asks must be freed first. NULL is allowed. */
void core_app_free(struct core *core, struct app *app);
/* Lays what `quota` sets over the template of the app's queue, if placement created that queue. Of
 * several sources with a quota for one queue, the first by name wins. */
void core_app_set_queue_quota(struct core *core, struct app *app, atom_t source,
                              const struct quota *quota);
const resources_t *core_app_usage(const struct app *app);
/* Those of its queue. */
const struct queue_traits *core_app_traits(const struct app *app);
/* Whether it would have to wait for a place under some max_applications. */
bool core_app_is_idle(const struct app *app);
/* Whether members have left its gang so early that a restart would take them to be still to come.
 */
bool core_app_has_lost_members(const struct core *core, const struct app *app);
/* Whether an older revision of its workload runs in its queue. */
bool core_app_has_predecessor(const struct app *app);

/* A gang that asks for more than any cluster runs is refused before it takes memory. */
enum { GANG_SIZE_MAX = 150000 };

/* One of a gang's task groups. */
struct pod_set_spec {
    atom_t name;
    int64_t least, succeeded;
    struct requirements *requirements; /* Of an absent member; NULL if no size is declared. */
    labels_t labels;
};

typedef VEC(struct pod_set_spec) pod_set_specs_t;

struct gang_spec {
    atom_t namespace;
    pod_set_specs_t pod_sets;
    int64_t patience_ms; /* How long seats are held for members who have yet to come. */
    /* Even members above the minimum go only with the rest, and seats are held for as long as it
     * runs. */
    bool indivisible;
};

/* With no spec or no roles, the app is no gang. */
void core_app_set_gang(struct core *core, struct app *app, const struct gang_spec *spec);
/* How many of the role's members neither exist nor have a seat. */
int64_t core_app_absent_members(const struct app *app, atom_t name);

struct budget_status {
    int64_t allowed;
    bool lets_unready_go; /* A pod that is not Ready is evicted without drawing on it. */
};

/* A NULL selector removes the disruption budget. */
void core_set_budget(struct core *core, atom_t namespace, const char *name,
                     const struct selector *selector, struct budget_status status);

/* How long the room of a pod that is lost is kept for its replacement. */
#define REPLACEMENT_MS INT64_C(60000)
/* How long past its grace period a pod that is stopping is still expected to go. */
#define LEAVING_SLACK_MS INT64_C(30000)

#define HOST_LABEL "kubernetes.io/hostname"

enum { SYSTEM_CRITICAL_PRIORITY = 2000000000 };

/* What plans may do with an ask. */
struct disruption {
    bool never_preempts, daemon;
    bool in_system_namespace;
    bool has_started;    /* Its application counted against max_applications before a restart. */
    bool has_lost_peers; /* Its gang was whole before a restart, and then lost members. */
    bool never_ends;     /* Unless someone stops it. */
    bool evictable, goes_last;
    bool cannot_bind;       /* A gang member that cannot be bound for now. */
    bool unready, starting; /* No disruption budget protects a pod that is still starting. */
    bool has_local_storage, wants_moving; /* The latter overrides the policy's protections. */
    bool is_static;                       /* It comes and goes with its node. */
    const char *anchor; /* Why it may never move, as a static clause about it; or NULL. */
    bool unwanted;      /* It is to be evicted as soon as budgets allow. */
    bool is_deleted;    /* It is stopping, and not because monoq evicted it. */
    int64_t replicas;   /* That its service should have; known only if it is deleted. */
    int64_t grace_ms, started_ms;
    int64_t stays_until_ms;  /* It is not moved before then. */
    int64_t real_created_ms; /* If it stands in line as older than it is. */
    int64_t leaves_by_ms;    /* If it is stopping or being evicted; else 0. */
    int64_t
        backoff_until_ms; /* Raising it abandons the ask's plan, and it makes none until then. */
};

struct pod_info_spec {
    struct app *app;  /* NULL for another scheduler's pod, which takes room but no quota. */
    atom_t node;      /* NULL if it waits, which needs an app. The node may be unknown. */
    atom_t namespace; /* NULL for what takes room but is no pod, which no pod rule counts. */
    const char *name;
    const labels_t *labels;
    struct requirements *requirements;
    struct storage *storage; /* Or NULL. */
    int32_t priority;
    bool terminating;
    bool is_nominee; /* Another scheduler means it for that node; higher priority overlooks it. */
    int64_t created_ms;
    atom_t pod_set;
    atom_t controller;        /* "Kind/namespace/name" of what would replace it; or NULL. */
    atom_t service;           /* Names what keeps it running, across revisions; or NULL. */
    bool waits_for_preferred; /* For now, only its most preferred nodes will do. */
    struct disruption disruption;
    const labels_t *flavors; /* Of a pod on a node, by resource, as far as is known; or NULL. */
    /* From before a restart; else 0 and NULL. */
    int64_t unschedulable_since_ms;
    atom_t nominated;
    void *owner;
};

/* Returns `ask` if it already is as the spec says, else frees it and returns its successor. With a
 * NULL `ask` it adds one. An ask on a node is charged whatever the limits. */
struct pod_info *core_pod_put(struct core *core, struct pod_info *pod,
                              const struct pod_info_spec *spec);
/* NULL is allowed. */
void core_pod_free(struct core *core, struct pod_info *pod);

/* Call it just before a service's pod is freed or loses its app. If fewer than `replicas` are left,
 * its replacement inherits its room, quota and age. */
void core_pod_expect_replacement(struct core *core, struct pod_info *pod, int64_t replicas);

/* Whether nothing lasting keeps an ask that is on a node from such a move. */
bool core_pod_is_movable(const struct core *core, const struct pod_info *pod, enum move_kind kind);
/* By resource; empty unless it is on a node. */
const labels_t *core_pod_flavors(const struct pod_info *pod);
/* The node on which room is being vacated for a waiting ask, or NULL. */
atom_t core_pod_nomination(const struct pod_info *pod);

/* What autoscalers must be shown in place of an unschedulable ask, or of a gang's absent member,
 * since its flavor narrows or widens the nodes that will do; else NULL. */
struct requirements *core_pod_demand(const struct pod_info *pod);
struct requirements *core_app_demand(const struct app *app, atom_t pod_set);
/* When some ask is next to be shown in another flavor, or INT64_MAX. That goes on for as long as it
 * waits, and matters only to autoscalers. */
int64_t core_demand_turn_ms(const struct core *core);
/* Each node whose holds have changed, once; and then NULL. */
atom_t core_next_reserved_node(struct core *core);
/* Whether the node has holds, or a gang counts on it. It adds up the holds that no waiting pod is
 * nominated for. */
bool core_node_reservations(const struct core *core, const char *name, resources_t *unnominated);

enum eviction_rule {
    EVICT_NEVER,
    EVICT_RECLAIM,
    EVICT_PRIORITY,
    EVICT_CRITICAL,
    EVICT_OVER_MAX,
    EVICT_PARTIAL_GANG,
    EVICT_FAIR_SHARE,
    EVICT_UNWANTED,
    EVICT_MOVE,
};

struct action {
    enum { ACTION_BIND, ACTION_NOMINATE, ACTION_EVICT } kind;
    void *owner;
    atom_t node;       /* Lent. */
    void *beneficiary; /* Of an eviction; may be NULL. */
    enum eviction_rule rule;
    atom_t destination; /* These two are of a move. */
    enum move_kind move;
    int64_t grace_ms;      /* Of an eviction, if the pod is to get less than it asks for; else 0. */
    bool overrides_budget; /* A disruption budget has delayed this reclaim for long enough. */
};

/* It may read the core, but not change it. */
typedef void action_receiver(const struct action *action, void *context);

enum progress {
    PROGRESS_IDLE, /* Asking again costs O(1) until something changes that could help. */
    PROGRESS_DECIDED,
    PROGRESS_MORE, /* The budget ran out first. */
};

/* A budget counts the nodes and pods that may be looked at, since equal input must give equal
 * output. The core stops only between two trials, so it may overdraw by one, which has a limit of
 * its own. This much takes some tens of milliseconds. */
enum { PASS_BUDGET = 2000000 };

/* Makes one decision, which it takes as done: an ask's Binding, or all the actions of a plan. */
enum progress core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                            action_receiver *act, void *context);
/* When time alone may bring a decision, or INT64_MAX. */
int64_t core_wake_ms(const struct core *core);

enum wait_reason { WAIT_UNSCHEDULABLE, WAIT_OVER_QUOTA, WAIT_IN_LINE, WAIT_FOR_GANG };

/* The message is lent. */
typedef void reason_receiver(void *owner, enum wait_reason reason, atom_t message, void *context);

/* Reports each waiting ask whose cause is new. Call it only while the core is idle. False if the
 * budget ran out, and the next call goes on from there. */
bool core_report_reasons(struct core *core, int64_t now_ms, int64_t *budget,
                         reason_receiver *receive, void *context);
/* When core_explain may next have something to say: 0 for now, INT64_MAX for never. */
int64_t core_deadline_ms(const struct core *core);
/* `place` is its place in its queue's line, from 1. */
typedef void detail_receiver(void *owner, enum wait_reason reason, atom_t message, size_t place,
                             void *context);
/* Reports every waiting ask, with what changes by the second. Call it only after core_explain. */
void core_describe_waiting(struct core *core, detail_receiver *receive, void *context);

/* A move that would be made or is under way, or why a pod or node stays as it is. All is lent. */
struct move_note {
    enum move_kind kind;
    void *owner; /* NULL if it is about a node, or about all. */
    atom_t node, destination;
    void *beneficiary;
    bool is_on, under_way;
    const char *text;
};

typedef void move_receiver(const struct move_note *note, void *context);
/* Looks at every kind of move, on or off, and changes nothing. */
void core_explain_moves(struct core *core, move_receiver *receive, void *context);

/* `misfit` is NULL for a node that passes every filter, else a phrase such as "lacks cpu". */
typedef void filter_result_receiver(atom_t node, const char *failure, void *context);
/* Judges every node, by name, for a pod that need not exist. Its app and node are ignored. */
void core_judge_nodes(struct core *core, const struct pod_info_spec *spec,
                      filter_result_receiver *receive, void *context);
