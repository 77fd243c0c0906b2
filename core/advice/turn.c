#include "core/advice/turn.h"

#include "core/cycle/attempt.h"
#include "core/cycle/backfill.h"
#include "core/pending/ends.h"

enum { RECLAIMERS_TRIED_MAX = 16 };

void turn_skip_foreseen(struct core *core, struct equivalence_class *eclass)
{
    struct pod_info *front = eclass->front;
    while (eclass->front && eclass->front->is_foreseen)
        eclass->front = NEXT_IN_ECLASS(eclass->front);
    while (eclass->shortest && eclass->shortest->is_foreseen)
        eclass->shortest = eclass_next_shortest(eclass, eclass->shortest);
    if (eclass->front != front)
        line_update(core, eclass, eclass->front && ordered_linked(&eclass->in_line));
}

void turn_leave_line(struct core *core, struct pod_info *pod)
{
    TRY_SET(core, pod->is_foreseen, true);
    turn_skip_foreseen(core, pod->eclass);
}

bool turn_may_disrupt(const struct core *core, const struct pod_info *pod)
{
    return !pod->footprint.waits_for_preferred && !pod_is_surplus(pod) &&
           pod->footprint.disruption->backoff_until_ms <= core->now_ms;
}

/* As in the cycle: free room is best, then moves, then preemption. A search for moves is costly, so
 * those ahead get one only if they have not had it yet. */
bool turn_find_plan(const struct line_trial *trial, struct plan *plan)
{
    struct core *core = trial->core;
    const struct pod_info *pod = plan->leader;
    bool is_subject = pod == trial->subject,
         may_move =
             trial->moves_for_all || (is_subject && core->policy->moves.rules[MOVE_MAKE_ROOM].on);
    core->nodes.work += WORK_TO_TRY;
    core->nodes.refused_by = 0;
    if (core->admissions_paused && pod->is_job && pod->eclass->queue->spec.reserved)
        return false;
    while (plan_choose(plan, AIM_FORESEE, AIM_FORESEE)) {
        if (!backfill_reserve_before_plan(plan))
            return true;
    }
    if (!turn_may_disrupt(core, pod))
        return false;
    if (may_move && !pod->footprint.disruption->never_preempts &&
        plan_choose(plan, AIM_MOVE, AIM_MOVE))
        return true;
    return (is_subject || attempt_may_preempt(core, pod->eclass, &(int64_t){NEVER})) &&
           plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
}

static void clear_room(struct line_trial *trial, const struct plan *plan)
{
    struct core *core = trial->core;
    for (size_t i = 0; plan->unit && i < unit_reservations(plan->unit)->count; i++)
        try_remove(core, &unit_reservations(plan->unit)->items[i]->footprint, REMOVE_ONLY);
    VEC_EACH (victim, &plan->victims) {
        if (victim->footprint->disruption->leaves_by_ms)
            continue;
        try_remove(core, victim->footprint, REMOVE_AS_VICTIM);
        VEC_PUSH(&trial->victims, victim->footprint);
    }
    VEC_EACH (move, &plan->moves) {
        try_remove(core, &move->pod->footprint, REMOVE_DISRUPTED);
        try_place_copy(core, &move->pod->footprint, move->assignment, move->node);
    }
}

static void place_members(struct core *core, const struct plan *plan)
{
    struct app *app = plan->leader->footprint.app;
    int64_t end_ms = waiter_end_ms(plan->leader, core->now_ms);
    static const resources_t nothing;
    /* Its app moves in line with its usage, both now and when this is undone. */
    try_admit(core, app, &nothing);
    VEC_EACH (member, &plan->members) {
        if (plan_needs_no_nodes(plan)) {
            try_charge(core, app, requirements_charge(member->shape->requirements), 1);
            continue;
        }
        member->pod->awaited_by = advances_after(core, end_ms);
        struct footprint *copy =
            try_place_copy(core, member->pod, member->shape->requirements, member->node);
        member->pod->awaited_by = 0;
        copy->limit.stops_at_ms = end_ms == NEVER ? 0 : end_ms;
        footprint_disruption_ensure(copy)->never_ends = member->pod->disruption->never_ends;
        VEC_PUSH(&core->advances.started, copy);
    }
    try_admit(core, app, &nothing);
}

bool turn_start(struct line_trial *trial, struct pod_info *pod, bool *is_complete)
{
    struct core *core = trial->core;
    SCOPED(plan_clear) struct plan plan;
    *is_complete = plan_init(&plan, core, pod->unit, pod) && !unit_unbindable_member(pod->unit);
    if (!*is_complete || !turn_find_plan(trial, &plan))
        return false;
    advance_end(core, pod_info_rare(pod)->advance);
    if (!trial->others_finish || pod->footprint.disruption->never_ends) {
        clear_room(trial, &plan);
        place_members(core, &plan);
    }
    /* An admitted job counts again only once its operator has made its pods. */
    if (pod->is_job && !plan_needs_no_nodes(&plan))
        try_uncount(core, pod);
    turn_leave_line(core, pod);
    backfill_foresee(core);
    packing_learn(&core->nodes);
    trial->ahead++;
    return true;
}

bool turn_is_held_up(const struct line_trial *trial, const struct pod_info *pod)
{
    return counts_get(&trial->stalled, pod->footprint.app->queue) && !pod_info_rare(pod)->vacancy &&
           !gang_has_begun(as_gang(pod->unit));
}

/* Its room is being made already, or a trial has taken its reservations. */
static bool is_out_of_play(const struct pod_info *pod)
{
    return unit_awaits_victims(pod->unit) ||
           (pod->unit &&
            VEC_ANY(each, unit_reservations(pod->unit), (*each)->footprint.is_removed));
}

void turn_take(struct line_trial *trial, struct equivalence_class *eclass)
{
    struct core *core = trial->core;
    struct pod_info *pod = eclass->front;
    bool is_complete = true, starts = false;
    if (is_out_of_play(pod)) {
        turn_leave_line(core, pod);
        starts = true;
    } else if (!turn_is_held_up(trial, pod) && !(starts = turn_start(trial, pod, &is_complete))) {
        eclass->held_by = core->nodes.refused_by;
        if (is_complete && eclass->queue->spec.traits.strict && !gang_has_begun(as_gang(pod->unit)))
            counts_add(&trial->stalled, eclass->queue, 1);
        /* The changes may have given it the quota that it lacked. */
        if (is_complete && trial->woken && pod->unit && eclass->reason == WHY_QUOTA &&
            !attempt_lacks_quota(core, eclass))
            eclass->reason = WHY_NO_NODE;
        if (is_complete && eclass->choices.count)
            backfill_note_failure(core, eclass, WHY_NO_NODE);
        struct pod_info *shorter = backfill_shorter(core, eclass);
        starts = shorter && turn_start(trial, shorter, &is_complete);
    }
    if (!starts && pod == eclass_first(eclass) && !eclass->queue->spec.traits.strict)
        counts_add(&trial->in_vain, eclass, 1);
    pending_set_head(core, eclass, starts ? eclass->front : NULL);
}

static bool has_plan(struct core *core, struct pod_info *pod, enum aim aim)
{
    SCOPED(plan_clear) struct plan plan;
    core->nodes.work += WORK_TO_TRY;
    return plan_init(&plan, core, pod->unit, pod) && plan_choose(&plan, aim, aim);
}

bool turn_has_free_room(struct core *core, struct pod_info *pod)
{
    return has_plan(core, pod, AIM_FORESEE);
}

bool turn_could_start(struct core *core, const struct equivalence_class *eclass)
{
    return turn_has_free_room(core, eclass->front) ||
           (attempt_may_preempt(core, eclass, &(int64_t){NEVER}) &&
            has_plan(core, eclass->front, AIM_PREEMPT));
}

/* Whether the pod fits now, but no longer once the subject has started, and may then evict it. */
static bool would_evict_subject(struct line_trial *trial, struct pod_info *pod)
{
    struct core *core = trial->core;
    SCOPED(plan_clear) struct plan plan;
    core->nodes.work += WORK_TO_TRY;
    if (!plan_init(&plan, core, pod->unit, pod) || !plan_choose(&plan, AIM_FORESEE, AIM_FORESEE))
        return false;
    size_t mark = undo_mark(core), victims = trial->victims.count;
    uint32_t started = core->advances.started.count;
    clear_room(trial, &trial->plan);
    place_members(core, &trial->plan);
    struct preemption_rules rules = preemption_rules_of(core, pod, &plan.request, false);
    bool evicts = preemption_judge(&rules, &trial->subject->footprint, &trial->plan.request).rule &&
                  !turn_has_free_room(core, pod);
    undo_to(core, mark);
    core->advances.started.count = started;
    trial->victims.count = victims;
    return evicts;
}

struct pod_info *turn_find_reclaimer(struct line_trial *trial)
{
    const struct app *app = trial->subject->footprint.app;
    size_t left = advance_is_guaranteed(app, &trial->plan.request) ? 0 : RECLAIMERS_TRIED_MAX;
    for (size_t i = 0; left && i < trial->saved.count; i++) {
        const struct equivalence_class *eclass = trial->saved.items[i].eclass;
        struct pod_info *pod = eclass->front;
        if (!pod || eclass->queue == app->queue || is_out_of_play(pod) ||
            turn_is_held_up(trial, pod) ||
            !attempt_may_preempt(trial->core, eclass, &(int64_t){NEVER}))
            continue;
        if (would_evict_subject(trial, pod))
            return pod;
        left--;
    }
    return NULL;
}
