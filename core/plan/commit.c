/* Makes a plan real: binds its members at once, or reserves their room and then evicts. */
#include "core/pending/ends.h"
#include "core/pending/job.h"
#include "core/pending/preemptors.h"
#include "core/pending/service.h"
#include "core/plan/relocation.h"
#include "core/plan/victims.h"

/* The plan takes the place of whatever its unit had reserved. */
static void drop_reservations(struct plan *plan)
{
    struct nodes *nodes = &plan->core->nodes;
    unit_drop_reservations(plan->core, plan->unit);
    for (size_t i = plan_needs_no_nodes(plan) ? plan->members.count : 0; i-- > 0;)
        plan->members.items[i].node = nodes_ensure(nodes, nodes->nowhere);
}

static struct reservation *reserve_for(struct plan *plan, const struct member *member)
{
    allocations_set(&member->pod->allocations, member->allocations);
    struct reservation *made = unit_reserve(plan->core, plan->unit, member->pod,
                                            member->shape->requirements, member->node);
    allocations_set(&member->pod->allocations, NULL);
    made->footprint.rank = member->rank;
    return made;
}

struct place {
    const struct node *node;
    const struct requirements *requirements;
};

static int compare_places(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(struct place));
}

bool plan_takes_its_reservations(const struct plan *plan)
{
    SCOPED_VEC VEC(struct place) reserved = {0};
    SCOPED_VEC VEC(struct place) planned = {0};
    VEC_EACH (each, unit_reservations(plan->unit))
        VEC_PUSH(&reserved, {(*each)->footprint.node, (*each)->footprint.requirements});
    VEC_EACH (member, &plan->members)
        VEC_PUSH(&planned, {member->node, member->shape->requirements});
    VEC_SORT(&reserved, compare_places);
    VEC_SORT(&planned, compare_places);
    size_t equal = 0;
    while (equal < MIN(reserved.count, planned.count) &&
           !compare_places(&reserved.items[equal], &planned.items[equal]))
        equal++;
    return equal == MAX(reserved.count, planned.count);
}

/* Devices and volumes may be others than were reserved, even on the same node. */
static bool frees_nothing(const struct plan *plan)
{
    return unit_awaits_victims(plan->unit) && plan_takes_its_reservations(plan) &&
           !VEC_ANY(member, &plan->members, member->allocations || member->pod->storage);
}

static void start(struct plan *plan)
{
    struct core *core = plan->core;
    struct workload *gang = as_gang(plan->unit);
    uint64_t passed = plan->leader && !plan_needs_no_nodes(plan)
                          ? advances_after(core, waiter_end_ms(plan->leader, core->now_ms))
                          : 0;
    VEC_EACH (member, &plan->members)
        member->pod->awaited_by = passed;
    if (gang) {
        bool plans_outdated = core->plans_outdated, is_same = frees_nothing(plan);
        drop_reservations(plan);
        if (is_same) {
            core->plans_outdated = plans_outdated;
            core->has_new_victims = true;
        }
        gang_touch(core, plan->unit->app);
        /* A member may have fitted only beside one that was placed before it. */
        VEC_EACH (member, &plan->members)
            member->turn = member->sequence;
        plan_sort_members(plan);
    }
    /* Absent members come first, so that the gang is whole when its first Binding goes out. */
    VEC_EACH (member, &plan->members) {
        if (gang && !as_pod(member->pod)) {
            reserve_for(plan, member);
            plan->unit->purpose = RESERVED_FOR_MEMBERS;
        }
    }
    VEC_EACH (member, &plan->members) {
        if (!as_pod(member->pod))
            continue;
        allocations_set(&member->pod->allocations, member->allocations);
        pod_info_bind(core, as_pod(member->pod), member->shape->requirements, member->node);
    }
    if (plan->leader && plan->leader->is_job)
        job_advance(core, gang, plan_needs_no_nodes(plan));
}

static struct action action_against(const struct plan *plan, const struct victim *victim)
{
    return (struct action){.beneficiary = plan->leader ? plan->leader->owner : NULL,
                           .rule = victim->rule};
}

static void evict(const struct plan *plan, const struct victim *victim)
{
    const struct footprint *pod = victim->footprint;
    struct action action = action_against(plan, victim);
    int64_t grace_ms = victim_grace_ms(plan, victim);
    action.grace_ms = pod->terminating || grace_ms < pod->disruption->grace_ms ? grace_ms : 0;
    action.overrides_budget =
        victim->rule == EVICT_RECLAIM && plan->rules.budgets_yield_ms <= plan->core->now_ms;
    pod_info_evict(plan->core, as_pod(pod), action);
}

/* Filler gives up its place under max_applications at once, or its replacements would keep it. */
static void stop_if_displaced(struct core *core, struct app *app)
{
    if (!app->has_run && chain_counts_applications(app->chain) &&
        !LIST_ANY(each, app_placed(app), struct footprint, in_app,
                  each->priority >= 0 || !each->disruption->leaves_by_ms))
        app_stop(core, app);
}

void plan_evict(const struct plan *plan)
{
    VEC_EACH (victim, &plan->victims) {
        struct app *app = victim->footprint->app;
        struct reservation *reservation = as_reservation(victim->footprint);
        if (is_gang_member(victim->footprint) && !victim_goes_alone(plan, victim->footprint))
            job_revoke(plan->core, app->gang, action_against(plan, victim));
        /* Unless its gang has started, a unit loses all of them, and goes with the last. */
        if (!reservation)
            evict(plan, victim);
        else if (unit_reservations(reservation->unit)->count > 1 || is_settled(victim->footprint))
            reservation_drop(plan->core, reservation);
        else
            unit_release(plan->core, reservation->unit);
        stop_if_displaced(plan->core, app);
    }
}

/* Returns when the last victim should have gone, or 0. */
static int64_t note_cascade(const struct plan *plan)
{
    int64_t now_ms = plan->core->now_ms, last_ms = 0;
    int64_t began_ms =
        pod_info_rare(plan->leader)->cascade_ms ? pod_info_rare(plan->leader)->cascade_ms : now_ms;
    plan->core->moves.cascade_version++;
    if (plan->leader->is_job) {
        plan->leader->footprint.won_ms = now_ms;
        pod_info_set_cascade(plan->leader, began_ms);
        moves_remember(plan->core, plan->leader);
    }
    VEC_EACH (member, &plan->members) {
        member->pod->won_ms = now_ms;
        moves_remember(plan->core, as_pod(member->pod));
        if (as_pod(member->pod))
            pod_info_set_cascade(as_pod(member->pod), began_ms);
    }
    VEC_EACH (victim, &plan->victims) {
        struct app *app = victim->footprint->app;
        int64_t gone_ms = now_ms + victim_grace_ms(plan, victim) + LEAVING_SLACK_MS;
        last_ms = MAX(last_ms, gone_ms);
        if (!as_pod(victim->footprint) && !core_app_job(app))
            continue;
        struct app_progress *progress = app_progress_ensure(app);
        progress->cascade_ms = MAX(progress->cascade_ms, began_ms);
        progress->replaced_until_ms = gone_ms;
    }
    return last_ms;
}

/* When the last pod that the plan counts on should have gone, given when its victims will have. */
static int64_t last_departure_ms(const struct plan *plan, int64_t last_ms)
{
    const struct core *core = plan->core;
    VEC_EACH (member, &plan->members) {
        EACH_ON_NODE (other, member->node)
            last_ms = MAX(last_ms, other->disruption->leaves_by_ms);
    }
    /* If none is on its nodes, it waits for quota, or for a pod on another node. */
    if (last_ms <= core->now_ms) {
        LIST_EACH (each, &core->leaving, struct pod_info_rare, leaving)
            last_ms = MAX(last_ms, each->pod->footprint.disruption->leaves_by_ms);
    }
    return MAX(last_ms, core->now_ms + LEAVING_SLACK_MS);
}

static void reserve(struct plan *plan)
{
    struct core *core = plan->core;
    struct scheduling_unit *unit = plan->unit =
        plan->unit ? plan->unit : unit_for_pod(core, plan->leader);
    drop_reservations(plan);
    int64_t evicted_ms = note_cascade(plan);
    unit->purpose = RESERVED_AFTER_EVICTION;
    VEC_EACH (member, &plan->members) {
        struct pod_info *pod = as_pod(member->pod);
        struct reservation *reservation = reserve_for(plan, member);
        if (!pod)
            continue;
        reservation_assign(reservation, pod);
        core->act(&(struct action){ACTION_NOMINATE, pod->owner, member->node->name},
                  core->act_context);
    }
    preemptors_add(core, unit);
    plan_evict(plan);
    unit_progress_ensure(unit)->deadline_ms = last_departure_ms(plan, evicted_ms);
    if (pod_info_rare(plan->leader)->vacancy)
        vacancy_fill(core, pod_info_rare(plan->leader)->vacancy);
    core_wake_by(core, TIMER_REVIEW, unit_progress(unit)->deadline_ms);
    moves_commit(plan);
    gang_touch(core, unit->app);
    pod_info_requeue(core, plan->leader);
}

void plan_commit(struct plan *plan)
{
    if (plan->aim == AIM_START)
        start(plan);
    else
        reserve(plan);
}

void plan_set_timers(const struct plan *plan)
{
    if (plan->was_delayed)
        preemption_note_delay(plan->core, plan->leader->footprint.app->queue);
    core_wake_by(plan->core, TIMER_REVIEW, plan->review_ms);
    core_wake_by(plan->core, TIMER_RETRY, plan->retry_ms);
}
