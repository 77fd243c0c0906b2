/* core/pending/strict.h: queues in which nobody passes the first in line.
 *
 * In such a leaf the first class that cannot start is stalled on its own obstacle, and all later
 * ones are blocked behind it. */
#pragma once

#include "core/pending/equivalence_class.h"

/* Blocks the class, and returns true, if an earlier one is stalled. */
bool strict_holds_back(struct core *core, struct equivalence_class *eclass);
/* The class has been blocked on an obstacle of its own. */
void strict_note_blocked(struct core *core, struct equivalence_class *eclass);
void strict_note_unblocked(struct core *core, const struct equivalence_class *eclass);
