/* tests/sim/trace.h: what a single seed prints. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

void trace_restart(const struct network *network);
void trace_write(const struct network *network, const struct write *write);
/* What the core has on each node, and what waits. */
void trace_state(const struct shim *shim);
