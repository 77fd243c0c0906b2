#include "core/quota/cohort.h"

static amount_t guarantee_of(const struct queue *queue, atom_t resource)
{
    return resources_get(&queue->spec.quota.guaranteed, resource);
}

/* What the queue would be charged above its guarantee. */
static amount_t excess(const struct queue *queue, const struct queue *leaf, atom_t resource,
                       amount_t added)
{
    return account_charged(&queue->account, resource) +
           account_passed_up(leaf, queue, resource, added) - guarantee_of(queue, resource);
}

bool cohort_contains(const struct queue *queue, const struct queue *leaf, const resources_t *charge)
{
    return !VEC_ANY(entry, charge,
                    resources_find(&leaf->spec.quota.guaranteed, entry->name) &&
                        excess(queue, leaf, entry->name, entry->amount) > 0);
}

int cohort_height(const struct queue *leaf, const resources_t *charge)
{
    int height = 0;
    for (const struct queue *queue = leaf;
         queue_is_in_cohort(queue) && !cohort_contains(queue, leaf, charge); queue = queue->parent)
        height++;
    return height;
}

bool cohort_borrows(const struct queue *queue, const resources_t *among)
{
    return VEC_ANY(entry, among, excess(queue, queue, entry->name, 0) > 0);
}

bool cohort_borrows_from(const struct queue *queue, const struct queue *leaf,
                         const resources_t *among)
{
    return VEC_ANY(entry, among,
                   resources_find(&leaf->spec.quota.guaranteed, entry->name) &&
                       excess(queue, queue, entry->name, 0) > 0);
}

double cohort_share(const struct queue *queue, const struct queue *leaf, const resources_t *charge,
                    int sign)
{
    double share = 0;
    amount_t borrowed = 0;
    atom_t last = NULL;
    /* One resource's flavors are next to each other, and count together. */
    VEC_EACH (pool, &queue->parent->lendable) {
        amount_t added = charge ? sign * resources_get(charge, pool->name) : 0;
        amount_t over = excess(queue, leaf, pool->name, added);
        borrowed = (last && resource_same_kind(last, pool->name) ? borrowed : 0) + MAX(over, 0);
        last = pool->name;
        if (borrowed && pool->amount > 0)
            share = MAX(share, amount_to_double(borrowed) * 1000 / amount_to_double(pool->amount));
    }
    return share / queue->spec.traits.weight;
}

void cohort_find_short(const struct app *app, const resources_t *charge, resources_t *short_of)
{
    VEC_EACH (entry, charge) {
        struct refusal refusal;
        if (resources_find(&app->queue->spec.quota.guaranteed, entry->name) &&
            !account_admits(app, &(resources_t){entry, 1}, &refusal) &&
            refusal.resource == entry->name)
            resources_set(short_of, entry->name, entry->amount);
    }
}

bool cohort_may_contest(const struct queue *leaf, const resources_t *short_of, bool fair)
{
    const struct preemption *policy = &leaf->spec.traits.preemption;
    bool while_borrowing = policy->while_borrowing || (fair && policy->reclaim != RECLAIM_NOTHING);
    VEC_EACH (entry, short_of) {
        bool within = entry->amount <= guarantee_of(leaf, entry->name);
        for (const struct queue *queue = leaf; queue_is_in_cohort(queue); queue = queue->parent)
            within |= excess(queue, leaf, entry->name, entry->amount) <= 0;
        if ((!within && !while_borrowing) ||
            entry->amount > resources_get(&leaf->ceiling, entry->name))
            return false;
    }
    return short_of->count > 0;
}

/* The most that the queue could be given if nothing at all were in use. */
static amount_t ceiling_of(const struct queue *queue, atom_t resource)
{
    const struct resource *max = resources_find(&queue->spec.quota.max, resource);
    amount_t kept_below = account_charged(&queue->account, resource);
    if (!queue_is_in_cohort(queue))
        return (max ? max->amount : guarantee_of(queue, resource)) - kept_below;
    amount_t offered =
        resources_get(&queue->account.idle, resource) + ceiling_of(queue->parent, resource);
    return max ? MIN(offered, max->amount - kept_below) : offered;
}

static void update_ceilings(struct queue *queue)
{
    queue->top = queue_is_in_cohort(queue) ? queue->parent->top : queue;
    resources_clear(&queue->ceiling);
    resources_clear(&queue->lendable);
    if (queue->spec.traits.cohort) {
        /* A cohort may lend what only the queues around it bring. */
        const struct queue *lister = queue->children.count ? queue->top : queue;
        VEC_EACH (entry, &lister->spec.quota.guaranteed)
            resources_set(&queue->ceiling, entry->name, ceiling_of(queue, entry->name));
    }
    for (size_t i = 0; queue->children.count && i < queue->ceiling.count; i++) {
        amount_t total = 0;
        VEC_EACH (other, &queue->ceiling) {
            if (resource_same_kind(other->name, queue->ceiling.items[i].name))
                total += other->amount;
        }
        resources_set(&queue->lendable, queue->ceiling.items[i].name, total);
    }
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        update_ceilings(child);
}

void cohorts_update(struct queue *root)
{
    account_count_kept(root);
    update_ceilings(root);
}
