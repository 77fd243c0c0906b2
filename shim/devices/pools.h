/* shim/devices/pools.h: gathers ResourceSlices into pools, and publishes the devices of those that
 * are complete and valid. Only the slices of a pool's highest generation count. */
#pragma once

#include "shim/devices/state.h"

/* Publishes the stale pools afresh, and touches the nodes that may reach them. Adds the name of
 * each node whose own devices in use are among those, which the caller drops. */
void pools_review(struct shim *shim, atoms_t *busy_nodes);
/* Takes in a change to the taint rules. */
void pools_review_taints(struct shim *shim);
/* Returns the devices that the node reaches, without counts; or NULL if it reaches no pool. */
struct node_devices *pools_of_node(const struct device_state *state, atom_t name,
                                   const labels_t *labels);
/* Sets bit N if a node may reach N of the set's devices, up to what a claim can have. A device that
 * several nodes reach counts on all. O(devices). */
uint64_t pools_counts_on_nodes(const struct device_state *state, const struct device_set *set);
