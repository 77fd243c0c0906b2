/* core/cycle/attempt.h: which plans an ask or party is due. */
#pragma once

#include "core/pending/state.h"

/* For the head of a lane that is a party's, or that found no room or quota. True if it acted, when
 * the lane may be gone; else the lane's `obstacle` and `refusal` say what stopped a party. */
bool attempt_eclass(struct core *core, struct equivalence_class *eclass, bool may_start);
/* Whether quota keeps a ready lane's head from starting. It changes nothing. */
bool attempt_lacks_quota(struct core *core, const struct equivalence_class *eclass);
/* Appends the moves that would make room for a parked lane's first, and changes nothing. */
void attempt_suggest_moves(struct core *core, struct equivalence_class *eclass, struct buffer *out);
/* Whether a parked lane that is no party's is worth another attempt. */
bool attempt_is_due(struct core *core, const struct equivalence_class *eclass);

/* core/cycle/recovery.c */

/* Starts members of a gang that has begun or, if it is stuck in part, evicts it whole. */
bool attempt_completion(struct core *core, struct scheduling_unit *gang);
/* Gives a party back what it had before a restart or the loss of a member. It evicts nobody. */
bool attempt_recovery(struct core *core, struct scheduling_unit *unit);
/* Ends holds whose time is up, or whose node would no longer take the pod. */
void attempt_expire(struct core *core, struct scheduling_unit *unit);

/* core/cycle/trim.c */

/* Evicts down to the max of queues that ask for that. True if it acted. */
bool attempt_trim(struct core *core);
