/* core/core.h: the scheduling core. Facts and the time go in, decisions and reasons come out, and
 * equal input gives equal output. It does no I/O, reads no clock and knows no dialect.
 *
 * A pod_info is the core's record of a pod, waiting or on a node. An app ties pods to the one queue
 * that pays for them. But for the policy, arguments are copied or reference-counted. */
#pragma once

#include "core/model/disruption.h"
#include "core/model/policy.h"
#include "core/model/requirements.h"
#include "core/model/time_limit.h"

struct core;
struct app;
struct pod_info;

/* A new core has a root queue and no nodes. Free its pods and apps before it. */
struct core *core_new(void);
void core_free(struct core *core);

/* The policy must last until the next call, which must also follow any change to it. Queues that it
 * no longer lists drain, and nothing is evicted. O(pods). */
void core_set_policy(struct core *core, const struct core_policy *policy);
/* Brings back, after a restart, queues that were draining, and keeps them even while they are
 * empty. Parents come first. There must be no apps yet, and the policy must lack these paths. */
void core_restore_draining(struct core *core, const struct queue_spec *specs, size_t count);
/* Lets such a queue go if no app has come to it. */
void core_release_draining(struct core *core, const char *path);
/* Autoscalers are shown a waiting pod in one flavor after another. With none, that is skipped. */
void core_set_has_autoscaler(struct core *core, bool has_autoscaler);
/* While paused, the jobs in ClusterQueues keep their places in line, but none is admitted. It may
 * be called on receiving an action. */
void core_pause_admissions(struct core *core, bool is_paused);

struct node_spec {
    labels_t labels;
    taints_t taints;
    taints_t cordon; /* What a pod must tolerate while the node is cordoned. */
    resources_t allocatable;
    resources_t volume_limits;    /* By CSI driver. */
    atom_t zone;                  /* Or NULL. */
    atoms_t features;             /* Those that its kubelet declares. */
    atoms_t volume_drivers;       /* Those that are installed on it. */
    struct node_devices *devices; /* Or NULL. `allocatable` includes its counts. */
    bool is_unreachable;          /* Its kubelet cannot say that a pod has stopped. */
};

void node_spec_clear(struct node_spec *spec);
/* A NULL spec removes the node. The pods on it stay charged until they are freed. */
void core_set_node(struct core *core, atom_t name, const struct node_spec *spec);
/* NULL labels remove the namespace. */
void core_set_namespace(struct core *core, atom_t name, const labels_t *labels);
/* A NULL selector removes the disruption budget. */
void core_set_budget(struct core *core, atom_t namespace, const char *name,
                     const struct selector *selector, struct budget_status status);

struct app_spec {
    const char *name;  /* Unique, and the last tie-break between applications. */
    const char *queue; /* Created if it is missing. */
    /* The queue comes from a pod's record rather than from placement, so creating it does not open
     * it to other applications. */
    bool restored;
    atom_t revision_group; /* Applications that share one count once against max_applications. */
    atom_t user;
    const atoms_t *groups;
    int64_t created_ms;
    atom_t uid; /* If this is set, it is the end of the name, which `name` then leaves out. */
};

struct app *core_app_new(struct core *core, const struct app_spec *spec);
/* Its pods must be freed first. NULL is allowed. */
void core_app_free(struct core *core, struct app *app);
/* Lays what `quota` sets over the template of the app's queue, if placement created that queue. Of
 * several sources with a quota for one queue, the first by name wins. */
void core_app_set_queue_quota(struct core *core, struct app *app, atom_t source,
                              const struct quota *quota);
const resources_t *core_app_usage(const struct app *app);
const struct queue_traits *core_app_traits(const struct app *app);
/* The path of the queue whose `stop` applies to it: its own, or one above. */
const char *core_app_stopped_queue(const struct app *app);
/* Whether some max_applications applies to it, and it has yet to run. */
bool core_app_is_idle(const struct app *app);
/* Whether its gang was whole and then lost members within its patience. After a restart those would
 * look like members that have yet to come, so the shim records it. */
bool core_app_has_lost_members(const struct core *core, const struct app *app);
/* Whether an older app of its revision group runs in its queue. */
bool core_app_has_predecessor(const struct app *app);

/* A gang that asks for more than any cluster runs is refused before it takes memory. */
enum { GANG_SIZE_MAX = 150000 };
/* The most topology domains that one gang may ask for, since each costs a search of the nodes. A
 * job needs at most 64, one for each pod set. */
enum { GANG_DOMAINS_MAX = 128 };

struct node_count {
    atom_t node;
    int64_t count;
};

typedef VEC(struct node_count) node_counts_t;

/* The members of a gang that play the same part, such as its workers. */
struct pod_set_spec {
    atom_t name;
    int64_t least, succeeded;          /* Each is at most INT32_MAX, like `most`. */
    struct requirements *requirements; /* Of an absent member; NULL if no size is declared. */
    labels_t labels;
    struct storage *storage; /* What its members' shared PVCs add, or NULL. */
    bool comes_later;        /* Its room is kept until its pods come, for as long as others run. */
    /* The rest is for a job. */
    int64_t most;               /* If this is above `least`, as many as fit are admitted. */
    const labels_t *flavors;    /* Those that it was given, by resource; or NULL. */
    const node_counts_t *nodes; /* Where its room was before a restart; or NULL. */
};

typedef VEC(struct pod_set_spec) pod_set_specs_t;

enum admission {
    ADMISSION_PENDING,   /* It waits in line. */
    ADMISSION_IN_CHECKS, /* It has quota in flavors that need admission checks, and no nodes. */
    ADMISSION_CHECKED,   /* Those have passed, and it waits in line for nodes. */
    ADMISSION_DONE,
    ADMISSION_REVOKED, /* It is being suspended, and has no right to any more room. */
};

/* A gang that waits in line before it has any pod. All its pod sets declare a size. */
struct job_spec {
    const char *name;
    int32_t priority;
    int64_t created_ms;
    /* The core moves a job on by itself, and says so in an action. Pass that stage back. */
    enum admission admission;
    int64_t admitted_ms; /* Or else since when it has waited. */
    bool never_preempts; /* These two are as in `struct disruption`. */
    int64_t backoff_until_ms;
    bool waits_for_preferred;
    void *owner; /* Actions and reasons hand it back, as they do a pod's. */
};

struct gang_spec {
    atom_t namespace;
    pod_set_specs_t pod_sets;
    int64_t patience_ms; /* How long room is reserved for members that have yet to come. */
    /* Even members above the minimum are evicted only with the rest, and room is reserved for
     * absent members for as long as the gang runs. */
    bool indivisible;
    bool separates_sets;        /* Each pod set has its own topology domain, as in a job. */
    const struct job_spec *job; /* Or NULL. A job must be indivisible. */
    struct time_limit limit;    /* Of a whole job, or of the members that have yet to come. */
};

/* With no spec or no pod sets, the app is no gang. */
void core_app_set_gang(struct core *core, struct app *app, const struct gang_spec *spec);
/* How many of the pod set's members neither exist nor have room on a node. */
int64_t core_app_absent_members(const struct app *app, atom_t name);
/* What stands in line for the app's job, or NULL. It can be explained like a waiting pod. */
struct pod_info *core_app_job(const struct app *app);
/* Returns how many of the pod set were admitted, and sets their flavors, or NULL if it has no
 * reservation. It adds the nodes of those. Both are lent, and the app may be NULL. */
int64_t core_app_assignment(const struct app *app, atom_t pod_set, const labels_t **flavors,
                            node_counts_t *nodes);
/* Whether the job is admitted, but the pod set could start only in a flavor whose admission checks
 * the job has not passed. The app may be NULL. */
bool core_app_needs_checks(struct core *core, const struct app *app, atom_t pod_set);

#define HOST_LABEL "kubernetes.io/hostname"

struct pod_info_spec {
    struct app *app;  /* NULL for another scheduler's pod, which takes room but no quota. */
    atom_t node;      /* NULL if it waits, which needs an app. The node may be unknown. */
    atom_t namespace; /* NULL for a leftover VolumeAttachment, which no selector matches. */
    const char *name;
    const labels_t *labels;
    struct requirements *requirements;
    struct storage *storage;         /* Or NULL. */
    struct allocations *allocations; /* What a pod on a node holds; or NULL. */
    int32_t priority;
    bool terminating;
    bool is_nominee; /* Another scheduler has nominated it to `node`; higher priority ignores it. */
    int64_t created_ms;
    atom_t pod_set;
    bool has_rank;
    int32_t rank;             /* In its pod set: from 0, and below GANG_SIZE_MAX. */
    atom_t controller;        /* "Kind/namespace/name" of what would replace it; or NULL. */
    atom_t service;           /* Names what keeps it running, across revisions; or NULL. */
    bool waits_for_preferred; /* For now, only its most preferred nodes will do. */
    struct disruption disruption;
    struct time_limit limit; /* On a node, it has no `run_ms`. */
    const labels_t *flavors; /* Of a pod on a node, by resource, as far as is known; or NULL. */
    /* What its status said before a restart; else 0 and NULL. */
    int64_t unschedulable_since_ms;
    atom_t nominated;
    bool is_job; /* Only for core/pending/job.h. */
    void *owner; /* The caller's own object, which actions and reasons hand back. */
};

/* Returns `pod` if it already is as the spec says, else frees it and returns its successor. With a
 * NULL `pod` it adds one. A pod on a node is charged whatever the limits. */
struct pod_info *core_pod_put(struct core *core, struct pod_info *pod,
                              const struct pod_info_spec *spec);
/* NULL is allowed. */
void core_pod_free(struct core *core, struct pod_info *pod);
/* Call it just before a service's pod is freed or loses its app. If fewer than `replicas` are left,
 * its replacement inherits its room, quota and age. */
void core_pod_expect_replacement(struct core *core, struct pod_info *pod, int64_t replicas);
/* Whether nothing lasting keeps a pod that is on a node from such a move. */
bool core_pod_is_movable(const struct core *core, const struct pod_info *pod, enum move_kind kind);
/* Why the rule spares a pod that has ended, or STAY_NONE. Its app may be NULL. */
enum stay_reason core_judge_ended_pod(const struct core *core, const struct pod_info_spec *spec,
                                      const struct move_rule *rule);
/* Whether it should be detached from its controller now. NULL is allowed. */
bool core_pod_is_surging(const struct pod_info *pod);
/* By resource; empty unless the pod is on a node. */
const labels_t *core_pod_flavors(const struct pod_info *pod);
/* The devices of a pod that the core has just bound, by claim. NULL if it has no claims. */
struct allocations *core_pod_allocations(const struct pod_info *pod);
/* The node on which pods are stopping to make room for a waiting pod, or NULL. */
atom_t core_pod_nomination(const struct pod_info *pod);

/* What autoscalers must be shown in place of an unschedulable pod, or of a gang's absent member,
 * since its flavor narrows or widens the nodes that will do; else NULL. */
struct requirements *core_pod_demand(const struct pod_info *pod);
struct requirements *core_app_demand(const struct app *app, atom_t pod_set);
/* Returns each node whose reservations have changed, once, and then NULL. */
atom_t core_next_reserved_node(struct core *core);
/* Whether the node has reservations, or a waiting gang counts on it. Adds up those reservations
 * that no waiting pod is nominated for. */
bool core_node_reservations(const struct core *core, const char *name, resources_t *unnominated);

struct action {
    enum {
        ACTION_BIND,
        ACTION_NOMINATE,
        ACTION_EVICT,
        ACTION_SURGE,    /* The pod is to be detached, so that its controller makes another. */
        ACTION_WITHDRAW, /* It is to be given back. */
        /* These are for a job. */
        ACTION_CHECK,   /* It has its quota, and its admission checks can begin. */
        ACTION_ADMIT,   /* It has quota and nodes, and may make its pods. */
        ACTION_SUSPEND, /* It has lost them. An ACTION_EVICT follows for each of its pods. */
    } kind;
    void *owner;
    atom_t node;       /* Lent. */
    void *beneficiary; /* The owner of the pod or job that an eviction is for; may be NULL. */
    enum eviction_rule rule;
    atom_t destination; /* This and `move` are set for EVICT_MOVE. */
    enum move_kind move;
    enum surge_failure failure; /* For ACTION_WITHDRAW. */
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

/* Makes one decision, which it takes as done: a pod's Binding, or all the actions of a plan. */
enum progress core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                            action_receiver *act, void *context);
/* When time alone may bring a decision or a new reason, or INT64_MAX. */
int64_t core_next_ms(const struct core *core);
