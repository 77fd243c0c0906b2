/* core/plan/topology.h: places a gang whose pod sets ask for topology domains.
 *
 * The sets that share a domain get it, and their nodes, before the next are looked at, so the cost
 * is the sum of theirs. Only if that fails are other domains tried for the earlier sets. */
#pragma once

#include "core/plan/plan.h"

bool topology_is_wanted(const struct plan *plan);
/* Places every member, or none. `why` is where to record the reason, or NULL. */
bool topology_place(struct plan *plan, struct why_not *why);
