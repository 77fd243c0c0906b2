/* shim/devices/slice.h: reads ResourceSlices. */
#pragma once

#include "base/cel/cel.h"
#include "shim/decode/reading.h"

/* Counters under the name of their set. */
struct counter_set {
    atom_t name;
    resources_t counters;
};
typedef VEC(struct counter_set) counter_sets_t;

struct slice_device {
    struct device_spec spec;
    atom_t name;
    VEC(struct cel_attribute) attributes;
    VEC(struct cel_capacity) capacities;
    taints_t taints;
    counter_sets_t consumes;
    atoms_t binding_conditions, failure_conditions;
};

/* It never changes, and its pool keeps it for as long as its devices are published. */
struct slice {
    size_t references;
    atom_t driver, pool;
    int64_t generation, slice_count;
    atom_t node; /* These two say who reaches it, unless each device says that. */
    node_terms_t reach;
    bool has_reach_by_device;
    VEC(struct slice_device) devices;
    counter_sets_t counter_sets;
};

/* Returns a reference. */
struct slice *slice_read(const struct reading *reading);
/* NULL is allowed. */
void slice_drop(struct slice *slice);
/* Adds the taint, unless its effect is one that bars no request. */
void device_taint_read(struct faults *faults, const struct tree *taint, taints_t *taints);

/* The device must be published. */
static inline const struct slice_device *slice_device_of(const struct device *device)
{
    return CONTAINER_OF(device->spec, struct slice_device, spec);
}
