/* core/plan/node_costs.h: the nodes that a pod may use, in the order of the least that it could
 * cost to clear them of victims.
 *
 * A node's bound depends only on what is on it, on the pod's request, and on whom the pod may evict
 * (core/plan/victim_reach.h). So the order is kept for the next search that agrees in those, which
 * then looks only at the nodes that have changed since. */
#pragma once

#include "core/plan/plan.h"

/* Lower is better, and each key only breaks the ties of those before it. */
enum cost_key {
    COST_BUDGETS,
    COST_LAST_RESORTS,
    COST_PRIORITY,
    COST_GANGS,
    COST_PREFERENCE,
    COST_VICTIMS,
    COST_AGE,
    COST_NAME,
    COST_KEYS
};

struct cost {
    int64_t keys[COST_KEYS];
};

struct candidate_node {
    struct ordered_link link;
    struct node *node;
    struct cost bound;
    uint64_t round;    /* In which the bound became the true cost; else 0. */
    uint64_t contents; /* The node's, when the bound was found. */
    bool is_bound;     /* No search has put its own result there since. */
};

struct node_costs;

/* Gives the order for the member. If victims on other nodes may help it, a node's own pods say
 * nothing, and `by_own_pods` must be false. */
struct node_costs *node_costs_take(const struct plan *plan, const struct member *member,
                                   bool by_own_pods);
/* The search is over. */
void node_costs_return(struct node_costs *costs);
/* The node with the lowest bound, or NULL. Those that are hopeless are left out. */
struct candidate_node *node_costs_first(const struct node_costs *costs);
/* For the rest of the search the node costs this much or, with NULL, is hopeless. */
void node_costs_set(struct node_costs *costs, struct candidate_node *candidate,
                    const struct cost *cost);
/* Finds the node's bound afresh, if it is one of them. */
void node_costs_update(struct node_costs *costs, const struct node *node);
/* What the node would cost with no victims. */
struct cost node_costs_least(const struct candidate_node *candidate);
/* Frees those that are kept. */
void node_costs_clear(struct core *core);
