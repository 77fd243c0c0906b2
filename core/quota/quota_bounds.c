#include "core/quota/quota_bounds.h"

#include "core/quota/cohort.h"

/* More than any sum of quantities, with room to add to it. */
#define UNBOUNDED ((amount_t)1 << 120)

/* Who asks, and for what. */
struct question {
    const struct quota_bounds *bounds;
    const struct app *app;
    atom_t resource;
    int64_t cascade_ms;
    amount_t own; /* What it may evict in its own queue. */
};

static const struct preemption *preemption_of(const struct question *question)
{
    return &question->app->queue->spec.traits.preemption;
}

static struct question ask(const struct quota_bounds *bounds, const struct app *app,
                           atom_t resource, int64_t cascade_ms)
{
    struct question question = {bounds, app, resource, cascade_ms};
    const struct preemption *policy = preemption_of(&question);
    int64_t below = policy->reach == REACH_NOWHERE
                        ? MIN(bounds->priority, 0)
                        : (int64_t)bounds->priority + policy->newer_equal;
    if (!bounds->never_preempts)
        question.own = holdings_below(app->queue, below, cascade_ms, resource);
    return question;
}

/* What it may evict in the subtree without any claim on other queues' quota. */
static amount_t yielding(const struct question *question, struct queue *queue)
{
    const struct preemption *policy = preemption_of(question);
    if (queue == question->app->queue || question->bounds->never_preempts)
        return question->own;
    int64_t below = question->bounds->priority;
    if (!question->app->queue->spec.traits.cohort && policy->reach == REACH_ANY_QUEUE)
        below = INT64_MAX; /* Offsets may shift any priority. */
    else if (!policy->while_borrowing || policy->reclaim == RECLAIM_NOTHING)
        below = MIN(below, 0);
    return question->own + holdings_below(queue, below, 0, question->resource);
}

/* How much of `limit` is left for the app, once `freed` has gone. What the queues below the account
 * neither lend nor use comes on top. */
static amount_t room_under(const struct question *question, const struct account *account,
                           amount_t limit, amount_t freed)
{
    amount_t left = limit - account_charged(account, question->resource);
    if (!question->app->chain->keeps)
        return left + freed;
    for (const struct queue *queue = question->app->queue; queue != account->queue;
         queue = queue->parent)
        freed += resources_get(&queue->account.idle, question->resource);
    return MAX(left, 0) + freed;
}

static amount_t room_with_victims(const struct question *question, const struct account *account,
                                  amount_t limit)
{
    amount_t leaving =
        resources_get(&holdings_of(account->queue)->subtree.leaving, question->resource);
    return room_under(question, account, limit, leaving + yielding(question, account->queue));
}

/* How much the queue could borrow before its share passed that of all its siblings. */
static amount_t fair_borrowing(const struct queue *queue, atom_t resource)
{
    amount_t lendable = resources_get(&queue->parent->lendable, resource);
    double amount = holdings_of(queue->parent)->top_share * queue->spec.traits.weight / 1000 *
                    amount_to_double(lendable) * (1 + 1e-9);
    return lendable > 0 && queue->spec.traits.weight > 0 && amount < (double)UNBOUNDED
               ? (amount_t)amount + 1
               : UNBOUNDED;
}

/* The largest request that would give it a claim on what other queues use. */
static amount_t entitlement(const struct question *question)
{
    const struct queue *leaf = question->app->queue;
    if (question->bounds->never_preempts || preemption_of(question)->reclaim == RECLAIM_NOTHING ||
        !(leaf->spec.traits.cohort || queue_has_guarantee(leaf)))
        return -UNBOUNDED;
    /* A cohort's rules look only at some resources, which are not these. */
    if (!leaf->spec.traits.cohort ||
        !resources_find(&leaf->spec.quota.guaranteed, question->resource) ||
        !account_admits(question->app, &(resources_t){0}, NULL))
        return UNBOUNDED;
    amount_t most = -UNBOUNDED;
    for (const struct queue *queue = leaf; queue_is_in_cohort(queue); queue = queue->parent) {
        amount_t limit = resources_get(&queue->spec.quota.guaranteed, question->resource);
        if (question->bounds->policy->fair_sharing)
            limit += fair_borrowing(queue, question->resource);
        most = MAX(most, room_with_victims(question, &queue->account, limit));
    }
    return most;
}

static amount_t max_of(const struct quota_bound *limit)
{
    return resources_get(&limit->account->quota->max, limit->resource);
}

static amount_t find_most(const struct question *question, const struct quota_bound *limit)
{
    amount_t near = limit->without_claim;
    bool is_own = limit->account->queue == question->app->queue;
    return MAX(question->bounds->may_preempt ? near : limit->free,
               is_own ? MIN(limit->entitled, near) : limit->entitled);
}

static amount_t find_unborrowed(const struct question *question, const struct quota_bound *limit)
{
    const struct queue *leaf = question->app->queue;
    return limit->entitled == UNBOUNDED
               ? UNBOUNDED
               : room_with_victims(question, &leaf->account,
                                   resources_get(&leaf->spec.quota.guaranteed, limit->resource));
}

struct quota_bounds *quota_bounds_for(const struct core_policy *policy,
                                      const struct footprint *waiting)
{
    uintptr_t key[] = {(uintptr_t)waiting->app->chain, (uint32_t)waiting->priority,
                       waiting->disruption->never_preempts};
    struct quota_bounds *bounds =
        SHARED_ENSURE(&waiting->app->queue->bounds, key, struct quota_bounds);
    bounds->policy = policy;
    bounds->priority = waiting->priority;
    bounds->never_preempts = waiting->disruption->never_preempts;
    for (bounds->root = waiting->app->queue; bounds->root->parent;)
        bounds->root = bounds->root->parent;
    return bounds;
}

void quota_bounds_drop(struct quota_bounds *bounds)
{
    if (!bounds || !shared_drop(&bounds->shared))
        return;
    VEC_CLEAR(&bounds->limits);
    free(bounds);
}

void quota_bounds_update(struct quota_bounds *bounds, const struct app *app, bool may_preempt)
{
    bounds->counted = bounds->root->holdings.changes;
    bounds->may_preempt = may_preempt;
    bounds->limits.count = 0;
    VEC_EACH (account, &app->chain->accounts) {
        VEC_EACH (max, &(*account)->quota->max) {
            struct question question = ask(bounds, app, max->name, 0);
            struct quota_bound limit = {*account, max->name,
                                        room_under(&question, *account, max->amount, 0)};
            limit.entitled = entitlement(&question);
            limit.without_claim = room_with_victims(&question, *account, max->amount);
            limit.unborrowed = find_unborrowed(&question, &limit);
            limit.most = find_most(&question, &limit);
            VEC_PUSH(&bounds->limits, limit);
        }
    }
}

/* Takes from `*lacking` what it could evict in the subtree's other queues that borrow. */
static void take_from_borrowers(const struct question *question, struct queue *queue,
                                amount_t *lacking)
{
    const struct queue *ours = question->app->queue;
    if (queue->children.count && !queue->apps.count) {
        ORDERED_EACH (child, &queue->children, struct queue, sibling) {
            if (*lacking > 0)
                take_from_borrowers(question, child, lacking);
        }
    } else if (queue->children.count ||
               (queue != ours && cohort_borrows(queue, &ours->spec.quota.guaranteed))) {
        enum reclaim reclaim = preemption_of(question)->reclaim;
        int64_t below = reclaim == RECLAIM_ANY ? INT64_MAX
                                               : (int64_t)question->bounds->priority +
                                                     (reclaim == RECLAIM_LOWER_OR_EQUAL);
        *lacking -= resources_get(&holdings_of(queue)->subtree.critical, question->resource) +
                    holdings_below(queue, below, question->cascade_ms, question->resource);
        if (below <= USER_PRIORITY_MAX)
            *lacking -= holdings_below(queue, INT64_MAX, 0, question->resource) -
                        holdings_below(queue, USER_PRIORITY_MAX + 1, 0, question->resource);
    }
}

bool quota_bound_is_below(const struct quota_bounds *bounds, const struct app *app,
                          const struct quota_bound *limit, int64_t cascade_ms, amount_t wanted)
{
    struct question question = ask(bounds, app, limit->resource, cascade_ms);
    amount_t lacking = wanted - room_with_victims(&question, limit->account, max_of(limit));
    if (lacking <= 0 || limit->account->queue == app->queue || wanted > entitlement(&question))
        return lacking > 0;
    if (!app->queue->spec.traits.cohort)
        return false;
    /* Within its own guarantee, it may also reclaim what others have won. */
    const struct resource *guarantee =
        resources_find(&app->queue->spec.quota.guaranteed, limit->resource);
    if (!guarantee || wanted <= guarantee->amount)
        question.cascade_ms = 0;
    take_from_borrowers(&question, limit->account->queue, &lacking);
    return lacking > 0;
}
