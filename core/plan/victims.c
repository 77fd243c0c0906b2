/* Taking victims in a trial, sparing those who turn out not to be needed, and evicting the rest. */
#include "core/pending/state.h"
#include "core/plan/plan.h"

static bool is_in_gang(const struct pod_info *pod)
{
    return gang_pod_set(pod) && !pod->disruption.leaves_by_ms &&
           (!pod->is_reservation || pod->unit->purpose == RESERVED_SEATS);
}

static int64_t members_left(const struct pod_set *pod_set)
{
    return pod_set->placed + pod_set->succeeded + pod_set->seats - pod_set->taken;
}

static bool would_break_gang(const struct pod_info *pod)
{
    const struct pod_set *pod_set = is_in_gang(pod) ? gang_pod_set(pod) : NULL;
    return pod_set && (pod->app->gang->indivisible || members_left(pod_set) <= pod_set->least);
}

static bool takes_others(const struct pod_info *pod)
{
    if (!would_break_gang(pod))
        return false;
    int64_t members = 0;
    VEC_EACH (pod_set, &pod->app->gang->pod_sets)
        members += pod_set->placed + pod_set->seats;
    return members > 1;
}

static void lift(const struct plan *plan, const struct victim *victim, int sign)
{
    struct pod_info *pod = victim->pod;
    pod_info_lift(plan->core, pod, sign);
    if (plan->aim == AIM_COLLECT)
        return;
    budgets_draw(&plan->core->budgets, pod, sign);
    if (is_in_gang(pod))
        gang_pod_set(pod)->taken += sign;
}

void victims_restore(struct plan *plan, size_t count)
{
    while (plan->victims.count > count)
        lift(plan, &plan->victims.items[--plan->victims.count], -1);
}

void victims_put_back_for_now(struct plan *plan)
{
    VEC_EACH (victim, &plan->victims)
        lift(plan, victim, -1);
}

/* A grace period keeps borrowed quota no longer than a disruption budget can. */
static int64_t longest_grace_ms(const struct core *core)
{
    return MAX(core->budget_patience_ms, LEAVING_SLACK_MS);
}

int64_t victim_grace_ms(const struct core *core, const struct victim *victim)
{
    int64_t asked_ms = victim->pod->disruption.grace_ms;
    if (victim->pod->terminating)
        asked_ms = victim->pod->disruption.leaves_by_ms - core->now_ms;
    return victim->rule == EVICT_RECLAIM ? MIN(asked_ms, longest_grace_ms(core)) : asked_ms;
}

bool victim_lingers(const struct plan *plan, const struct pod_info *pod)
{
    const struct core *core = plan->core;
    if (!plan->leader || !pod->app || !pod->terminating ||
        (plan->aim != AIM_AWAIT && plan->aim != AIM_PREEMPT) ||
        pod->disruption.leaves_by_ms <=
            core->now_ms + longest_grace_ms(core) + 2 * LEAVING_SLACK_MS)
        return false;
    const struct queue *ours = plan->leader->app->queue;
    return ours != pod->app->queue && ours->spec.traits.preemption.reclaim != RECLAIM_NOTHING &&
           queue_has_guarantee(ours);
}

static struct ruling judge(const struct plan *plan, const struct pod_info *pod)
{
    return preemption_judge(&plan->rules, pod, requirements_charge(pod->requirements));
}

/* Waiting helps only with a pod that ends by itself, or that may be evicted in the end. */
static bool may_be_waited_for(const struct plan *plan, const struct pod_info *pod)
{
    if (pod->is_reservation || pod_info_is_critical(pod))
        return false;
    if (pod->terminating)
        return plan_may_count_on(plan, pod);
    return !pod->disruption.never_ends ||
           (pod->app && judge(plan, pod).rule && budgets_allow(&plan->core->budgets, pod));
}

static bool could_be_victim(const struct plan *plan, const struct pod_info *pod)
{
    if (pod->lifted || (!plan->leader && pod_info_is_critical(pod)))
        return false;
    if (plan->aim == AIM_COLLECT)
        return may_be_waited_for(plan, pod);
    if (pod->disruption.leaves_by_ms && !victim_lingers(plan, pod))
        return false;
    bool own_gang = unit_is_gang(plan->unit) && pod->app == plan->unit->app;
    return pod->app && !own_gang && (pod->is_reservation || pod->disruption.evictable);
}

static void gather_unit(const struct plan *plan, struct pod_info *pod, pods_t *batch)
{
    /* A DaemonSet pod takes a seat without ending the gang, which then seeks another. */
    if (would_break_gang(pod) && !(pod->is_reservation && plan->rules.critical)) {
        LIST_EACH (member, &pod->app->placed, struct pod_info, in_app) {
            if (is_in_gang(member) && !member->lifted && !member->disruption.leaves_by_ms)
                VEC_PUSH(batch, member);
        }
    } else if (pod->is_reservation && !is_in_gang(pod)) {
        VEC_EACH (reservation, &pod->unit->reservations)
            VEC_PUSH(batch, *reservation);
    } else {
        VEC_PUSH(batch, pod);
    }
}

static bool may_break_budget(struct plan *plan, enum eviction_rule rule)
{
    plan->met_budget |= rule == EVICT_RECLAIM;
    return rule == EVICT_RECLAIM && plan->breaks_budgets;
}

static bool take_unit(struct plan *plan, const pods_t *batch)
{
    SCOPED(resources_clear) resources_t loss = {0};
    VEC_EACH (pod, batch)
        resources_add(&loss, requirements_charge((*pod)->requirements), 1);
    enum eviction_rule rule = EVICT_OVER_MAX;
    VEC_EACH (pod, batch) {
        if (!could_be_victim(plan, *pod))
            return false;
        if (plan->leader && !(rule = preemption_judge(&plan->rules, *pod, &loss).rule))
            return false;
    }
    size_t before = plan->victims.count;
    plan->batches++;
    VEC_EACH (pod, batch) {
        bool breaks_budget = !budgets_allow(&plan->core->budgets, *pod);
        if (breaks_budget && !may_break_budget(plan, rule)) {
            victims_restore(plan, before);
            return false;
        }
        VEC_PUSH(&plan->victims, {*pod, rule, plan->batches, breaks_budget, batch->count > 1});
        lift(plan, &plan->victims.items[plan->victims.count - 1], 1);
    }
    return true;
}

bool victims_take(struct plan *plan, struct pod_info *pod)
{
    if (pod->lifted)
        return false;
    if (plan->aim == AIM_COLLECT) {
        VEC_PUSH(&plan->victims, {pod, EVICT_NEVER, ++plan->batches});
        pod_info_lift(plan->core, pod, 1);
        return true;
    }
    pods_t batch = {0};
    gather_unit(plan, pod, &batch);
    bool taken = take_unit(plan, &batch);
    VEC_CLEAR(&batch);
    return taken;
}

/* Once a gang is short of its minimum, all of it goes. */
static bool leaves_gang_short(const struct pod_info *returned)
{
    if (!is_in_gang(returned) || returned->is_reservation)
        return false;
    VEC_EACH (pod_set, &returned->app->gang->pod_sets) {
        if (pod_set->taken && members_left(pod_set) < pod_set->least)
            return true;
    }
    return false;
}

void victims_reprieve(struct plan *plan, size_t count,
                      bool (*works)(struct plan *plan, const struct pod_info *returned,
                                    void *context),
                      void *context)
{
    /* From the last taken, who is the most valuable or the least useful. */
    for (size_t end = plan->victims.count, start = end; end > count; end = start) {
        struct victim *victims = plan->victims.items;
        while (start > count && victims[start - 1].batch == victims[end - 1].batch)
            start--;
        bool spared = true;
        for (size_t i = start; i < end; i++)
            lift(plan, &victims[i], -1);
        for (size_t i = start; spared && i < end; i++)
            spared = !leaves_gang_short(victims[i].pod) && works(plan, victims[i].pod, context);
        for (size_t i = start; !spared && i < end; i++)
            lift(plan, &victims[i], 1);
        if (spared) {
            memmove(&victims[start], &victims[end], (plan->victims.count - end) * sizeof *victims);
            plan->victims.count -= end - start;
        }
    }
}

void candidates_offer(candidates_t *candidates, const struct plan *plan, struct pod_info *pod,
                      const resources_t *short_of)
{
    plan->core->work += WORK_TO_JUDGE;
    if (!could_be_victim(plan, pod))
        return;
    if (plan->aim == AIM_PREEMPT && plan->leader && !judge(plan, pod).rule)
        return;
    double use = 0;
    VEC_EACH (lack, short_of) {
        amount_t freed = resources_get(requirements_charge(pod->requirements), lack->name);
        use += amount_to_double(MIN(freed, lack->amount)) / amount_to_double(lack->amount);
    }
    bool evicts = plan->aim != AIM_COLLECT;
    VEC_PUSH(candidates, {pod, use, evicts && would_break_gang(pod),
                          plan->breaks_budgets && !budgets_allow(&plan->core->budgets, pod),
                          evicts && takes_others(pod)});
}

void candidates_gather(candidates_t *candidates, const struct plan *plan,
                       const struct queue *subtree, const resources_t *short_of)
{
    LIST_EACH (app, &subtree->apps, struct app, in_queue) {
        LIST_EACH (pod, &app->placed, struct pod_info, in_app)
            candidates_offer(candidates, plan, pod, short_of);
    }
    ORDERED_EACH (child, &subtree->children, struct queue, sibling)
        candidates_gather(candidates, plan, child, short_of);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int orders[] = {
        COMPARE(b->pod->is_reservation && !b->breaks_gang,
                a->pod->is_reservation && !a->breaks_gang),
        COMPARE(b->pod->terminating, a->pod->terminating),
        COMPARE(a->breaks_budget, b->breaks_budget),
        COMPARE(a->pod->disruption.goes_last, b->pod->disruption.goes_last),
        COMPARE(a->pod->priority, b->pod->priority),
        COMPARE(a->takes_others, b->takes_others),
        COMPARE(b->use, a->use),
        COMPARE(b->pod->created_ms, a->pod->created_ms),
    };
    for (size_t i = 0; i < ARRAY_COUNT(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    int order = strcmp(b->pod->name, a->pod->name);
    return order ? order : COMPARE(b->pod->serial, a->pod->serial);
}

void candidates_sort(candidates_t *candidates)
{
    VEC_SORT(candidates, compare_candidates);
}

void candidates_clear(candidates_t *candidates)
{
    VEC_CLEAR(candidates);
}

/* A user's or group's limit is waited out, but for the filler that it pays for. */
static bool may_relieve(const struct account *account, const struct pod_info *victim)
{
    bool is_charged = false;
    VEC_EACH (own, &victim->app->chain->accounts)
        is_charged |= *own == account;
    return account->kind == ACCOUNT_QUEUE || (is_charged && victim->priority < 0);
}

bool victims_for_quota(struct plan *plan)
{
    const struct app *app = plan->leader->app;
    struct refusal *refusal = &plan->refusal;
    while (!account_admits(app, &plan->request, refusal)) {
        /* A count of applications is waited out. */
        const struct account *account = refusal->account;
        atom_t resource = refusal->resource;
        amount_t allowed = resource ? resources_get(&account->quota->max, resource) -
                                          resources_get(&plan->request, resource)
                                    : -1;
        if (allowed < 0 ||
            (account->kind != ACCOUNT_QUEUE && !preemption_reach_filler(plan->core, &plan->rules)))
            return false;
        SCOPED(resources_clear) resources_t short_of = {0};
        SCOPED(candidates_clear) candidates_t candidates = {0};
        resources_set(&short_of, resource, account_charged(account, resource) - allowed);
        candidates_gather(&candidates, plan, account->queue, &short_of);
        candidates_sort(&candidates);
        bool blocks = true;
        for (size_t i = 0; blocks && i < candidates.count; i++) {
            struct pod_info *pod = candidates.items[i].pod;
            if (candidates.items[i].use > 0 && may_relieve(account, pod) && victims_take(plan, pod))
                blocks = !account_admits(app, &plan->request, refusal) &&
                         refusal->account == account && refusal->resource == resource;
        }
        if (blocks)
            return false;
    }
    return true;
}

static void evict(const struct plan *plan, const struct victim *victim)
{
    struct core *core = plan->core;
    struct action action = {.beneficiary = plan->leader ? plan->leader->owner : NULL,
                            .rule = victim->rule};
    if (victim->rule == EVICT_RECLAIM) {
        int64_t grace_ms = victim_grace_ms(core, victim);
        action.grace_ms =
            victim->pod->terminating || grace_ms < victim->pod->disruption.grace_ms ? grace_ms : 0;
        action.overrides_budget = plan->rules.budgets_yield_ms <= core->now_ms;
    }
    pod_info_evict(core, victim->pod, &action);
}

void victims_evict(const struct plan *plan)
{
    struct core *core = plan->core;
    /* A party's holds are all victims or none, and go with the last of them. */
    for (size_t i = 0; i < plan->victims.count; i++) {
        const struct victim *victim = &plan->victims.items[i];
        struct scheduling_unit *holder = victim->pod->is_reservation ? victim->pod->unit : NULL;
        if (!holder)
            evict(plan, victim);
        else if (holder->reservations.count > 1 || holder->purpose == RESERVED_SEATS)
            unit_drop_reservation(core, victim->pod);
        else
            unit_disband(core, holder);
    }
}
