/* shim/devices/device_cost.h: what devices add to a pod's request and to its charge. */
#pragma once

#include "shim/devices/state.h"

/* The most combinations of alternatives, counts and classes that quota is asked about. */
enum { DEVICE_OPTIONS_MAX = 8 };

typedef VEC(resources_t) charges_t;

struct device_cost {
    resources_t counted; /* To its request: no more than it will take of its node's count. */
    resources_t charged; /* To its charge: no less than it will get. */
    /* What it could be charged, the most preferred first. Empty if that is just `charged`. */
    charges_t options;
    bool lacks_options; /* There were too many to list. */
};

void device_cost_add(struct device_cost *cost, const struct device_cost *more);
/* Adds the cost of rules that are yet to be allocated, and sets each request's size. `classes`
 * names the class of each request. Those must exist, and the requests must have their sets. */
void device_cost_add_rules(const struct shim *shim, struct claim_rules *rules,
                           const atoms_t *classes, struct device_cost *cost);
/* Adds what an allocation of the rules costs a pod on the node. It adds no options. */
void device_cost_add_allocation(const struct shim *shim, const struct claim_rules *rules,
                                const atoms_t *classes, const struct allocation *allocation,
                                atom_t node, struct device_cost *cost);
bool device_cost_equal(const struct device_cost *a, const struct device_cost *b);
void device_cost_clear(struct device_cost *cost);
