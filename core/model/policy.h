/* core/model/policy.h: what configuration tells the core, whichever dialect it was written in. */
#pragma once

#include "base/k8s/labels.h"
#include "base/k8s/resources.h"
#include "base/k8s/taints.h"
#include "base/k8s/totals.h"
#include "core/model/move_policy.h"
#include "core/model/transformation.h"

#define ROOT_QUEUE "root"
/* Pays for running pods that no rule places. No rule can reach it. */
#define RECOVERY_QUEUE ROOT_QUEUE ".@recovery@"
/* In a limit: each user who is not named, or all groups that are not named together. */
#define ANYONE "*"

struct quota {
    resources_t guaranteed;
    resources_t max;          /* A resource that is not listed has no limit. */
    int64_t max_applications; /* 0 is no limit. */
    resources_t kept;         /* Never lent: its parent is charged at least this. */
};

enum queue_origin {
    QUEUE_CONFIGURED,
    QUEUE_CREATED,  /* By a placement rule. It goes when it is empty. */
    QUEUE_DRAINING, /* No longer configured. It keeps its applications, but takes no new ones. */
    QUEUE_RESTORED, /* Known only from the records on running pods. */
};

/* After priority, whose pod goes first in a leaf. */
enum leaf_order {
    ORDER_AGE,  /* The oldest pod. */
    ORDER_FIFO, /* A pod of the oldest application. */
    ORDER_FAIR, /* A pod of the application with the lowest dominant share. */
};

/* Whose priority a pod within its queue's guarantee may take from other queues. */
enum reclaim { RECLAIM_NOTHING, RECLAIM_LOWER, RECLAIM_LOWER_OR_EQUAL, RECLAIM_ANY };
/* Where a pod may displace strictly lower priority. */
enum priority_reach { REACH_NOWHERE, REACH_OWN_QUEUE, REACH_ANY_QUEUE };

struct preemption {
    enum reclaim reclaim;
    enum priority_reach reach;
    bool fence;            /* Pods inside take no victims outside. */
    bool exempt;           /* Its pods are no victims. */
    int64_t delay_ms;      /* From a pod's creation until it may reclaim. */
    int64_t trim_delay_ms; /* Above its max for this long, it is evicted down to it. 0 is never. */
    /* A guarantee of CPU alone gives a right to accelerators. */
    bool any_guarantee_counts;
    /* In a cohort only. */
    bool newer_equal;         /* In its own queue, it displaces equal priority that came later. */
    bool while_borrowing;     /* Even as a borrower, it displaces borrowers of lower priority, */
    int32_t borrow_threshold; /* up to this. */
};

/* Which flavor is taken. By default, the first that needs no victims. */
struct fungibility {
    bool avoids_borrowing;  /* It looks on for a flavor in which it borrows less. */
    bool stops_at_eviction; /* It does not look on for a flavor that needs no victims. */
    bool prefers_eviction;  /* Of those it has seen, to borrowing. */
};

static inline bool fungibility_may_evict_early(const struct fungibility *policy)
{
    return policy->stops_at_eviction || policy->prefers_eviction;
}

enum stop { STOP_NONE, STOP_HOLD, STOP_DRAIN };

enum { TIME_NONE = -1 };

/* 0 is not set, and TIME_NONE cancels what is set above; see core/quota/queue_times.h. */
struct queue_times {
    int64_t default_ms, max_ms; /* Of time limits. */
    int64_t min_run_ms;         /* Its pods are no victims until they have run for this long. */
};

/* How a queue behaves. All zeros is the default but for `weight`, which must be positive. */
struct queue_traits {
    enum leaf_order order;
    bool priority_last;  /* Priority only breaks ties among what is inside. */
    bool priority_fence; /* The parent sees only the offset. */
    int32_t priority_offset;
    double weight;
    struct preemption preemption;
    struct fungibility fungibility;
    bool strict; /* Nobody passes the first in line. */
    bool cohort; /* See core/quota/cohort.h. Its children go in order of what they would borrow. */
    /* Before priority, the local queue with the least past usage goes first. */
    bool by_local_queue;
    enum stop stop;
    int64_t prefer_wait_ms; /* For pods that do not say. */
    struct queue_times times;
};

enum { TOPOLOGY_LEVELS_MAX = 16 };

/* A kind of node, with quota of its own. */
struct flavor {
    atom_t name;
    labels_t node_labels;
    taints_t taints, tolerations; /* Pods must tolerate the former, and are given the latter. */
    atoms_t levels;               /* Of its topology, widest first. */
};

/* A pod gets all of these resources from one of the flavors, of which there is at least one. */
struct resource_group {
    atoms_t resources, flavors;
};
typedef VEC(struct resource_group) resource_groups_t;

/* Limits each of these users, and each of these groups, within one subtree. */
struct limit {
    atoms_t users, groups;
    struct quota quota;
};

struct queue_spec {
    char *path; /* Lower case, from "root". */
    bool is_parent;
    struct quota quota;
    struct queue_traits traits;
    VEC(struct limit) limits;
    resource_groups_t groups;
    atoms_t checked_flavors; /* Only a job that passes admission checks may have these. */
    atoms_t closed_flavors;  /* A check of theirs is missing or inactive. */
    bool covered_only;       /* It refuses resources that are in no group, `pods` aside. */
    bool reserved;           /* No placement rule leads to it. */
    /* For the leaves that placement creates below, unless a nearer queue has a template. */
    bool has_template;
    struct quota template_quota;
    struct queue_traits template_traits;
};

struct patience {
    int64_t demand_ms;   /* See core/cycle/demand.h. */
    int64_t overtake_ms; /* How long work waits before it may get an advance reservation. */
    int64_t collect_ms;  /* How long that awaits a pod that has no time limit. */
    int64_t budget_ms;   /* How long a disruption budget delays the reclaim of borrowed quota. */
    int64_t gang_recovery_ms; /* How long a gang runs in part before it restarts; 0 is for ever. */
};

/* How the past usage of local queues is measured. Without a half-life here, they go by their
 * dominant share of the cluster, under `usage_half_life_ms`. */
struct admission_fair_sharing {
    int64_t half_life_ms;
    int64_t sampling_interval_ms; /* 0 is the default. */
    totals_t resource_weights;    /* For each whole unit; one that is not listed weighs 1. */
};

struct core_policy {
    VEC(struct queue_spec) queues; /* Parents come before their children. */
    struct patience patience;
    struct queue_times times; /* What root inherits. */
    VEC(struct flavor) flavors;
    VEC(atoms_t) topologies;    /* For pods in no flavor. */
    bool fair_sharing;          /* Within cohorts. */
    int64_t usage_half_life_ms; /* With 0, siblings go by their present share alone. */
    struct admission_fair_sharing admission_fair_sharing;
    /* A cohort's queue need not cover a resource that has one of these prefixes, or any at all. */
    atoms_t excluded_prefixes;
    bool admits_uncovered;
    transformations_t transformations; /* For the queues of cohorts. */
    struct move_policy moves;
    bool binpacking;
    resources_t node_weights; /* How much each resource counts in a node's fullness. */
    atoms_t accelerators; /* Besides those that core/model/accelerator.h knows by their names. */
};

/* The copies replace what `to` held. */
void quota_copy(struct quota *to, const struct quota *from);
void quota_clear(struct quota *quota);
bool quota_equal(const struct quota *a, const struct quota *b);
void resource_groups_copy(resource_groups_t *to, const resource_groups_t *from);
void flavor_clear(struct flavor *flavor);
void queue_spec_copy(struct queue_spec *to, const struct queue_spec *from);
void queue_spec_clear(struct queue_spec *spec);
bool core_policy_excludes(const struct core_policy *policy, const char *resource);
void core_policy_clear(struct core_policy *policy);
