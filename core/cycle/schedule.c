/* The scheduling step: wake what recent changes could help, then try lanes in order.
 *
 * If trying them all takes several budgets, each new change would wake the first ones again, and
 * the last would never have a turn. So the core is then *behind*, and wakes nobody until it has
 * been through the line or has made some placements. */
#include "core/cycle/attempt.h"
#include "core/cycle/rebalance.h"
#include "core/nodes/fit.h"
#include "core/pending/service.h"
#include "core/pending/strict.h"
#include "core/quota/cohort.h"

/* With more freed nodes than this, searching again is cheaper than looking at each. */
enum { FREED_NODES_EXAMINED_MAX = 32 };
enum { BEHIND_PLACEMENTS = 256 };

static int64_t backoff_until_ms(const struct equivalence_class *eclass)
{
    const struct scheduling_unit *unit = eclass_first(eclass)->unit;
    return unit ? unit->backoff_until_ms : 0;
}

int64_t core_wake_ms(const struct core *core)
{
    int64_t wake_ms = core->wake_ms;
    LIST_EACH (wait_entry, &core->resting, struct wait_entry, link)
        wake_ms = MIN(wake_ms, backoff_until_ms(wait_entry->eclass));
    return wake_ms;
}

static void wake(struct core *core, struct shape *shape)
{
    list_remove(&shape->asleep);
    pending_unblock_all(core, &shape->blocked);
}

static bool may_now_fit(const struct core *core, const struct shape *shape)
{
    if (core->nodes.freed.count > FREED_NODES_EXAMINED_MAX ||
        (core->shapes.recheck_cross_node && shape->is_cross_node))
        return true;
    LIST_EACH (node, &core->nodes.freed, struct node, freed) {
        if (fit_is_possible(shape, node))
            return true;
    }
    return false;
}

static void wake_shapes(struct core *core)
{
    if (core->nodes.freed.count || core->shapes.recheck_cross_node) {
        core->work += core->shapes.asleep.count * WORK_TO_JUDGE;
        LIST_EACH (shape, &core->shapes.asleep, struct shape, asleep) {
            if (may_now_fit(core, shape))
                wake(core, shape);
        }
        LIST_EACH (node, &core->nodes.freed, struct node, freed)
            list_remove(&node->freed);
        core->shapes.recheck_cross_node = false;
    }
    LIST_EACH (counts, &core->topology.grown, struct domain_counts, grown) {
        list_remove(&counts->grown);
        VEC_EACH (shape, &counts->dependents)
            wake(core, *shape);
    }
}

static void file_pods(struct core *core)
{
    for (;;) {
        LIST_EACH (pod, &core->unfiled, struct pod_info, news)
            gang_touch(core, pod->app);
        if (!core->stale_gangs.count)
            break;
        while (core->stale_gangs.count)
            gang_review(core, LIST_FIRST(&core->stale_gangs, struct scheduling_unit, stale));
    }
    LIST_EACH (pod, &core->unfiled, struct pod_info, news)
        pod_info_file(core, pod);
}

static void try_again(struct core *core, struct equivalence_class *eclass)
{
    if (backoff_until_ms(eclass) > core->now_ms)
        list_append(&core->resting, &eclass->wait_entry.link);
    else
        pending_unblock(core, eclass);
}

/* Something happened that could make a plan work, or a time has come. True if it acted. */
static bool reconsider(struct core *core)
{
    core->wake_ms = INT64_MAX;
    core->work += (core->units.count + core->eclasses.count) * WORK_TO_JUDGE;
    vacancies_review(core);
    bool moved = moves_advance(core);
    LIST_EACH (unit, &core->units, struct scheduling_unit, link)
        attempt_expire(core, unit);
    file_pods(core);
    core->generation += core->plans_outdated;
    core->plans_outdated = false;
    while (core->blocked_units.count)
        try_again(core, LIST_FIRST(&core->blocked_units, struct wait_entry, link)->eclass);
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        if (eclass->blocked && eclass->obstacle != OBSTACLE_ORDER && attempt_is_due(core, eclass))
            try_again(core, eclass);
    }
    return attempt_trim(core) || moved;
}

static void catch_up(struct core *core)
{
    if (core->capacity_changed) {
        LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link)
            pending_reorder(core, eclass_first(eclass)->app);
        core->capacity_changed = false;
    }
    vacancies_review(core);
    file_pods(core);
}

static void wake_eclasses(struct core *core)
{
    LIST_EACH (account, &core->accounts.relieved, struct account, relief) {
        list_remove(&account->relief);
        pending_unblock_all(core, &account->blocked);
    }
    wake_shapes(core);
    for (struct list_link *link = core->resting.first; link;) {
        struct equivalence_class *eclass = CONTAINER_OF(link, struct wait_entry, link)->eclass;
        bool has_rested = backoff_until_ms(eclass) <= core->now_ms;
        if (has_rested)
            pending_unblock(core, eclass);
        /* Unparking one can unpark others. */
        link = has_rested ? core->resting.first : link->next;
    }
}

static bool was_overtaken(const struct core *core, const struct equivalence_class *eclass,
                          const struct pod_info *first)
{
    if (eclass->obstacle != OBSTACLE_NODES || eclass->blocked_after == core->recent.placements ||
        core->recent.youngest_ms < first->queued_ms)
        return false;
    VEC_EACH (choice, &eclass->choices) {
        VEC_EACH (tier, &choice->shape->cache->tiers) {
            if (!choice->refusal.account && bitmap_meets(&tier->nodes, &core->recent.nodes))
                return true;
        }
    }
    return false;
}

static void note_overtaking(struct core *core)
{
    if (!core->recent.nodes.words.count)
        return;
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        struct pod_info *first = eclass_first(eclass);
        int64_t *overtaken_ms = unit_overtaken_ms(first);
        if (!*overtaken_ms && was_overtaken(core, eclass, first)) {
            *overtaken_ms = core->now_ms;
            core_wake_at(core, core->now_ms + core->overtake_patience_ms);
        }
    }
    core->recent.nodes.words.count = 0;
    core->recent.youngest_ms = 0;
}

static struct node *find_node(struct core *core, struct shape *shape, const struct pod_info *pod)
{
    if (shape->asleep.list)
        return NULL;
    struct node *node = fit_choose(core, shape, pod, NULL);
    if (!node) {
        list_append(&core->shapes.asleep, &shape->asleep);
        atom_assign(&shape->diagnosis.text, NULL);
    }
    return node;
}

/* Whether the queue would take this choice without weighing it against any other. */
static bool is_obvious(const struct equivalence_class *eclass, const struct choice *choice)
{
    const struct fungibility *policy = &eclass->queue->spec.traits.fungibility;
    return (choice == eclass->choices.items || !fungibility_may_evict_early(policy)) &&
           (!policy->avoids_borrowing || !cohort_height(eclass->queue, choice_charge(choice)));
}

/* For a lane that is no party's. True if it acted; else `obstacle` says why not. */
static bool place_head(struct core *core, struct equivalence_class *eclass)
{
    struct pod_info *pod = eclass->head;
    bool has_room = false;
    eclass->obstacle = eclass->choices.count ? OBSTACLE_QUOTA : OBSTACLE_FLAVOR;
    VEC_EACH (choice, &eclass->choices) {
        if (!strict_admits(pod, choice_charge(choice), &choice->refusal))
            continue;
        choice->refusal = (struct refusal){0};
        eclass->obstacle = OBSTACLE_NODES;
        struct node *node = find_node(core, choice->shape, pod);
        has_room |= node != NULL;
        if (node && is_obvious(eclass, choice)) {
            pod_info_wear(pod, choice->shape->requirements);
            pod_info_bind(core, pod, node);
            return true;
        }
    }
    if (eclass->obstacle == OBSTACLE_QUOTA)
        eclass->refusal = eclass->choices.items[0].refusal;
    return (has_room || attempt_is_due(core, eclass)) && attempt_eclass(core, eclass, has_room);
}

/* True if it acted; else the lane is parked. */
static bool try_eclass(struct core *core, struct equivalence_class *eclass)
{
    uint64_t before = core->work;
    bool has_unit = eclass->head->unit != NULL;
    core->changed = true;
    core->work += WORK_TO_TRY;
    eclass->would_evict = false;
    if (strict_holds_back(core, eclass))
        return false;
    if (has_unit ? attempt_eclass(core, eclass, true) : place_head(core, eclass))
        return true;
    eclass->blocked_after = core->recent.placements;
    pending_block(core, eclass, has_unit ? &core->blocked_units : NULL);
    strict_note_stall(core, eclass);
    core->wasted += core->work - before;
    return false;
}

/* A restart forgets what strict heads had claimed, so they have a turn before any borrower. */
static bool restore_claims(struct core *core, struct queue *queue)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        if (restore_claims(core, child))
            return true;
    }
    struct equivalence_class *eclass =
        ORDERED_FIRST(&queue->ready_eclasses, struct equivalence_class, ready);
    return eclass && queue->spec.traits.strict && queue_is_in_cohort(queue) && !queue->stalled &&
           attempt_lacks_quota(core, eclass) && try_eclass(core, eclass);
}

static enum progress decide(struct core *core, uint64_t work_limit)
{
    bool is_behind = core->recent.placements < core->behind_until;
    if (!is_behind && (core->plans_outdated || core->now_ms >= core->wake_ms) && reconsider(core))
        return PROGRESS_DECIDED;
    catch_up(core);
    if (!is_behind)
        wake_eclasses(core);
    for (struct scheduling_unit *unit;
         (unit = LIST_FIRST(&core->urgent, struct scheduling_unit, urgent));) {
        if (core->work >= work_limit)
            return PROGRESS_MORE;
        list_remove(&unit->urgent);
        if (attempt_recovery(core, unit))
            return PROGRESS_DECIDED;
    }
    if (!core->has_recovered && restore_claims(core, core->queues.root))
        return PROGRESS_DECIDED;
    core->has_recovered = true;
    for (struct equivalence_class *eclass; (eclass = pending_next(core));) {
        if (core->work >= work_limit)
            return PROGRESS_MORE;
        if (try_eclass(core, eclass))
            return PROGRESS_DECIDED;
    }
    note_overtaking(core);
    core->behind_until = core->wasted = 0;
    bool has_news = is_behind || core->unfiled.count || core->stale_gangs.count ||
                    core->accounts.relieved.count;
    return has_news || rebalance(core) ? PROGRESS_DECIDED : PROGRESS_IDLE;
}

enum progress core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                            action_receiver *act, void *context)
{
    core->now_ms = now_ms;
    core->act = act;
    core->act_context = context;
    if (!core->has_scheduled) {
        apps_restore_running(core);
        services_restore(core);
    }
    core->has_scheduled = true;
    if (now_ms >= core->demand_turn_ms) {
        core->demand_turn_ms = INT64_MAX;
        core->changed = core->plans_outdated = true;
    }
    if (core->moves.unmarked_ms && core_has_come(core, core->moves.unmarked_ms)) {
        core->moves.unmarked_ms = 0;
        core->plans_outdated = true;
    }
    uint64_t before = core->work;
    enum progress progress = *budget > 0 ? decide(core, before + (uint64_t)*budget) : PROGRESS_MORE;
    *budget -= (int64_t)(core->work - before);
    if (progress == PROGRESS_MORE && core->wasted > PASS_BUDGET / 2) {
        core->behind_until = core->recent.placements + BEHIND_PLACEMENTS;
        core->wasted = 0;
    }
    return progress;
}
