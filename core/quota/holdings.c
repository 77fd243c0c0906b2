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

static resources_t *sum_for(struct holdings *holdings, int32_t priority)
{
    size_t above = 0, count = holdings->by_priority.count;
    struct priority_holding *sums = holdings->by_priority.items;
    while (above < count && sums[above].priority <= priority)
        above++;
    if (above && (sums[above - 1].priority == priority || count == PRIORITIES_MAX))
        return &sums[above - 1].charge;
    if (count == PRIORITIES_MAX)
        sums[0].priority = priority;
    else
        VEC_INSERT(&holdings->by_priority, above, {priority});
    return &holdings->by_priority.items[above].charge;
}

static void add_pods(struct holdings *holdings, const struct footprint *like, int32_t count)
{
    if (like->disruption.leaves_by_ms) {
        resources_add(&holdings->leaving, charge_of(like), count);
    } else if (is_critical(like)) {
        resources_add(&holdings->critical, charge_of(like), count);
    } else {
        resources_add(sum_for(holdings, like->priority), charge_of(like), count);
        if (like->won_ms)
            VEC_PUSH(&holdings->won, {like->priority, count, like->won_ms, charge_of(like)});
    }
}

static bool count_alike(const struct footprint *a, const struct footprint *b)
{
    return a->requirements == b->requirements && a->priority == b->priority &&
           a->won_ms == b->won_ms && !a->disruption.leaves_by_ms == !b->disruption.leaves_by_ms &&
           is_critical(a) == is_critical(b);
}

static void add_app(struct holdings *holdings, const struct app *app)
{
    const struct footprint *like = NULL;
    int32_t count = 0;
    EACH_PLACED (footprint, app) {
        if (like && !count_alike(like, footprint)) {
            add_pods(holdings, like, count);
            count = 0;
        }
        like = footprint;
        count++;
    }
    if (like)
        add_pods(holdings, like, count);
}

static void add_child(struct holdings *holdings, struct queue *child)
{
    const struct holdings *part = holdings_of(child);
    resources_add(&holdings->leaving, &part->leaving, 1);
    resources_add(&holdings->critical, &part->critical, 1);
    VEC_EACH (sum, &part->by_priority)
        resources_add(sum_for(holdings, sum->priority), &sum->charge, 1);
    if (queue_is_in_cohort(child))
        holdings->top_share = MAX(cohort_share(child, child, NULL, 0), holdings->top_share);
}

const struct holdings *holdings_of(struct queue *queue)
{
    struct holdings *holdings = &queue->holdings;
    if (holdings->counted == holdings->changes)
        return holdings;
    holdings_clear(holdings);
    holdings->counted = holdings->changes;
    LIST_EACH (app, &queue->apps, struct app, in_queue)
        add_app(holdings, app);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        add_child(holdings, child);
    return holdings;
}

amount_t holdings_below(const struct holdings *holdings, int64_t priority, int64_t cascade_ms,
                        atom_t resource)
{
    amount_t amount = 0;
    VEC_EACH (sum, &holdings->by_priority)
        amount += sum->priority < priority ? resources_get(&sum->charge, resource) : 0;
    for (size_t i = 0; amount && cascade_ms && i < holdings->won.count; i++) {
        const struct won_holding *won = &holdings->won.items[i];
        if (won->won_ms >= cascade_ms && won->priority < priority)
            amount -= won->count * resources_get(won->charge, resource);
    }
    return amount;
}

void holdings_clear(struct holdings *holdings)
{
    resources_clear(&holdings->leaving);
    resources_clear(&holdings->critical);
    VEC_EACH (sum, &holdings->by_priority)
        resources_clear(&sum->charge);
    VEC_CLEAR(&holdings->by_priority);
    VEC_CLEAR(&holdings->won);
    holdings->top_share = 0;
    VEC_EACH (loans, &holdings->loans) {
        VEC_CLEAR(&loans->borrowers);
        VEC_CLEAR(&loans->all);
    }
    VEC_CLEAR(&holdings->loans);
}
