/* core/cycle/shortfall.h: tells without a plan that a gang or job would fail again.
 *
 * Almost any change could help some gang, and a plan costs as much as the pods and nodes that it
 * looks at. So a plan that fails leaves behind what it asked for, and the gang is planned again
 * only once that is within its bounds: those on quota (core/quota/quota_bounds.h), and on room
 * (core/nodes/layout.h). While quota is out of reach it stays blocked, and does not take its
 * queue's turn. Each answer here is true only if it is certain, and none is given during a trial.
 */
#pragma once

#include "core/plan/plan.h"

/* A search for moves or victims walks over all pods, so it is not made at every change. */
enum { SEARCH_EVERY_MS = 5000 };

/* The plan for the class has failed, and its reason has been recorded. */
void shortfall_record(struct plan *plan, const struct equivalence_class *eclass);
/* Whether it may have no victims, or none could free the quota for any of its combinations. */
bool shortfall_is_beyond_victims(struct plan *plan);
/* As search_for_victims, unless that is so. A long search that has failed is also not made again
 * within SEARCH_EVERY_MS, or longer if it keeps failing above its guarantee. No bound tells whether
 * victims leave room in the right places, and a busy cluster changes more often than all its gangs
 * can be searched for. */
bool shortfall_search_for_victims(struct plan *plan, const struct equivalence_class *eclass);
/* Whether a gang that lacked only nodes would make no such search now. */
bool shortfall_forgoes_victims(struct core *core, const struct pod_info *leader);
/* Whether quota refuses the class's first, and its next search for victims is not due yet. */
bool shortfall_awaits_search(struct core *core, struct equivalence_class *eclass);
/* Whether a plan for the class's first would fail for quota, as its last did. The class's `refusal`
 * and `held_by` are then as that plan would leave them. */
bool shortfall_of_quota_remains(struct core *core, struct equivalence_class *eclass);
/* The same for one that lacked nodes. `may_take` says whether it may evict or move pods. */
bool shortfall_of_room_remains(struct core *core, struct equivalence_class *eclass, bool may_take);
/* Whether the gang would not fit even on empty nodes. A trial may ask this. */
bool shortfall_is_permanent(const struct scheduling_unit *unit);
/* Retries the core's `blocked_units`, but for those whose shortfall of quota remains. Those that
 * are out of reach by their size alone go to a waitlist (core/pending/unit_waitlist.h). */
void shortfall_retry_units(struct core *core);
/* Whether quota refuses the class's `front` in a forecast, which evicts nobody. */
bool shortfall_is_foreseen(struct core *core, struct equivalence_class *eclass,
                           struct refusal *refusal);

/* Whether the last shortfall_retry_units has left it blocked. */
static inline bool shortfall_blocks(const struct core *core, const struct equivalence_class *eclass)
{
    return eclass->entry.link.list == &core->blocked_units || eclass->unit_waits;
}
