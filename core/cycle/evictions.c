/* Evictions that no pod waits for: down to a max, out of a drained queue, or of a stuck gang. */
#include "core/cycle/attempt.h"

/* Ends the trial, and evicts the victims that it found. */
static bool carry_out(const struct plan *plan)
{
    undo_to(plan->core, 0);
    plan_evict(plan);
    return plan->victims.count > 0;
}

struct excess {
    const struct queue *queue;
    resources_t amounts;
};

static bool find_excess(struct excess *excess)
{
    resources_clear(&excess->amounts);
    VEC_EACH (max, &excess->queue->spec.quota.max) {
        amount_t over = resources_get(&excess->queue->account.usage, max->name) - max->amount;
        if (over > 0)
            resources_set(&excess->amounts, max->name, over);
    }
    return excess->amounts.count > 0;
}

static bool lowers_excess(const struct victim_search *search, const struct candidate *candidate)
{
    const struct footprint *pod = candidate->footprint;
    return candidate->use > 0 && as_pod(pod) &&
           (pod->app->queue == ((const struct excess *)search->context)->queue ||
            queue_can_spare(pod->app->queue, charge_of(pod)));
}

static bool falls_below_max(const struct victim_search *search)
{
    const struct excess *excess = search->context;
    return VEC_ANY(over, &excess->amounts,
                   resources_get(&excess->queue->account.usage, over->name) <
                       resources_get(&excess->queue->spec.quota.max, over->name));
}

/* No pod waits for their room, so even those that are overdue are as good as gone. */
static void set_aside_stopping(struct core *core)
{
    LIST_EACH (each, &core->leaving, struct pod_info_rare, leaving)
        try_remove(core, &each->pod->footprint, REMOVE_DISRUPTED);
}

static bool trim(struct core *core, struct queue *queue)
{
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_PREEMPT);
    plan.rule = EVICT_OVER_MAX;
    SCOPED_VEC candidates_t candidates = {0};
    struct excess excess = {queue};
    bool is_over = find_excess(&excess);
    if (!is_over || !queue->over_max_since_ms)
        queue->over_max_since_ms = is_over ? core->now_ms : 0;
    if (is_over && core_wait_until(core, queue->over_max_since_ms +
                                             queue->spec.traits.preemption.trim_delay_ms)) {
        set_aside_stopping(core);
        find_excess(&excess);
        candidates_gather(&candidates, &plan, queue, &excess.amounts);
        candidates_sort(&candidates);
        victims_find(&(struct victim_search){&plan, &candidates, .may_help = lowers_excess,
                                             .overshoots = falls_below_max, .context = &excess});
    }
    resources_clear(&excess.amounts);
    bool acted = carry_out(&plan);
    plan_set_timers(&plan);
    return acted;
}

static bool evict_unwanted(struct core *core)
{
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_PREEMPT);
    plan.rule = EVICT_UNWANTED;
    SCOPED_VEC candidates_t candidates = {0};
    LIST_EACH (each, &core->unwanted, struct pod_info_rare, leaving)
        VEC_PUSH(&candidates, {&each->pod->footprint});
    plan_set_aside(&plan);
    victims_find(&(struct victim_search){&plan, &candidates});
    return carry_out(&plan);
}

bool evict_excess(struct core *core)
{
    bool acted = core->unwanted.count && evict_unwanted(core);
    LIST_EACH (queue, &core->queues.trimmed, struct queue, trimmed)
        acted |= trim(core, queue);
    return acted;
}

static bool is_stuck(struct core *core, const struct workload *gang)
{
    const struct footprint *leader = &gang->unit.leader->footprint,
                           *unbindable = unit_unbindable_member(&gang->unit);
    /* One of the members that it started with cannot be bound, so it never really started. */
    if (unbindable && unbindable->disruption->real_created_ms <= gang_progress(gang)->started_ms &&
        core->now_ms < gang_progress(gang)->started_ms + gang->patience_ms)
        return true;
    int64_t since_ms = MAX(gang_progress(gang)->started_ms,
                           MAX(leader->created_ms, leader->disruption->real_created_ms));
    return core->policy->patience.gang_recovery_ms &&
           core_wait_until(core, since_ms + core->policy->patience.gang_recovery_ms);
}

/* A member that is still there after its turn is protected, and then nobody goes. */
static bool all_before_went(const struct victim_search *search, const struct candidate *member)
{
    return member == search->candidates->items || member[-1].footprint->is_removed;
}

bool evict_stuck_gang(struct core *core, struct workload *gang)
{
    if (!is_stuck(core, gang))
        return false;
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_PREEMPT);
    plan.rule = EVICT_PARTIAL_GANG;
    SCOPED_VEC candidates_t members = {0};
    EACH_PLACED (member, gang->unit.app) {
        if (pod_set_of(member) && !member->disruption->leaves_by_ms)
            VEC_PUSH(&members, {member});
    }
    victims_find(&(struct victim_search){&plan, &members, .may_help = all_before_went});
    if (!VEC_ALL(member, &members, member->footprint->is_removed))
        plan.victims.count = 0;
    return carry_out(&plan);
}
