#include "core/quota/holdings.h"

#include "core/model/footprint.h"
#include "core/quota/cohort.h"

/* Further priorities count as the nearest lower one, so that the cost stays bounded. */
enum { PRIORITIES_MAX = 16 };

void holdings_note_change(struct queue *queue)
{
    for (; queue; queue = queue->parent)
        queue->holdings.changes++;
}

static void charge_priority(struct holding_sums *own, const struct footprint *footprint, int sign)
{
    struct priority_holding *sum =
        VEC_FIND(each, &own->by_priority, each->priority == footprint->priority);
    if (!sum)
        *(sum = VEC_ADD(&own->by_priority)) = (struct priority_holding){footprint->priority};
    resources_add(&sum->charge, charge_of(footprint), sign);
    if (sum->charge.count)
        return;
    resources_clear(&sum->charge);
    VEC_ERASE(&own->by_priority, sum);
}

void holdings_charge(const struct footprint *footprint, int sign)
{
    struct holding_sums *own = &footprint->app->queue->holdings.own;
    holdings_note_change(footprint->app->queue);
    if (footprint->disruption->leaves_by_ms)
        resources_add(&own->leaving, charge_of(footprint), sign);
    else if (is_critical(footprint))
        resources_add(&own->critical, charge_of(footprint), sign);
    else
        charge_priority(own, footprint, sign);
}

static resources_t *sum_for(struct holding_sums *all, int32_t priority)
{
    size_t above = 0, count = all->by_priority.count;
    struct priority_holding *sums = all->by_priority.items;
    while (above < count && sums[above].priority <= priority)
        above++;
    if (above && (sums[above - 1].priority == priority || count == PRIORITIES_MAX))
        return &sums[above - 1].charge;
    if (count == PRIORITIES_MAX)
        sums[0].priority = priority;
    else
        VEC_INSERT(&all->by_priority, above, {priority});
    return &all->by_priority.items[above].charge;
}

static void add_sums(struct holding_sums *all, const struct holding_sums *part)
{
    resources_add(&all->leaving, &part->leaving, 1);
    resources_add(&all->critical, &part->critical, 1);
    VEC_EACH (sum, &part->by_priority)
        resources_add(sum_for(all, sum->priority), &sum->charge, 1);
}

static void sums_clear(struct holding_sums *sums)
{
    resources_clear(&sums->leaving);
    resources_clear(&sums->critical);
    VEC_EACH (sum, &sums->by_priority)
        resources_clear(&sum->charge);
    VEC_CLEAR(&sums->by_priority);
}

static void forget_subtree(struct holdings *holdings)
{
    sums_clear(&holdings->subtree);
    holdings->top_share = 0;
    VEC_EACH (loans, &holdings->loans) {
        VEC_CLEAR(&loans->borrowers);
        VEC_CLEAR(&loans->all);
    }
    VEC_CLEAR(&holdings->loans);
}

const struct holdings *holdings_of(struct queue *queue)
{
    struct holdings *holdings = &queue->holdings;
    if (holdings->counted == holdings->changes)
        return holdings;
    forget_subtree(holdings);
    holdings->counted = holdings->changes;
    add_sums(&holdings->subtree, &holdings->own);
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        add_sums(&holdings->subtree, &holdings_of(child)->subtree);
        if (queue_is_in_cohort(child))
            holdings->top_share = MAX(cohort_share(child, child, NULL, 0), holdings->top_share);
    }
    return holdings;
}

static void add_winner(struct holdings *holdings, const struct footprint *pod)
{
    struct won_holding own = {pod->priority, 1, pod->won_ms, charge_of(pod)};
    struct won_holding *last =
        holdings->won.count ? &holdings->won.items[holdings->won.count - 1] : NULL;
    if (last && last->priority == own.priority && last->won_ms == own.won_ms &&
        last->charge == own.charge)
        last->count++;
    else
        VEC_PUSH(&holdings->won, own);
}

static void find_winners(struct queue *queue)
{
    struct holdings *holdings = &queue->holdings;
    if (holdings->won_counted == holdings->changes)
        return;
    holdings->won_counted = holdings->changes;
    holdings->won.count = 0;
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        EACH_PLACED (pod, app) {
            if (pod->won_ms && !pod->disruption->leaves_by_ms && !is_critical(pod))
                add_winner(holdings, pod);
        }
    }
}

amount_t holdings_below(struct queue *queue, int64_t priority, int64_t cascade_ms, atom_t resource)
{
    const struct holdings *holdings = holdings_of(queue);
    amount_t amount = 0;
    VEC_EACH (sum, &holdings->subtree.by_priority)
        amount += sum->priority < priority ? resources_get(&sum->charge, resource) : 0;
    if (!amount || !cascade_ms)
        return amount;
    find_winners(queue);
    VEC_EACH (won, &holdings->won) {
        if (won->won_ms >= cascade_ms && won->priority < priority)
            amount -= won->count * resources_get(won->charge, resource);
    }
    return amount;
}

void holdings_clear(struct holdings *holdings)
{
    sums_clear(&holdings->own);
    forget_subtree(holdings);
    VEC_CLEAR(&holdings->won);
}
