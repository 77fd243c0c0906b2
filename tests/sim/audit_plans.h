/* tests/sim/audit_plans.h: the shortcuts in searches for moves, victims and volumes are sound. */
#pragma once

#include "core/pending/state.h"
#include "shim/shim.h"

/* Between two steps. It also checks which pods the record of moves looks at. */
void audit_plans(struct core *core);
/* Each free volume is found for every node that it suits. */
void audit_free_volumes(const struct shim *shim);
