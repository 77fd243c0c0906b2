#include "core/plan/victims.h"

#include "core/quota/queue_times.h"

static int64_t members_left(const struct pod_set *set)
{
    return (int64_t)set->placed + set->succeeded + set->reserved - set->taken;
}

bool victim_goes_alone(const struct plan *plan, const struct footprint *victim)
{
    const struct workload *gang = victim->app->gang;
    return as_reservation(victim) && plan->rules.critical &&
           (!job_is(gang, ADMISSION_DONE) || VEC_ANY(set, &gang->pod_sets, set->placed));
}

bool victim_breaks_gang(const struct footprint *footprint)
{
    const struct pod_set *set = is_gang_member(footprint) ? pod_set_of(footprint) : NULL;
    return set && (footprint->app->gang->indivisible || members_left(set) <= set->least);
}

static bool has_other_members(const struct workload *gang)
{
    int64_t members = 0;
    VEC_EACH (set, &gang->pod_sets)
        members += set->placed + set->reserved;
    return members > 1;
}

/* A grace period keeps borrowed quota no longer than a disruption budget can. */
static int64_t longest_grace_ms(const struct core *core)
{
    return MAX(core->policy->patience.budget_ms, LEAVING_SLACK_MS);
}

static bool may_reclaim_from(const struct plan *plan, const struct footprint *pod)
{
    const struct queue *ours = plan->leader ? plan->leader->footprint.app->queue : NULL;
    return ours && ours != pod->app->queue &&
           ours->spec.traits.preemption.reclaim != RECLAIM_NOTHING && queue_has_guarantee(ours);
}

int64_t victim_grace_ms(const struct plan *plan, const struct victim *victim)
{
    const struct core *core = plan->core;
    const struct footprint *pod = victim->footprint;
    int64_t asked_ms =
        pod->terminating ? pod->disruption->leaves_by_ms - core->now_ms : pod->disruption->grace_ms;
    /* Filler and lower priority may go before the delay of a reclaim is over. */
    bool is_cut = victim->rule == EVICT_RECLAIM || may_reclaim_from(plan, pod);
    return is_cut ? MIN(asked_ms, longest_grace_ms(core)) : asked_ms;
}

bool victim_lingers(const struct plan *plan, const struct footprint *pod)
{
    const struct core *core = plan->core;
    if (!plan->leader || !pod->app || (plan->aim != AIM_AWAIT && plan->aim != AIM_PREEMPT) ||
        pod->disruption->leaves_by_ms <=
            core->now_ms + longest_grace_ms(core) + 2 * LEAVING_SLACK_MS)
        return false;
    return may_reclaim_from(plan, pod);
}

int64_t victim_spared_until_ms(const struct core *core, const struct footprint *victim)
{
    int64_t min_run_ms =
        victim->app ? queue_times_of(victim->app->queue, core->policy).min_run_ms : 0;
    if (!min_run_ms || victim->priority < 0 || !is_settled(victim))
        return 0;
    if (pod_set_of(victim) && gang_progress(victim->app->gang)->started_ms)
        return gang_progress(victim->app->gang)->started_ms + min_run_ms;
    return MAX(victim->disruption->started_ms, victim->disruption->real_created_ms) + min_run_ms;
}

/* A queue that is drained, and a gang that cannot be completed, gain nothing by waiting. */
static struct ruling spare_young(struct plan *plan, const struct footprint *victim,
                                 struct ruling ruling)
{
    if (!ruling.rule || ruling.rule == EVICT_UNWANTED || ruling.rule == EVICT_PARTIAL_GANG ||
        plan->rules.system || plan->ignores_min_run_time || victim_goes_alone(plan, victim) ||
        time_has_come(plan->core, victim_spared_until_ms(plan->core, victim), &plan->review_ms))
        return ruling;
    return PROTECTED_BY(PROTECTION_MIN_RUN_TIME);
}

/* `loss` is what the victim's queue would lose: the victim's own charge, or its whole batch's. */
static struct ruling judge(struct plan *plan, const struct footprint *victim,
                           const resources_t *loss)
{
    if (victim->is_removed || (victim->disruption->leaves_by_ms && !victim_lingers(plan, victim)))
        return PROTECTED_BY(PROTECTION_STOPPING);
    if (!victim->app)
        return PROTECTED_BY(PROTECTION_NO_QUEUE);
    if (as_gang(plan->unit) && victim->app == plan->unit->app)
        return PROTECTED_BY(PROTECTION_OWN_GANG);
    if (as_pod(victim) && !victim->disruption->evictable)
        return PROTECTED_BY(PROTECTION_STOPPING);
    if (plan->leader)
        return spare_young(plan, victim, preemption_judge(&plan->rules, victim, loss));
    return is_critical(victim) ? PROTECTED_BY(PROTECTION_CRITICAL)
                               : spare_young(plan, victim, EVICTED_BY(plan->rule));
}

static void gather_batch(const struct plan *plan, struct footprint *victim, footprints_t *batch)
{
    const struct reservation *reservation = as_reservation(victim);
    if (victim_breaks_gang(victim) && !victim_goes_alone(plan, victim)) {
        EACH_PLACED (member, victim->app) {
            if (is_gang_member(member) && !member->is_removed)
                VEC_PUSH(batch, member);
        }
    } else if (reservation && !is_gang_member(victim)) {
        VEC_EACH (each, unit_reservations(reservation->unit))
            VEC_PUSH(batch, &(*each)->footprint);
    } else {
        VEC_PUSH(batch, victim);
    }
}

enum protection victims_take(struct plan *plan, struct footprint *footprint)
{
    if (footprint->is_removed)
        return PROTECTION_STOPPING;
    SCOPED_VEC footprints_t batch = {0};
    SCOPED(resources_clear) resources_t loss = {0};
    gather_batch(plan, footprint, &batch);
    VEC_EACH (each, &batch)
        resources_add(&loss, charge_of(*each), 1);
    struct ruling ruling = {0};
    VEC_EACH (each, &batch) {
        ruling = judge(plan, *each, &loss);
        if (!ruling.rule)
            return ruling.protection;
    }
    struct plan_mark mark = plan_mark(plan);
    plan->batches++;
    VEC_EACH (each, &batch) {
        /* Only the reclaim of borrowed quota ever breaks a budget, and only as a last resort. */
        bool breaks_budget = !budgets_allow(&plan->core->budgets, *each);
        plan->met_budget |= breaks_budget && ruling.rule == EVICT_RECLAIM;
        if (breaks_budget && !(ruling.rule == EVICT_RECLAIM && plan->breaks_budgets)) {
            plan_undo_to(plan, mark);
            return PROTECTION_BUDGET;
        }
        VEC_PUSH(&plan->victims,
                 {*each, ruling.rule, plan->batches, breaks_budget, batch.count > 1});
        try_remove_before(plan->core, *each, each + 1 < batch.items + batch.count ? each[1] : NULL,
                          REMOVE_AS_VICTIM);
    }
    return PROTECTION_NONE;
}

void victims_take_again(struct plan *plan, const victims_t *victims)
{
    VEC_EACH (victim, victims) {
        VEC_PUSH(&plan->victims, *victim);
        try_remove(plan->core, victim->footprint, REMOVE_AS_VICTIM);
    }
}

bool victims_free_too_much(const struct plan *plan)
{
    return plan->members.count > 1 && !plan_needs_no_nodes(plan) &&
           VEC_ANY(
               victim, &plan->victims,
               VEC_ANY(set, &plan->sets,
                       node_room_for(victim->footprint->node, &set->assignment->request, NULL)));
}

/* A member cannot be spared while its gang is short of its minimum, since all of that gang goes. */
static bool leaves_gang_short(const struct footprint *spared)
{
    return as_pod(spared) && is_gang_member(spared) &&
           VEC_ANY(set, &spared->app->gang->pod_sets, set->taken && members_left(set) < set->least);
}

/* Whether the plan may have taken the application's place under max_applications. */
static bool may_have_lost_place(const struct app *app)
{
    return !app->running && chain_counts_applications(app->chain);
}

void victims_spare(struct victim_search *search, size_t first)
{
    struct plan *plan = search->plan;
    /* It starts from the last that was taken, which is the most valuable or the least useful. */
    for (size_t end = plan->victims.count, start = end; end > first; end = start) {
        struct victim *victims = plan->victims.items;
        while (start > first && victims[start - 1].batch == victims[end - 1].batch)
            start--;
        size_t mark = undo_mark(plan->core);
        bool can_spare = true;
        for (size_t i = start; i < end; i++)
            try_restore_before(plan->core, victims[i].footprint,
                               i + 1 < end ? victims[i + 1].footprint : NULL, REMOVE_AS_VICTIM);
        for (size_t i = start; can_spare && i < end; i++) {
            search->spared = victims[i].footprint;
            can_spare = !may_have_lost_place(search->spared->app) &&
                        !leaves_gang_short(search->spared) && search->enough(search);
        }
        if (!can_spare) {
            undo_to(plan->core, mark);
            continue;
        }
        memmove(&victims[start], &victims[end], (plan->victims.count - end) * sizeof *victims);
        plan->victims.count -= end - start;
    }
}

bool victims_find(struct victim_search *search)
{
    struct plan *plan = search->plan;
    struct plan_mark start = plan_mark(plan);
    for (size_t i = 0; search->next || i < search->candidates->count; i++) {
        const struct candidate *next =
            search->next ? search->next(search) : &search->candidates->items[i];
        struct plan_mark before = plan_mark(plan);
        if (!next)
            break;
        if ((search->may_help && !search->may_help(search, next)) ||
            victims_take(plan, next->footprint) != PROTECTION_NONE)
            continue;
        plan->victims.items[before.victims].share = next->share;
        if (search->overshoots && search->overshoots(search)) {
            plan_undo_to(plan, before);
        } else if (search->enough && search->enough(search)) {
            if (search->spares)
                victims_spare(search, start.victims);
            return true;
        }
    }
    if (search->enough)
        plan_undo_to(plan, start);
    return !search->enough;
}

struct candidate *candidates_offer(candidates_t *candidates, struct plan *plan,
                                   struct footprint *footprint, const resources_t *short_of)
{
    plan->core->nodes.work += WORK_TO_JUDGE;
    if (!judge(plan, footprint, charge_of(footprint)).rule)
        return NULL;
    struct candidate candidate = {footprint, .breaks_gang = victim_breaks_gang(footprint)};
    VEC_EACH (lack, short_of) {
        amount_t freed = resources_get(charge_of(footprint), lack->name);
        candidate.use +=
            amount_to_double(MIN(freed, lack->amount)) / amount_to_double(lack->amount);
    }
    candidate.breaks_budget =
        plan->breaks_budgets && !budgets_allow(&plan->core->budgets, footprint);
    candidate.takes_others = candidate.breaks_gang && has_other_members(footprint->app->gang);
    VEC_PUSH(candidates, candidate);
    return &candidates->items[candidates->count - 1];
}

void candidates_gather(candidates_t *candidates, struct plan *plan, const struct queue *subtree,
                       const resources_t *short_of)
{
    LIST_EACH (app, &subtree->apps, struct app, in_queue) {
        EACH_PLACED (footprint, app)
            candidates_offer(candidates, plan, footprint, short_of);
    }
    ORDERED_EACH (child, &subtree->children, struct queue, sibling)
        candidates_gather(candidates, plan, child, short_of);
}

int candidates_compare_harm(const struct candidate *a, const struct candidate *b)
{
    return FIRST_DIFFERENCE(
        COMPARE(as_pod(a->footprint) || a->breaks_gang, as_pod(b->footprint) || b->breaks_gang),
        COMPARE(b->footprint->terminating, a->footprint->terminating),
        COMPARE(a->breaks_budget, b->breaks_budget));
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const struct footprint *x = a->footprint, *y = b->footprint;
    int order = FIRST_DIFFERENCE(
        candidates_compare_harm(a, b), COMPARE(x->disruption->goes_last, y->disruption->goes_last),
        COMPARE(x->priority, y->priority), COMPARE(a->takes_others, b->takes_others),
        COMPARE(b->use, a->use));
    return order ? order : footprint_compare_age(y, x);
}

void candidates_sort(candidates_t *candidates)
{
    VEC_SORT(candidates, compare_candidates);
}
