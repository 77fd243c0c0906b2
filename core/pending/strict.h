/* core/pending/strict.h: queues in which nobody passes the first in line.
 *
 * In such a leaf only the first lane that cannot go is *stalled* on its own obstacle, and all after
 * it are parked behind that one. In a cohort its head also *claims* the quota that it lacks, so
 * that those who come later cannot borrow it. */
#pragma once

#include "core/pending/order.h"

/* Parks the lane, and returns true, if an earlier one is stalled. */
bool strict_holds_back(struct core *core, struct equivalence_class *eclass);
/* The lane has been parked on an obstacle of its own. */
void strict_note_stall(struct core *core, struct equivalence_class *eclass);
/* The lane is no longer parked, or is gone. */
void strict_note_release(struct core *core, const struct equivalence_class *eclass);
/* The ask has left its lane. */
void strict_note_departure(struct core *core, const struct pod_info *pod);
/* As account_admits, but leaves alone what earlier heads claim. */
bool strict_admits(const struct pod_info *pod, const resources_t *charge, struct refusal *refusal);
