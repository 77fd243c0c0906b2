/* conf/descheduler.h: a DeschedulerPolicy, in v1alpha1 or v1alpha2, and monoq.conf's `rebalance`,
 * onto one policy for moves. For conf/ only. */
#pragma once

#include "base/doc/faults.h"
#include "core/model/policy.h"

/* Nothing is on, and the limits and thresholds are the defaults. */
void moves_set_defaults(struct move_policy *moves);
void native_read_moves(struct faults *faults, const struct tree *document,
                       struct move_policy *moves);
void descheduler_read(const struct tree *document, struct move_policy *moves,
                      struct faults *faults);
/* Each amount is a percentage. */
void moves_check_percentages(struct faults *faults, const struct tree *at,
                             const resources_t *amounts);
