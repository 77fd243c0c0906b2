/* conf/common/moves.h: what the readers of a DeschedulerPolicy and of monoq.conf's `rebalance`
 * share. */
#pragma once

#include "base/doc/faults.h"
#include "core/model/policy.h"

/* Nothing is on, and the limits and thresholds are the defaults. */
void moves_set_defaults(struct move_policy *moves);
/* Each amount is a percentage. */
void moves_check_percentages(struct faults *faults, const struct tree *at,
                             const resources_t *amounts);
