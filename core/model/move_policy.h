/* core/model/move_policy.h: which running pods may be moved, and why. All zeros moves nothing. */
#pragma once

#include "base/k8s/resources.h"
#include "base/k8s/selector.h"
#include "core/model/health_filter.h"

enum move_kind {
    MOVE_MAKE_ROOM,
    MOVE_NODE_AFFINITY, /* These four are off a node whose rules the pod now breaks. */
    MOVE_TAINT,
    MOVE_POD_AFFINITY,
    MOVE_SKEW,
    MOVE_PREFERENCE, /* To a better flavor, or nodes that it prefers. */
    MOVE_NEIGHBOURS, /* For preferred pod affinity and soft spread. */
    MOVE_DUPLICATES,
    MOVE_SPREAD,
    MOVE_PACK,
    MOVE_RESTARTS, /* These two replace a pod that a health filter picks, perhaps on its own node.
                    */
    MOVE_LIFETIME,
    MOVE_FAILED, /* No move: it only removes pods that have ended. */
    MOVE_KINDS,
};

/* In percent of what a node can allocate. */
struct thresholds {
    resources_t low, high; /* A node is under if at or below all `low`; over if above any `high`. */
    bool from_mean;
    int64_t idle_nodes; /* Nothing moves unless more nodes than this are under. */
};

/* One kind of move, and the pods that it leaves alone. */
struct move_rule {
    bool on;
    atoms_t only_namespaces, spared_namespaces, only_owner_kinds, spared_owner_kinds;
    struct selector labels, namespace_labels;
    struct selector nodes; /* It narrows the policy's. */
    bool takes_local_storage, takes_failed_bare_pods, spares_pvcs, spares_unbudgeted, spares_claims;
    bool has_priority_limit;
    int32_t priority_limit; /* Pods at or above it stay. */
    atom_t priority_class;  /* For whoever loads the policy to turn into that limit. */
    int64_t least_replicas, least_age_ms;

    /* Each of these is for the kinds that it suits. */
    struct thresholds thresholds;
    atoms_t only_taints, ignored_taints; /* Each is KEY or KEY=VALUE. */
    struct health_filter health;

    struct move_rule *next; /* Another rule of its kind, for other pods. This one owns it. */
};

#define EACH_MOVE_RULE(rule, policy, kind)                                                         \
    for (__typeof__(&(policy)->rules[0]) rule = &(policy)->rules[kind]; rule; (rule) = (rule)->next)

struct move_policy {
    struct move_rule rules[MOVE_KINDS];
    struct selector nodes;                       /* Moves are from and to these only. */
    int64_t per_minute, per_node, per_namespace; /* Evictions in any one minute. */
    int64_t patience_ms; /* For a replacement to come, and again for it to turn ready. */
    int64_t rest_ms;     /* How long a workload is left alone after that failed. */
};

void move_rule_clear(struct move_rule *rule);
