/* shim/devices/selection.h: evaluates selectors into sets of devices.
 *
 * A selection narrows another by one expression, so a request's follows from its class's. Each
 * expression is evaluated once for each device that reaches it, however many claims have it. */
#pragma once

#include "base/error.h"
#include "shim/devices/state.h"

/* Reads `selectors`, and adds the text of each expression. */
void selectors_read(struct faults *faults, const struct tree *map, atoms_t *expressions);
/* Returns a reference to the devices that pass the expressions of both lists, or NULL if one cannot
 * be compiled. O(devices) for each expression that is new. */
struct device_set *selection_for(struct device_state *state, const atoms_t *first,
                                 const atoms_t *second, struct error *err);
/* Gives a slot to a device that has its spec, and enters it in every set that it passes. */
void selections_add(struct device_state *state, struct device *device);
void selections_remove(struct device_state *state, const struct device *device);
/* Forgets the selections whose sets nobody has a reference to. */
void selections_sweep(struct device_state *state);

#define EACH_MEMBER(device, state, bitmap)                                                         \
    for (size_t slot_ = bitmap_next(bitmap, 0); slot_ != SIZE_MAX;                                 \
         slot_ = bitmap_next(bitmap, slot_ + 1))                                                   \
        for (struct device *device = (state)->slots.items[slot_]; device; (device) = NULL)
