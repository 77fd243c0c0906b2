/* core/policy.h: what configuration tells the core, whichever dialect it was written in. */
#pragma once

#include "base/resources.h"

#define ROOT_QUEUE "root"
/* In a limit: each user who is not named, or all groups that are not named together. */
#define ANYONE "*"

struct quota {
    resources_t guaranteed;
    resources_t max;          /* A resource that is not listed has no limit. */
    int64_t max_applications; /* 0 is no limit. */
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
};

/* How a queue behaves. All zeros is the default but for `weight`, which must be positive. */
struct queue_traits {
    enum leaf_order order;
    bool priority_last;  /* Priority only breaks ties among what is inside. */
    bool priority_fence; /* The parent sees only the offset. */
    int32_t priority_offset;
    double weight;
    struct preemption preemption;
};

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
    /* For the leaves that placement creates below, unless a nearer queue has a template. */
    bool has_template;
    struct quota template_quota;
    struct queue_traits template_traits;
};

struct core_policy {
    VEC(struct queue_spec) queues; /* Parents come before their children. */
    /* How long an unschedulable ask keeps other shapes from the headroom that it would take. */
    int64_t demand_patience_ms;
    /* How long an ask is overtaken before it collects holds, and keeps them without progress. */
    int64_t overtake_patience_ms, collect_patience_ms;
    bool binpacking;
    resources_t node_weights; /* How much each resource counts in a node's fullness. */
};

/* The copies replace what `to` held. */
void quota_copy(struct quota *to, const struct quota *from);
void quota_clear(struct quota *quota);
bool quota_equal(const struct quota *a, const struct quota *b);
void limit_clear(struct limit *limit);
void queue_spec_copy(struct queue_spec *to, const struct queue_spec *from);
void queue_spec_clear(struct queue_spec *spec);
void core_policy_clear(struct core_policy *policy);
