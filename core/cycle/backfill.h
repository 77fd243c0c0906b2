/* core/cycle/backfill.h: who gets an advance reservation (core/pending/advance.h), and who passes.
 *
 * One is made just before it is needed: when work is about to take quota or a node from work that
 * is ahead of it, and that has waited for `overtake_patience`. So work whose turn has not come
 * reserves nothing, and shares hold. In each line only the first that the passer is in the way of
 * gets one. The first of a strict queue in a cohort need not wait.
 *
 * Pods of one class differ in their limits. If the first is held back, the shortest is tried too.
 */
#pragma once

#include "core/plan/plan.h"

/* Call these before work starts on free room. If they make a reservation they return true, and the
 * work must be placed again. */
bool backfill_reserve_before_pod(const struct placing *placing);
bool backfill_reserve_before_plan(const struct plan *plan);
/* The class has been tried in vain. `reason` is WHY_NONE for what no end can mend. */
void backfill_note_failure(struct core *core, struct equivalence_class *eclass,
                           enum reason_code reason);
/* Whether its next failure could make one, with nobody about to pass it. */
bool backfill_may_reserve_at_once(const struct equivalence_class *eclass);
/* A pod of the class that would end before a reservation that holds back the first; or NULL. */
struct pod_info *backfill_shorter(const struct core *core, const struct equivalence_class *eclass);
/* Plans afresh the reservations that have expired, have lost room, or could now be better. */
void backfill_review(struct core *core);
/* Whether what has just started has taken room of one. */
bool backfill_needs_review(struct core *core);
/* The review in a forecast, where nothing comes as a surprise. */
void backfill_foresee(struct core *core);
/* Whether a blocked class is no longer bound by what held it back. It also returns the class to its
 * line once it may search again. */
bool backfill_review_class(struct core *core, struct equivalence_class *eclass);
/* Gives it the terms that a search finds now, or ends it if there are none. */
void backfill_replan(struct core *core, struct advance *advance);
