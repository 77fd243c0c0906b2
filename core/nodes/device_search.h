/* core/nodes/device_search.h: finds devices on one node for all of a pod's claims.
 *
 * As in kube-scheduler, the search backtracks across claims, requests and alternatives, and the
 * first assignment that works wins. It skips devices that are just like one that has failed. */
#pragma once

#include "core/nodes/nodes.h"

struct device_pick {
    struct device_result result; /* It borrows its device and its atom. */
    const struct claim *claim;
    const struct device_request *request;
};

struct device_search {
    const struct claims *claims;
    const struct node *node;
    const struct node_devices *devices;
    VEC(struct device_pick) picks;
    int64_t steps_left, fallbacks;
    bool is_over; /* It has met an error or given up, and `failure` says which. */
    struct filter_failure failure;
    size_t failure_depth; /* How far the search had come when it failed so. */
};

/* It gives up after that many looks at a device. If it works, the picks stay taken until the search
 * is cleared; otherwise `failure` says why not. The claims must have no obstacle. */
bool device_search_run(struct device_search *search, struct nodes *nodes,
                       const struct claims *claims, const struct node *node, int64_t steps);
void device_search_clear(struct device_search *search);

/* The allocation that a pod must keep to, or NULL if the claim needs one. */
static inline struct allocation *claim_allocation(const struct claim *claim)
{
    return claim->allocation || !claim->shared ? claim->allocation : claim->shared->planned;
}
