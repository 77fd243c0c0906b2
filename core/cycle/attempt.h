/* core/cycle/attempt.h: which plans a pod or unit gets, and when. True means that one acted. */
#pragma once

#include "core/plan/victims.h"

/* Plans for the head of a class that is a unit's, or that found no room or no quota. If it acts,
 * the class may be gone. If not, a unit's class gets its `reason` and `refusal`. */
bool attempt_plan(struct core *core, struct equivalence_class *eclass, bool may_start);
/* Starts a lone pod or a job on free room, though it is not the first of its class. */
bool attempt_start(struct core *core, struct pod_info *pod);
/* Whether a blocked class is worth a plan now. If it will be later, this asks for a review then. */
bool attempt_is_due(struct core *core, const struct equivalence_class *eclass);
/* Has a later review look at a blocked class again, once a search for moves may be due for it. */
void attempt_await_search(struct core *core, struct equivalence_class *eclass);
/* Hands the review those classes, if the time has come. */
void attempt_release_seekers(struct core *core);
/* Whether its first pod could have any victim. `*next_ms` is lowered to when that may change. */
bool attempt_may_preempt(const struct core *core, const struct equivalence_class *eclass,
                         int64_t *next_ms);
/* Whether quota keeps a ready class's head from starting. */
bool attempt_lacks_quota(struct core *core, const struct equivalence_class *eclass);
/* Charges a gang's namespace for a plan that failed; see core/pending/plan_backoff.c. */
void attempt_back_off(const struct plan *plan);

/* core/cycle/recovery.c */

/* Binds the members that have come to a gang that has begun. */
bool recovery_bind_members(struct core *core, struct workload *gang);
/* Gives a unit back what it had before a restart, or before it lost a member. It evicts nobody. */
bool recovery_attempt(struct core *core, struct scheduling_unit *unit);
/* Ends reservations whose time is up, or whose node would no longer take the pod. */
void recovery_expire(struct core *core);

/* core/cycle/evictions.c */

/* Evicts the pods that are unwanted, and those above the max of a queue that asks for that. */
bool evict_excess(struct core *core);
/* Evicts a gang that has begun and is stuck in part, so that it starts again from nothing. */
bool evict_stuck_gang(struct core *core, struct workload *gang);

/* Rises with each pod that is placed, and each plan that reserves room. Either may be a victim, or
 * a neighbour that an affinity asks for. */
static inline uint64_t count_arrivals(const struct core *core)
{
    return core->placements + core->moves.cascade_version;
}
