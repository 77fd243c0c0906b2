#include "core/attempt.h"

#include "core/effort.h"
#include "core/fit.h"
#include "core/plan.h"

enum { SEARCH_EVERY_MS = 5000, MOVES_NAMED_MAX = 4 };

static void start(const struct plan *plan)
{
    struct core *core = plan->core;
    struct party *gang = party_is_gang(plan->party) ? plan->party : NULL;
    if (gang) {
        party_drop_holds(core, gang);
        gang->overtaken_ms = 0;

        gang_touch(core, gang->app);
    }
    /* Seats first, since placing a member would change how the rest are told apart. */
    VEC_EACH (place, &plan->places) {
        if (gang && place->is_seat) {
            party_hold(core, gang, place->ask, place->node, true);
            gang->holding = HOLDING_SEATS;
        }
    }
    VEC_EACH (place, &plan->places) {
        if (!place->is_seat)
            ask_bind(core, place->ask, place->node);
    }
}

/* When the last pod that the plan counts on should have gone. */
static int64_t last_departure_ms(const struct plan *plan)
{
    const struct core *core = plan->core;
    int64_t last_ms = 0;
    VEC_EACH (victim, &plan->victims)
        last_ms = MAX(last_ms, core->now_ms + victim->ask->conduct.grace_ms + LEAVING_SLACK_MS);
    VEC_EACH (place, &plan->places) {
        LIST_EACH (ask, &place->node->asks, struct ask, member)
            last_ms = MAX(last_ms, ask->conduct.leaves_by_ms);
    }
    /* Else it waits for quota, or for a pod on another node. */
    if (last_ms <= core->now_ms) {
        LIST_EACH (ask, &core->leaving, struct ask, leaving)
            last_ms = MAX(last_ms, ask->conduct.leaves_by_ms);
    }
    return MAX(last_ms, core->now_ms + LEAVING_SLACK_MS);
}

static void note_cascade(const struct plan *plan)
{
    int64_t now_ms = plan->core->now_ms;
    int64_t began_ms = plan->leader->cascade_ms ? plan->leader->cascade_ms : now_ms;
    if (plan->aim == AIM_COLLECT)
        return;
    VEC_EACH (place, &plan->places) {
        place->ask->cascade_ms = began_ms;
        place->ask->won_ms = now_ms;
    }
    VEC_EACH (victim, &plan->victims) {
        struct app *app = victim->ask->app;
        if (victim->ask->is_hold)
            continue;
        app->cascade_ms = MAX(app->cascade_ms, began_ms);
        app->replaced_until_ms = now_ms + victim->ask->conduct.grace_ms + LEAVING_SLACK_MS;
    }
}

static void hold(struct plan *plan)
{
    struct core *core = plan->core;
    struct party *party = plan->party =
        plan->party ? plan->party : party_for_ask(core, plan->leader);
    party_drop_holds(core, party);
    note_cascade(plan);
    party->holding = plan->aim == AIM_COLLECT ? HOLDING_COLLECTED : HOLDING_VACATED;
    VEC_EACH (place, &plan->places) {
        party_hold(core, party, place->ask, place->node, place->is_seat);
        if (party->holding == HOLDING_VACATED && !place->is_seat)
            core_act(core, &(struct action){ACTION_NOMINATE, place->ask->owner, place->node->name});
    }
    party->deadline_ms = plan->aim == AIM_COLLECT ? core->now_ms + core->collect_patience_ms
                                                  : last_departure_ms(plan);
    victims_evict(plan);
    core_wake_at(core, party->deadline_ms);
    moves_commit(plan);
    gang_touch(core, party->app);
    ask_refile(core, plan->leader);
}

static struct ask *find_seat(const struct party *gang, const struct ask *member)
{
    if (member->twin)
        return member->twin;
    VEC_EACH (hold, &gang->holds) {
        if (!(*hold)->twin && (*hold)->role == member->role)
            return *hold;
    }
    return NULL;
}

static struct node *find_place(struct core *core, struct ask *member, const struct ask *seat)
{
    if (member->conduct.blocked ||
        !account_admits(member->app, needs_charge(member->needs), &(struct refusal){0}))
        return NULL;
    struct shape *shape = shape_for(core, member);
    bool fits_seat =
        seat && seat->node->present && !fit_judge(core, shape, member, seat->node).cause;
    struct node *node = fits_seat ? seat->node : fit_choose(core, shape, member, NULL);
    shape_drop(core, shape);
    return node;
}

/* In a gang that has begun, a member starts at its real size, in its seat if it can. */
static bool take_seat(struct core *core, struct party *gang, struct ask *member)
{
    struct ask *seat = find_seat(gang, member);
    SCOPED(variants_clear) variants_t variants = {0};
    variants_find(&core->flavors, member, &variants, NULL);
    if (seat)
        ask_lift(core, seat, 1);
    struct node *node = NULL;
    for (size_t i = 0; !node && i < variants.count; i++) {
        ask_wear(member, variants.items[i]);
        node = find_place(core, member, seat);
    }
    if (seat)
        ask_lift(core, seat, -1);
    if (node && seat)
        party_drop_hold(core, seat);
    if (node)
        ask_bind(core, member, node);
    else
        ask_wear(member, needs_base(member->needs));
    return node != NULL;
}

static bool take_seats(struct core *core, struct party *gang)
{
    bool acted = false;
    /* Binding one empties the list of members, but leaves its items where they are. */
    for (size_t i = 0, count = gang->members.count; i < count; i++)
        acted |= take_seat(core, gang, gang->members.items[i]);
    return acted;
}

static const struct ask *blocked_member(const struct party *party)
{
    VEC_EACH (member, &party->members) {
        if ((*member)->conduct.blocked)
            return *member;
    }
    return NULL;
}

/* A gang that is stuck in part wastes what it has, so it starts again from nothing. */
static bool roll_back(struct core *core, struct party *gang)
{
    int64_t stuck_since_ms =
        MAX(gang->started_ms, MAX(gang->leader->created_ms, gang->leader->conduct.born_ms));
    if (!blocked_member(gang) && !core_has_come(core, stuck_since_ms + gang->patience_ms))
        return false;
    SCOPED(plan_clear) struct plan plan = {.core = core, .aim = AIM_PREEMPT};
    LIST_EACH (ask, &gang->app->placed, struct ask, in_app) {
        if (gang_role(ask) && !ask->conduct.leaves_by_ms && !ask->lifted &&
            !victims_take(&plan, ask)) {
            victims_restore(&plan, 0);
            return false;
        }
    }
    victims_put_back_for_now(&plan);
    VEC_EACH (victim, &plan.victims)
        victim->rule = EVICT_PARTIAL_GANG;
    victims_evict(&plan);
    return plan.victims.count > 0;
}

bool attempt_recovery(struct core *core, struct party *party)
{
    bool has_foothold = party_is_gang(party) && gang_has_foothold(party);
    if (has_foothold && take_seats(core, party))
        return true;
    int64_t unseated = 0;
    VEC_EACH (role, &party->roles)
        unseated += gang_absent(core, party, role) - role->seats;
    bool nominated = party->leader && party->leader->nominated;
    if (!nominated && (!has_foothold || party->leader || unseated <= 0 ||
                       !core_has_come(core, party->rests_until_ms)))
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool complete = plan_init(&plan, core, party, party->leader) && !blocked_member(party);
    /* A queue that evicts early may have passed over a flavor that has room. */
    bool resumes = nominated && !party->holds.count && core->leaving.count &&
                   fungibility_may_evict_early(&party->app->queue->spec.traits.fungibility);
    bool starts = complete && !resumes && plan_choose(&plan, AIM_START, AIM_START);
    bool awaits = complete && !starts && nominated && plan_choose(&plan, AIM_AWAIT, AIM_AWAIT);
    VEC_EACH (member, &party->members)
        atom_assign(&(*member)->nominated, NULL);
    if (complete && !starts && !awaits)
        effort_charge(&plan);
    if (starts)
        start(&plan);
    else if (awaits)
        hold(&plan);
    else if (party_is_gang(party))
        return false;
    else
        party_disband(core, party);
    return true;
}

static bool has_lost_a_node(const struct party *party)
{
    VEC_EACH (hold, &party->holds) {
        const struct node *node = (*hold)->node;
        if (!node->present || node_rules_judge((*hold)->needs->nodes, node).cause)
            return true;
    }
    return false;
}

void attempt_expire(struct core *core, struct party *party)
{
    VEC_EACH (role, &party->roles) {
        if (party->started_ms && (role->seats || gang_absent(core, party, role)))
            gang_touch(core, party->app);
    }
    if (party->progressed && party->holding == HOLDING_COLLECTED)
        party->deadline_ms = core->now_ms + core->collect_patience_ms;
    party->progressed = false;
    if (party->holding < HOLDING_VACATED ||
        (!has_lost_a_node(party) &&
         (!core_has_come(core, party->deadline_ms) || moves_are_queued_for(core, party))))
        return;
    /* It may only have been kept waiting by another plan's victims, so it gets the first chance at
     * the same room, as after a restart. */
    VEC_EACH (hold, &party->holds) {
        if ((*hold)->twin && party->holding == HOLDING_VACATED)
            atom_assign(&(*hold)->twin->nominated, (*hold)->node->name);
    }
    party_disband(core, party);
}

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

bool attempt_is_due(struct core *core, const struct lane *lane)
{
    return may_preempt(core, lane) ||
           (lane->obstacle == OBSTACLE_NODES &&
            (search_is_due(core, lane) || may_collect(core, lane_first(lane))));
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
        buffer_printf(out, " and %zu more", plan.moves.count - MOVES_NAMED_MAX);
    if (plan.moves.count)
        buffer_add(out, " would make room, but rebalance.make_room is off");
}

static void describe_missing(struct party *gang)
{
    const struct ask *blocked = blocked_member(gang);
    const struct role *role = gang->roles.items;
    while (role + 1 < gang->roles.items + gang->roles.count && role->model)
        role++;
    SCOPED_TEXT char *text = blocked
                                 ? xasprintf("the gang's member %s cannot be bound", blocked->name)
                                 : xasprintf("the gang starts once all %lld of its members exist",
                                             (long long)role->least);
    diagnosis_say(&gang->diagnosis, WAIT_FOR_GANG, text);
}

static void note_obstacle(const struct plan *plan, struct lane *lane)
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
}

static bool find_moves(struct plan *plan, struct lane *lane)
{
    lane->searched_ms = plan->core->now_ms;
    lane->searched_version = plan->core->prospects_version;
    return plan_choose(plan, AIM_MOVE, AIM_MOVE);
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

static void commit(struct plan *plan)
{
    if (plan->aim == AIM_START)
        start(plan);
    else
        hold(plan);
}

bool attempt_lane(struct core *core, struct lane *lane, bool may_start)
{
    struct ask *leader = lane->head;
    struct party *party = leader->party;
    bool has_foothold = party_is_gang(party) && gang_has_foothold(party);
    if (has_foothold && (take_seats(core, party) || roll_back(core, party)))
        return true;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, party, leader) || (party && blocked_member(party))) {
        describe_missing(party);
        lane->obstacle = OBSTACLE_OTHERS;
        return false;
    }
    if (find_plan(&plan, lane, may_start)) {
        commit(&plan);
        return true;
    }
    if (party)
        note_obstacle(&plan, lane);
    effort_charge(&plan);
    if (lane->obstacle != OBSTACLE_NODES || !may_collect(core, leader))
        return false;
    if (plan_choose(&plan, AIM_COLLECT, AIM_COLLECT)) {
        commit(&plan);
        return true;
    }
    /* No node could take it even when emptied; only being overtaken anew brings another try. */
    *party_overtaken_ms(leader) = 0;
    return false;
}
