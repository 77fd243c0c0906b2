#include "core/plan/plan.h"

#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/pending/strict.h"
#include "core/plan/move.h"
#include "core/quota/cohort.h"

/* Our own evictions are not yet in the budgets that the cluster reports. */
static void put_aside(struct core *core, struct pod_info *pod, int sign)
{
    pod_info_lift(core, pod, sign);
    budgets_draw(&core->budgets, pod, sign);
}

void plan_bring_back(struct plan *plan)
{
    VEC_EACH (pod, &plan->set_aside)
        put_aside(plan->core, *pod, -1);
    plan->set_aside.count = 0;
}

/* Its room will be held for the pod that comes in its place. */
static bool will_be_replaced(const struct pod_info *pod)
{
    if (!pod->disruption.is_deleted || !pod->app)
        return false;
    const struct pod_set *pod_set = gang_pod_set(pod);
    if (pod_set)
        return pod_set_lacking(pod_set) && gang_has_foothold(pod->app->gang);
    return pod->service && !pod->app->gang && pod->service->placed < pod->disruption.replicas;
}

bool plan_may_count_on(const struct plan *plan, const struct pod_info *leaving)
{
    const struct pod_info *leader = plan->leader;
    /* A nominee's own victims look deleted after a restart. */
    if (!leader || plan->aim == AIM_AWAIT || !will_be_replaced(leaving) ||
        (leaving->service ? leaving->service == leader->service : leaving->app == leader->app))
        return true;
    struct preemption_rules rules = preemption_of(plan->core, leader, &plan->request, false);
    return preemption_judge(&rules, leaving, requirements_charge(leaving->requirements)).rule !=
           EVICT_NEVER;
}

void plan_set_aside(struct plan *plan)
{
    struct core *core = plan->core;
    for (size_t i = 0; plan->unit && i < plan->unit->reservations.count; i++)
        VEC_PUSH(&plan->set_aside, plan->unit->reservations.items[i]);
    if (plan->leader && plan->leader->vacancy) {
        vacancy_find_reservations(plan->leader->vacancy, &plan->set_aside);
        vacancy_find_collectors(plan->leader->vacancy, &plan->set_aside);
    }
    LIST_EACH (nominee, &core->nominees, struct pod_info, in_app) {
        if (plan->leader && nominee->priority < plan->leader->priority)
            VEC_PUSH(&plan->set_aside, nominee);
    }
    if (plan->aim != AIM_START) {
        LIST_EACH (pod, &core->leaving, struct pod_info, leaving) {
            if (pod->disruption.leaves_by_ms > core->now_ms && !victim_lingers(plan, pod) &&
                plan_may_count_on(plan, pod))
                VEC_PUSH(&plan->set_aside, pod);
        }
    }
    VEC_EACH (pod, &plan->set_aside)
        put_aside(core, *pod, 1);
}

struct node *plan_promised_node(const struct plan *plan, const struct place *place)
{
    const struct pod_info *pod = place->pod;
    if (place->is_seat)
        return NULL;
    if (pod->counterpart)
        return pod->counterpart->node;
    return pod->nominated ? map_get(&plan->core->nodes.by_name, pod->nominated) : NULL;
}

static bool still_works(struct plan *plan, const struct pod_info *returned, void *context UNUSED)
{
    struct app *app = plan->places.items[0].pod->app;
    account_charge(app, &plan->request, -1);
    bool has_quota = victims_free_enough_quota(plan);
    account_charge(app, &plan->request, 1);
    if (!has_quota)
        return false;
    /* Members that share a volume would each find it attached by another, so they stay off. */
    VEC(struct pod_info *) lifted = {0};
    bool works = true;
    for (size_t i = plan->places.count; works && i-- > 0;) {
        const struct place *place = &plan->places.items[i];
        if (place->node != returned->node && !place->shape->is_cross_node)
            continue;
        pod_info_weigh(plan->core, place->body, -1);
        works = place_fits(plan, place, place->node);
        if (place->body->storage)
            VEC_PUSH(&lifted, place->body);
        else
            pod_info_weigh(plan->core, place->body, 1);
    }
    VEC_EACH (body, &lifted)
        pod_info_weigh(plan->core, *body, 1);
    VEC_CLEAR(&lifted);
    return works;
}

/* Outfits share it, but each must be enough for an ordinary gang. */
enum { TRIAL_BUDGET = 2 * PASS_BUDGET, TRIAL_BUDGET_LEAST = TRIAL_BUDGET / 16 };

bool plan_has_budget(const struct plan *plan)
{
    return plan->core->work < plan->work_limit;
}

bool plan_try(struct plan *plan, enum aim aim)
{
    struct core *core = plan->core;
    plan->aim = aim;
    plan->victims.count = 0;
    moves_drop(plan);
    plan->refusal = (struct refusal){0};
    plan_set_aside(plan);
    /* Standing each member once is not a search. */
    plan->work_limit = core->work + MAX(TRIAL_BUDGET / plan->outfits, TRIAL_BUDGET_LEAST) +
                       (uint64_t)plan->places.count * WORK_TO_TRY;
    if (aim >= AIM_PREEMPT)
        plan->rules = preemption_of(core, plan->leader, &plan->request, false);
    bool works = aim != AIM_PREEMPT || preemption_may_matter(core, &plan->rules);
    const struct pod_info *first = plan->leader ? plan->leader : plan->places.items[0].pod;
    const struct queue *queue = first->app->queue;
    if (works && !strict_admits(first, &plan->request, &plan->refusal))
        works = aim == AIM_PREEMPT && !plan->refusal.claimed &&
                (queue->spec.traits.cohort ? victims_for_cohort(plan) : victims_for_quota(plan));
    plan->height = works ? cohort_height(queue, &plan->request) : 0;
    bool has_quota = works;
    works = has_quota && places_find_nodes(plan);
    plan->lacks_only_nodes = has_quota && !works;
    if (works && aim == AIM_PREEMPT) {
        victims_reprieve(plan, 0, still_works, NULL);
        works = victims_are_fair(plan);
    }

    if (works && plan->moves.count && !(works = moves_are_worth_it(plan)))
        plan->costs_too_much = true;
    places_withdraw(plan);
    victims_put_back_for_now(plan);
    moves_put_back_for_now(plan);
    if (!works)
        moves_drop(plan);
    if (!works || aim != AIM_PREEMPT)
        plan->victims.count = 0;
    plan_bring_back(plan);
    return works;
}
