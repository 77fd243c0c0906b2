/* core/nodes/allocator.h: the filter for a pod's claims, and the choice of its devices. Each asks
 * core/nodes/device_search.h, which gives up on a node after ALLOCATOR_STEPS_MAX looks at a device.
 */
#pragma once

#include "core/nodes/nodes.h"

enum { ALLOCATOR_STEPS_MAX = 100000 };

/* The filter, for a shape that has claims. It changes nothing. */
struct filter_failure allocator_filter(const struct shape *shape, const struct node *node);
/* How many alternatives the pod would pass over on a node that fits. */
int64_t allocator_fallbacks(const struct shape *shape, const struct node *node);
/* Whether pods with these claims could take, on the node, a device that the others could use on
 * another. Either may be NULL. */
bool allocator_may_compete(const struct claims *own, const struct claims *others,
                           const struct node *node);
/* How many pods of the shape the node's devices would serve, up to `most`. */
int64_t allocator_room_for(const struct shape *shape, const struct node *node, int64_t most);
/* Returns a reference to the devices that the filter found, which are not yet taken. It is NULL if
 * there are no claims, or they do not fit. */
struct allocations *allocator_choose(struct nodes *nodes, const struct requirements *requirements,
                                     const struct node *node);
/* Counts or, with -1, uncounts the devices that a footprint holds. */
void allocator_charge(struct nodes *nodes, const struct footprint *footprint, int sign);
