#include "core/advice/line_trial.h"

#include "core/advice/turn.h"
#include "core/cycle/attempt.h"
#include "core/cycle/backfill.h"
#include "core/plan/endings.h"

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
    turn_leave_line(core, subject);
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

static bool is_woken(const struct line_trial *trial, const struct saved_class *saved)
{
    const struct equivalence_class *eclass = saved->eclass;
    if (trial->doubtful && counts_get(trial->doubtful, eclass) &&
        !turn_could_start(trial->core, eclass))
        return false;
    if (saved->head || trial->woken == WAKE_ALL ||
        (eclass->queue->spec.traits.strict &&
         (trial->woken || eclass->queue == trial->subject->eclass->queue)))
        return true;
    return trial->woken == WAKE_OVER_QUOTA &&
           (saved->reason != WHY_NO_NODE || eclass->choices.count > 1);
}

static void review_advances(struct line_trial *trial)
{
    struct core *core = trial->core;
    for (size_t i = core->advances.all.count; i-- > 0;) {
        struct advance *advance = core->advances.all.items[i];
        struct pod_info *holder = advance->holder;
        if (holder == trial->subject ? !trial->is_resubmitted
                                     : !holder->is_foreseen && !trial->renews_advances)
            continue;
        trial->woken = WAKE_ALL;
        /* Within its guarantee it binds even work that is ahead of it, which would not renew it. */
        if (!holder->is_foreseen &&
            advance_is_guaranteed(holder->footprint.app, &advance->terms.charge))
            backfill_replan(core, advance);
        else
            advance_end(core, advance);
    }
}

static void play_the_rest(struct line_trial *trial)
{
    struct core *core = trial->core;
    for (struct equivalence_class *next;
         (next = pending_next(core)) && core->nodes.work < trial->work_limit;)
        turn_take(trial, next);
}

static void set_victims_stopping(struct line_trial *trial, size_t count, bool are_stopping)
{
    for (size_t i = 0; i < count; i++) {
        if (are_stopping)
            try_restore(trial->core, trial->victims.items[i], REMOVE_AS_VICTIM);
        else
            try_remove(trial->core, trial->victims.items[i], REMOVE_AS_VICTIM);
    }
}

/* Only work that may preempt can reserve the room of pods that are stopping. */
static bool subject_awaits_victims(struct line_trial *trial)
{
    struct core *core = trial->core;
    struct pod_info *pod = trial->subject;
    size_t mark = undo_mark(core);
    set_victims_stopping(trial, trial->victims.count, true);
    struct preemption_rules rules =
        preemption_rules_of(core, pod, charge_of(&pod->footprint), true);
    bool waits = !(turn_may_disrupt(core, pod) && preemption_may_matter(core, &rules)) &&
                 !turn_has_free_room(core, pod);
    undo_to(core, mark);
    return waits;
}

/* While the victims of those ahead stop, work behind the subject takes what is free, and then its
 * preemptors take what those victims leave. */
static void let_others_pass(struct line_trial *trial)
{
    struct core *core = trial->core;
    SCOPED_VEC VEC(struct equivalence_class *) preemptors = {0};
    VEC_EACH (saved, &trial->saved) {
        if (saved->eclass->head && attempt_may_preempt(core, saved->eclass, &(int64_t){NEVER})) {
            VEC_PUSH(&preemptors, saved->eclass);
            pending_set_head(core, saved->eclass, NULL);
        }
    }
    size_t stopping = trial->victims.count;
    set_victims_stopping(trial, stopping, true);
    play_the_rest(trial);
    set_victims_stopping(trial, stopping, false);
    VEC_EACH (eclass, &preemptors)
        pending_set_head(core, *eclass, (*eclass)->front);
    play_the_rest(trial);
}

static bool try_subject(struct line_trial *trial)
{
    struct pod_info *pod = trial->subject;
    trial->had_turn = true;
    trial->is_held_up = turn_is_held_up(trial, pod);
    trial->is_complete = plan_init(&trial->plan, trial->core, pod->unit, pod);
    return trial->is_complete && !unit_unbindable_member(pod->unit) && !trial->is_held_up &&
           turn_find_plan(trial, &trial->plan);
}

static void wake_line(struct line_trial *trial)
{
    struct core *core = trial->core;
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        /* After any change, one that found no advance reservation may search again. */
        eclass->reserves_after_ms = 0;
        /* After a reload, nobody has a claim to one before it has been tried. */
        if (trial->renews_advances && ordered_linked(&eclass->in_line))
            line_update(core, eclass, false);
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

/* What has started may be the victim that an earlier one lacked, or its own victims may leave quota
 * over. The cycle then tries that one again. Returns whether any is to be tried. */
static bool wake_again(struct line_trial *trial, bool only_preemptors)
{
    struct core *core = trial->core;
    bool has_woken = false;
    core->nodes.work += trial->saved.count;
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        if (eclass->front && !eclass->head && counts_get(&trial->in_vain, eclass) &&
            (!only_preemptors || attempt_may_preempt(core, eclass, &(int64_t){NEVER}))) {
            pending_set_head(core, eclass, eclass->front);
            has_woken = true;
        }
    }
    return has_woken;
}

/* Returns whether the subject's turn has come within the budget. */
static bool play_those_ahead(struct line_trial *trial)
{
    struct core *core = trial->core;
    struct equivalence_class own = *trial->subject->eclass, *next = NULL;
    own.ready = (struct ordered_link){0};
    /* Whether it would borrow, and so its queue's turn, goes by what it asks for now. */
    SCOPED(choices_clear) choices_t choices = {0};
    choices_find(&core->flavors, &trial->subject->footprint, &choices, NULL);
    own.choices = choices;
    pending_set_head(core, &own, trial->subject);
    while ((next = pending_next(core)) != &own && core->nodes.work < trial->work_limit) {
        size_t victims = trial->victims.count;
        turn_take(trial, next);
        if (trial->victims.count != victims && trial->in_vain.size)
            wake_again(trial, true);
    }
    pending_set_head(core, &own, NULL);
    return next == &own;
}

/* While the first of those ahead run, work that never ends may take other nodes than it would find
 * free later, or pass the subject. They may also evict a pod that the subject must run beside. */
static bool first_round_matters(const struct line_trial *trial)
{
    return trial->subject->footprint.requirements->pod_rules.count ||
           VEC_ANY(saved, &trial->saved,
                   saved->eclass->front && saved->eclass->front->footprint.disruption->never_ends);
}

/* That round is played as it is, and then what can end does. */
static void play_first_round(struct line_trial *trial)
{
    struct core *core = trial->core;
    trial->others_finish = false;
    wake_line(trial);
    if (play_those_ahead(trial) && !turn_has_free_room(core, trial->subject)) {
        size_t ahead = trial->ahead;
        play_the_rest(trial);
        trial->ahead = ahead;
    }
    drop_line(trial);
    VEC_EACH (started, &core->advances.started) {
        if (!(*started)->disruption->never_ends && !(*started)->is_removed)
            try_end(core, *started);
    }
    counts_clear(&trial->stalled);
    backfill_foresee(core);
    trial->others_finish = true;
}

/* To start and be evicted at once is no start, so such reclaimers count as being ahead. */
static bool subject_stays(struct line_trial *trial)
{
    while (try_subject(trial)) {
        struct pod_info *reclaimer = turn_find_reclaimer(trial);
        if (!reclaimer || !turn_start(trial, reclaimer, &(bool){true}))
            return true;
        plan_clear(&trial->plan);
    }
    return false;
}

/* The first of another queue may be behind the subject and unable to start. If the cycle leaves it
 * asleep, the next of that queue may be ahead. */
static void doubt_other_heads(struct line_trial *trial)
{
    VEC_EACH (saved, &trial->saved) {
        struct equivalence_class *eclass = saved->eclass;
        const struct queue *queue = eclass->queue;
        if (!saved->head && queue != trial->subject->eclass->queue && !queue->spec.traits.strict &&
            queue->ready_eclasses.count > 1 &&
            eclass == ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready))
            counts_add(&trial->in_vain, eclass, 1);
    }
}

bool line_trial_play(struct line_trial *trial)
{
    struct core *core = trial->core;
    VEC_EACH (saved, &trial->saved)
        turn_skip_foreseen(core, saved->eclass);
    packing_learn(&core->nodes);
    review_advances(trial);
    backfill_foresee(core);
    if (trial->others_finish && first_round_matters(trial))
        play_first_round(trial);
    wake_line(trial);
    bool has_turn = play_those_ahead(trial);
    if (has_turn && trial->ahead && wake_again(trial, true))
        has_turn = play_those_ahead(trial);
    if (has_turn && trial->victims.count && subject_awaits_victims(trial)) {
        let_others_pass(trial);
        wake_again(trial, false);
        has_turn = play_those_ahead(trial);
    }
    doubt_other_heads(trial);
    drop_line(trial);
    return has_turn && subject_stays(trial);
}
