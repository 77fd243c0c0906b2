/* tests/sim/audit.h: recounts from the server's objects alone, sharing no code with the core. It
 * knows only what tests/sim/scenarios.py draws. A violation ends the process. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

_Noreturn void violation(const struct network *network, const char *format, ...) PRINTF(2, 3);
/* A Binding must overfill no node or queue, break no filter, and keep its application in one queue.
 */
void audit_write(const struct network *network, const struct write *write);
bool any_pod_waits_for(const struct network *network, const char *words);
/* At rest, the scheduler's sums must be the server's, no gang may be partial, and every waiting pod
 * must have a reason. */
void audit_rest(const struct network *network, const struct shim *shim);
