/* Whether moving other pods would make room for an ask. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/plan/plan.h"

static void remark_on_guards(const struct inquiry *inquiry, const struct counts *obstacles)
{
    count_list_t guards = counts_rank(obstacles);
    VEC_EACH (guard, &guards)
        SAY(inquiry, TOPIC_MOVES, "A pod in the way %s.", (const char *)guard->key);
    VEC_CLEAR(&guards);
}

void inquire_moves(const struct inquiry *inquiry)
{
    struct ask *ask = inquiry->ask;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, inquiry->core, ask->party, ask))
        return;
    if (!plan_choose(&plan, AIM_MOVE, AIM_MOVE) || !plan.moves.count) {
        SAY(inquiry, TOPIC_MOVES, "No pods can be moved to other nodes so that it fits.");
        remark_on_guards(inquiry, &plan.obstacles);
        return;
    }
    for (size_t i = 0; i < MIN(plan.moves.count, REMARKS_LISTED_MAX); i++) {
        const struct relocation *move = &plan.moves.items[i];
        remark(inquiry, (struct remark){TOPIC_MOVES, .pod = move->ask->owner},
               "could move from %s to %s.", move->ask->node->name, move->node->name);
    }
    if (inquiry->core->moves.policy.rules[MOVE_MAKE_ROOM].on)
        SAY(inquiry, TOPIC_MOVES, "That would make room, and is done when its turn comes.");
    else
        SAY(inquiry, TOPIC_ADVICE, "Turn on rebalance.make_room: moving %u pod%s would make room.",
            plan.moves.count, plural(plan.moves.count));
}
