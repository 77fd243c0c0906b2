/* The victims for quota in a cohort: by entitlement and priority, or by fair shares. */
#include "core/pending/state.h"
#include "core/plan/plan.h"
#include "core/quota/cohort.h"

enum standing { ENTITLED_PREY, OTHER_QUEUE, OWN_QUEUE };

static int compare_prey(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int orders[] = {
        COMPARE(b->ask->is_hold && !b->breaks_gang, a->ask->is_hold && !a->breaks_gang),
        COMPARE(b->ask->terminating, a->ask->terminating),
        COMPARE(a->breaks_budget, b->breaks_budget),
        COMPARE(a->standing, b->standing),
        COMPARE(ask_is_critical(a->ask), ask_is_critical(b->ask)),
        COMPARE(a->ask->priority, b->ask->priority),
        COMPARE(a->ask->conduct.goes_last, b->ask->conduct.goes_last),
        COMPARE(a->takes_others, b->takes_others),
        COMPARE(b->ask->conduct.started_ms, a->ask->conduct.started_ms),
        COMPARE(b->ask->created_ms, a->ask->created_ms),
        strcmp(b->ask->name, a->ask->name),
    };
    for (size_t i = 0; i < ARRAY_COUNT(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    return COMPARE(b->ask->serial, a->ask->serial);
}

/* One leaf's stretch of the candidates. */
struct borrower {
    const struct queue *queue;
    size_t first, next, end;
};

struct prey {
    candidates_t candidates;
    VEC(struct borrower) borrowers;
};

static void prey_clear(struct prey *prey)
{
    VEC_CLEAR(&prey->candidates);
    VEC_CLEAR(&prey->borrowers);
}

static void gather_leaf(struct prey *prey, const struct plan *plan, const struct queue *queue)
{
    const struct rights *rights = &plan->rights;
    candidates_t *all = &prey->candidates;
    size_t first = all->count;
    enum standing standing = queue == rights->queue ? OWN_QUEUE : OTHER_QUEUE;
    if (!rights->fair && cohort_rights_entitle(rights, queue))
        standing = ENTITLED_PREY;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        LIST_EACH (ask, &app->placed, struct ask, in_app) {
            size_t before = all->count;
            candidates_offer(all, plan, ask, &plan->contested);
            if (all->count > before && all->items[before].use > 0)
                all->items[before].standing = (int)standing;
            else
                all->count = before;
        }
    }
    if (all->count == first)
        return;
    qsort(all->items + first, all->count - first, sizeof *all->items, compare_prey);
    VEC_PUSH(&prey->borrowers, {queue, first, first, all->count});
}

static bool holds_queue(const struct queue *outer, const struct queue *queue)
{
    while (queue->depth > outer->depth)
        queue = queue->parent;
    return queue == outer;
}

static void gather(struct prey *prey, const struct plan *plan, const struct queue *queue)
{
    const struct rights *rights = &plan->rights;
    bool is_ours = holds_queue(queue, rights->queue);
    if (!is_ours && (!rights->takes_borrowed || !cohort_borrows(queue, &plan->contested)))
        return;
    if (queue != rights->queue || rights->reach != REACH_NOWHERE || rights->critical ||
        plan->core->parties.count)
        gather_leaf(prey, plan, queue);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        gather(prey, plan, child);
}

bool victims_free_enough_quota(const struct plan *plan)
{
    const struct app *app = plan->places.items[0].ask->app;
    return account_admits(app, &plan->request, &(struct refusal){0}) &&
           (!app->queue->spec.traits.cohort || plan->rights.may_borrow ||
            cohort_contains(app->queue, app->queue, &plan->request));
}

static bool take_in_order(struct plan *plan, const candidates_t *candidates, bool may_borrow)
{
    plan->rights.may_borrow = may_borrow;
    VEC_EACH (candidate, candidates) {
        if (victims_take(plan, candidate->ask) && victims_free_enough_quota(plan))
            return true;
    }
    victims_restore(plan, 0);
    return false;
}

static bool is_under_guarantee(const struct queue *queue, const resources_t *among)
{
    VEC_EACH (entry, among) {
        if (account_charged(&queue->account, entry->name) >=
            resources_get(&queue->spec.quota.guaranteed, entry->name))
            return false;
    }
    return true;
}

/* Some of other queues' pods may be taken only by one that ends up borrowing nothing. */
static bool take_by_priority(struct plan *plan, candidates_t *candidates)
{
    const struct queue *queue = plan->rights.queue;
    bool has_entitled = false, has_others = false;
    VEC_SORT(candidates, compare_prey);
    VEC_EACH (candidate, candidates) {
        has_entitled |= candidate->standing == ENTITLED_PREY;
        has_others |= candidate->standing != OWN_QUEUE;
    }
    bool while_borrowing = queue->spec.traits.preemption.while_borrowing;
    if (!has_others || (!while_borrowing && !is_under_guarantee(queue, &plan->contested)))
        return take_in_order(plan, candidates, true);
    bool borrows_first = while_borrowing || has_entitled;
    return take_in_order(plan, candidates, borrows_first) ||
           take_in_order(plan, candidates, !borrows_first);
}

static double share_facing(const struct plan *plan, const struct queue *own,
                           const struct queue *other)
{
    const struct queue *side = queue_facing(own, other), *ours = plan->rights.queue;
    return cohort_share(side, ours, holds_queue(side, ours) ? &plan->request : NULL, 1);
}

/* From the top down, the child with the highest share pays. */
static struct borrower *next_to_pay(const struct plan *plan, struct prey *prey)
{
    struct borrower *best = NULL;
    VEC_EACH (each, &prey->borrowers) {
        if (each->next == each->end)
            continue;
        int order = 1;
        if (best) {
            double own = share_facing(plan, each->queue, best->queue),
                   other = share_facing(plan, best->queue, each->queue);
            order = COMPARE(own, other);
        }
        if (!order)
            order = compare_prey(&prey->candidates.items[best->next],
                                 &prey->candidates.items[each->next]);
        best = order > 0 ? each : best;
    }
    return best;
}

static bool take_by_share(struct plan *plan, struct prey *prey, enum fairness fairness)
{
    const struct queue *ours = plan->rights.queue;
    plan->rights.fairness = fairness;
    VEC_EACH (each, &prey->borrowers)
        each->next = fairness == FAIRNESS_INITIAL && each->queue == ours ? each->end : each->first;
    for (struct borrower *payer; (payer = next_to_pay(plan, prey));) {
        double share = payer->queue == ours ? 0 : share_facing(plan, payer->queue, ours);
        size_t before = plan->victims.count;
        if (!victims_take(plan, prey->candidates.items[payer->next++].ask))
            continue;
        plan->victims.items[before].share = share;
        if (victims_free_enough_quota(plan))
            return true;
        if (fairness == FAIRNESS_INITIAL)
            payer->next = payer->end;
    }
    return false;
}

static bool quota_suffices(struct plan *plan, const struct ask *returned UNUSED,
                           void *context UNUSED)
{
    return victims_free_enough_quota(plan);
}

/* Filler yields whether or not the queue has any claim on the cohort. */
static bool take_filler(struct plan *plan)
{
    if (!rights_reach_filler(plan->core, &plan->rights))
        return false;
    struct refusal refusal = plan->refusal;
    plan->rights.only_filler = true;
    bool works = victims_for_quota(plan);
    plan->rights.only_filler = false;
    plan->refusal = refusal;
    if (!works)
        victims_restore(plan, 0);
    return works;
}

static bool take_contested(struct plan *plan)
{
    struct rights *rights = &plan->rights;
    resources_clear(&plan->contested);
    cohort_find_short(plan->leader->app, &plan->request, &plan->contested);
    if (!cohort_may_contest(rights->queue, &plan->contested, rights->fair))
        return false;
    rights->contested = &plan->contested;
    rights->within_guarantee = cohort_contains(rights->queue, rights->queue, &plan->contested);

    SCOPED(prey_clear) struct prey prey = {0};
    rights->may_borrow = rights->fair;
    rights->fairness = FAIRNESS_UNTESTED;
    gather(&prey, plan, rights->queue->top);
    bool works = rights->fair ? take_by_share(plan, &prey, FAIRNESS_FINAL) ||
                                    take_by_share(plan, &prey, FAIRNESS_INITIAL)
                              : take_by_priority(plan, &prey.candidates);
    /* Shares are about quota, and give no right to a node. */
    rights->fairness = FAIRNESS_NONE;
    if (works)
        victims_reprieve(plan, 0, quota_suffices, NULL);
    /* With only its own left as victims, nothing forbids it to borrow. */
    bool takes_from_others = false;
    VEC_EACH (victim, &plan->victims)
        takes_from_others |= victim->ask->app->queue != rights->queue;
    rights->may_borrow |= !takes_from_others;
    return works;
}

bool victims_for_cohort(struct plan *plan)
{
    struct rights before = plan->rights;
    if (take_contested(plan))
        return true;
    victims_restore(plan, 0);
    plan->rights = before;
    return take_filler(plan);
}

bool victims_are_fair(const struct plan *plan)
{
    const struct queue *ours = plan->rights.queue;
    VEC_EACH (victim, &plan->victims) {
        if (victim->rule != EVICT_FAIR_SHARE || victim->share <= 0)
            continue;
        const struct queue *theirs = victim->ask->app->queue;
        double own = cohort_share(queue_facing(ours, theirs), ours, NULL, 0);
        if (own >= victim->share && own > cohort_share(queue_facing(theirs, ours), theirs, NULL, 0))
            return false;
    }
    return true;
}
