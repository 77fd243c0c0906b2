#include "core/plan/preemption_rules.h"

#include "core/quota/quota_bounds.h"

/* How often a reclaim that a budget delays is tried. A longer silence means that nobody waited. */
static int64_t delay_check_ms(const struct core *core)
{
    return MAX(core->policy->patience.budget_ms / 15, 60000);
}

static int64_t delayed_for_ms(const struct core *core, const struct queue *queue)
{
    int64_t silence_ms = core->now_ms - queue->delayed_at_ms;
    if (!queue->delayed_at_ms ||
        silence_ms > MAX(core->policy->patience.budget_ms, delay_check_ms(core)))
        return 0;
    return queue->delayed_for_ms + MIN(silence_ms, delay_check_ms(core));
}

void preemption_note_delay(struct core *core, struct queue *queue)
{
    queue->delayed_for_ms = delayed_for_ms(core, queue);
    queue->delayed_at_ms = core->now_ms;
    if (queue->delayed_for_ms < core->policy->patience.budget_ms)
        core_wake_by(core, TIMER_REVIEW, core->now_ms + delay_check_ms(core));
}

struct preemption_rules preemption_rules_of(const struct core *core, const struct pod_info *waiting,
                                            const resources_t *request, bool optimistic)
{
    const struct footprint *leader = &waiting->footprint;
    const struct queue *queue = leader->app->queue;
    const struct preemption *policy = &queue->spec.traits.preemption;
    struct preemption_rules rules = {queue,
                                     leader->priority,
                                     pod_info_rare(waiting)->cascade_ms,
                                     .reclaims_at_ms = NEVER,
                                     .charge = request,
                                     .contested = request,
                                     .may_borrow = true};
    if (leader->disruption->never_preempts)
        return rules;
    rules.daemon = leader->disruption->daemon;
    rules.critical = is_critical(leader);
    rules.system = is_system(leader);
    rules.takes_filler = true;
    /* The pod's age outlasts a restart, and the queue's count outlasts pods that give up. */
    rules.budgets_yield_ms =
        MIN(leader->created_ms + policy->delay_ms, core->now_ms - delayed_for_ms(core, queue)) +
        core->policy->patience.budget_ms;
    rules.reach = policy->reach;
    rules.created_ms = leader->created_ms;
    rules.fair = core->policy->fair_sharing;
    if (queue->spec.traits.cohort)
        cohort_rules_add(&rules, map_get(&core->queues.by_path, RECOVERY_QUEUE), optimistic);
    else if (policy->reclaim != RECLAIM_NOTHING)
        rules.reclaims = queue_reclaimable_depths(queue, request, optimistic);
    if ((rules.reclaims || rules.takes_borrowed) &&
        !time_has_come(core, leader->created_ms + policy->delay_ms, &rules.reclaims_at_ms)) {
        rules.reclaims = 0;
        rules.takes_borrowed = false;
    }
    if (rules.reclaims)
        rules.accelerator = accelerator_guarantee_of(core, queue, request);
    return rules;
}

static bool has_priority_below(const struct counts *priorities, int64_t limit)
{
    for (size_t i = 0; i < priorities->capacity; i++) {
        const struct count *entry = &priorities->entries[i];
        if (entry->value && (int32_t)(uintptr_t)entry->key < limit)
            return true;
    }
    return false;
}

bool preemption_reaches_reservations(const struct core *core, const struct preemption_rules *rules)
{
    return has_priority_below(&core->reservation_priorities,
                              rules->critical ? INT64_MAX : rules->priority);
}

bool preemption_reaches_filler(const struct core *core, const struct preemption_rules *rules)
{
    return rules->takes_filler && has_priority_below(&core->priorities, MIN(rules->priority, 0));
}

bool preemption_may_matter(const struct core *core, const struct preemption_rules *rules)
{
    int64_t above = (int64_t)rules->priority + rules->queue->spec.traits.preemption.newer_equal;
    /* Any other claim on borrowed quota begins with victims of lower priority in its own queue. */
    bool has_claim = rules->takes_borrowed &&
                     (rules->fair || rules->queue->spec.traits.preemption.while_borrowing);
    if (rules->critical || rules->reclaims || has_claim ||
        (rules->reach == REACH_ANY_QUEUE && core->has_offsets))
        return core->priorities.size || core->reservation_priorities.size;
    return (rules->reach != REACH_NOWHERE && has_priority_below(&core->priorities, above)) ||
           preemption_reaches_filler(core, rules) || preemption_reaches_reservations(core, rules);
}

bool preemption_may_clear_nodes(const struct core *core, const struct preemption_rules *rules)
{
    struct preemption_rules left = *rules;
    if (rules->queue->spec.traits.cohort)
        cohort_rules_narrow(&left);
    return preemption_may_matter(core, &left);
}

bool reclaim_reaches(enum reclaim reclaim, const struct footprint *victim, int64_t theirs,
                     int64_t ours)
{
    /* Any tenant can give its pods a system priority, so that must not keep what they borrow. */
    return reclaim == RECLAIM_ANY || is_critical(victim) || victim->priority > USER_PRIORITY_MAX ||
           theirs < ours || (theirs == ours && reclaim == RECLAIM_LOWER_OR_EQUAL);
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

/* Two queues are compared at the children of their common ancestor. */
struct sides {
    size_t depth; /* Of those children. */
    int64_t our_priority, their_priority;
    bool fenced;
    bool above, stays_above; /* Their guarantees, before the loss and after it. */
    bool hides_priority;     /* Our side has a priority fence. */
};

static struct sides compare_queues(const struct preemption_rules *rules,
                                   const struct footprint *victim, const resources_t *loss)
{
    const struct queue *ours = rules->queue, *theirs = victim->app->queue;
    struct sides found = {0, rules->priority, victim->priority, false, true, true};
    while (ours != theirs) {
        if (ours->depth >= theirs->depth) {
            found.fenced |= ours->spec.traits.preemption.fence;
            found.hides_priority |= ours->spec.traits.priority_fence;
            found.our_priority = queue_seen_priority(ours, found.our_priority);
            ours = ours->parent;
        } else {
            found.above &= queue_can_spare(theirs, loss);
            found.stays_above &= keeps_guarantee(theirs, loss);
            found.their_priority = queue_seen_priority(theirs, found.their_priority);
            theirs = theirs->parent;
        }
    }
    found.depth = ours->depth + 1;
    return found;
}

/* Whether the victim has an accelerator that our side is guaranteed, and its own is not. */
static bool has_our_accelerator(const struct preemption_rules *rules,
                                const struct footprint *victim, const resources_t *loss,
                                size_t depth)
{
    return rules->accelerator.depth >= depth && resources_get(loss, rules->accelerator.name) > 0 &&
           accelerator_guarantee_depth(victim->app->queue, loss) < depth;
}

static struct ruling judge_between_queues(const struct preemption_rules *rules,
                                          const struct footprint *victim, const resources_t *loss)
{
    struct sides sides = compare_queues(rules, victim, loss);
    if (sides.fenced)
        return PROTECTED_BY(PROTECTION_FENCE);
    bool reclaims = rules->reclaims >> sides.depth & 1, reaches = rules->reach == REACH_ANY_QUEUE;
    bool borrows = reclaims && accelerator_is_borrowed(rules->accelerator, sides.depth, loss);
    sides.above =
        sides.above || (reclaims && has_our_accelerator(rules, victim, loss, sides.depth));
    if (reclaims && !borrows && sides.above &&
        reclaim_reaches(rules->queue->spec.traits.preemption.reclaim, victim, sides.their_priority,
                        sides.our_priority))
        return EVICTED_BY(EVICT_RECLAIM);
    bool lower = sides.their_priority < sides.our_priority;
    if (reaches && sides.stays_above && lower)
        return EVICTED_BY(EVICT_PRIORITY);
    if (!sides.above || (reaches && lower))
        return PROTECTED_BY(PROTECTION_GUARANTEE);
    if (borrows)
        return PROTECTED_BY(PROTECTION_ACCELERATOR);
    if (!reclaims && !reaches)
        return PROTECTED_BY(PROTECTION_POLICY);
    return PROTECTED_BY(sides.hides_priority ? PROTECTION_PRIORITY_FENCE : PROTECTION_PRIORITY);
}

static struct ruling judge_by_policy(const struct preemption_rules *rules,
                                     const struct footprint *victim, const resources_t *loss)
{
    if (rules->queue->spec.traits.cohort)
        return cohort_rules_judge(rules, victim, loss);
    if (victim->app->queue != rules->queue)
        return judge_between_queues(rules, victim, loss);
    if (rules->reach == REACH_NOWHERE)
        return PROTECTED_BY(PROTECTION_POLICY);
    return victim->priority < rules->priority ? EVICTED_BY(EVICT_PRIORITY)
                                              : PROTECTED_BY(PROTECTION_PRIORITY);
}

int64_t preemption_priority_to_beat(const struct preemption_rules *rules,
                                    const struct footprint *victim)
{
    /* Only the policy between queues looks at offsets and fences. */
    if (rules->queue->spec.traits.cohort || !judge_by_policy(rules, victim, charge_of(victim)).rule)
        return victim->priority;
    struct sides sides = compare_queues(rules, victim, charge_of(victim));
    int64_t needed = sides.hides_priority
                         ? INT32_MIN
                         : sides.their_priority - (sides.our_priority - rules->priority);
    return as_pod(victim) ? needed : MAX(needed, victim->priority);
}

static bool yields_to_critical(const struct preemption_rules *rules, const struct footprint *victim,
                               const resources_t *loss)
{
    if (!rules->critical ||
        (as_pod(victim) && victim->priority >= rules->priority + (int64_t)rules->daemon))
        return false;
    const struct queue *theirs = victim->app->queue;
    /* Two DaemonSets of equal priority would evict each other in turn. */
    if (is_critical(victim) && (!rules->system || victim->priority >= rules->priority))
        return false;
    return rules->system || theirs == rules->queue ||
           (!theirs->spec.traits.preemption.exempt &&
            compare_queues(rules, victim, loss).stays_above);
}

static bool yields_as_filler(const struct preemption_rules *rules, const struct footprint *victim,
                             const resources_t *loss)
{
    return rules->takes_filler && victim->priority < MIN(rules->priority, 0) &&
           queue_can_spare(victim->app->queue, loss) && compare_queues(rules, victim, loss).above;
}

/* Room that evictions paid for yields to a higher priority that could evict its holder. Between the
 * queues of a cohort it yields as its holder would. Else that would start only to be evicted, or
 * its queue's running work would go in its place. */
static bool keeps_reserved_room(const struct preemption_rules *rules,
                                const struct footprint *victim)
{
    return purpose_of(victim) == RESERVED_AFTER_EVICTION && victim->priority >= rules->priority &&
           (!rules->queue->spec.traits.cohort || victim->app->queue == rules->queue);
}

/* Such a reclaim only lowers what queues borrow, so it can be part of no circle. */
static bool takes_back_guarantee(const struct preemption_rules *rules,
                                 const struct footprint *victim, const resources_t *loss)
{
    return rules->reclaims >> rules->queue->depth & 1 && !rules->only_filler &&
           judge_by_policy(rules, victim, loss).rule == EVICT_RECLAIM;
}

struct ruling preemption_judge(const struct preemption_rules *rules, const struct footprint *victim,
                               const resources_t *loss)
{
    if (is_system(victim))
        return PROTECTED_BY(PROTECTION_CRITICAL);
    bool has_won = rules->cascade_ms && victim->won_ms >= rules->cascade_ms;
    if ((rules->system || !as_pod(victim) || !has_won) && yields_to_critical(rules, victim, loss))
        return EVICTED_BY(EVICT_CRITICAL);
    if (keeps_reserved_room(rules, victim) && !takes_back_guarantee(rules, victim, loss))
        return PROTECTED_BY(PROTECTION_PRIORITY);
    if (victim->app->queue->spec.traits.preemption.exempt)
        return PROTECTED_BY(PROTECTION_EXEMPT);
    if (has_won && !takes_back_guarantee(rules, victim, loss))
        return PROTECTED_BY(PROTECTION_CASCADE);
    struct ruling ruling =
        rules->only_filler ? PROTECTED_BY(PROTECTION_POLICY) : judge_by_policy(rules, victim, loss);
    if (is_critical(victim))
        return ruling.rule == EVICT_RECLAIM ? ruling : PROTECTED_BY(PROTECTION_CRITICAL);
    return !ruling.rule && yields_as_filler(rules, victim, loss) ? EVICTED_BY(EVICT_PRIORITY)
                                                                 : ruling;
}
