/* Who may displace whom, for a pod whose queue is in a cohort or stands alone as one. */
#include "core/plan/preemption_rules.h"
#include "core/quota/cohort.h"

/* A bit of `reclaims`. It is that of the root's depth, at which no other queue branches off. */
enum { RECLAIMS_FROM_RECOVERY = 1 };

/* Whether the charge would fit in the queue's guarantee if nothing were in use. */
static bool is_small_for(const struct preemption_rules *rules, const struct queue *queue)
{
    return !VEC_ANY(entry, rules->charge,
                    resources_find(&rules->queue->spec.quota.guaranteed, entry->name) &&
                        entry->amount > resources_get(&queue->spec.quota.guaranteed, entry->name));
}

/* No quota admitted the pods there, so no cohort's bounds or policy protect them. */
static bool may_reclaim_from_recovery(const struct preemption_rules *rules, bool optimistic)
{
    const struct queue *leaf = rules->queue;
    bool is_guaranteed =
        VEC_ANY(entry, rules->charge, resources_get(&leaf->spec.quota.guaranteed, entry->name) > 0);
    return is_guaranteed &&
           (optimistic ? is_small_for(rules, leaf) : cohort_contains(leaf, leaf, rules->charge));
}

void cohort_rules_add(struct preemption_rules *rules, bool has_recovery_queue, bool optimistic)
{
    const struct queue *leaf = rules->queue;
    const struct preemption *policy = &leaf->spec.traits.preemption;
    if (has_recovery_queue && may_reclaim_from_recovery(rules, optimistic))
        rules->reclaims |= RECLAIMS_FROM_RECOVERY;
    if (policy->reclaim == RECLAIM_NOTHING || !queue_is_in_cohort(leaf))
        return;
    bool entitled = false, small = false;
    for (const struct queue *queue = leaf; queue_is_in_cohort(queue); queue = queue->parent) {
        small = is_small_for(rules, queue);
        entitled |= optimistic ? small : cohort_contains(queue, leaf, rules->charge);
        rules->reclaims |= (uint64_t)entitled << queue->depth;
    }
    rules->within_guarantee = rules->reclaims >> leaf->depth & 1;
    /* By evicting some of its own, it may come within its guarantee. */
    rules->takes_borrowed = entitled || rules->fair || policy->while_borrowing ||
                            (small && rules->reach != REACH_NOWHERE);
}

void cohort_rules_narrow(struct preemption_rules *rules)
{
    bool has_claim = rules->fair ? rules->within_guarantee || rules->fairness != FAIRNESS_NONE
                                 : rules->reclaims > RECLAIMS_FROM_RECOVERY || !rules->may_borrow ||
                                       rules->queue->spec.traits.preemption.while_borrowing;
    if (has_claim)
        return;
    rules->takes_borrowed = false;
    rules->reclaims &= RECLAIMS_FROM_RECOVERY;
}

int64_t cohort_rules_turn_ms(const struct footprint *placed)
{
    const struct workload *gang = placed->app->gang;
    if (placed->disruption->never_ends)
        return 0;
    return pod_set_of(placed) && gang_progress(gang)->started_ms ? gang_progress(gang)->started_ms
                                                                 : placed->disruption->started_ms;
}

static struct ruling judge_by_shares(const struct preemption_rules *rules,
                                     const struct footprint *victim, const resources_t *loss)
{
    if (rules->fairness == FAIRNESS_NONE)
        return PROTECTED_BY(PROTECTION_SHARE);
    if (rules->fairness == FAIRNESS_UNTESTED)
        return EVICTED_BY(EVICT_FAIR_SHARE);
    const struct queue *ours = rules->queue, *theirs = victim->app->queue;
    const struct queue *our_side = queue_facing(ours, theirs),
                       *their_side = queue_facing(theirs, ours);
    /* The past may forbid an eviction, or it would undo the order, but it never causes one. */
    double own = cohort_share(our_side, ours, rules->charge, 1) +
                 MAX(our_side->past_share - their_side->past_share, 0);
    if (own <= cohort_share(their_side, theirs, loss, -1))
        return EVICTED_BY(EVICT_FAIR_SHARE);
    if (rules->fairness == FAIRNESS_FINAL || own >= cohort_share(their_side, theirs, NULL, 0))
        return PROTECTED_BY(PROTECTION_SHARE);
    /* Such work went first by its share or by a reservation. To undo that would waste the wait for
     * its room, and its queue would then be the one that is short. */
    bool had_its_turn = cohort_rules_turn_ms(victim) > rules->created_ms;
    return had_its_turn ? PROTECTED_BY(PROTECTION_TURN) : EVICTED_BY(EVICT_FAIR_SHARE);
}

/* Every queue between the victim and the common ancestor must borrow what is contested. */
static bool is_borrowed(const struct preemption_rules *rules, const struct queue *theirs,
                        const resources_t *loss)
{
    const struct queue *beyond = queue_facing(theirs, rules->queue)->parent;
    VEC_EACH (entry, rules->contested) {
        if (!resources_get(loss, entry->name) ||
            !resources_find(&rules->queue->spec.quota.guaranteed, entry->name))
            continue;
        const struct queue *queue = theirs;
        while (queue != beyond &&
               cohort_borrows(queue, rules->contested == rules->charge ? &(resources_t){entry, 1}
                                                                       : rules->contested))
            queue = queue->parent;
        if (queue == beyond)
            return true;
    }
    return false;
}

bool cohort_rules_entitle(const struct preemption_rules *rules, const struct queue *theirs)
{
    return theirs != rules->queue &&
           rules->reclaims >> queue_facing(rules->queue, theirs)->depth & 1;
}

static struct ruling judge_in_own_queue(const struct preemption_rules *rules,
                                        const struct footprint *victim)
{
    if (rules->reach == REACH_NOWHERE)
        return PROTECTED_BY(PROTECTION_POLICY);
    /* A move's replacement is no newcomer, and displacing it would invite the same move again. */
    bool newer =
        victim->created_ms > rules->created_ms && !(as_pod(victim) && as_pod(victim)->was_moved);
    bool ties = newer && rules->queue->spec.traits.preemption.newer_equal;
    return victim->priority < rules->priority + (int64_t)ties ? EVICTED_BY(EVICT_PRIORITY)
                                                              : PROTECTED_BY(PROTECTION_PRIORITY);
}

struct ruling cohort_rules_judge(const struct preemption_rules *rules,
                                 const struct footprint *victim, const resources_t *loss)
{
    const struct queue *ours = rules->queue, *theirs = victim->app->queue;
    const struct preemption *policy = &ours->spec.traits.preemption;
    if (theirs == ours)
        return judge_in_own_queue(rules, victim);
    if (rules->reclaims & RECLAIMS_FROM_RECOVERY && !strcmp(theirs->spec.path, RECOVERY_QUEUE))
        return EVICTED_BY(EVICT_RECLAIM);
    if (theirs->top != ours->top)
        return PROTECTED_BY(PROTECTION_FENCE);
    if (!is_borrowed(rules, theirs, loss))
        return PROTECTED_BY(PROTECTION_GUARANTEE);
    if (!rules->takes_borrowed)
        return PROTECTED_BY(PROTECTION_POLICY);
    if (!reclaim_reaches(policy->reclaim, victim, victim->priority, rules->priority))
        return PROTECTED_BY(PROTECTION_PRIORITY);
    if (rules->fair && rules->within_guarantee)
        return EVICTED_BY(EVICT_RECLAIM);
    if (rules->fair)
        return judge_by_shares(rules, victim, loss);
    if (cohort_rules_entitle(rules, theirs))
        return EVICTED_BY(EVICT_RECLAIM);
    if (policy->while_borrowing && victim->priority < rules->priority &&
        victim->priority <= policy->borrow_threshold)
        return EVICTED_BY(EVICT_PRIORITY);
    return rules->may_borrow ? PROTECTED_BY(PROTECTION_POLICY) : EVICTED_BY(EVICT_RECLAIM);
}
