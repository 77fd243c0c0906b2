/* core/nodes/score.h: the choice among the nodes that pass the filters. Preferred node affinity
 * comes first, and then the keys of struct node_score. In each function the shape is that of `pod`,
 * and a NULL `within` stands for all nodes. */
#pragma once

#include "core/nodes/filter.h"

/* The node that passes every filter and scores best, or NULL. */
struct node *score_best_node(struct shape *shape, const struct footprint *pod,
                             const struct bitmap *within);
/* The node that passes every filter with the least to spare, whatever its score. With a `rival`, it
 * is one of those where the pod takes the room of the fewest pods of that shape. O(nodes). */
struct node *score_tightest_node(const struct shape *shape, const struct footprint *pod,
                                 const struct bitmap *within, const struct shape *rival);
/* Fills in the fields up to `stranding`, for a node with room for the pod. The pod must not be on a
 * node, and packing_ask must have been given its request. */
struct node_score score_packed(const struct shape *shape, const struct footprint *pod,
                               const struct node *node);
/* Fills in `affinity` and `spread`, whether or not the pod fits the node. */
struct node_score score_neighbours(const struct shape *shape, const struct footprint *pod,
                                   const struct node *node);
/* No node does better than this in `affinity`, `spread` or `replicas`. */
struct node_score score_floor(const struct shape *shape, const struct footprint *pod);
