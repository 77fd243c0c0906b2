/* core/pending/plan_backoff.h: how much planning a namespace's gangs have wasted of late.
 *
 * One small object can declare thousands of members that do not exist, and each change in the
 * cluster would have them all placed and taken back again. So past a free burst, a gang that failed
 * rests until its namespace has paid for the trial in time. */
#pragma once

#include "core/plan/plan.h"

/* After the plan of a gang has failed. It may set the gang's `rests_until_ms`. */
void backoff_charge(const struct plan *plan);
/* NULL is allowed. */
void backoff_drop(struct plan_backoff *backoff);
