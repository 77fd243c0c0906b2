/* tests/sim/audit_devices.h: checks the server's claims. It knows the devices that
 * tests/sim/devices.py draws. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

/* No device, and no part or share of one, is given out twice. */
void audit_allocations(const struct network *network);
/* Each of the pod's claims is reserved for it, and has the devices it asks for, on that node. */
void audit_claims_of(const struct network *network, const struct tree *pod, const char *node);
/* At rest, only pods that are on nodes have devices, and they are charged for them. */
void audit_device_rest(const struct network *network, const struct shim *shim);
/* Whether the node has the resource only as devices, if at all. */
bool is_supplied_by_class(const struct network *network, const struct tree *node,
                          const char *resource);
