/* tests/sim/audit_tenants.h: the tenant in namespace `tenant` does what an editor may. It must stay
 * within its max, and the work in namespace `good`, which fits in its guarantee, must not suffer.
 *
 * tests/sim/tenants.py draws such scenarios. The annotation test/tenants of the Namespace `tenants`
 * has the tenant's `max` and the `patience` of the other, in seconds. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

/* Nothing that is within its guarantee is stopped. */
void audit_tenant_write(const struct network *network, const struct write *write);
/* The tenant has no more than its max. */
void audit_tenant_quota(const struct network *network);
/* Before time moves on to `next_ms`: no guaranteed work has run out of patience by then. */
void audit_tenant_instant(const struct network *network, int64_t next_ms);
/* Once all events have arrived: none of the tenant's pods is free, or charged to the other. */
void audit_tenant_charges(const struct network *network, const struct shim *shim);
