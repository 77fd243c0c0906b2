/* core/cycle/demand.h: what autoscalers get to see.
 *
 * Of the asks that fit no node, only those that quota would admit may be called unschedulable,
 * since that is what buys nodes. Asks that no pool can serve must not hide the rest for ever. So
 * one that has been unschedulable for `demand_patience` takes headroom only from its own shape. And
 * a lane that has been *hidden* for that long, with no demand being served, is *exposed*. Then only
 * smaller asks for the same nodes take its headroom, since no pool can serve it but not them.
 *
 * An ask with flavors is shown in one of them at a time, and in the next after the same patience.
 */
#pragma once

#include "core/pending/state.h"
#include "core/plan/plan.h"

/* Sets `first_refused` and `refusal` on every lane; all must be parked. Returns when time alone may
 * change the answer, or INT64_MAX. O(lanes + asks within headroom). */
int64_t demand_measure(struct core *core, int64_t now_ms);
/* Whether the measure looks at each of the lane's asks. */
bool demand_is_rationed(const struct equivalence_class *eclass);
void demand_note_binding(struct core *core, struct pod_info *pod);

/* core/cycle/demand_nodes.c */

/* Sets `is_awaited` on every node, by the last measure. O(nodes + idle nodes x kinds of member). */
void demand_keep_nodes(struct core *core);

/* core/cycle/demand_flavor.c */

/* Which of `count` flavors it is the ask's turn to show. It notes when the next turn comes. */
size_t demand_turn(struct core *core, const struct pod_info *pod, size_t count, int64_t now_ms);
/* Keeps what a plan that failed says about the nodes that are wanted. It may set the party's
 * `request`. */
void demand_note_failure(struct plan *plan, struct equivalence_class *eclass);
void demand_forget(struct scheduling_unit *unit);
/* Sets what core_ask_demand gives for an unschedulable ask, by the last measure. */
void demand_choose(struct core *core, struct pod_info *pod);
/* `needs` may be NULL. */
void demand_show(struct pod_info *pod, struct requirements *requirements);
