/* core/plan/relocation.h: moves in a plan: which pods may move, and where each would land. */
#pragma once

#include "core/plan/plan.h"

/* How a destination must compare with where the pod is, in flavor and in score. */
enum move_gain { GAIN_ANY, GAIN_NO_LOSS, GAIN_PREFERENCE, GAIN_NEIGHBOURS };

struct landing {
    const struct bitmap *within;
    enum move_gain gain;
    bool tightly;
};

/* The first rule of this kind that may move the pod, or else the one that comes nearest. NULL if
 * none has anything against the pod's taints or health. */
const struct move_rule *move_rule_for(const struct core *core, const struct footprint *pod,
                                      enum move_kind kind);
/* Why the pod may not be moved now, or STAY_NONE. */
enum stay_reason move_guard_under(struct plan *plan, const struct pod_info *running,
                                  enum move_kind kind, const struct move_rule *rule);
/* The same under move_rule_for, which must give a rule. */
enum stay_reason move_guard(struct plan *plan, const struct pod_info *running, enum move_kind kind);
/* Whether the plan already moves a pod of the same group. */
bool move_has_sibling(const struct plan *plan, const struct footprint *pod);
bool move_covers_node(const struct core *core, const struct node *node);
/* The nodes that moves may go to, without those that the plan takes pods from. */
void move_find_destinations(const struct plan *plan, struct bitmap *nodes);
/* Removes the pod in a trial, and adds it to the plan's moves with no destination yet. */
struct relocation *move_remove(struct plan *plan, struct pod_info *pod, enum move_kind kind);
/* Finds it a destination, and places a copy of it there. */
bool move_land(struct plan *plan, struct relocation *move, const struct landing *landing);

/* core/plan/make_room.c */

/* Makes, in a trial, the cheapest moves that clear a node for the member. */
struct node *moves_for_node(struct plan *plan, const struct member *member);
/* Whether the pods that move are not out of all proportion to what they make room for. */
bool moves_are_worth_it(const struct plan *plan);

/* core/plan/move_steps.c */

/* Reserves the destinations of the plan's moves, and starts those that may start. */
void moves_commit(const struct plan *plan);
/* Adds what a plan need not make room around because of its part in moves; see plan_set_aside. */
void moves_find_aside(const struct plan *plan, footprints_t *aside);
/* For a move that has no reservation, makes one if its destination still has room and quota. */
bool move_reserve_again(struct core *core, struct move *move);
/* Starts, ends or gives up the moves that are due. True if it acted. */
bool moves_advance(struct core *core);
/* Whether so many moves wait for the rate limit that no more should be planned. They would keep
 * room empty for long, and by then others may be better. */
bool moves_are_backed_up(struct core *core);
/* How many more pods the rate limits allow to be evicted now: in all or, with a `pod`, of its node
 * and namespace too. If none, `*retry_ms` is lowered to when that may change. */
int64_t moves_allowance(struct core *core, const struct footprint *pod, int64_t *retry_ms);
