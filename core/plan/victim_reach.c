#include "core/plan/victim_reach.h"

#include "core/quota/cohort.h"

enum lends {
    LENDS_NOTHING,
    LENDS_UNGUARANTEED, /* Pods that use none of the resources that the queue is guaranteed. */
    LENDS_ALL,
};

static enum lends lends_in_cohort(const struct preemption_rules *rules, const struct queue *theirs)
{
    bool borrows =
        rules->takes_borrowed && theirs->top == rules->queue->top &&
        (theirs->children.count || cohort_borrows_from(theirs, rules->queue, rules->contested));
    return borrows || (rules->reclaims && !strcmp(theirs->spec.path, RECOVERY_QUEUE))
               ? LENDS_ALL
               : LENDS_NOTHING;
}

static enum lends lends_by_guarantee(const struct preemption_rules *rules,
                                     const struct queue *theirs)
{
    const struct accelerator_guarantee *ours = &rules->accelerator;
    if (ours->depth && resources_get(&theirs->account.usage, ours->name) >
                           resources_get(&theirs->spec.quota.guaranteed, ours->name))
        return LENDS_ALL;
    const resources_t *guaranteed = &theirs->spec.quota.guaranteed;
    bool is_within = guaranteed->count && !theirs->children.count &&
                     VEC_ALL(each, guaranteed,
                             resources_get(&theirs->account.usage, each->name) <= each->amount);
    return is_within ? LENDS_UNGUARANTEED : LENDS_ALL;
}

static void find_lenders(struct victim_reach *reach, const struct preemption_rules *rules,
                         const struct queue *queue, struct buffer *key)
{
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        find_lenders(reach, rules, child, key);
    if (!queue->apps.count)
        return;
    enum lends lends = rules->queue->spec.traits.cohort ? lends_in_cohort(rules, queue)
                                                        : lends_by_guarantee(rules, queue);
    /* Its own is listed too while it is within its guarantee, so that all such queues agree. */
    if (!lends || (lends == LENDS_ALL && queue == rules->queue))
        return;
    counts_add(&reach->lenders, queue, lends);
    uintptr_t entry[] = {(uintptr_t)queue, lends};
    BUFFER_VALUE(key, entry);
    for (size_t i = 0; lends == LENDS_UNGUARANTEED && i < queue->spec.quota.guaranteed.count; i++)
        BUFFER_VALUE(key, queue->spec.quota.guaranteed.items[i].name);
}

static int64_t below_in_any_queue(const struct core *core, const struct preemption_rules *rules)
{
    if (rules->critical)
        return INT64_MAX;
    if (rules->reach == REACH_ANY_QUEUE && !rules->queue->spec.traits.cohort)
        return core->has_offsets ? INT64_MAX : rules->priority;
    return rules->takes_filler ? MIN(rules->priority, 0) : INT64_MIN;
}

void victim_reach_init(struct victim_reach *reach, struct core *core,
                       const struct preemption_rules *rules, struct buffer *key)
{
    struct preemption_rules left = *rules;
    const struct queue_traits *traits = &rules->queue->spec.traits;
    if (traits->cohort)
        cohort_rules_narrow(&left);
    *reach = (struct victim_reach){below_in_any_queue(core, rules)};
    int64_t own_below = (int64_t)rules->priority + traits->preemption.newer_equal;
    if (rules->reach != REACH_NOWHERE && own_below > reach->below)
        *reach = (struct victim_reach){reach->below, rules->queue, own_below};
    int64_t head[] = {reach->below, (intptr_t)reach->queue, reach->own_below};
    BUFFER_VALUE(key, head);
    if (reach->below == INT64_MAX || (!left.reclaims && !left.takes_borrowed))
        return;
    core->nodes.work += core->queues.by_path.count;
    find_lenders(reach, &left, core->queues.root, key);
}

bool victim_reach_has(const struct victim_reach *reach, const struct node_pod *pod)
{
    if (!pod->queue)
        return false;
    if (pod->priority < (pod->queue == reach->queue ? reach->own_below : reach->below))
        return true;
    int64_t lends = counts_get(&reach->lenders, pod->queue);
    return lends == LENDS_ALL ||
           (lends && queue_guarantee_fit(pod->queue, NULL, requirements_charge(pod->requirements),
                                         0) == GUARANTEE_NONE);
}

void victim_reach_clear(struct victim_reach *reach)
{
    counts_clear(&reach->lenders);
}
