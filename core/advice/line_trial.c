#include "core/advice/line_trial.h"

#include "core/cycle/attempt.h"
#include "core/cycle/backfill.h"
#include "core/pending/ends.h"
#include "core/plan/endings.h"

/* What the order and backfill change in a class, outside the undo log. */
struct saved_class {
    struct equivalence_class *eclass;
    struct pod_info *head;
    enum reason_code reason;
    uint64_t held_by, failed_generation;
    int64_t reserves_after_ms;
    bool is_in_line;
};

void try_count_set_as(struct core *core, struct pod_set *set, int64_t pods)
{
    if (!set->pod_template)
        return;
    struct footprint *all = &set->pod_template->footprint;
    try_count_as(core, all, all->stands_for - set->in_mix + pods);
    TRY_SET(core, set->in_mix, (int32_t)pods);
}

void try_uncount(struct core *core, struct pod_info *pod)
{
    try_count_as(core, &pod->footprint, 0);
    if (!pod->is_job)
        return;
    VEC_EACH (set, &pod->footprint.app->gang->pod_sets)
        try_count_set_as(core, set, 0);
}

static void skip_foreseen(struct core *core, struct equivalence_class *eclass)
{
    struct pod_info *front = eclass->front;
    while (eclass->front && eclass->front->is_foreseen)
        eclass->front = NEXT_IN_ECLASS(eclass->front);
    while (eclass->shortest && eclass->shortest->is_foreseen)
        eclass->shortest = eclass_next_shortest(eclass, eclass->shortest);
    if (eclass->front != front)
        line_update(core, eclass, eclass->front && ordered_linked(&eclass->in_line));
}

static void leave_line(struct core *core, struct pod_info *pod)
{
    TRY_SET(core, pod->is_foreseen, true);
    skip_foreseen(core, pod->eclass);
}

void line_trial_begin(struct line_trial *trial, struct core *core, struct pod_info *subject,
                      uint64_t work_limit)
{
    *trial = (struct line_trial){core, subject, work_limit, .plan = plan_empty(core, AIM_FORESEE)};
    advances_begin_forecast(core);
    core->nodes.work += core->eclasses.count;
    EACH_ECLASS (eclass, core) {
        VEC_PUSH(&trial->saved,
                 {eclass, eclass->head, eclass->reason, eclass->held_by, eclass->failed_generation,
                  eclass->reserves_after_ms, ordered_linked(&eclass->in_line)});
        if (eclass->head)
            pending_set_head(core, eclass, NULL);
    }
    leave_line(core, subject);
}

void line_trial_end(struct line_trial *trial)
{
    struct core *core = trial->core;
    plan_clear(&trial->plan);
    advances_end_forecast(core);
    undo_to(core, 0);
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        eclass->reason = saved->reason;
        eclass->held_by = saved->held_by;
        eclass->failed_generation = saved->failed_generation;
        eclass->reserves_after_ms = saved->reserves_after_ms;
        eclass->shortest = eclass_next_shortest(eclass, NULL);
        if (eclass->front != eclass_first(eclass))
            line_update(core, eclass, false);
        eclass->front = eclass_first(eclass);
    }
    VEC_EACH (saved, &trial->saved) {
        if (saved->is_in_line != ordered_linked(&saved->eclass->in_line))
            line_update(core, saved->eclass, saved->is_in_line);
        if (saved->head != saved->eclass->head)
            pending_set_head(core, saved->eclass, saved->head);
    }
    pending_next(core);
    VEC_CLEAR(&trial->saved);
    VEC_CLEAR(&trial->victims);
    counts_clear(&trial->stalled);
    counts_clear(&trial->in_vain);
}

static bool may_disrupt(const struct core *core, const struct pod_info *pod)
{
    return !pod->footprint.waits_for_preferred && !pod_is_surplus(pod) &&
           pod->footprint.disruption.backoff_until_ms <= core->now_ms;
}

/* As in the cycle: free room is best, then moves, then preemption. A search for moves is costly, so
 * those ahead get one only if they have not had it yet. */
static bool find_plan(const struct line_trial *trial, struct plan *plan)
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
    if (!may_disrupt(core, pod))
        return false;
    if (may_move && !pod->footprint.disruption.never_preempts &&
        plan_choose(plan, AIM_MOVE, AIM_MOVE))
        return true;
    return (is_subject || attempt_may_preempt(core, pod->eclass, &(int64_t){NEVER})) &&
           plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
}

static void clear_room(struct line_trial *trial, const struct plan *plan)
{
    struct core *core = trial->core;
    for (size_t i = 0; plan->unit && i < plan->unit->reservations.count; i++)
        try_remove(core, &plan->unit->reservations.items[i]->footprint, REMOVE_ONLY);
    VEC_EACH (victim, &plan->victims) {
        if (victim->footprint->disruption.leaves_by_ms)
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
        copy->disruption.never_ends = member->pod->disruption.never_ends;
        VEC_PUSH(&core->advances.started, copy);
    }
    try_admit(core, app, &nothing);
}

/* `*is_complete` is cleared for a gang that lacks members. */
static bool try_start(struct line_trial *trial, struct pod_info *pod, bool *is_complete)
{
    struct core *core = trial->core;
    SCOPED(plan_clear) struct plan plan;
    *is_complete = plan_init(&plan, core, pod->unit, pod) && !unit_unbindable_member(pod->unit);
    if (!*is_complete || !find_plan(trial, &plan))
        return false;
    advance_end(core, pod_info_rare(pod)->advance);
    if (!trial->others_finish || pod->footprint.disruption.never_ends) {
        clear_room(trial, &plan);
        place_members(core, &plan);
    }
    /* An admitted job counts again only once its operator has made its pods. */
    if (pod->is_job && !plan_needs_no_nodes(&plan))
        try_uncount(core, pod);
    leave_line(core, pod);
    backfill_foresee(core);
    packing_learn(&core->nodes);
    trial->ahead++;
    return true;
}

static bool is_held_up(const struct line_trial *trial, const struct pod_info *pod)
{
    return counts_get(&trial->stalled, pod->footprint.app->queue) && !pod_info_rare(pod)->vacancy &&
           !gang_has_begun(as_gang(pod->unit));
}

/* Its room is being made already, or a trial has taken its reservations. */
static bool is_out_of_play(const struct pod_info *pod)
{
    return unit_awaits_victims(pod->unit) ||
           (pod->unit && VEC_ANY(each, &pod->unit->reservations, (*each)->footprint.is_removed));
}

static void try_class(struct line_trial *trial, struct equivalence_class *eclass)
{
    struct core *core = trial->core;
    struct pod_info *pod = eclass->front;
    bool is_complete = true, starts = false;
    if (is_out_of_play(pod)) {
        leave_line(core, pod);
        starts = true;
    } else if (!is_held_up(trial, pod) && !(starts = try_start(trial, pod, &is_complete))) {
        eclass->held_by = core->nodes.refused_by;
        if (is_complete && eclass->queue->spec.traits.strict && !gang_has_begun(as_gang(pod->unit)))
            counts_add(&trial->stalled, eclass->queue, 1);
        if (is_complete && eclass->choices.count)
            backfill_note_failure(core, eclass, WHY_NO_NODE);
        struct pod_info *shorter = backfill_shorter(core, eclass);
        starts = shorter && try_start(trial, shorter, &is_complete);
    }
    if (!starts && pod == eclass_first(eclass) && !eclass->queue->spec.traits.strict)
        counts_add(&trial->in_vain, eclass, 1);
    pending_set_head(core, eclass, starts ? eclass->front : NULL);
}

static bool has_free_room(struct core *core, struct pod_info *pod)
{
    SCOPED(plan_clear) struct plan plan;
    core->nodes.work += WORK_TO_TRY;
    return plan_init(&plan, core, pod->unit, pod) && plan_choose(&plan, AIM_FORESEE, AIM_FORESEE);
}

static bool could_start(struct core *core, const struct equivalence_class *eclass)
{
    SCOPED(plan_clear) struct plan plan;
    core->nodes.work += WORK_TO_TRY;
    return plan_init(&plan, core, eclass->front->unit, eclass->front) &&
           (plan_choose(&plan, AIM_FORESEE, AIM_FORESEE) ||
            (attempt_may_preempt(core, eclass, &(int64_t){NEVER}) &&
             plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT)));
}

static bool is_woken(const struct line_trial *trial, const struct saved_class *saved)
{
    const struct equivalence_class *eclass = saved->eclass;
    if (trial->doubtful && counts_get(trial->doubtful, eclass) && !could_start(trial->core, eclass))
        return false;
    if (saved->head || trial->woken == WAKE_ALL ||
        (eclass->queue->spec.traits.strict &&
         (trial->woken || eclass->queue == trial->subject->eclass->queue)))
        return true;
    return trial->woken == WAKE_OVER_QUOTA &&
           (saved->reason != WHY_NO_NODE || eclass->choices.count > 1);
}

static void end_needless_advances(struct line_trial *trial)
{
    struct core *core = trial->core;
    for (size_t i = core->advances.all.count; i-- > 0;) {
        struct pod_info *holder = core->advances.all.items[i]->holder;
        if (holder == trial->subject ? trial->is_resubmitted
                                     : holder->is_foreseen || trial->renews_advances) {
            advance_end(core, pod_info_rare(holder)->advance);
            trial->woken = WAKE_ALL;
        }
    }
}

static void play_the_rest(struct line_trial *trial)
{
    struct core *core = trial->core;
    for (struct equivalence_class *next;
         (next = pending_next(core)) && core->nodes.work < trial->work_limit;)
        try_class(trial, next);
}

/* Only work that may preempt can reserve the room of pods that are stopping. So if the subject may
 * not, and needs what the victims of those ahead will leave, such work passes it meanwhile. */
static void let_preemptors_pass(struct line_trial *trial)
{
    struct core *core = trial->core;
    struct pod_info *pod = trial->subject;
    size_t mark = undo_mark(core);
    VEC_EACH (victim, &trial->victims)
        try_restore(core, *victim, REMOVE_AS_VICTIM);
    struct preemption_rules rules =
        preemption_rules_of(core, pod, charge_of(&pod->footprint), true);
    bool waits = !(may_disrupt(core, pod) && preemption_may_matter(core, &rules)) &&
                 !has_free_room(core, pod);
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        if (eclass->head && !(waits && attempt_may_preempt(core, eclass, &(int64_t){NEVER})))
            pending_set_head(core, eclass, NULL);
    }
    undo_to(core, mark);
    play_the_rest(trial);
}

static bool try_subject(struct line_trial *trial)
{
    struct pod_info *pod = trial->subject;
    trial->had_turn = true;
    trial->is_held_up = is_held_up(trial, pod);
    trial->is_complete = plan_init(&trial->plan, trial->core, pod->unit, pod);
    return trial->is_complete && !unit_unbindable_member(pod->unit) && !trial->is_held_up &&
           find_plan(trial, &trial->plan);
}

static void wake_line(struct line_trial *trial)
{
    struct core *core = trial->core;
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        /* After any change, one that found no advance reservation may search again. */
        eclass->reserves_after_ms = 0;
        if (eclass->front && saved->reserves_after_ms)
            backfill_note_failure(core, eclass, saved->reason);
        if (!eclass->front || !is_woken(trial, saved))
            continue;
        pending_set_head(core, eclass, eclass->front);
        trial->has_other_queues |= eclass->queue != trial->subject->eclass->queue;
    }
}

static void drop_line(struct line_trial *trial)
{
    VEC_EACH (saved, &trial->saved) {
        if (saved->eclass->head)
            pending_set_head(trial->core, saved->eclass, NULL);
    }
}

/* Returns whether the subject's turn has come within the budget. */
static bool play_those_ahead(struct line_trial *trial)
{
    struct core *core = trial->core;
    struct equivalence_class own = *trial->subject->eclass, *next = NULL;
    own.ready = (struct ordered_link){0};
    pending_set_head(core, &own, trial->subject);
    while ((next = pending_next(core)) != &own && core->nodes.work < trial->work_limit)
        try_class(trial, next);
    pending_set_head(core, &own, NULL);
    return next == &own;
}

/* What has started may borrow, and so be the victim that an earlier one lacked. The cycle then
 * tries that one again before the subject. Returns whether any is to be tried. */
static bool wake_preemptors(struct line_trial *trial)
{
    struct core *core = trial->core;
    bool has_woken = false;
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        if (eclass->front && !eclass->head && counts_get(&trial->in_vain, eclass) &&
            attempt_may_preempt(core, eclass, &(int64_t){NEVER})) {
            pending_set_head(core, eclass, eclass->front);
            has_woken = true;
        }
    }
    return has_woken;
}

/* While the first of those ahead run, work that never ends may take other nodes than it would find
 * free later, or pass the subject. So that round is played as it is, and then what can end does. */
static void play_first_round(struct line_trial *trial)
{
    struct core *core = trial->core;
    trial->others_finish = false;
    wake_line(trial);
    if (play_those_ahead(trial) && !has_free_room(core, trial->subject)) {
        size_t ahead = trial->ahead;
        play_the_rest(trial);
        trial->ahead = ahead;
    }
    drop_line(trial);
    VEC_EACH (started, &core->advances.started) {
        if (!(*started)->disruption.never_ends && !(*started)->is_removed)
            try_end(core, *started);
    }
    counts_clear(&trial->stalled);
    backfill_foresee(core);
    trial->others_finish = true;
}

bool line_trial_play(struct line_trial *trial)
{
    struct core *core = trial->core;
    VEC_EACH (saved, &trial->saved)
        skip_foreseen(core, saved->eclass);
    packing_learn(&core->nodes);
    end_needless_advances(trial);
    backfill_foresee(core);
    if (trial->others_finish &&
        VEC_ANY(saved, &trial->saved,
                saved->eclass->front && saved->eclass->front->footprint.disruption.never_ends))
        play_first_round(trial);
    wake_line(trial);
    bool has_turn = play_those_ahead(trial);
    if (has_turn && trial->ahead && wake_preemptors(trial))
        has_turn = play_those_ahead(trial);
    if (has_turn && trial->victims.count)
        let_preemptors_pass(trial);
    drop_line(trial);
    return has_turn && try_subject(trial);
}
