/* Whether moving other pods would make room for an ask. */
#include "base/text.h"
#include "core/explain/notes.h"
#include "core/plan/plan.h"

static void note_on_guards(const struct explainer *explainer, const struct counts *obstacles)
{
    count_list_t guards = counts_rank(obstacles);
    VEC_EACH (guard, &guards)
        SAY(explainer, TOPIC_MOVES, "A pod in the way %s.", (const char *)guard->key);
    VEC_CLEAR(&guards);
}

void explain_moves(const struct explainer *explainer)
{
    struct pod_info *pod = explainer->pod;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, explainer->core, pod->unit, pod))
        return;
    if (!plan_choose(&plan, AIM_MOVE, AIM_MOVE) || !plan.moves.count) {
        SAY(explainer, TOPIC_MOVES, "No pods can be moved to other nodes so that it fits.");
        note_on_guards(explainer, &plan.obstacles);
        return;
    }
    for (size_t i = 0; i < MIN(plan.moves.count, NOTES_LISTED_MAX); i++) {
        const struct relocation *move = &plan.moves.items[i];
        note(explainer, (struct note){TOPIC_MOVES, .pod = move->pod->owner},
             "could move from %s to %s.", move->pod->node->name, move->node->name);
    }
    if (explainer->core->moves.policy.rules[MOVE_MAKE_ROOM].on)
        SAY(explainer, TOPIC_MOVES, "That would make room, and is done when its turn comes.");
    else
        SAY(explainer, TOPIC_ADVICE,
            "Turn on rebalance.make_room: moving %u pod%s would make room.", plan.moves.count,
            plural(plan.moves.count));
}
