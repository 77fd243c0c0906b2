/* shim/devices/devices.h: what the step and the nodes call for dynamic resource allocation. */
#pragma once

#include "shim/store/state.h"

struct device_state *devices_new(void);
/* Every object must be gone, and the core freed. */
void devices_free(struct device_state *state);
/* Call it once classes, slices and taint rules have been applied, and before nodes are. It touches
 * the nodes, pods and jobs that their changes bear on. */
void devices_review(struct shim *shim);
/* Returns a reference to the devices that a node reaches, or NULL. */
struct node_devices *devices_of_node(const struct shim *shim, atom_t name, const labels_t *labels);
/* Call it once pods have been applied. It keeps the devices of claims that no pod on a node uses
 * from being given out, and finds the allocations that must be undone. */
void claims_review(struct shim *shim);
/* Sends the writes that undo those. */
void claims_send(struct shim *shim);
