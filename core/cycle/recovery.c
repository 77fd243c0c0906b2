/* Parties that are under way: members who take their seats, room that is claimed again after a
 * restart or a loss, and holds that run out. */
#include "core/cycle/attempt.h"
#include "core/nodes/fit.h"
#include "core/pending/plan_backoff.h"
#include "core/plan/plan.h"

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

/* One of the members that it started with cannot be bound, so it never really started. */
static bool has_false_start(const struct core *core, const struct party *gang)
{
    const struct ask *blocked = party_blocked_member(gang);
    return blocked && blocked->conduct.born_ms <= gang->started_ms &&
           core->now_ms < gang->started_ms + gang->patience_ms;
}

static bool is_due_to_recover(struct core *core, const struct party *gang)
{
    int64_t stuck_since_ms =
        MAX(gang->started_ms, MAX(gang->leader->created_ms, gang->leader->conduct.born_ms));
    return core->gang_recovery_ms && core_has_come(core, stuck_since_ms + core->gang_recovery_ms);
}

/* Evicts a gang that is stuck in part, so that it starts again from nothing. */
static bool roll_back(struct core *core, struct party *gang)
{
    if (!has_false_start(core, gang) && !is_due_to_recover(core, gang))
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

bool attempt_completion(struct core *core, struct party *gang)
{
    return gang_has_foothold(gang) && (take_seats(core, gang) || roll_back(core, gang));
}

/* How many of its lost members have their quota kept, if no node has room for them. */
static int64_t quota_to_keep(const struct party *gang, const struct role *role)
{
    return MAX(gang_seats_without_room(gang, role) - role->seats, 0);
}

/* Else a member that goes with its node would lose its quota to the backlog at once. */
static bool keep_quota(struct core *core, struct party *gang)
{
    int64_t wanted = 0;
    VEC_EACH (role, &gang->roles)
        wanted += quota_to_keep(gang, role);
    if (!wanted || (gang->holding && gang->holding != HOLDING_SEATS))
        return false;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, gang, gang->leader) || party_blocked_member(gang) ||
        plan_choose(&plan, AIM_START, AIM_START) || !plan.failure.admitted.count)
        return false;
    plan_dress(&plan, plan.failure.admitted.items[0]);
    size_t before = gang->holds.count;
    VEC_EACH (place, &plan.places) {
        struct role *role = gang_role(place->ask);
        if (!role || !quota_to_keep(gang, role))
            continue;
        party_hold(core, gang, place->ask, fleet_node(&core->fleet, core->fleet.nowhere), true);
        gang->holding = HOLDING_SEATS;
        role->seats++;
    }
    return gang->holds.count > before;
}

bool attempt_recovery(struct core *core, struct party *party)
{
    bool has_foothold = party_is_gang(party) && gang_has_foothold(party);
    if (has_foothold && (take_seats(core, party) || keep_quota(core, party)))
        return true;
    int64_t unseated = 0;
    VEC_EACH (role, &party->roles)
        unseated += gang_absent(party, role) - role->seats;
    bool nominated = party->leader && party->leader->nominated;
    if (!nominated && (!has_foothold || party->leader || unseated <= 0 ||
                       !core_has_come(core, party->rests_until_ms)))
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool complete = plan_init(&plan, core, party, party->leader) && !party_blocked_member(party);
    /* A queue that evicts early may have passed over a flavor that has room. */
    bool resumes = nominated && !party->holds.count && core->leaving.count &&
                   fungibility_may_evict_early(&party->app->queue->spec.traits.fungibility);
    bool starts = complete && !resumes && plan_choose(&plan, AIM_START, AIM_START);
    bool awaits = complete && !starts && nominated && plan_choose(&plan, AIM_AWAIT, AIM_AWAIT);
    VEC_EACH (member, &party->members)
        atom_assign(&(*member)->nominated, NULL);
    if (complete && !starts && !awaits)
        effort_charge(&plan);
    if (starts || awaits)
        plan_commit(&plan);
    else if (party_is_gang(party))
        return false;
    else
        party_disband(core, party);
    return true;
}

static bool has_overdue_tenant(const struct core *core, const struct party *party)
{
    VEC_EACH (hold, &party->holds) {
        LIST_EACH (ask, &(*hold)->node->asks, struct ask, member) {
            if (ask->terminating && ask->conduct.leaves_by_ms <= core->now_ms)
                return true;
        }
    }
    return false;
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
        if (party->started_ms && (role->seats || gang_absent(party, role)))
            gang_touch(core, party->app);
    }
    if (party->progressed && party->holding == HOLDING_COLLECTED)
        party->deadline_ms = core->now_ms + core->collect_patience_ms;
    party->progressed = false;
    if (party->holding < HOLDING_VACATED ||
        (!has_lost_a_node(party) &&
         (!core_has_come(core, party->deadline_ms) || party->queued_moves)))
        return;
    struct ask *leader = party->leader;
    bool is_stuck = party->holding == HOLDING_VACATED && !party->is_confined && leader &&
                    has_overdue_tenant(core, party);
    /* It may only have been kept waiting by another plan's victims, so it gets the first chance at
     * the same room, as after a restart. */
    VEC_EACH (hold, &party->holds) {
        if ((*hold)->twin && party->holding == HOLDING_VACATED && !is_stuck)
            atom_assign(&(*hold)->twin->nominated, (*hold)->node->name);
    }
    party_disband(core, party);
    /* So it collects; else a victim's replacement could take the room, and be evicted in turn. */
    if (is_stuck)
        *party_overtaken_ms(leader) = core->now_ms - core->overtake_patience_ms;
}
