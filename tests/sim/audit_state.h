/* tests/sim/audit_state.h: what the core keeps up incrementally must equal a recount. Indexes and
 * caches are judged by their answers, so that their layout is free to change. */
#pragma once

#include "core/pending/state.h"

/* Between two steps: the sums of nodes, applications and accounts, and which nodes each equivalence
 * class fits and prefers. */
void audit_state(struct core *core, const struct core_policy *policy);
/* When the core has nothing to decide: no pod that it left blocked could be placed. */
void audit_blocked_pods(struct core *core);
/* The same of one pod. */
void audit_blocked_pod(struct core *core, struct pod_info *waiting);
