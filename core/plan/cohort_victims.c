/* The victims for quota in a cohort: by entitlement and priority, or by fair shares. */
#include "core/pending/state.h"
#include "core/plan/plan.h"
#include "core/quota/cohort.h"

enum score { ENTITLED_PREY, OTHER_QUEUE, OWN_QUEUE };

static int compare_prey(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int orders[] = {
        COMPARE(b->pod->is_reservation && !b->breaks_gang,
                a->pod->is_reservation && !a->breaks_gang),
        COMPARE(b->pod->terminating, a->pod->terminating),
        COMPARE(a->breaks_budget, b->breaks_budget),
        COMPARE(a->score, b->score),
        COMPARE(pod_info_is_critical(a->pod), pod_info_is_critical(b->pod)),
        COMPARE(a->pod->priority, b->pod->priority),
        COMPARE(a->pod->disruption.goes_last, b->pod->disruption.goes_last),
        COMPARE(a->takes_others, b->takes_others),
        COMPARE(b->pod->disruption.started_ms, a->pod->disruption.started_ms),
        COMPARE(b->pod->created_ms, a->pod->created_ms),
        strcmp(b->pod->name, a->pod->name),
    };
    for (size_t i = 0; i < ARRAY_COUNT(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    return COMPARE(b->pod->serial, a->pod->serial);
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
    const struct preemption_rules *rules = &plan->rules;
    candidates_t *all = &prey->candidates;
    size_t first = all->count;
    enum score score = queue == rules->queue ? OWN_QUEUE : OTHER_QUEUE;
    if (!rules->fair && cohort_preemption_entitle(rules, queue))
        score = ENTITLED_PREY;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        LIST_EACH (pod, &app->placed, struct pod_info, in_app) {
            size_t before = all->count;
            candidates_offer(all, plan, pod, &plan->contested);
            if (all->count > before && all->items[before].use > 0)
                all->items[before].score = (int)score;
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
    const struct preemption_rules *rules = &plan->rules;
    bool is_ours = holds_queue(queue, rules->queue);
    if (!is_ours && (!rules->takes_borrowed || !cohort_borrows(queue, &plan->contested)))
        return;
    if (queue != rules->queue || rules->reach != REACH_NOWHERE || rules->critical ||
        plan->core->units.count)
        gather_leaf(prey, plan, queue);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        gather(prey, plan, child);
}

bool victims_free_enough_quota(const struct plan *plan)
{
    const struct app *app = plan->places.items[0].pod->app;
    return account_admits(app, &plan->request, &(struct refusal){0}) &&
           (!app->queue->spec.traits.cohort || plan->rules.may_borrow ||
            cohort_contains(app->queue, app->queue, &plan->request));
}

static bool take_in_order(struct plan *plan, const candidates_t *candidates, bool may_borrow)
{
    plan->rules.may_borrow = may_borrow;
    VEC_EACH (candidate, candidates) {
        if (victims_take(plan, candidate->pod) && victims_free_enough_quota(plan))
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
    const struct queue *queue = plan->rules.queue;
    bool has_entitled = false, has_others = false;
    VEC_SORT(candidates, compare_prey);
    VEC_EACH (candidate, candidates) {
        has_entitled |= candidate->score == ENTITLED_PREY;
        has_others |= candidate->score != OWN_QUEUE;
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
    const struct queue *side = queue_facing(own, other), *ours = plan->rules.queue;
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
    const struct queue *ours = plan->rules.queue;
    plan->rules.fairness = fairness;
    VEC_EACH (each, &prey->borrowers)
        each->next = fairness == FAIRNESS_INITIAL && each->queue == ours ? each->end : each->first;
    for (struct borrower *chain; (chain = next_to_pay(plan, prey));) {
        double share = chain->queue == ours ? 0 : share_facing(plan, chain->queue, ours);
        size_t before = plan->victims.count;
        if (!victims_take(plan, prey->candidates.items[chain->next++].pod))
            continue;
        plan->victims.items[before].share = share;
        if (victims_free_enough_quota(plan))
            return true;
        if (fairness == FAIRNESS_INITIAL)
            chain->next = chain->end;
    }
    return false;
}

static bool quota_suffices(struct plan *plan, const struct pod_info *returned UNUSED,
                           void *context UNUSED)
{
    return victims_free_enough_quota(plan);
}

/* Filler yields whether or not the queue has any claim on the cohort. */
static bool take_filler(struct plan *plan)
{
    if (!preemption_reach_filler(plan->core, &plan->rules))
        return false;
    struct refusal refusal = plan->refusal;
    plan->rules.only_filler = true;
    bool works = victims_for_quota(plan);
    plan->rules.only_filler = false;
    plan->refusal = refusal;
    if (!works)
        victims_restore(plan, 0);
    return works;
}

static bool take_contested(struct plan *plan)
{
    struct preemption_rules *rules = &plan->rules;
    resources_clear(&plan->contested);
    cohort_find_short(plan->leader->app, &plan->request, &plan->contested);
    if (!cohort_may_contest(rules->queue, &plan->contested, rules->fair))
        return false;
    rules->contested = &plan->contested;
    rules->within_guarantee = cohort_contains(rules->queue, rules->queue, &plan->contested);

    SCOPED(prey_clear) struct prey prey = {0};
    rules->may_borrow = rules->fair;
    rules->fairness = FAIRNESS_UNTESTED;
    gather(&prey, plan, rules->queue->top);
    bool works = rules->fair ? take_by_share(plan, &prey, FAIRNESS_FINAL) ||
                                   take_by_share(plan, &prey, FAIRNESS_INITIAL)
                             : take_by_priority(plan, &prey.candidates);
    /* Shares are about quota, and give no right to a node. */
    rules->fairness = FAIRNESS_NONE;
    if (works)
        victims_reprieve(plan, 0, quota_suffices, NULL);
    /* With only its own left as victims, nothing forbids it to borrow. */
    bool takes_from_others = false;
    VEC_EACH (victim, &plan->victims)
        takes_from_others |= victim->pod->app->queue != rules->queue;
    rules->may_borrow |= !takes_from_others;
    return works;
}

bool victims_for_cohort(struct plan *plan)
{
    struct preemption_rules before = plan->rules;
    if (take_contested(plan))
        return true;
    victims_restore(plan, 0);
    plan->rules = before;
    return take_filler(plan);
}

bool victims_are_fair(const struct plan *plan)
{
    const struct queue *ours = plan->rules.queue;
    VEC_EACH (victim, &plan->victims) {
        if (victim->rule != EVICT_FAIR_SHARE || victim->share <= 0)
            continue;
        const struct queue *theirs = victim->pod->app->queue;
        double own = cohort_share(queue_facing(ours, theirs), ours, NULL, 0);
        if (own >= victim->share && own > cohort_share(queue_facing(theirs, ours), theirs, NULL, 0))
            return false;
    }
    return true;
}
