/* Who may displace whom, for a pod whose queue is in a cohort or stands alone as one. */
#include "core/plan/preemption_rules.h"
#include "core/quota/cohort.h"

/* A bit of `reclaims`. It is that of the root's depth, at which no other queue branches off. */
enum { RECLAIMS_FROM_RECOVERY = 1 };

/* Whether the charge would fit in the queue's guarantee if nothing were in use. */
static bool is_small_for(const struct rights *rights, const struct queue *queue)
{
    VEC_EACH (entry, rights->charge) {
        if (resources_find(&rights->queue->spec.quota.guaranteed, entry->name) &&
            entry->amount > resources_get(&queue->spec.quota.guaranteed, entry->name))
            return false;
    }
    return true;
}

static bool has_recovery_queue(const struct queue *queue)
{
    while (queue->parent)
        queue = queue->parent;
    /* They are in order of name, and few names come before it. */
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        int order = strcmp(child->spec.path, RECOVERY_QUEUE);
        if (order >= 0)
            return order == 0;
    }
    return false;
}

/* No quota admitted the pods there, so no cohort's bounds or policy protect them. */
static bool may_reclaim_from_recovery(const struct rights *rights, bool optimistic)
{
    const struct queue *leaf = rights->queue;
    bool is_guaranteed = false;
    VEC_EACH (entry, rights->charge)
        is_guaranteed |= resources_get(&leaf->spec.quota.guaranteed, entry->name) > 0;
    return is_guaranteed && has_recovery_queue(leaf) &&
           (optimistic ? is_small_for(rights, leaf) : cohort_contains(leaf, leaf, rights->charge));
}

void cohort_rights_add(struct rights *rights, bool optimistic)
{
    const struct queue *leaf = rights->queue;
    const struct preemption *policy = &leaf->spec.traits.preemption;
    if (may_reclaim_from_recovery(rights, optimistic))
        rights->reclaims |= RECLAIMS_FROM_RECOVERY;
    if (policy->reclaim == RECLAIM_NOTHING || !queue_is_in_cohort(leaf))
        return;
    bool entitled = false, small = false;
    for (const struct queue *queue = leaf; queue_is_in_cohort(queue); queue = queue->parent) {
        small = is_small_for(rights, queue);
        entitled |= optimistic ? small : cohort_contains(queue, leaf, rights->charge);
        rights->reclaims |= (uint64_t)entitled << queue->depth;
    }
    rights->within_guarantee = rights->reclaims >> leaf->depth & 1;
    /* By evicting some of its own, it may come within its guarantee. */
    rights->takes_borrowed = entitled || rights->fair || policy->while_borrowing ||
                             (small && rights->reach != REACH_NOWHERE);
}

static bool shares_allow(const struct rights *rights, const struct queue *theirs,
                         const resources_t *loss)
{
    if (rights->fairness == FAIRNESS_NONE || rights->fairness == FAIRNESS_UNTESTED)
        return rights->fairness == FAIRNESS_UNTESTED;
    const struct queue *ours = rights->queue, *their_side = queue_facing(theirs, ours);
    double own = cohort_share(queue_facing(ours, theirs), ours, rights->charge, 1);
    return rights->fairness == FAIRNESS_FINAL ? own <= cohort_share(their_side, theirs, loss, -1)
                                              : own < cohort_share(their_side, theirs, NULL, 0);
}

/* Every queue between the victim and the common ancestor must borrow what is contested. */
static bool is_borrowed(const struct rights *rights, const struct queue *theirs,
                        const resources_t *loss)
{
    const struct queue *beyond = queue_facing(theirs, rights->queue)->parent;
    VEC_EACH (entry, rights->contested) {
        if (!resources_get(loss, entry->name) ||
            !resources_find(&rights->queue->spec.quota.guaranteed, entry->name))
            continue;
        const struct queue *queue = theirs;
        while (queue != beyond &&
               cohort_borrows(queue, rights->contested == rights->charge ? &(resources_t){entry, 1}
                                                                         : rights->contested))
            queue = queue->parent;
        if (queue == beyond)
            return true;
    }
    return false;
}

bool cohort_rights_entitle(const struct rights *rights, const struct queue *theirs)
{
    return theirs != rights->queue &&
           rights->reclaims >> queue_facing(rights->queue, theirs)->depth & 1;
}

static struct ruling judge_in_own_queue(const struct rights *rights, const struct ask *victim)
{
    if (rights->reach == REACH_NOWHERE)
        return PROTECTED_BY(PROTECTION_POLICY);
    /* A move's replacement is no newcomer, and displacing it would invite the same move again. */
    bool newer = victim->created_ms > rights->created_ms && !victim->was_moved;
    bool ties = newer && rights->queue->spec.traits.preemption.newer_equal;
    return victim->priority < rights->priority + (int64_t)ties ? EVICTED_BY(EVICT_PRIORITY)
                                                               : PROTECTED_BY(PROTECTION_PRIORITY);
}

struct ruling cohort_rights_judge(const struct rights *rights, const struct ask *victim,
                                  const resources_t *loss)
{
    const struct queue *ours = rights->queue, *theirs = victim->app->queue;
    const struct preemption *policy = &ours->spec.traits.preemption;
    if (theirs == ours)
        return judge_in_own_queue(rights, victim);
    if (rights->reclaims & RECLAIMS_FROM_RECOVERY && !strcmp(theirs->spec.path, RECOVERY_QUEUE))
        return EVICTED_BY(EVICT_RECLAIM);
    if (theirs->top != ours->top)
        return PROTECTED_BY(PROTECTION_FENCE);
    if (!is_borrowed(rights, theirs, loss))
        return PROTECTED_BY(PROTECTION_GUARANTEE);
    if (!rights->takes_borrowed)
        return PROTECTED_BY(PROTECTION_POLICY);
    if (!reclaim_reaches(policy->reclaim, victim, victim->priority, rights->priority))
        return PROTECTED_BY(PROTECTION_PRIORITY);
    if (rights->fair && rights->within_guarantee)
        return EVICTED_BY(EVICT_RECLAIM);
    if (rights->fair)
        return shares_allow(rights, theirs, loss) ? EVICTED_BY(EVICT_FAIR_SHARE)
                                                  : PROTECTED_BY(PROTECTION_SHARE);
    if (cohort_rights_entitle(rights, theirs))
        return EVICTED_BY(EVICT_RECLAIM);
    if (policy->while_borrowing && victim->priority < rights->priority &&
        victim->priority <= policy->borrow_threshold)
        return EVICTED_BY(EVICT_PRIORITY);
    return rights->may_borrow ? PROTECTED_BY(PROTECTION_POLICY) : EVICTED_BY(EVICT_RECLAIM);
}
