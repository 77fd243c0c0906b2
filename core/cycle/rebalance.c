#include "core/cycle/rebalance.h"

#include "core/cycle/attempt.h"
#include "core/pending/state.h"

enum { SURVEY_EVERY_MS = 10000, SURVEY_BUDGET = 4 * PASS_BUDGET, ECLASSES_EXPLAINED_MAX = 50 };

void survey_note(const struct survey *survey, struct move_note note, const char *format, ...)
{
    if (!survey->receive)
        return;
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    note.text = text;
    note.is_on = survey->plan.core->moves.policy.rules[note.kind].on;
    survey->receive(&note, survey->context);
}

bool survey_land(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                 const struct landing *landing)
{
    struct plan *plan = &survey->plan;
    uint64_t before = plan->core->work;
    /* The caller has been through the nodes to say which will do. */
    plan->core->work += plan->core->nodes.sorted.count;
    move_lift(plan, pod, kind);
    bool lands = move_land(plan, &plan->moves.items[plan->moves.count - 1], landing);
    survey->budget -= (int64_t)(plan->core->work - before);
    return lands;
}

static const char *find_obstacle(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                                 const struct landing *landing)
{
    struct plan *plan = &survey->plan;
    const char *guard = move_guard(plan, pod, kind);
    if (guard)
        return guard;
    int64_t allowance = moves_allowance(plan->core, pod);
    VEC_EACH (move, &plan->moves) {
        if (move_revision_group_of(move->pod) == move_revision_group_of(pod))
            return "waits for another replica's move";
    }
    if (survey->allowance <= 0 || allowance <= 0)
        return "waits for the limit on moves in a minute";
    if (survey->budget <= 0)
        return "was not looked at, after so many that had nowhere to go";
    if (survey_land(survey, pod, kind, landing))
        return NULL;
    moves_restore(plan, plan->moves.count - 1);
    return landing->gain >= GAIN_PREFERENCE ? "finds no better node with room and quota"
                                            : "finds no suitable node with room and quota";
}

bool survey_try(struct survey *survey, struct pod_info *pod, enum move_kind kind,
                const struct landing *landing, const char *aim)
{
    const char *obstacle = find_obstacle(survey, pod, kind, landing);
    struct move_note note = {kind, pod->owner, pod->node->name};
    if (obstacle) {
        survey_note(survey, note, "it would move %s, but %s", aim, obstacle);
        return false;
    }
    survey->allowance--;
    note.destination = survey->plan.moves.items[survey->plan.moves.count - 1].node->name;
    survey_note(survey, note, "%s", aim);
    return true;
}

static void run_survey(struct survey *survey, const bool kinds[MOVE_KINDS])
{
    survey->allowance = moves_allowance(survey->plan.core, NULL);
    survey->budget = SURVEY_BUDGET;
    plan_set_aside(&survey->plan);
    survey_pods(survey, kinds);
    if (kinds[MOVE_SPREAD])
        survey_spread(survey);
    if (kinds[MOVE_PACK])
        survey_pack(survey);
    moves_put_back_for_now(&survey->plan);
    plan_bring_back(&survey->plan);
}

/* A queued mover is still on its node, and its hold on another, so neither can be judged. */
static bool has_queued_moves(const struct core *core)
{
    return core->moves.revision_groups[MOVE_QUEUED].size > 0;
}

bool rebalance(struct core *core)
{
    struct moves *moves = &core->moves;
    bool kinds[MOVE_KINDS] = {false}, any = false;
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_KINDS; kind++)
        any |= kinds[kind] = moves->policy.rules[kind].on;
    int64_t due_ms = moves->surveyed_version != core->generation ? 0 : moves->due_ms;
    if (!any || due_ms == INT64_MAX || has_queued_moves(core) ||
        !core_has_come(core, MAX(due_ms, moves->surveyed_ms + SURVEY_EVERY_MS)))
        return false;
    moves->surveyed_version = core->generation;
    moves->surveyed_ms = core->now_ms;
    moves->due_ms = INT64_MAX;
    struct survey survey = {{.core = core, .aim = AIM_MOVE}};
    run_survey(&survey, kinds);
    moves_commit(&survey.plan);
    bool acted = survey.plan.moves.count > 0;
    plan_clear(&survey.plan);
    return acted;
}

static void describe_obstacles(const struct counts *obstacles, struct buffer *out)
{
    count_list_t sorted = counts_rank(obstacles);
    VEC_EACH (each, &sorted)
        buffer_printf(out, "%s%lld pod%s in the way %s %s", out->size ? "; " : "",
                      (long long)each->value, each->value == 1 ? "" : "s",
                      each->value == 1 ? "is one that" : "are each one that",
                      (const char *)each->key);
    VEC_CLEAR(&sorted);
}

static void explain_waiter(struct survey *survey, struct equivalence_class *eclass)
{
    struct pod_info *waiter = eclass_first(eclass);
    struct move_note note = {MOVE_MAKE_ROOM, waiter->owner};
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, survey->plan.core, waiter->unit, waiter))
        return;
    if (!plan_choose(&plan, AIM_MOVE, AIM_MOVE)) {
        SCOPED_BUFFER struct buffer why = {0};
        describe_obstacles(&plan.obstacles, &why);
        survey_note(survey, note, "no moves make room for it: %s",
                    why.size ? why.data
                             : "no node that suits it can be cleared at a cost in proportion");
    }
    VEC_EACH (move, &plan.moves)
        survey_note(survey,
                    (struct move_note){MOVE_MAKE_ROOM, move->pod->owner, move->pod->node->name,
                                       move->node->name, waiter->owner},
                    "to make room");
}

static void explain_under_way(struct survey *survey)
{
    static const char *const states[] = {
        [MOVE_QUEUED] = "its room is held, and it waits its turn",
        [MOVE_EVICTED] = "it is evicted, and its room is held for its replacement",
        [MOVE_REPLACED] = "it replaces a pod that was moved, and is not ready yet"};
    LIST_EACH (move, &survey->plan.core->moves.active, struct move, link) {
        if (move->state != MOVE_RESTING && move->subject)
            survey_note(survey,
                        (struct move_note){move->kind, move->subject->owner, move->source,
                                           move->destination, .under_way = true},
                        "%s", states[move->state]);
    }
}

void core_explain_moves(struct core *core, move_receiver *receive, void *context)
{
    struct survey survey = {
        {.core = core, .aim = AIM_MOVE}, .receive = receive, .context = context};
    /* Looking must not set timers for moves that are off. */
    int64_t wake_ms = core->wake_ms, due_ms = core->moves.due_ms;
    size_t eclasses = 0;
    explain_under_way(&survey);
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        if (eclass->blocked && eclass->obstacle == OBSTACLE_NODES &&
            ++eclasses <= ECLASSES_EXPLAINED_MAX)
            explain_waiter(&survey, eclass);
    }
    /* The kinds that are on compete as they really would; each other is looked at by itself. */
    bool on[MOVE_KINDS] = {false}, off[MOVE_KINDS] = {false};
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_KINDS; kind++) {
        on[kind] = core->moves.policy.rules[kind].on;
        off[kind] = !on[kind] && kind < MOVE_SPREAD;
    }
    const bool spread[MOVE_KINDS] = {[MOVE_SPREAD] = !on[MOVE_SPREAD]},
               pack[MOVE_KINDS] = {[MOVE_PACK] = !on[MOVE_PACK]};
    const bool *rounds[] = {on, off, spread, pack};
    for (size_t i = 0; i < ARRAY_COUNT(rounds); i++) {
        run_survey(&survey, rounds[i]);
        moves_drop(&survey.plan);
    }
    plan_clear(&survey.plan);
    core->wake_ms = wake_ms;
    core->moves.due_ms = due_ms;
}
