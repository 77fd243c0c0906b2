#include "core/cycle/attempt.h"

#include "core/cycle/demand.h"
#include "core/pending/plan_backoff.h"
#include "core/plan/plan.h"

enum { SEARCH_EVERY_MS = 5000, MOVES_NAMED_MAX = 4, FAILED_SEARCHES_MAX = 64 };

static bool may_collect(struct core *core, struct ask *leader)
{
    const struct party *party = leader->party;
    int64_t overtaken_ms = *party_overtaken_ms(leader);
    return overtaken_ms && !leader->insists && (!party || !party->holds.count) &&
           core_has_come(core, overtaken_ms + core->overtake_patience_ms);
}

/* Going by the leader alone, who asks for no more than its party does. */
static bool may_preempt(struct core *core, const struct lane *lane)
{
    const struct ask *leader = lane_first(lane);
    if (leader->insists)
        return false;
    /* Pods that are stopping and its own holds still count as usage here, so reclaim is left to the
     * plan to decide. */
    bool optimistic = core->leaving.count || leader->party;
    VEC_EACH (choice, &lane->choices) {
        struct rights rights = rights_of(core, leader, choice_charge(choice), optimistic);
        if (party_is_gang(leader->party) || rights_may_matter(core, &rights))
            return core_has_come(core, leader->conduct.rests_until_ms);
    }
    return false;
}

static bool may_move(struct core *core, const struct lane *lane)
{
    const struct ask *leader = lane_first(lane);
    return core->moves.policy.rules[MOVE_MAKE_ROOM].on && !leader->conduct.never_preempts &&
           !leader->insists && core_has_come(core, leader->conduct.rests_until_ms);
}

/* A search walks all pods, so on a busy cluster it is not made at every change. */
static bool search_is_due(struct core *core, const struct lane *lane)
{
    return may_move(core, lane) &&
           (!lane->searched_ms || (lane->searched_version != core->prospects_version &&
                                   core_has_come(core, lane->searched_ms + SEARCH_EVERY_MS)));
}

static bool outranks_nominee(const struct core *core, const struct lane *lane)
{
    LIST_EACH (nominee, &core->nominees, struct ask, in_app) {
        if (nominee->priority < lane_first(lane)->priority)
            return true;
    }
    return false;
}

bool attempt_is_due(struct core *core, const struct lane *lane)
{
    return may_preempt(core, lane) || (lane->obstacle == OBSTACLE_NODES &&
                                       (outranks_nominee(core, lane) || search_is_due(core, lane) ||
                                        may_collect(core, lane_first(lane))));
}

void attempt_suggest_moves(struct core *core, struct lane *lane, struct buffer *out)
{
    int64_t wake_ms = core->wake_ms;
    SCOPED(plan_clear) struct plan plan;
    if (plan_init(&plan, core, lane_first(lane)->party, lane_first(lane)))
        plan_choose(&plan, AIM_MOVE, AIM_MOVE);
    core->wake_ms = wake_ms;
    for (size_t i = 0; i < MIN(plan.moves.count, MOVES_NAMED_MAX); i++) {
        const struct relocation *move = &plan.moves.items[i];
        bool is_own = move->ask->namespace == plan.leader->namespace;
        buffer_printf(out, "%s%s from %s to %s", i ? ", " : "; moving ",
                      is_own ? move->ask->name : "another namespace's pod", move->ask->node->name,
                      move->node->name);
    }
    if (plan.moves.count > MOVES_NAMED_MAX)
        buffer_printf(out, " and %u more", plan.moves.count - MOVES_NAMED_MAX);
    if (plan.moves.count)
        buffer_add(out, " would make room, but rebalance.make_room is off");
}

bool attempt_lacks_quota(struct core *core, const struct lane *lane)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, lane->head->party, lane->head))
        return false;
    for (size_t outfit = 0; outfit < plan.outfits; outfit++) {
        plan_dress(&plan, outfit);
        if (account_admits(lane->head->app, &plan.request, &(struct refusal){0}))
            return false;
    }
    return true;
}

static void describe_missing(struct party *gang)
{
    const struct ask *blocked = party_blocked_member(gang);
    const struct role *role = gang->roles.items;
    while (role + 1 < gang->roles.items + gang->roles.count && role->model)
        role++;
    SCOPED_TEXT char *text = blocked
                                 ? xasprintf("the gang's member %s cannot be bound", blocked->name)
                                 : xasprintf("the gang starts once all %lld of its members exist",
                                             (long long)role->least);
    diagnosis_say(&gang->diagnosis, WAIT_FOR_GANG, text);
}

static void note_obstacle(struct plan *plan, struct lane *lane)
{
    struct party *party = plan->party;
    resources_copy(&party->request, &plan->failure.request);
    lane->refusal = plan->failure.refusal;
    lane->obstacle = lane->refusal.account ? OBSTACLE_QUOTA : OBSTACLE_NODES;
    if (party->holding == HOLDING_VACATED) {
        lane->obstacle = OBSTACLE_OTHERS;
        diagnosis_say(&party->diagnosis, WAIT_UNSCHEDULABLE,
                      "room is held for it, and pods that are in the way are stopping");
    } else if (!plan->outfits) {
        lane->obstacle = OBSTACLE_FLAVOR;
        diagnosis_say(&party->diagnosis, WAIT_OVER_QUOTA, buffer_text(&plan->why_none));
    }
    demand_forget(party);
}

/* Its needs, if only the size of its request and its node rules decide where it fits; else NULL. */
static struct needs *plain_needs(const struct lane *lane)
{
    const struct shape *shape = lane->choices.count == 1 ? lane->choices.items[0].shape : NULL;
    bool is_plain = shape && !lane_first(lane)->party && !shape->entangled && !shape->storage &&
                    !shape->needs->ports.count && !shape->needs->pod_rules.count &&
                    lane->obstacle == OBSTACLE_NODES;
    return is_plain ? shape->needs : NULL;
}

static bool is_as_hopeless(const struct failed_search *failed, const struct lane *lane,
                           const struct needs *needs)
{
    return resources_within(&failed->needs->request, &needs->request) &&
           failed->needs->nodes == needs->nodes && failed->queue == lane->queue &&
           failed->priority == lane_first(lane)->priority;
}

static bool find_moves(struct plan *plan, struct lane *lane)
{
    struct moves *moves = &plan->core->moves;
    struct needs *needs = plain_needs(lane);
    lane->searched_ms = plan->core->now_ms;
    lane->searched_version = plan->core->prospects_version;
    if (moves->failed_version != lane->searched_version)
        moves_forget_failures(moves);
    moves->failed_version = lane->searched_version;
    VEC_EACH (failed, &moves->failed) {
        if (needs && is_as_hopeless(failed, lane, needs))
            return false;
    }
    if (plan_choose(plan, AIM_MOVE, AIM_MOVE))
        return true;
    if (needs && !plan->costs_too_much && !plan->refusal.account &&
        moves->failed.count < FAILED_SEARCHES_MAX) {
        shared_hold(&needs->shared);
        VEC_PUSH(&moves->failed, {needs, lane->queue, lane_first(lane)->priority});
    }
    return false;
}

static bool find_plan(struct plan *plan, struct lane *lane, bool may_start)
{
    struct core *core = plan->core;
    const struct fungibility *policy = &lane->queue->spec.traits.fungibility;
    bool has_victims = plan->party && plan->party->holding == HOLDING_VACATED;
    bool may_evict = !has_victims && may_preempt(core, lane);
    if (may_start && may_evict && fungibility_may_evict_early(policy) &&
        plan_choose(plan, AIM_START, AIM_PREEMPT))
        return true;
    if (may_start && plan_choose(plan, AIM_START, AIM_START))
        return true;
    bool searches = !has_victims && search_is_due(core, lane);
    if (searches && find_moves(plan, lane))
        return true;
    if (!may_evict || !plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT))
        return false;
    /* Moves come before preemption, even if their search was not yet due. */
    return searches || !may_move(core, lane) || find_moves(plan, lane) ||
           plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
}

bool attempt_lane(struct core *core, struct lane *lane, bool may_start)
{
    struct ask *leader = lane->head;
    struct party *party = leader->party;
    if (party_is_gang(party) && attempt_completion(core, party))
        return true;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, party, leader) || (party && party_blocked_member(party))) {
        describe_missing(party);
        lane->obstacle = OBSTACLE_OTHERS;
        return false;
    }
    if (find_plan(&plan, lane, may_start || outranks_nominee(core, lane))) {
        plan_commit(&plan);
        return true;
    }
    if (party)
        note_obstacle(&plan, lane);
    demand_note_failure(&plan, lane);
    effort_charge(&plan);
    if (lane->obstacle != OBSTACLE_NODES || !may_collect(core, leader))
        return false;
    if (plan_choose(&plan, AIM_COLLECT, AIM_COLLECT)) {
        plan_commit(&plan);
        return true;
    }
    /* No node could take it even when emptied; only being overtaken anew brings another try. */
    *party_overtaken_ms(leader) = 0;
    return false;
}
