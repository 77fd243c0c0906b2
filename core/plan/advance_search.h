/* core/plan/advance_search.h: finds when and where waiting work could start as running work ends.
 *
 * A trial removes pods in the order of core/plan/endings.h until the planner finds room. A pod that
 * has no limit is awaited for `collect_patience`, or for as long as the holder had waited when the
 * pod started if that is longer. So a holder that keeps missing its chance waits ever longer, and
 * both follow from ages that outlast a restart. */
#pragma once

#include "core/plan/endings.h"

/* Until when the holder counts on a pod whose end is unknown. */
int64_t advance_patience_ends_ms(const struct core *core, const struct pod_info *holder,
                                 const struct footprint *placed);
/* Plans beside the reservations that bind the holder. False if no ends that it may count on would
 * let it start. It changes nothing, and costs O(pods) and a few plans. */
bool advance_search(struct core *core, struct pod_info *holder, struct advance_terms *terms,
                    footprints_t *awaited);
