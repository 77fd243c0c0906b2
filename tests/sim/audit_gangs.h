/* tests/sim/audit_gangs.h: no gang or job waits that a search of every placement could start. */
#pragma once

#include "core/pending/state.h"

/* Call it when the core has nothing to decide. It leaves out gangs that ask for a topology, which
 * tests/cli/test_gang_search.py covers, or for volumes or devices. */
void audit_waiting_gangs(struct core *core);
