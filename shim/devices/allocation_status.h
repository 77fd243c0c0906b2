/* shim/devices/allocation_status.h: writes an allocation as a claim's status has it. */
#pragma once

#include "shim/devices/claim.h"

/* Fills the map with the claim's allocation. `requests` names the request of each result. Returns
 * false if a device, a class or a request is no longer there. */
bool allocation_status_write(struct shim *shim, const struct claim_object *claim,
                             const atoms_t *requests, struct tree *map, struct error *err);
