/* tests/sim/twins.h: what the core keeps up incrementally must equal its slow twin. Indexes and
 * caches are judged by their answers, so that their layout is free to change. */
#pragma once

#include "core/pending/state.h"

/* Between two steps: the sums of nodes, applications and accounts, and each lane's verdict on each
 * node and choice among them. */
void twins_compare(struct core *core, const struct core_policy *policy);
/* When the core has nothing to decide: no ask that it left parked could be placed. */
void twins_check_blocked(struct core *core);
