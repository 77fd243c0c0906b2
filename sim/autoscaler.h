/* sim/autoscaler.h: what the simulated autoscaler's two ways of getting nodes share. It grows pools
 * for unschedulable pods, and for ProvisioningRequests. */
#pragma once

#include "sim/packing.h"

/* Returns the pools that can grow, in the order in which they are tried. */
entries_t autoscaler_pools(const struct sim *sim);
/* Returns a packing that also has the nodes that are booting. */
struct packing *autoscaler_new_packing(struct sim *sim);
/* Orders a node from the first pool whose node takes the pod, and packs the pod onto it. */
bool autoscaler_buy_node(struct sim *sim, struct packing *packing, const entries_t *pools,
                         const struct packable_pod *pod);
/* Takes back the latest orders, until the pools have this many nodes in all. */
void autoscaler_cancel_orders(struct sim *sim, size_t nodes_left);

/* sim/provisioning.c */
void provisioning_requests_scan(struct sim *sim);
