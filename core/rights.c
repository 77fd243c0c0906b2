#include "core/rights.h"

#include "core/party.h"
#include "core/state.h"

static uint64_t reclaimable_depths(const struct queue *leaf, const resources_t *request,
                                   bool optimistic)
{
    uint64_t depths = 0;
    bool guaranteed = false;
    for (const struct queue *queue = leaf; queue->parent; queue = queue->parent) {
        VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
            amount_t wanted = resources_get(request, guarantee->name);
            amount_t used = optimistic ? 0 : resources_get(&queue->account.usage, guarantee->name);
            if (wanted && used + wanted > guarantee->amount)
                return depths;
            guaranteed |= wanted > 0;
        }
        depths |= (uint64_t)guaranteed << queue->depth;
    }
    return depths;
}

struct rights rights_of(struct core *core, const struct ask *leader, const resources_t *request,
                        bool optimistic)
{
    const struct queue *queue = leader->app->queue;
    const struct preemption *policy = &queue->spec.traits.preemption;
    struct rights rights = {queue,
                            leader->priority,
                            leader->cascade_ms,
                            .charge = request,
                            .contested = request,
                            .may_borrow = true};
    if (leader->conduct.never_preempts)
        return rights;
    rights.daemon = leader->conduct.daemon;
    rights.critical = ask_is_critical(leader);
    rights.reach = policy->reach;
    rights.created_ms = leader->created_ms;
    rights.fair = core->fair_sharing;
    if (queue->spec.traits.cohort)
        cohort_rights_add(&rights, optimistic);
    else if (policy->reclaim != RECLAIM_NOTHING)
        rights.reclaims = reclaimable_depths(queue, request, optimistic);
    if ((rights.reclaims || rights.takes_borrowed) &&
        !core_has_come(core, leader->created_ms + policy->delay_ms)) {
        rights.reclaims = 0;
        rights.takes_borrowed = false;
    }
    return rights;
}

bool rights_reach_holds(const struct core *core, const struct rights *rights)
{
    LIST_EACH (party, &core->parties, struct party, link) {
        if (party->holds.count && (rights->critical || party_priority(party) < rights->priority))
            return true;
    }
    return false;
}

bool rights_may_matter(const struct core *core, const struct rights *rights)
{
    int64_t above = (int64_t)rights->priority + rights->queue->spec.traits.preemption.newer_equal;
    if (rights->critical || rights->reclaims || rights->takes_borrowed ||
        (rights->reach == REACH_ANY_QUEUE && core->has_offsets))
        return core->priorities.size || rights_reach_holds(core, rights);
    for (size_t i = 0; rights->reach != REACH_NOWHERE && i < core->priorities.capacity; i++) {
        const struct count *entry = &core->priorities.entries[i];
        if (entry->value && (int32_t)(uintptr_t)entry->key < above)
            return true;
    }
    return rights_reach_holds(core, rights);
}

bool queue_can_spare(const struct queue *queue, const resources_t *loss)
{
    bool concerned = false;
    VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
        if (!resources_get(loss, guarantee->name))
            continue;
        if (resources_get(&queue->account.usage, guarantee->name) > guarantee->amount)
            return true;
        concerned = true;
    }
    return !concerned;
}

static bool keeps_guarantee(const struct queue *queue, const resources_t *loss)
{
    VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
        amount_t lost = resources_get(loss, guarantee->name);
        if (lost &&
            resources_get(&queue->account.usage, guarantee->name) - lost < guarantee->amount)
            return false;
    }
    return true;
}

static int64_t seen_by_parent(const struct queue *queue, int64_t priority)
{
    return (queue->spec.traits.priority_fence ? 0 : priority) + queue->spec.traits.priority_offset;
}

/* Two queues are compared at the children of their common ancestor. */
static enum eviction_rule rule_between_queues(const struct rights *rights, const struct ask *victim,
                                              const resources_t *loss)
{
    const struct queue *ours = rights->queue, *theirs = victim->app->queue;
    int64_t our_priority = rights->priority, their_priority = victim->priority;
    bool above = true, stays_above = true;
    while (ours != theirs) {
        if (ours->depth >= theirs->depth) {
            if (ours->spec.traits.preemption.fence)
                return EVICT_NEVER;
            our_priority = seen_by_parent(ours, our_priority);
            ours = ours->parent;
        } else {
            above &= queue_can_spare(theirs, loss);
            stays_above &= keeps_guarantee(theirs, loss);
            their_priority = seen_by_parent(theirs, their_priority);
            theirs = theirs->parent;
        }
    }
    enum reclaim reclaim = rights->queue->spec.traits.preemption.reclaim;
    bool low_enough = reclaim == RECLAIM_ANY || their_priority < our_priority ||
                      (their_priority == our_priority && reclaim == RECLAIM_LOWER_OR_EQUAL);
    if (rights->reclaims >> (ours->depth + 1) & 1 && above && low_enough)
        return EVICT_RECLAIM;
    return rights->reach == REACH_ANY_QUEUE && stays_above && their_priority < our_priority
               ? EVICT_PRIORITY
               : EVICT_NEVER;
}

static enum eviction_rule rule_by_policy(const struct rights *rights, const struct ask *victim,
                                         const resources_t *loss)
{
    if (victim->app->queue->spec.traits.preemption.exempt ||
        (rights->cascade_ms && victim->won_ms >= rights->cascade_ms))
        return EVICT_NEVER;
    if (rights->queue->spec.traits.cohort)
        return cohort_rights_rule(rights, victim, loss);
    if (victim->app->queue != rights->queue)
        return rule_between_queues(rights, victim, loss);
    return rights->reach != REACH_NOWHERE && victim->priority < rights->priority ? EVICT_PRIORITY
                                                                                 : EVICT_NEVER;
}

enum eviction_rule rights_rule_for(const struct rights *rights, const struct ask *victim,
                                   const resources_t *loss)
{
    if (ask_is_critical(victim))
        return EVICT_NEVER;
    if (rights->critical &&
        (victim->is_hold || victim->priority < rights->priority + (int64_t)rights->daemon))
        return EVICT_CRITICAL;
    enum holding holding = victim->is_hold ? victim->party->holding : HOLDING_NOTHING;
    if (holding == HOLDING_COLLECTED || holding == HOLDING_VACATED) {
        if (victim->priority >= rights->priority)
            return EVICT_NEVER;
        /* Room that evictions paid for yields only to those who could have evicted its holder. */
        if (holding == HOLDING_COLLECTED)
            return EVICT_PRIORITY;
    }
    return rule_by_policy(rights, victim, loss);
}
