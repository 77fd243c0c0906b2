/* conf/common/moves.h: what the readers of a DeschedulerPolicy and of monoq.conf's `rebalance`
 * share. */
#pragma once

#include "base/doc/faults.h"
#include "core/model/policy.h"

/* Turns every kind of move off, and sets the default limits and thresholds. */
void moves_set_defaults(struct move_policy *moves);
/* Records a fault for each amount above 100. */
void moves_check_percentages(struct faults *faults, const struct tree *at,
                             const resources_t *amounts);
