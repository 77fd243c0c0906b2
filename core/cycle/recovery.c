/* Parties that are under way: members who take their seats, room that is claimed again after a
 * restart or a loss, and holds that run out. */
#include "core/cycle/attempt.h"
#include "core/nodes/fit.h"
#include "core/pending/plan_backoff.h"
#include "core/plan/plan.h"

static struct pod_info *find_seat(const struct scheduling_unit *gang, const struct pod_info *member)
{
    if (member->counterpart)
        return member->counterpart;
    VEC_EACH (reservation, &gang->reservations) {
        if (!(*reservation)->counterpart && (*reservation)->pod_set == member->pod_set)
            return *reservation;
    }
    return NULL;
}

static struct node *find_place(struct core *core, struct pod_info *member,
                               const struct pod_info *seat)
{
    if (member->disruption.cannot_bind ||
        !account_admits(member->app, requirements_charge(member->requirements),
                        &(struct refusal){0}))
        return NULL;
    struct shape *shape = shape_for(core, member);
    bool fits_seat =
        seat && seat->node->present && !fit_judge(core, shape, member, seat->node).cause;
    struct node *node = fits_seat ? seat->node : fit_choose(core, shape, member, NULL);
    shape_drop(core, shape);
    return node;
}

/* In a gang that has begun, a member starts at its real size, in its seat if it can. */
static bool take_seat(struct core *core, struct scheduling_unit *gang, struct pod_info *member)
{
    struct pod_info *seat = find_seat(gang, member);
    SCOPED(assignments_clear) assignments_t assignments = {0};
    assignments_find(&core->flavors, member, &assignments, NULL);
    if (seat)
        pod_info_lift(core, seat, 1);
    struct node *node = NULL;
    for (size_t i = 0; !node && i < assignments.count; i++) {
        pod_info_wear(member, assignments.items[i]);
        node = find_place(core, member, seat);
    }
    if (seat)
        pod_info_lift(core, seat, -1);
    if (node && seat)
        unit_drop_reservation(core, seat);
    if (node)
        pod_info_bind(core, member, node);
    else
        pod_info_wear(member, requirements_base(member->requirements));
    return node != NULL;
}

static bool take_seats(struct core *core, struct scheduling_unit *gang)
{
    bool acted = false;
    /* Binding one empties the list of members, but leaves its items where they are. */
    for (size_t i = 0, count = gang->members.count; i < count; i++)
        acted |= take_seat(core, gang, gang->members.items[i]);
    return acted;
}

/* One of the members that it started with cannot be bound, so it never really started. */
static bool has_false_start(const struct core *core, const struct scheduling_unit *gang)
{
    const struct pod_info *cannot_bind = unit_blocked_member(gang);
    return cannot_bind && cannot_bind->disruption.real_created_ms <= gang->started_ms &&
           core->now_ms < gang->started_ms + gang->patience_ms;
}

static bool is_due_to_recover(struct core *core, const struct scheduling_unit *gang)
{
    int64_t stuck_since_ms = MAX(
        gang->started_ms, MAX(gang->leader->created_ms, gang->leader->disruption.real_created_ms));
    return core->gang_recovery_ms && core_has_come(core, stuck_since_ms + core->gang_recovery_ms);
}

/* Evicts a gang that is stuck in part, so that it starts again from nothing. */
static bool roll_back(struct core *core, struct scheduling_unit *gang)
{
    if (!has_false_start(core, gang) && !is_due_to_recover(core, gang))
        return false;
    SCOPED(plan_clear) struct plan plan = {.core = core, .aim = AIM_PREEMPT};
    LIST_EACH (pod, &gang->app->placed, struct pod_info, in_app) {
        if (gang_pod_set(pod) && !pod->disruption.leaves_by_ms && !pod->lifted &&
            !victims_take(&plan, pod)) {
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

bool attempt_completion(struct core *core, struct scheduling_unit *gang)
{
    return gang_has_foothold(gang) && (take_seats(core, gang) || roll_back(core, gang));
}

/* How many of its lost members have their quota kept, if no node has room for them. */
static int64_t quota_to_keep(const struct scheduling_unit *gang, const struct pod_set *pod_set)
{
    return MAX(gang_seats_without_room(gang, pod_set) - pod_set->seats, 0);
}

/* Else a member that goes with its node would lose its quota to the backlog at once. */
static bool keep_quota(struct core *core, struct scheduling_unit *gang)
{
    int64_t wanted = 0;
    VEC_EACH (pod_set, &gang->pod_sets)
        wanted += quota_to_keep(gang, pod_set);
    if (!wanted || (gang->purpose && gang->purpose != RESERVED_SEATS))
        return false;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, gang, gang->leader) || unit_blocked_member(gang) ||
        plan_choose(&plan, AIM_START, AIM_START) || !plan.failure.admitted.count)
        return false;
    plan_dress(&plan, plan.failure.admitted.items[0]);
    size_t before = gang->reservations.count;
    VEC_EACH (place, &plan.places) {
        struct pod_set *pod_set = gang_pod_set(place->pod);
        if (!pod_set || !quota_to_keep(gang, pod_set))
            continue;
        unit_reservation(core, gang, place->pod, nodes_node(&core->nodes, core->nodes.nowhere),
                         true);
        gang->purpose = RESERVED_SEATS;
        pod_set->seats++;
    }
    return gang->reservations.count > before;
}

bool attempt_recovery(struct core *core, struct scheduling_unit *unit)
{
    bool has_foothold = unit_is_gang(unit) && gang_has_foothold(unit);
    if (has_foothold && (take_seats(core, unit) || keep_quota(core, unit)))
        return true;
    int64_t unseated = 0;
    VEC_EACH (pod_set, &unit->pod_sets)
        unseated += gang_absent(unit, pod_set) - pod_set->seats;
    bool nominated = unit->leader && unit->leader->nominated;
    if (!nominated && (!has_foothold || unit->leader || unseated <= 0 ||
                       !core_has_come(core, unit->backoff_until_ms)))
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool complete = plan_init(&plan, core, unit, unit->leader) && !unit_blocked_member(unit);
    /* A queue that evicts early may have passed over a flavor that has room. */
    bool resumes = nominated && !unit->reservations.count && core->leaving.count &&
                   fungibility_may_evict_early(&unit->app->queue->spec.traits.fungibility);
    bool starts = complete && !resumes && plan_choose(&plan, AIM_START, AIM_START);
    bool awaits = complete && !starts && nominated && plan_choose(&plan, AIM_AWAIT, AIM_AWAIT);
    VEC_EACH (member, &unit->members)
        atom_assign(&(*member)->nominated, NULL);
    if (complete && !starts && !awaits)
        backoff_charge(&plan);
    if (starts || awaits)
        plan_commit(&plan);
    else if (unit_is_gang(unit))
        return false;
    else
        unit_disband(core, unit);
    return true;
}

static bool has_overdue_node_pod(const struct core *core, const struct scheduling_unit *unit)
{
    VEC_EACH (reservation, &unit->reservations) {
        LIST_EACH (pod, &(*reservation)->node->pods, struct pod_info, member) {
            if (pod->terminating && pod->disruption.leaves_by_ms <= core->now_ms)
                return true;
        }
    }
    return false;
}

static bool has_lost_a_node(const struct scheduling_unit *unit)
{
    VEC_EACH (reservation, &unit->reservations) {
        const struct node *node = (*reservation)->node;
        if (!node->present || node_rules_judge((*reservation)->requirements->nodes, node).cause)
            return true;
    }
    return false;
}

void attempt_expire(struct core *core, struct scheduling_unit *unit)
{
    VEC_EACH (pod_set, &unit->pod_sets) {
        if (unit->started_ms && (pod_set->seats || gang_absent(unit, pod_set)))
            gang_touch(core, unit->app);
    }
    if (unit->progressed && unit->purpose == RESERVED_COLLECTED)
        unit->deadline_ms = core->now_ms + core->collect_patience_ms;
    unit->progressed = false;
    if (unit->purpose < RESERVED_VACATED ||
        (!has_lost_a_node(unit) && (!core_has_come(core, unit->deadline_ms) || unit->queued_moves)))
        return;
    struct pod_info *leader = unit->leader;
    bool is_stuck = unit->purpose == RESERVED_VACATED && !unit->is_confined && leader &&
                    has_overdue_node_pod(core, unit);
    /* It may only have been kept waiting by another plan's victims, so it gets the first chance at
     * the same room, as after a restart. */
    VEC_EACH (reservation, &unit->reservations) {
        if ((*reservation)->counterpart && unit->purpose == RESERVED_VACATED && !is_stuck)
            atom_assign(&(*reservation)->counterpart->nominated, (*reservation)->node->name);
    }
    unit_disband(core, unit);
    /* So it collects; else a victim's replacement could take the room, and be evicted in turn. */
    if (is_stuck)
        *unit_overtaken_ms(leader) = core->now_ms - core->overtake_patience_ms;
}
