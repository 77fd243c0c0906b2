/* core/nodes/filter.h: the filters, which pass exactly the nodes that kube-scheduler's do. In each
 * function the shape is that of `pod`, and says which requirements apply. */
#pragma once

#include "core/nodes/nodes.h"

/* Runs every filter, uncached. */
struct filter_failure filter_node(const struct shape *shape, const struct footprint *pod,
                                  const struct node *node);
/* Runs those whose result changes as pods come and go, for a node that passes the node rules. */
struct filter_failure filter_occupancy(const struct shape *shape, const struct footprint *pod,
                                       const struct node *node);
/* Runs pod affinity, anti-affinity and topology spread alone. */
struct filter_failure filter_neighbours(const struct shape *shape, const struct footprint *pod,
                                        const struct node *node);
/* False if the node surely cannot take the shape. It is cheap. */
bool filter_may_pass(const struct shape *shape, const struct node *node);
/* Counts what filter_node says of each node, for a shape that fits none. O(nodes). */
void filter_count_failures(const struct shape *shape, const struct footprint *pod,
                           failure_counts_t *failures);
/* Adds what pod affinity and spread now ask of a node's labels, for a demand pod that lacks the
 * pod's own rules. What keeps pods off each other's hosts is left out: it would list every node. */
void filter_require_domains(const struct shape *shape, const struct footprint *pod,
                            struct selector *selector);
