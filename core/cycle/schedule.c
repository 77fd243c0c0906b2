/* The scheduling cycle: unblock the pods that recent changes could help, then try them in order.
 *
 * If trying them all takes several budgets, each new change would unblock the first ones again, and
 * the last would never have a turn. So the core is then behind: it unblocks nobody until it has
 * been through the line, or has made some placements. */
#include "core/cycle/attempt.h"
#include "core/cycle/backfill.h"
#include "core/cycle/rebalance.h"
#include "core/cycle/shortfall.h"
#include "core/pending/ends.h"
#include "core/pending/preemptors.h"
#include "core/pending/sampling.h"
#include "core/pending/service.h"
#include "core/pending/set_template.h"
#include "core/pending/strict.h"
#include "core/quota/cohort.h"

enum { BEHIND_PLACEMENTS = 256 };

static void wake(struct core *core, struct shape *shape)
{
    if (!shape->asleep.list)
        return;
    list_remove(&shape->asleep);
    shape->sleeps_until = 0;
    shape_forget_why_not(shape);
    eclass_unblock_all(core, &shape->blocked);
}

/* Unblocks the pods that a neighbour could help, and offers freed quota and room to the rest. */
static void unblock_helped(struct core *core)
{
    struct nodes *nodes = &core->nodes;
    LIST_EACH (account, &core->accounts.relieved, struct account, relief) {
        list_remove(&account->relief);
        eclass_unblock_all(core, &account->blocked);
        waitlists_offer_quota(core, account);
    }
    if (nodes->shapes.recheck_cross_node || nodes->shapes.shrunk.size) {
        nodes->work += nodes->shapes.asleep.count;
        LIST_EACH (shape, &nodes->shapes.asleep, struct shape, asleep) {
            if (shape_is_helped_from_afar(shape))
                wake(core, shape);
        }
        nodes->shapes.recheck_cross_node = false;
        counts_clear(&nodes->shapes.shrunk);
    }
    LIST_EACH (counts, &nodes->topology.grown, struct domain_counts, grown) {
        list_remove(&counts->grown);
        VEC_EACH (shape, &counts->dependents)
            wake(core, *shape);
    }
    waitlists_offer_nodes(core);
}

static bool needs_neighbours(const struct footprint *pod)
{
    return VEC_ANY(rule, &pod->requirements->pod_rules, gains_from_pods(rule));
}

static bool may_await_neighbours(const struct equivalence_class *eclass)
{
    const struct scheduling_unit *unit = eclass_unit(eclass);
    const struct workload *gang = as_gang(unit);
    if (!unit || (eclass->reason == WHY_QUOTA && !eclass->would_evict))
        return false;
    return VEC_ANY(member, unit_members(unit), needs_neighbours(&(*member)->footprint)) ||
           (gang && VEC_ANY(set, &gang->pod_sets,
                            set->pod_template && needs_neighbours(&set->pod_template->footprint)));
}

/* A placement may satisfy the affinity or the spread of a blocked unit, which has no shape asleep
 * to wake. Plans cost much, so they are made again only once the line has been gone through. */
static void note_new_neighbours(struct core *core)
{
    if (core->reviewed_placements == count_arrivals(core))
        return;
    core->reviewed_placements = count_arrivals(core);
    core->plans_outdated =
        core->plans_outdated || LIST_ANY(entry, &core->blocked_units, struct wait_entry, link,
                                         may_await_neighbours(entry->eclass));
}

/* A gang's review enqueues its own pods, and may requeue others. */
static void enqueue_incoming(struct core *core)
{
    for (;;) {
        WORKLIST_EACH (pod, &core->incoming, struct pod_info, news)
            gang_touch(core, pod->footprint.app);
        if (!core->stale_gangs.count)
            break;
        while (core->stale_gangs.count)
            gang_review(core, WORKLIST_FIRST(&core->stale_gangs, struct workload, stale));
    }
    WORKLIST_EACH (pod, &core->incoming, struct pod_info, news)
        pod_info_enqueue(core, pod);
}

/* Whether more than core/pending/outdated.h follows can make the class worth a plan. */
static bool needs_each_review(const struct core *core, const struct equivalence_class *eclass)
{
    int64_t next_ms = NEVER;
    return eclass_unit(eclass) || pod_info_rare(eclass_first(eclass))->move ||
           eclass->reserves_after_ms || attempt_may_preempt(core, eclass, &next_ms) ||
           next_ms != NEVER;
}

static void review_classes(struct core *core)
{
    struct list *unreviewed = &core->outdated.unreviewed;
    outdated_find_unreviewed(core);
    attempt_release_seekers(core);
    core->nodes.work += unreviewed->count * WORK_TO_JUDGE;
    LIST_EACH (eclass, unreviewed, struct equivalence_class, unreviewed) {
        bool is_freed = (eclass->reserves_after_ms || !shortfall_blocks(core, eclass)) &&
                        backfill_review_class(core, eclass);
        if (shortfall_blocks(core, eclass)) {
            if (!eclass->reserves_after_ms)
                list_remove(&eclass->unreviewed);
        } else if (eclass->blocked && eclass->reason != WHY_STRICT_ORDER &&
                   (is_freed || attempt_is_due(core, eclass))) {
            eclass_retry(core, eclass);
        } else if (!needs_each_review(core, eclass)) {
            list_remove(&eclass->unreviewed);
            attempt_await_search(core, eclass);
        }
    }
}

static struct scheduling_unit *next_urgent(const struct core *core)
{
    const struct unit_progress *first = LIST_FIRST(&core->urgent, struct unit_progress, urgent);
    return first ? first->unit : NULL;
}

/* Something happened that could make a plan work, or a time has come. Whatever still waits for a
 * later time asks for the next review on the way. True if it acted. */
static bool review(struct core *core)
{
    core->review_is_due = false;
    core_wake_at(core, TIMER_REVIEW, NEVER);
    vacancies_review(core);
    bool moved = moves_advance(core);
    recovery_expire(core);
    enqueue_incoming(core);
    backfill_review(core);
    core->generation += core->plans_outdated;
    core->plans_outdated = core->has_new_victims = false;
    core->reviewed_placements = count_arrivals(core);
    preemptors_review(core);
    shortfall_retry_units(core);
    review_classes(core);
    return evict_excess(core) || moved;
}

struct lone_try {
    const struct equivalence_class *eclass;
    bool *has_room;
};

/* A shape that finds no node falls asleep. A choice that the queue would weigh against the others
 * is turned down here, and left to the planner. */
static struct node *find_node_at_once(const struct placing *placing, const struct choice *choice)
{
    const struct equivalence_class *eclass = ((const struct lone_try *)placing->context)->eclass;
    const struct fungibility *policy = &eclass->queue->spec.traits.fungibility;
    struct shape *shape = choice->shape;
    struct nodes *nodes = shape->nodes;
    struct node *node = NULL;
    uint64_t refused_by = nodes->refused_by;
    nodes->refused_by = 0;
    if (!shape_is_asleep(shape, nodes->binding) && !(node = place_find_node(placing, shape))) {
        /* A try that was only for the sake of a plan has found nothing new. */
        if (!choice->has_waited_for_node || shape->held_by != nodes->refused_by)
            shape_forget_why_not(shape);
        shape_fall_asleep(shape, nodes->refused_by);
    }
    nodes->refused_by = refused_by | (node ? 0 : shape->held_by);
    *((const struct lone_try *)placing->context)->has_room |= node != NULL;
    bool is_obvious =
        (choice == eclass->choices.items || !fungibility_may_evict_early(policy)) &&
        (!policy->avoids_borrowing || !cohort_height(eclass->queue, choice_charge(choice)));
    return is_obvious ? node : NULL;
}

/* The way that nearly every pod takes. True if it acted; else the class's `reason` says why not. */
static bool place_lone_pod(struct core *core, struct equivalence_class *eclass)
{
    struct pod_info *pod = eclass->head;
    bool has_room = false;
    struct placing placing = {core, &pod->footprint, .finds_binding = true,
                              .find_node = find_node_at_once,
                              .context = &(struct lone_try){eclass, &has_room}};
    for (; place_pod(&placing, &eclass->choices); has_room = false) {
        if (backfill_reserve_before_pod(&placing))
            continue;
        if (core->advances.all.count)
            pod->footprint.awaited_by = advances_after(core, waiter_end_ms(pod, core->now_ms));
        pod_info_bind(core, pod, placing.assignment, placing.node);
        return true;
    }
    eclass->reason = eclass->choices.count ? WHY_QUOTA : WHY_NO_FLAVOR;
    VEC_EACH (choice, &eclass->choices)
        eclass->reason = choice->refusal.account ? eclass->reason : WHY_NO_NODE;
    if (eclass->reason == WHY_QUOTA)
        eclass->refusal = eclass->choices.items[0].refusal;
    uint64_t made = core->advances.made;
    if ((has_room || attempt_is_due(core, eclass)) && attempt_plan(core, eclass, has_room))
        return true;
    /* If a reservation has just taken the room that it found, its choices must say so. */
    return core->advances.made != made && place_lone_pod(core, eclass);
}

/* True if it acted; else the class is blocked. */
static bool try_head(struct core *core, struct equivalence_class *eclass)
{
    uint64_t before = core->nodes.work;
    bool has_unit = eclass->head->unit != NULL;
    core->reasons_outdated = true;
    core->nodes.work += WORK_TO_TRY;
    waitlists_note_turn(core, eclass);
    eclass->would_evict = false;
    eclass->held_by = eclass->held_untold = core->nodes.refused_by = 0;
    if (strict_holds_back(core, eclass)) {
        backfill_note_failure(core, eclass, WHY_STRICT_ORDER);
        return false;
    }
    if (core->admissions_paused && eclass->head->is_job && eclass->queue->spec.reserved)
        eclass->reason = WHY_ADMISSIONS_PAUSED;
    else if (has_unit ? attempt_plan(core, eclass, true) : place_lone_pod(core, eclass))
        return true;
    eclass->held_by = core->nodes.refused_by;
    backfill_note_failure(core, eclass, eclass->reason);
    struct pod_info *shorter = backfill_shorter(core, eclass);
    if (shorter && attempt_start(core, shorter))
        return true;
    eclass_block(core, eclass, has_unit ? &core->blocked_units : NULL);
    /* The shorter pod may have met another obstacle. */
    if (shorter)
        list_append(&core->blocked_units, &eclass->entry.link);
    strict_note_blocked(core, eclass);
    core->wasted += core->nodes.work - before;
    return false;
}

/* A restart forgets what strict queues had reserved, so they have a turn before any borrower. */
static bool restore_strict_queues(struct core *core, struct queue *queue)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        if (restore_strict_queues(core, child))
            return true;
    }
    struct equivalence_class *first =
        ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready);
    return first && queue->spec.traits.strict && queue_is_in_cohort(queue) && !queue->stalled &&
           attempt_lacks_quota(core, first) && try_head(core, first);
}

static struct equivalence_class *next_class(struct core *core)
{
    struct equivalence_class *eclass;
    do
        waitlists_wake(core);
    while ((eclass = pending_next(core)) && eclass->blocked && !waitlist_take_turn(core, eclass));
    return eclass;
}

static enum progress decide(struct core *core, uint64_t work_limit)
{
    bool is_behind = core->placements < core->behind_until;
    core->review_is_due |= backfill_needs_review(core);
    if (!is_behind && (core->plans_outdated || core->review_is_due) && review(core))
        return PROGRESS_DECIDED;
    if (core->shares_outdated) {
        EACH_ECLASS (eclass, core) {
            pending_reorder(core, eclass_first(eclass)->footprint.app);
            if (eclass->subtree)
                outdated_note_usage(core, eclass->subtree->top);
            /* It may now be ahead of the work whose reservation holds it back. */
            if (eclass->held_by && eclass->blocked && eclass->queue->spec.traits.by_local_queue)
                eclass_unblock(core, eclass);
        }
        core->shares_outdated = false;
    }
    vacancies_review(core);
    enqueue_incoming(core);
    if (!is_behind)
        unblock_helped(core);
    for (struct scheduling_unit *unit; (unit = next_urgent(core));) {
        if (core->nodes.work >= work_limit)
            return PROGRESS_MORE;
        list_remove(&unit->progress->urgent);
        if (recovery_attempt(core, unit))
            return PROGRESS_DECIDED;
    }
    if (core->startup == STARTUP_RECOVERING && restore_strict_queues(core, core->queues.root))
        return PROGRESS_DECIDED;
    core->startup = MAX(core->startup, STARTUP_FIRST_PASS);
    for (struct equivalence_class *eclass; (eclass = next_class(core));) {
        if (core->nodes.work >= work_limit)
            return PROGRESS_MORE;
        if (try_head(core, eclass))
            return PROGRESS_DECIDED;
    }
    waitlists_end_offer(core);
    core->plans_outdated |= core->has_new_victims;
    note_new_neighbours(core);
    core->behind_until = core->wasted = 0;
    bool has_news = is_behind || core->incoming.count || core->stale_gangs.count ||
                    core->accounts.relieved.count || core->plans_outdated;
    return has_news || rebalance(core) ? PROGRESS_DECIDED : PROGRESS_IDLE;
}

enum progress core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                            action_receiver *act, void *context)
{
    core->now_ms = now_ms;
    core->act = act;
    core->act_context = context;
    if (core->startup == STARTUP_LOADING) {
        apps_restore_running(core);
        services_restore(core);
        core->startup = STARTUP_RECOVERING;
    }
    timers_fire(&core->timers, now_ms, core);
    sampling_before_decision(core);
    packing_learn(&core->nodes);
    uint64_t before = core->nodes.work;
    enum progress progress = *budget > 0 ? decide(core, before + (uint64_t)*budget) : PROGRESS_MORE;
    assert(!core->undo.count);
    sampling_after_decision(core);
    *budget -= (int64_t)(core->nodes.work - before);
    if (progress == PROGRESS_MORE && core->wasted > PASS_BUDGET / 2) {
        core->behind_until = core->placements + BEHIND_PLACEMENTS;
        core->wasted = 0;
    }
    return progress;
}
