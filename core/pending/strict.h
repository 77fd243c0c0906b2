/* core/pending/strict.h: queues in which nobody passes the first in line.
 *
 * In such a leaf the first class that cannot start is stalled on its own obstacle, and all later
 * ones are blocked behind it. In a cohort, the quota that its first pod lacks is also reserved, so
 * that pods that come later cannot borrow it. */
#pragma once

#include "core/pending/equivalence_class.h"

/* Blocks the class, and returns true, if an earlier one is stalled. */
bool strict_holds_back(struct core *core, struct equivalence_class *eclass);
/* The class has been blocked on an obstacle of its own. */
void strict_note_blocked(struct core *core, struct equivalence_class *eclass);
void strict_note_unblocked(struct core *core, const struct equivalence_class *eclass);
/* The pod has left its class. */
void strict_note_departure(struct core *core, const struct pod_info *pod);
/* Charges, in a trial, the quota that is reserved ahead of a pod that would borrow this charge. */
void strict_try_reserved(struct core *core, const struct footprint *pod, const resources_t *charge);
