/* tests/sim/audit_cluster.h: what the embedded cluster keeps up incrementally must equal a recount
 * from its objects. */
#pragma once

#include "sim/sim.h"

/* Once its controllers have settled: budgets, nodes' loads, volumes, and the autoscaler's view. */
void audit_cluster(struct sim *sim);
