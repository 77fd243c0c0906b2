#include "core/cycle/attempt.h"

#include "core/cycle/backfill.h"
#include "core/cycle/demand.h"
#include "core/cycle/failed_searches.h"
#include "core/cycle/shortfall.h"
#include "core/pending/job.h"
#include "core/plan/relocation.h"

/* Only the leader's request is tested. Its unit asks for at least as much, so no preemption that is
 * possible is missed. */
bool attempt_may_preempt(const struct core *core, const struct equivalence_class *eclass,
                         int64_t *next_ms)
{
    const struct pod_info *leader = eclass_first(eclass);
    if (leader->footprint.waits_for_preferred || pod_is_surplus(leader))
        return false;
    /* Stopping pods and its own reservations still count as usage here, so the plan must decide. */
    bool optimistic = core->leaving.count || leader->unit;
    VEC_EACH (choice, &eclass->choices) {
        struct preemption_rules rules =
            preemption_rules_of(core, leader, choice_charge(choice), optimistic);
        *next_ms = MIN(*next_ms, rules.reclaims_at_ms);
        if (as_gang(leader->unit) || preemption_may_matter(core, &rules))
            return time_has_come(core, leader->footprint.disruption->backoff_until_ms, next_ms);
    }
    return false;
}

static bool may_ever_move(const struct core *core, const struct equivalence_class *eclass)
{
    const struct footprint *leader = &eclass_first(eclass)->footprint;
    return core->policy->moves.rules[MOVE_MAKE_ROOM].on && !leader->disruption->never_preempts &&
           !leader->waits_for_preferred && !pod_is_surplus(eclass_first(eclass));
}

static bool may_move(struct core *core, const struct equivalence_class *eclass)
{
    return may_ever_move(core, eclass) &&
           core_wait_until(core, eclass_first(eclass)->footprint.disruption->backoff_until_ms);
}

/* A search for moves walks over all pods, so on a busy cluster it is not made at every change. */
static bool search_is_due(struct core *core, const struct equivalence_class *eclass)
{
    return may_move(core, eclass) && !moves_are_backed_up(core) &&
           (!eclass->searched_ms || (eclass->searched_generation != core->generation &&
                                     core_wait_until(core, eclass->searched_ms + SEARCH_EVERY_MS)));
}

void attempt_await_search(struct core *core, struct equivalence_class *eclass)
{
    struct moves *moves = &core->moves;
    if (eclass->reason != WHY_NO_NODE || !may_ever_move(core, eclass))
        return;
    int64_t at_ms = MAX(eclass->searched_ms ? eclass->searched_ms + SEARCH_EVERY_MS : 0,
                        eclass_first(eclass)->footprint.disruption->backoff_until_ms);
    uint64_t generation = eclass->searched_generation;
    moves->seek_at_ms = moves->seekers.count ? MIN(moves->seek_at_ms, at_ms) : at_ms;
    moves->sought_generation =
        moves->seekers.count ? MIN(moves->sought_generation, generation) : generation;
    list_append(&moves->seekers, &eclass->unreviewed);
}

void attempt_release_seekers(struct core *core)
{
    struct moves *moves = &core->moves;
    if (!moves->seekers.count || moves->sought_generation == core->generation ||
        moves_are_backed_up(core) || !core_wait_until(core, moves->seek_at_ms))
        return;
    LIST_EACH (eclass, &moves->seekers, struct equivalence_class, unreviewed)
        list_append(&core->outdated.unreviewed, &eclass->unreviewed);
}

static bool outranks_nominee(const struct core *core, const struct equivalence_class *eclass)
{
    return LIST_ANY(nominee, &core->nominees, struct footprint, in_app,
                    nominee->priority < eclass_first(eclass)->footprint.priority);
}

bool attempt_is_due(struct core *core, const struct equivalence_class *eclass)
{
    int64_t next_ms = NEVER;
    bool may_preempt = attempt_may_preempt(core, eclass, &next_ms);
    core_wake_by(core, TIMER_REVIEW, next_ms);
    return may_preempt || (eclass->reason == WHY_NO_NODE &&
                           (outranks_nominee(core, eclass) || search_is_due(core, eclass)));
}

bool attempt_lacks_quota(struct core *core, const struct equivalence_class *eclass)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, eclass->head->unit, eclass->head))
        return false;
    for (size_t i = 0; i < plan.combinations; i++) {
        plan_assign(&plan, i);
        if (account_admits(eclass->head->footprint.app, &plan.request, NULL))
            return false;
    }
    return true;
}

void attempt_back_off(const struct plan *plan)
{
    /* If pods were evicted for the gang, it must take their room as soon as it can. */
    if (plan->pod_templates.count && !unit_awaits_victims(plan->unit))
        plan_backoff_charge(plan->core, as_gang(plan->unit),
                            plan->pod_templates.items[0]->footprint.namespace, plan->members.count,
                            plan->absent_placed);
}

static void record_incomplete(struct equivalence_class *eclass, struct scheduling_unit *unit)
{
    const struct footprint *unbindable = unit_unbindable_member(unit);
    eclass->reason = unbindable ? WHY_MEMBER_CANNOT_BIND : WHY_MEMBERS_MISSING;
    struct why_not *why = &unit_failure_ensure(unit)->why_not;
    why_not_set(why, eclass->reason, unbindable ? unbindable->name : NULL);
    /* The minimum of the first pod set that declares no size. */
    for (size_t i = unbindable ? 0 : as_gang(unit)->pod_sets.count; i-- > 0;) {
        const struct pod_set *set = &as_gang(unit)->pod_sets.items[i];
        why->size = set->pod_template ? why->size : (size_t)set->least;
    }
}

/* If it lacked nodes, the trial has already recorded what they have against it. */
static void record_failure(struct plan *plan, struct equivalence_class *eclass)
{
    struct scheduling_unit *unit = plan->unit;
    struct unit_failure *failure = unit_failure_ensure(unit);
    resources_copy(&failure->request, &plan->failure.request);
    unit_forget_demand(unit);
    eclass->refusal = plan->failure.refusal;
    eclass->reason = eclass->refusal.account ? WHY_QUOTA : WHY_NO_NODE;
    if (unit_awaits_victims(unit)) {
        why_not_set(&failure->why_not, eclass->reason = WHY_VICTIMS_STOPPING, NULL);
    } else if (!plan->combinations) {
        why_not_set(&failure->why_not, eclass->reason = WHY_NO_FLAVOR, NULL);
        VEC_EACH (set, &plan->sets) {
            if (set->choices.count)
                continue;
            choices_find(&plan->core->flavors, set->first, &set->choices, &failure->why_not);
            atom_assign(&failure->why_not.pod_set, set->first->pod_set);
            break;
        }
    }
}

static bool find_moves(struct plan *plan, struct equivalence_class *eclass)
{
    eclass->searched_ms = plan->core->now_ms;
    eclass->searched_generation = plan->core->generation;
    return search_for_moves(plan, eclass);
}

static bool has_own_room(struct plan *plan)
{
    struct core *core = plan->core;
    size_t mark = undo_mark(core);
    plan->aim = AIM_START;
    plan_set_aside(plan);
    bool fits = true;
    VEC_EACH (each, unit_reservations(plan->unit)) {
        const struct footprint *own = &(*each)->footprint;
        fits = fits && (!own->node->present || node_room_for(own->node, request_of(own), NULL));
        if (fits)
            try_charge_node(core, own->node, request_of(own));
    }
    undo_to(core, mark);
    return fits;
}

/* Room that was reserved later counts on pods that have yet to stop, and is charged on top of them.
 * They may be slow, so the unit starts in spite of it, but only just where it has its own room. */
static bool start_before_successors(struct plan *plan)
{
    /* A move's replacement goes by moves_find_aside. */
    if (plan->unit->is_confined || pod_info_rare(plan->leader)->move)
        return false;
    size_t mark = undo_mark(plan->core);
    VEC_EACH (each, unit_reservations(plan->unit)) {
        const struct footprint *own = &(*each)->footprint;
        EACH_ON_NODE (other, own->node) {
            if (purpose_of(other) == RESERVED_AFTER_EVICTION && other->serial > own->serial &&
                as_reservation(other)->unit != plan->unit && !other->is_removed)
                try_remove(plan->core, other, REMOVE_ONLY);
        }
    }
    bool works = undo_mark(plan->core) != mark && has_own_room(plan) &&
                 plan_choose(plan, AIM_START, AIM_START);
    undo_to(plan->core, mark);
    return works && plan_takes_its_reservations(plan);
}

/* Free room is best, then moves, then preemption. */
static bool find_plan(struct plan *plan, struct equivalence_class *eclass, bool may_start)
{
    struct core *core = plan->core;
    bool has_victims = unit_awaits_victims(plan->unit);
    bool may_evict = !has_victims && attempt_may_preempt(core, eclass, &plan->review_ms);
    if (may_start && may_evict &&
        fungibility_may_evict_early(&eclass->queue->spec.traits.fungibility) &&
        plan_choose(plan, AIM_START, AIM_PREEMPT))
        return true;
    if (may_start &&
        (plan_choose(plan, AIM_START, AIM_START) || (has_victims && start_before_successors(plan))))
        return true;
    bool searches = !has_victims && search_is_due(core, eclass);
    uint64_t refused_by = core->nodes.refused_by;
    if (searches && find_moves(plan, eclass))
        return true;
    uint64_t refused_moves = core->nodes.refused_by;
    core->nodes.refused_by = refused_by;
    bool evicts = may_evict && shortfall_search_for_victims(plan, eclass);
    /* Not every try searches for moves, so a reservation that stops only those would come and go in
     * the message. */
    eclass->held_untold |= refused_moves & ~core->nodes.refused_by;
    core->nodes.refused_by |= refused_moves;
    if (!evicts)
        return false;
    /* Before it evicts, moves get their chance even if their search was not yet due. */
    return searches || !may_move(core, eclass) || find_moves(plan, eclass) ||
           plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
}

static bool plan_for_count(struct plan *plan, struct pod_info *job, struct pod_set *set,
                           int64_t count)
{
    struct core *core = plan->core;
    plan_clear(plan);
    set->least = set->expected = (int32_t)count;
    return plan_init(plan, core, job->unit, job) && plan_choose(plan, AIM_START, AIM_START);
}

/* Under partial admission a job gets as many pods as fit. It evicts only for its minimum. */
static void grow(struct plan *plan)
{
    struct pod_info *job = plan->leader;
    struct pod_set *set = VEC_FIND(each, &as_gang(job->unit)->pod_sets, each->most > each->least);
    if (!set)
        return;
    int64_t fits = set->least, too_many = MIN(set->most, GANG_SIZE_MAX) + 1;
    for (int64_t count = too_many - 1; count > fits; count = fits + (too_many - fits) / 2)
        *(plan_for_count(plan, job, set, count) ? &fits : &too_many) = count;
    /* Its minimum may have fitted only in spite of later reservations. */
    if (set->least != fits && !plan_for_count(plan, job, set, fits))
        start_before_successors(plan);
}

bool attempt_start(struct core *core, struct pod_info *pod)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, pod->unit, pod))
        return false;
    do {
        if (!plan_choose(&plan, AIM_START, AIM_START))
            return false;
    } while (backfill_reserve_before_plan(&plan));
    if (pod->is_job)
        grow(&plan);
    plan_commit(&plan);
    return true;
}

static bool fails_again(struct core *core, struct equivalence_class *eclass)
{
    if (shortfall_of_quota_remains(core, eclass) || shortfall_awaits_search(core, eclass))
        return true;
    if (eclass->reason != WHY_NO_NODE)
        return false;
    bool may_take = core->policy->moves.rules[MOVE_MAKE_ROOM].on, may_evict = false;
    VEC_EACH (need, &unit_failure(eclass->head->unit)->shortfall.needs) {
        struct preemption_rules rules =
            preemption_rules_of(core, eclass->head, &need->request, true);
        may_take |= rules.reclaims_at_ms != NEVER;
        may_evict |= preemption_may_matter(core, &rules);
    }
    may_take = may_take || (may_evict && !shortfall_forgoes_victims(core, eclass->head));
    return shortfall_of_room_remains(core, eclass, may_take);
}

/* A lower max may leave less than jobs in checks have reserved. Each would then wait for the
 * other's quota for ever, so one queues again, as it would at a restart. */
static bool has_lost_quota(const struct plan *plan)
{
    const struct refusal *refusal = &plan->failure.refusal;
    return job_is(as_gang(plan->unit), ADMISSION_CHECKED) && refusal->account &&
           !refusal->is_reserved && !plan->core->leaving.count && !unit_awaits_victims(plan->unit);
}

bool attempt_plan(struct core *core, struct equivalence_class *eclass, bool may_start)
{
    struct pod_info *leader = eclass->head;
    struct workload *gang = as_gang(leader->unit);
    if (!leader->is_job && gang_has_begun(gang) &&
        (recovery_bind_members(core, gang) || evict_stuck_gang(core, gang)))
        return true;
    if (gang && fails_again(core, eclass))
        return false;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, leader->unit, leader) || unit_unbindable_member(leader->unit)) {
        record_incomplete(eclass, leader->unit);
        return false;
    }
    may_start |= outranks_nominee(core, eclass);
    bool works = find_plan(&plan, eclass, may_start);
    while (works && plan.aim == AIM_START && backfill_reserve_before_plan(&plan))
        works = find_plan(&plan, eclass, may_start);
    if (!works && has_lost_quota(&plan)) {
        job_revoke(core, gang, (struct action){0});
        return true;
    }
    if (!works) {
        if (plan.unit)
            record_failure(&plan, eclass);
        demand_note_failure(&plan, eclass);
        shortfall_record(&plan, eclass);
        attempt_back_off(&plan);
    }
    plan_set_timers(&plan);
    if (works && plan.aim == AIM_START && job_is(gang, ADMISSION_PENDING))
        grow(&plan);
    if (works)
        plan_commit(&plan);
    return works;
}
