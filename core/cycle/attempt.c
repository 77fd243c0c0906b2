#include "core/cycle/attempt.h"

#include "core/cycle/demand.h"
#include "core/pending/plan_backoff.h"
#include "core/plan/plan.h"

enum { SEARCH_EVERY_MS = 5000, MOVES_NAMED_MAX = 4, FAILED_SEARCHES_MAX = 64 };

static bool may_collect(struct core *core, struct pod_info *leader)
{
    const struct scheduling_unit *unit = leader->unit;
    int64_t overtaken_ms = *unit_overtaken_ms(leader);
    return overtaken_ms && !leader->waits_for_preferred && (!unit || !unit->reservations.count) &&
           core_has_come(core, overtaken_ms + core->overtake_patience_ms);
}

/* Going by the leader alone, who asks for no more than its party does. */
static bool may_preempt(struct core *core, const struct equivalence_class *eclass)
{
    const struct pod_info *leader = eclass_first(eclass);
    if (leader->waits_for_preferred)
        return false;
    /* Pods that are stopping and its own holds still count as usage here, so reclaim is left to the
     * plan to decide. */
    bool optimistic = core->leaving.count || leader->unit;
    VEC_EACH (choice, &eclass->choices) {
        struct preemption_rules rules =
            preemption_of(core, leader, choice_charge(choice), optimistic);
        if (unit_is_gang(leader->unit) || preemption_may_matter(core, &rules))
            return core_has_come(core, leader->disruption.backoff_until_ms);
    }
    return false;
}

static bool may_move(struct core *core, const struct equivalence_class *eclass)
{
    const struct pod_info *leader = eclass_first(eclass);
    return core->moves.policy.rules[MOVE_MAKE_ROOM].on && !leader->disruption.never_preempts &&
           !leader->waits_for_preferred && core_has_come(core, leader->disruption.backoff_until_ms);
}

/* A search walks all pods, so on a busy cluster it is not made at every change. */
static bool search_is_due(struct core *core, const struct equivalence_class *eclass)
{
    return may_move(core, eclass) &&
           (!eclass->searched_ms || (eclass->searched_version != core->generation &&
                                     core_has_come(core, eclass->searched_ms + SEARCH_EVERY_MS)));
}

static bool outranks_nominee(const struct core *core, const struct equivalence_class *eclass)
{
    LIST_EACH (nominee, &core->nominees, struct pod_info, in_app) {
        if (nominee->priority < eclass_first(eclass)->priority)
            return true;
    }
    return false;
}

bool attempt_is_due(struct core *core, const struct equivalence_class *eclass)
{
    return may_preempt(core, eclass) ||
           (eclass->obstacle == OBSTACLE_NODES &&
            (outranks_nominee(core, eclass) || search_is_due(core, eclass) ||
             may_collect(core, eclass_first(eclass))));
}

void attempt_suggest_moves(struct core *core, struct equivalence_class *eclass, struct buffer *out)
{
    int64_t wake_ms = core->wake_ms;
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, core, eclass_first(eclass)->unit, eclass_first(eclass)))
        plan_choose(&plan, AIM_MOVE, AIM_MOVE);
    core->wake_ms = wake_ms;
    for (size_t i = 0; i < MIN(plan.moves.count, MOVES_NAMED_MAX); i++) {
        const struct relocation *move = &plan.moves.items[i];
        bool is_own = move->pod->namespace == plan.leader->namespace;
        buffer_printf(out, "%s%s from %s to %s", i ? ", " : "; moving ",
                      is_own ? move->pod->name : "another namespace's pod", move->pod->node->name,
                      move->node->name);
    }
    if (plan.moves.count > MOVES_NAMED_MAX)
        buffer_printf(out, " and %u more", plan.moves.count - MOVES_NAMED_MAX);
    if (plan.moves.count)
        buffer_add(out, " would make room, but rebalance.make_room is off");
}

bool attempt_lacks_quota(struct core *core, const struct equivalence_class *eclass)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, eclass->head->unit, eclass->head))
        return false;
    for (size_t outfit = 0; outfit < plan.outfits; outfit++) {
        plan_dress(&plan, outfit);
        if (account_admits(eclass->head->app, &plan.request, &(struct refusal){0}))
            return false;
    }
    return true;
}

static void describe_missing(struct scheduling_unit *gang)
{
    const struct pod_info *cannot_bind = unit_blocked_member(gang);
    const struct pod_set *pod_set = gang->pod_sets.items;
    while (pod_set + 1 < gang->pod_sets.items + gang->pod_sets.count && pod_set->pod_template)
        pod_set++;
    SCOPED_TEXT char *text =
        cannot_bind ? xasprintf("the gang's member %s cannot be bound", cannot_bind->name)
                    : xasprintf("the gang starts once all %lld of its members exist",
                                (long long)pod_set->least);
    diagnosis_say(&gang->diagnosis, WAIT_FOR_GANG, text);
}

static void note_obstacle(struct plan *plan, struct equivalence_class *eclass)
{
    struct scheduling_unit *unit = plan->unit;
    resources_copy(&unit->request, &plan->failure.request);
    eclass->refusal = plan->failure.refusal;
    eclass->obstacle = eclass->refusal.account ? OBSTACLE_QUOTA : OBSTACLE_NODES;
    if (unit->purpose == RESERVED_VACATED) {
        eclass->obstacle = OBSTACLE_OTHERS;
        diagnosis_say(&unit->diagnosis, WAIT_UNSCHEDULABLE,
                      "room is held for it, and pods that are in the way are stopping");
    } else if (!plan->outfits) {
        eclass->obstacle = OBSTACLE_FLAVOR;
        diagnosis_say(&unit->diagnosis, WAIT_OVER_QUOTA, buffer_text(&plan->why_none));
    }
    demand_forget(unit);
}

/* Its needs, if only the size of its request and its node rules decide where it fits; else NULL. */
static struct requirements *plain_requirements(const struct equivalence_class *eclass)
{
    const struct shape *shape = eclass->choices.count == 1 ? eclass->choices.items[0].shape : NULL;
    bool is_plain = shape && !eclass_first(eclass)->unit && !shape->is_cross_node &&
                    !shape->storage && !shape->requirements->ports.count &&
                    !shape->requirements->pod_rules.count && eclass->obstacle == OBSTACLE_NODES;
    return is_plain ? shape->requirements : NULL;
}

static bool is_as_hopeless(const struct failed_search *failed,
                           const struct equivalence_class *eclass,
                           const struct requirements *requirements)
{
    return resources_within(&failed->requirements->request, &requirements->request) &&
           failed->requirements->nodes == requirements->nodes && failed->queue == eclass->queue &&
           failed->priority == eclass_first(eclass)->priority;
}

static bool find_moves(struct plan *plan, struct equivalence_class *eclass)
{
    struct moves *moves = &plan->core->moves;
    struct requirements *requirements = plain_requirements(eclass);
    eclass->searched_ms = plan->core->now_ms;
    eclass->searched_version = plan->core->generation;
    if (moves->failed_version != eclass->searched_version)
        moves_forget_failures(moves);
    moves->failed_version = eclass->searched_version;
    VEC_EACH (failed, &moves->failed) {
        if (requirements && is_as_hopeless(failed, eclass, requirements))
            return false;
    }
    if (plan_choose(plan, AIM_MOVE, AIM_MOVE))
        return true;
    if (requirements && !plan->costs_too_much && !plan->refusal.account &&
        moves->failed.count < FAILED_SEARCHES_MAX) {
        shared_hold(&requirements->shared);
        VEC_PUSH(&moves->failed, {requirements, eclass->queue, eclass_first(eclass)->priority});
    }
    return false;
}

static bool find_plan(struct plan *plan, struct equivalence_class *eclass, bool may_start)
{
    struct core *core = plan->core;
    const struct fungibility *policy = &eclass->queue->spec.traits.fungibility;
    bool has_victims = plan->unit && plan->unit->purpose == RESERVED_VACATED;
    bool may_evict = !has_victims && may_preempt(core, eclass);
    if (may_start && may_evict && fungibility_may_evict_early(policy) &&
        plan_choose(plan, AIM_START, AIM_PREEMPT))
        return true;
    if (may_start && plan_choose(plan, AIM_START, AIM_START))
        return true;
    bool searches = !has_victims && search_is_due(core, eclass);
    if (searches && find_moves(plan, eclass))
        return true;
    if (!may_evict || !plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT))
        return false;
    /* Moves come before preemption, even if their search was not yet due. */
    return searches || !may_move(core, eclass) || find_moves(plan, eclass) ||
           plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
}

bool attempt_eclass(struct core *core, struct equivalence_class *eclass, bool may_start)
{
    struct pod_info *leader = eclass->head;
    struct scheduling_unit *unit = leader->unit;
    if (unit_is_gang(unit) && attempt_completion(core, unit))
        return true;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, unit, leader) || (unit && unit_blocked_member(unit))) {
        describe_missing(unit);
        eclass->obstacle = OBSTACLE_OTHERS;
        return false;
    }
    if (find_plan(&plan, eclass, may_start || outranks_nominee(core, eclass))) {
        plan_commit(&plan);
        return true;
    }
    if (unit)
        note_obstacle(&plan, eclass);
    demand_note_failure(&plan, eclass);
    backoff_charge(&plan);
    if (eclass->obstacle != OBSTACLE_NODES || !may_collect(core, leader))
        return false;
    if (plan_choose(&plan, AIM_COLLECT, AIM_COLLECT)) {
        plan_commit(&plan);
        return true;
    }
    /* No node could take it even when emptied; only being overtaken anew brings another try. */
    *unit_overtaken_ms(leader) = 0;
    return false;
}
