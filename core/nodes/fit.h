/* core/nodes/fit.h: the filters, which give exactly kube-scheduler's feasible set, and the choice
 * among the nodes that pass them. */
#pragma once

#include "core/nodes/shape.h"

/* Every filter, uncached. `shape` is the ask's. */
struct filter_failure fit_judge(const struct core *core, const struct shape *shape,
                                const struct pod_info *pod, const struct node *node);
/* Counts what fit_judge says of each node, for a shape that fits none. O(nodes). */
void fit_count_failures(struct core *core, const struct shape *shape, const struct pod_info *pod,
                        failure_counts_t *failures);
/* Pod affinity, anti-affinity and spread alone. */
struct filter_failure fit_judge_neighbours(const struct core *core, const struct shape *shape,
                                           const struct pod_info *pod, const struct node *node);

/* Adds what pod affinity and spread now ask of a node's labels, for a stand-in that lacks the pod's
 * own. What keeps pods off each other's hosts is left out, since it would list every node. */
void fit_require_domains(const struct core *core, const struct shape *shape,
                         const struct pod_info *pod, struct selector *selector);

/* How well an ask likes a node, whether or not it fits there. Each key breaks the ties of the one
 * before; but for the first, lower is better. */
struct node_score {
    int64_t preference_score, affinity, spread;
};

struct node_score fit_score(const struct core *core, const struct shape *shape,
                            const struct pod_info *pod, const struct node *node);
/* No node does better in `affinity` or `spread`. */
struct node_score fit_best_score(const struct core *core, const struct shape *shape,
                                 const struct pod_info *pod);
/* How many such requests the node has room for, beside `taken`, which may be NULL. */
int64_t fit_count(const struct node *node, const resources_t *request, const resources_t *taken);
/* The node that passes every filter with the least to spare, whatever its rank; with a `rival`,
 * among those where it takes the room of the fewest such pods. O(nodes). */
struct node *fit_choose_tightest(struct core *core, const struct shape *shape,
                                 const struct pod_info *pod, const struct bitmap *within,
                                 const struct shape *rival);
/* False if the node surely cannot take the shape; cheap. */
bool fit_is_possible(const struct shape *shape, const struct node *node);
/* The best node that passes every filter, or NULL. With no `within`, it may be any node. */
struct node *fit_choose(struct core *core, struct shape *shape, const struct pod_info *pod,
                        const struct bitmap *within);
