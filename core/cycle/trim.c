/* Evictions that are for nobody: down to a lowered max, and out of a queue that is drained. */
#include "core/cycle/attempt.h"

#include "core/plan/plan.h"

static void find_excess(const struct queue *queue, resources_t *excess)
{
    resources_clear(excess);
    VEC_EACH (max, &queue->spec.quota.max) {
        amount_t over = resources_get(&queue->account.usage, max->name) - max->amount;
        if (over > 0)
            resources_set(excess, max->name, over);
    }
}

/* A pod goes only if the queue does not fall below its max by that. */
static bool stays_at_max(const struct queue *queue, const resources_t *excess)
{
    VEC_EACH (over, excess) {
        if (resources_get(&queue->account.usage, over->name) <
            resources_get(&queue->spec.quota.max, over->name))
            return false;
    }
    return true;
}

static bool trim(struct core *core, struct queue *queue)
{
    SCOPED(plan_clear) struct plan plan = {.core = core, .aim = AIM_PREEMPT};
    SCOPED(resources_clear) resources_t excess = {0};
    find_excess(queue, &excess);
    if (!excess.count || !queue->over_max_since_ms)
        queue->over_max_since_ms = excess.count ? core->now_ms : 0;
    if (!excess.count || !core_has_come(core, queue->over_max_since_ms +
                                                  queue->spec.traits.preemption.trim_delay_ms))
        return false;
    plan_set_aside(&plan);
    find_excess(queue, &excess);
    SCOPED(candidates_clear) candidates_t candidates = {0};
    candidates_gather(&candidates, &plan, queue, &excess);
    candidates_sort(&candidates);
    VEC_EACH (candidate, &candidates) {
        struct pod_info *pod = candidate->pod;
        size_t before = plan.victims.count;
        bool spareable = pod->app->queue == queue ||
                         queue_can_spare(pod->app->queue, requirements_charge(pod->requirements));
        if (candidate->use > 0 && !pod->is_reservation && spareable && victims_take(&plan, pod) &&
            !stays_at_max(queue, &excess))
            victims_restore(&plan, before);
    }
    victims_put_back_for_now(&plan);
    plan_bring_back(&plan);
    victims_evict(&plan);
    return plan.victims.count > 0;
}

static bool evict_unwanted(struct core *core)
{
    SCOPED(plan_clear) struct plan plan = {.core = core, .aim = AIM_PREEMPT};
    plan_set_aside(&plan);
    LIST_EACH (pod, &core->unwanted, struct pod_info, leaving)
        victims_take(&plan, pod);
    victims_put_back_for_now(&plan);
    plan_bring_back(&plan);
    VEC_EACH (victim, &plan.victims)
        victim->rule = EVICT_UNWANTED;
    victims_evict(&plan);
    return plan.victims.count > 0;
}

bool attempt_trim(struct core *core)
{
    bool acted = core->unwanted.count && evict_unwanted(core);
    LIST_EACH (queue, &core->queues.trimmed, struct queue, trimmed)
        acted |= trim(core, queue);
    return acted;
}
