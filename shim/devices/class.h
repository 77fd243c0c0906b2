/* shim/devices/class.h: DeviceClasses, and the resources under which their devices count.
 *
 * A class's devices are charged to quota under its name, and under that of each other class that
 * has them and that a queue limits. So no class is a way round another's quota. Where each of them
 * is on one node and serves one request, they are also counted on nodes and in requests like any
 * resource. That count is never stricter than the allocator, and lets the node index, packing and
 * the victim search treat devices as they treat a device plugin's. */
#pragma once

#include "shim/devices/state.h"

struct device_class {
    struct object object;
    struct device_class_facts {
        atoms_t selectors;
        atom_t extended_resource, quota_resource; /* Each may be NULL. */
        struct tree *config;
        int64_t created_ms;
        uint64_t hash;
    } facts;
    struct device_set *set;   /* NULL if a selector cannot be compiled. */
    atom_t implicit_resource; /* The extended resource that every class supplies. */
    atom_t charged_as, counted_as;
    bool is_limited, has_devices, is_counted;
};

/* These lend the class until the next object arrives, or return NULL. `name` may be NULL. */
struct device_class *device_class_find(const struct shim *shim, const char *name);
struct device_class *device_class_of_resource(const struct shim *shim, const char *resource);
/* Takes in a change to the classes themselves. */
void device_classes_review(struct shim *shim);
/* Whether the policy limits other classes than at their last review. */
bool device_classes_lag_policy(const struct shim *shim);
/* Sets the overlaps of a request of the class, which must have its set. */
void device_class_find_overlaps(const struct device_state *state, const struct device_class *class,
                                struct device_request *request);
/* Takes in a change to their devices. Returns true if that changed how any class is counted. */
bool device_classes_recount(struct device_state *state);
/* Sets the counts of a node's devices. */
void device_classes_count(const struct device_state *state, struct node_devices *devices);
