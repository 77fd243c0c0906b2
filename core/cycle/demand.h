/* core/cycle/demand.h: what autoscalers get to see.
 *
 * An autoscaler buys nodes for unschedulable pods. So of the pods that fit no node, only those
 * within their queue's headroom, which is the quota that it has left, may be called unschedulable.
 *
 * Pods that no node pool can serve must not hide the rest for ever. A pod that has been
 * unschedulable for `demand_patience` takes headroom only from its own shape. And a class that has
 * been hidden for that long, while no demand was served, is exposed. Only smaller pods for the same
 * nodes then take its headroom, since no pool can serve it and not them.
 *
 * A pod with flavors is shown in one of them at a time, and in the next after the same patience. */
#pragma once

#include "core/plan/plan.h"

/* Which of `count` flavors it is the pod's turn to show. `*next_ms` is lowered to the next turn. */
size_t demand_turn(const struct core *core, const struct pod_info *pod, size_t count,
                   int64_t *next_ms);
/* Keeps what a plan that failed says about the nodes that are wanted. */
void demand_note_failure(struct plan *plan, struct equivalence_class *eclass);
/* Sets what core_pod_demand gives for an unschedulable pod, by the last measure of headroom. */
void demand_choose(struct core *core, struct pod_info *pod);
/* Sets `is_awaited` on every node, by that measure. O(nodes + idle nodes x kinds of member). */
void demand_keep_nodes(struct core *core);

/* core/cycle/headroom.c */

/* Brings `first_refused` and `refusal` up to date on the classes, which must all be blocked.
 * O(pods shown in the subtrees that have changed). */
void headroom_measure(struct core *core);
