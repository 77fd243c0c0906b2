/* Units that are under way: members that take up their reservations, room that is reserved again
 * after a restart or a loss, and reservations that run out. */
#include "core/cycle/attempt.h"
#include "core/pending/anchors.h"
#include "core/pending/job.h"

/* Its own, or the one for its rank, or else the first of its pod set that is free. */
static struct reservation *find_reservation(struct core *core, const struct scheduling_unit *unit,
                                            const struct pod_info *member)
{
    const struct footprint *pod = &member->footprint;
    struct reservation *found = pod_info_rare(member)->reservation;
    for (size_t i = 0; !pod_info_rare(member)->reservation && i < unit_reservations(unit)->count;
         i++) {
        struct reservation *each = unit_reservations(unit)->items[i];
        core->nodes.work += pod->rank != NO_RANK;
        if (each->reserved_for || each->footprint.pod_set != pod->pod_set)
            continue;
        if (pod->rank == NO_RANK || pod->rank == each->footprint.rank)
            return each;
        /* One that only keeps quota is for no rank in particular. */
        if (!found || (found->footprint.node->present && !each->footprint.node->present))
            found = each;
    }
    return found;
}

/* A job's pod may have a sidecar or an init container that its template lacked. If quota refused it
 * for that, the job would hold the rest of its room for ever. So an eighth of what its queue uses
 * of such resources is left out of the count. */
static void find_leeway(const struct app *app, resources_t *leeway)
{
    VEC_EACH (used, &app->queue->account.usage) {
        if (resource_may_exceed_template(used->name))
            resources_set(leeway, used->name, used->amount / 8);
    }
}

/* The quota that is reserved in one flavor is none in another. */
static bool has_flavors_of(const struct choice *choice, const struct footprint *room)
{
    return VEC_ALL(each, &room->requirements->flavors,
                   labels_get(&choice->assignment->flavors, each->key) == each->value);
}

/* Room that is reserved for when pods have stopped is counted on top of those pods, so the node may
 * seem too full for a reservation that was made earlier. */
static void overlook_successors(struct core *core, const struct node *node)
{
    SCOPED_VEC VEC(struct footprint *) later = {0};
    EACH_ON_NODE (each, node) {
        if (purpose_of(each) == RESERVED_AFTER_EVICTION)
            VEC_PUSH(&later, each);
    }
    VEC_EACH (each, &later)
        try_remove(core, *each, REMOVE_ONLY);
}

/* A member starts at its real size, on the node that was reserved for it if it fits there. */
static bool bind_member(struct core *core, struct scheduling_unit *unit, struct pod_info *member,
                        struct reservation *reservation, const struct anchors *anchors)
{
    struct placing placing = {core, &member->footprint,
                              .hint = reservation ? reservation->footprint.node : NULL};
    SCOPED(choices_clear) choices_t choices = {0};
    choices_find_within(&core->flavors, &member->footprint, anchors, &choices, NULL);
    SCOPED(resources_clear) resources_t leeway = {0};
    size_t mark = undo_mark(core);
    if (reservation && job_is(as_gang(unit), ADMISSION_DONE)) {
        const struct footprint *room = &reservation->footprint;
        /* Other reservations count on the quota of pods that have yet to stop. */
        bool is_paid = unit->purpose == RESERVED_FOR_MEMBERS &&
                       VEC_ALL(choice, &choices, has_flavors_of(choice, room));
        SCOPED(resources_clear) resources_t scratch = {0};
        const resources_t *amounts = flavors_amounts(&core->flavors, unit->app->queue,
                                                     member->footprint.requirements, &scratch);
        placing.has_quota = is_paid && resources_within(amounts, charge_of(room));
        if (placing.has_quota)
            overlook_successors(core, room->node);
        else if (is_paid)
            find_leeway(unit->app, &leeway);
        try_charge(core, unit->app, &leeway, -1);
        member->footprint.won_ms = reservation->footprint.won_ms;
        moves_remember(core, member);
    }
    member->footprint.awaited_by = reservation ? reservation->footprint.awaited_by : 0;
    if (reservation)
        try_remove(core, &reservation->footprint, REMOVE_ONLY);
    bool fits = !member->footprint.disruption->cannot_bind && place_pod(&placing, &choices);
    if (fits)
        footprint_choose_devices(core, &member->footprint, placing.assignment, placing.node);
    undo_to(core, mark);
    if (fits && reservation) {
        /* Taking a reservation frees nothing that another plan could use. */
        bool plans_outdated =
            core->plans_outdated || !placing.has_quota || placing.node != placing.hint ||
            !resources_equal(request_of(&member->footprint), request_of(&reservation->footprint));
        reservation_drop(core, reservation);
        core->plans_outdated = plans_outdated;
    }
    if (fits)
        pod_info_bind(core, member, placing.assignment, placing.node);
    return fits;
}

bool recovery_bind_members(struct core *core, struct workload *gang)
{
    bool acted = false, needs_plan = false;
    /* Binding one empties the list of members, but leaves its items where they are. */
    for (size_t i = 0, count = unit_members(&gang->unit)->count; i < count; i++) {
        struct pod_info *member = unit_members(&gang->unit)->items[i];
        struct reservation *reservation = find_reservation(core, &gang->unit, member);
        const struct footprint *room = reservation ? &reservation->footprint : NULL;
        bool has_room = room && room->node->present;
        if (needs_plan && !has_room && member->footprint.requirements->topology.mode)
            continue;
        /* By itself it might choose a domain that is too small for those that must follow it. */
        struct anchors anchors = anchors_alone(&core->flavors, &member->footprint, room);
        if (has_room || anchors_are_complete(&anchors))
            acted |= bind_member(core, &gang->unit, member, reservation, &anchors);
        else
            needs_plan = true;
    }
    return acted;
}

/* How many more of the set's lost members have their quota kept, if no node has room for them. */
static int64_t quota_to_keep(const struct workload *gang, const struct pod_set *set)
{
    return MAX(gang_lost_members(gang, set) - set->reserved, 0);
}

/* Without this, a member that goes with its node would lose its quota to the backlog at once. */
static bool keep_quota(struct core *core, struct workload *gang)
{
    struct scheduling_unit *unit = &gang->unit;
    if (!VEC_ANY(set, &gang->pod_sets, quota_to_keep(gang, set)) ||
        (unit->purpose && unit->purpose != RESERVED_FOR_MEMBERS))
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool is_stopping = VEC_ANY(set, &gang->pod_sets, set->stopping);
    if (!(is_stopping ? plan_init_for_lost(&plan, core, gang)
                      : plan_init(&plan, core, unit, unit->leader)) ||
        unit_unbindable_member(unit))
        return false;
    size_t before = unit_reservations(unit)->count;
    if (plan_choose(&plan, AIM_START, AIM_START)) {
        /* If none is stopping, the caller's own plan does the same. */
        if (!is_stopping || plan.members.count <= before)
            return false;
        plan_commit(&plan);
        return true;
    }
    if (!plan.failure.admitted.count)
        return false;
    plan_assign(&plan, plan.failure.admitted.items[0]);
    VEC_EACH (member, &plan.members) {
        struct pod_set *set = pod_set_of(member->pod);
        if (!set || !quota_to_keep(gang, set))
            continue;
        unit_reserve(core, unit, member->pod, member->shape->requirements,
                     nodes_ensure(&core->nodes, core->nodes.nowhere));
        unit->purpose = RESERVED_FOR_MEMBERS;
        set->reserved++;
    }
    return unit_reservations(unit)->count > before;
}

/* Whether a gang that has no waiting pod must reserve room for absent members. */
static bool lacks_reservations(struct core *core, const struct workload *gang)
{
    int64_t lacking = 0;
    VEC_EACH (set, &gang->pod_sets)
        lacking += gang_absent(gang, set) - set->reserved;
    return !gang->unit.leader && lacking > 0 &&
           core_wait_until(core, gang_progress(gang)->backoff_until_ms);
}

/* A job whose checks have begun gets its quota back, or must queue again. */
static bool recover_quota(struct core *core, struct workload *gang)
{
    if (unit_reservations(&gang->unit)->count)
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool complete = plan_init(&plan, core, &gang->unit, NULL);
    plan.keeps_quota = true;
    if (complete && plan_choose(&plan, AIM_START, AIM_START))
        plan_commit(&plan);
    else
        job_revoke(core, gang, (struct action){0});
    return true;
}

bool recovery_attempt(struct core *core, struct scheduling_unit *unit)
{
    struct workload *gang = as_gang(unit);
    if (job_has_only_quota(gang))
        return recover_quota(core, gang);
    bool has_begun = gang_has_begun(gang), is_admitted = job_is(gang, ADMISSION_DONE);
    if (has_begun && recovery_bind_members(core, gang))
        return true;
    if ((has_begun || is_admitted) && keep_quota(core, gang))
        return true;
    /* An admitted job has had its turn, even if all its pods have come to find their room gone. */
    bool nominated = unit->leader && pod_info_rare(unit->leader)->nominated,
         lacks_start = is_admitted && !has_begun && unit->leader;
    bool lacks_domain = has_begun && VEC_ANY(pod, unit_members(unit),
                                             (*pod)->footprint.requirements->topology.mode);
    if (!nominated && !lacks_start && !lacks_domain &&
        !((has_begun || is_admitted) && lacks_reservations(core, gang)))
        return false;
    SCOPED(plan_clear) struct plan plan;
    bool complete = plan_init(&plan, core, unit, unit->leader) && !unit_unbindable_member(unit);
    /* A queue that evicts early may have passed over a flavor with room, and keeps to that. */
    bool resumes = nominated && !unit_reservations(unit)->count && core->leaving.count &&
                   fungibility_may_evict_early(&unit->app->queue->spec.traits.fungibility);
    bool works = complete && ((!resumes && plan_choose(&plan, AIM_START, AIM_START)) ||
                              (nominated && plan_choose(&plan, AIM_AWAIT, AIM_AWAIT)));
    VEC_EACH (member, unit_members(unit))
        pod_info_nominate(*member, NULL);
    if (nominated) {
        pod_info_nominate(unit->leader, NULL);
        /* If its plan has failed, it may take a vacancy of its service. */
        core->vacancies_changed |= !works && unit->leader->service;
    }
    if (complete && !works)
        attempt_back_off(&plan);
    if (works)
        plan_commit(&plan);
    else if (unit->is_gang)
        return false;
    else
        unit_release(core, unit);
    return true;
}

static bool has_overdue_victim(const struct core *core, const struct scheduling_unit *unit)
{
    return VEC_ANY(each, unit_reservations(unit),
                   ANY_ON_NODE(pod, (*each)->footprint.node,
                               pod->terminating && pod->disruption->leaves_by_ms <= core->now_ms));
}

/* Whether `expire` will have nothing to do until the gang's next review, or a new reservation. */
static bool is_at_rest(const struct scheduling_unit *unit)
{
    const struct workload *gang = as_gang(unit);
    return gang && !unit_reservations(unit)->count &&
           (!gang_progress(gang)->started_ms ||
            (gang_progress(gang)->review_ms == NEVER &&
             !VEC_ANY(set, &gang->pod_sets, gang_absent(gang, set))));
}

static bool has_lost_a_node(const struct core *core, const struct scheduling_unit *unit)
{
    return core->reviewed_nodes != core->nodes.version &&
           VEC_ANY(each, unit_reservations(unit), reservation_has_lost_its_node(core, *each));
}

static void expire(struct core *core, struct scheduling_unit *unit)
{
    /* A gang's own review ends the reservations for members that did not come, and seeks the room
     * that it lacks. */
    const struct workload *gang = as_gang(unit);
    if (gang && gang_progress(gang)->started_ms &&
        (core_wait_until(core, gang_progress(gang)->review_ms) ||
         VEC_ANY(set, &gang->pod_sets, gang_absent(gang, set) > set->reserved) ||
         VEC_ANY(each, unit_reservations(unit),
                 !(*each)->footprint.node->present && !job_has_only_quota(gang))))
        gang_touch(core, unit->app);
    if (!unit_awaits_victims(unit) || (!has_lost_a_node(core, unit) &&
                                       (!core_wait_until(core, unit_progress(unit)->deadline_ms) ||
                                        unit_progress(unit)->queued_moves)))
        return;
    struct pod_info *leader = unit->leader;
    bool is_stuck = !unit->is_confined && leader && has_overdue_victim(core, unit);
    /* Another plan's victims may be all that kept it waiting, so it gets the first chance at the
     * same room, as after a restart. */
    VEC_EACH (each, unit_reservations(unit)) {
        if ((*each)->reserved_for && !is_stuck)
            pod_info_nominate((*each)->reserved_for, (*each)->footprint.node->name);
    }
    unit_release(core, unit);
    if (is_stuck)
        leader->victims_are_overdue = true;
}

void recovery_expire(struct core *core)
{
    core->nodes.work += core->unsettled_units.count * WORK_TO_JUDGE;
    LIST_EACH (each, &core->unsettled_units, struct unit_progress, unsettled) {
        if (is_at_rest(each->unit))
            list_remove(&each->unsettled);
        else
            expire(core, each->unit);
    }
    core->reviewed_nodes = core->nodes.version;
}
