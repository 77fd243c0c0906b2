/* Nothing is preempted unless that lets work with a better right start. Each plan is judged just
 * before it is carried out. */
#include "core/plan/plan.h"
#include "tests/sim/audit_decision.h"
#include "tests/sim/reference.h"
#include "tests/sim/violation.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
__typeof__(plan_commit) __real_plan_commit, __wrap_plan_commit;

static size_t victims_seen;

size_t audit_victims_seen(void)
{
    return victims_seen;
}

/* Whether the queue is guaranteed some of what the victim uses, and has no more than that. */
static bool is_guaranteed(const struct core *core, const struct footprint *victim)
{
    const struct queue *queue = victim->app->queue;
    SCOPED(resources_clear) resources_t usage = {0};
    reference_add_usage(core, &(struct payer){queue, ACCOUNT_QUEUE}, WITH_RESERVATIONS, &usage);
    bool has_guarantee = false;
    VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
        if (resources_get(&usage, guarantee->name) > guarantee->amount)
            return false;
        has_guarantee |= resources_get(charge_of(victim), guarantee->name) > 0;
    }
    return has_guarantee;
}

static void judge_right(const struct plan *plan, const struct footprint *victim)
{
    const struct footprint *winner = &plan->leader->footprint;
    const struct queue *ours = winner->app->queue;
    if (victim->app->queue != ours) {
        if (!is_system(winner) && is_guaranteed(plan->core, victim))
            violation("%s is preempted within its queue's guarantee", victim->name);
    } else if (!is_critical(winner) &&
               victim->priority >= winner->priority + ours->spec.traits.preemption.newer_equal) {
        violation("%s is preempted for %s, which has no better right", victim->name, winner->name);
    }
}

static bool needs_only_room(const struct footprint *pod)
{
    return !pod->storage && !pod->requirements->claims && !pod->requirements->pod_rules.count &&
           !pod->requirements->ports.count;
}

/* Otherwise a victim may be needed for more than its room and quota, or go with others. */
static bool is_plain(const struct plan *plan, const struct victim *victim)
{
    const struct footprint *pod = victim->footprint;
    return !plan->core->advances.all.count && !plan_needs_no_nodes(plan) &&
           !plan->rules.queue->spec.traits.cohort && !pod->app->gang && as_pod(pod) &&
           !pod->requirements->pod_rules.count &&
           VEC_ALL(member, &plan->members, needs_only_room(member->pod));
}

static bool fits_beside(const struct plan *plan, const struct victim *spared)
{
    struct core *core = plan->core;
    size_t mark = undo_mark(core);
    VEC_EACH (other, &plan->victims) {
        if (other != spared)
            try_remove(core, other->footprint, REMOVE_ONLY);
    }
    bool fits = account_admits(plan->leader->footprint.app, &plan->request, NULL);
    VEC_EACH (member, &plan->members) {
        const resources_t *request = &member->shape->requirements->request;
        fits &= VEC_ALL(each, request, each->amount <= node_free_amount(member->node, each->name));
        try_charge_node(core, member->node, request);
    }
    undo_to(core, mark);
    return fits;
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
void __wrap_plan_commit(struct plan *plan)
{
    victims_seen += plan->victims.count;
    VEC_EACH (victim, &plan->victims) {
        judge_right(plan, victim->footprint);
        if (is_plain(plan, victim) && fits_beside(plan, victim))
            violation("%s is preempted needlessly", victim->footprint->name);
    }
    __real_plan_commit(plan);
}
