/* core/cycle/loans.h: the most that fair sharing could take from a queue's siblings, found without
 * a trial.
 *
 * In a busy cohort some queue nearly always has a higher share than the one that waits. But most of
 * its work is too large to go, or has had its turn. This bound knows that, and so must follow
 * `judge_by_shares` in core/plan/cohort_rules.c. It may be too high, but never too low. */
#pragma once

#include "core/pending/state.h"
#include "core/quota/quota_bounds.h"

/* True only if it is certain that the leader cannot get so much under this limit. It knows only
 * cohorts whose children are all leaves. O(the applications of queues with a higher share). */
bool loans_fall_short(const struct core *core, const struct quota_bound *limit,
                      const struct pod_info *leader, amount_t wanted);
