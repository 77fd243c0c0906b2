/* Taking victims in a trial, sparing those who turn out not to be needed, and evicting the rest. */
#include "core/pending/state.h"
#include "core/plan/plan.h"

static bool is_in_gang(const struct ask *ask)
{
    return gang_role(ask) && !ask->conduct.leaves_by_ms &&
           (!ask->is_hold || ask->party->holding == HOLDING_SEATS);
}

static int64_t members_left(const struct role *role)
{
    return role->placed + role->succeeded + role->seats - role->taken;
}

static bool would_break_gang(const struct ask *ask)
{
    const struct role *role = is_in_gang(ask) ? gang_role(ask) : NULL;
    return role && (ask->app->gang->indivisible || members_left(role) <= role->least);
}

static bool takes_others(const struct ask *ask)
{
    if (!would_break_gang(ask))
        return false;
    int64_t members = 0;
    VEC_EACH (role, &ask->app->gang->roles)
        members += role->placed + role->seats;
    return members > 1;
}

static void lift(const struct plan *plan, const struct victim *victim, int sign)
{
    struct ask *ask = victim->ask;
    ask_lift(plan->core, ask, sign);
    if (plan->aim == AIM_COLLECT)
        return;
    budgets_draw(&plan->core->budgets, ask, sign);
    if (is_in_gang(ask))
        gang_role(ask)->taken += sign;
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
    int64_t asked_ms = victim->ask->conduct.grace_ms;
    if (victim->ask->terminating)
        asked_ms = victim->ask->conduct.leaves_by_ms - core->now_ms;
    return victim->rule == EVICT_RECLAIM ? MIN(asked_ms, longest_grace_ms(core)) : asked_ms;
}

bool victim_lingers(const struct plan *plan, const struct ask *ask)
{
    const struct core *core = plan->core;
    if (!plan->leader || !ask->app || !ask->terminating ||
        (plan->aim != AIM_AWAIT && plan->aim != AIM_PREEMPT) ||
        ask->conduct.leaves_by_ms <= core->now_ms + longest_grace_ms(core) + 2 * LEAVING_SLACK_MS)
        return false;
    const struct queue *ours = plan->leader->app->queue;
    return ours != ask->app->queue && ours->spec.traits.preemption.reclaim != RECLAIM_NOTHING &&
           queue_has_guarantee(ours);
}

static struct ruling judge(const struct plan *plan, const struct ask *ask)
{
    return rights_judge(&plan->rights, ask, needs_charge(ask->needs));
}

/* Waiting helps only with a pod that ends by itself, or that may be evicted in the end. */
static bool may_be_waited_for(const struct plan *plan, const struct ask *ask)
{
    if (ask->is_hold || ask_is_critical(ask))
        return false;
    if (ask->terminating)
        return plan_may_count_on(plan, ask);
    return !ask->conduct.never_ends ||
           (ask->app && judge(plan, ask).rule && budgets_allow(&plan->core->budgets, ask));
}

static bool could_be_victim(const struct plan *plan, const struct ask *ask)
{
    if (ask->lifted || (!plan->leader && ask_is_critical(ask)))
        return false;
    if (plan->aim == AIM_COLLECT)
        return may_be_waited_for(plan, ask);
    if (ask->conduct.leaves_by_ms && !victim_lingers(plan, ask))
        return false;
    bool own_gang = party_is_gang(plan->party) && ask->app == plan->party->app;
    return ask->app && !own_gang && (ask->is_hold || ask->conduct.evictable);
}

static void gather_unit(const struct plan *plan, struct ask *ask, asks_t *unit)
{
    /* A DaemonSet pod takes a seat without ending the gang, which then seeks another. */
    if (would_break_gang(ask) && !(ask->is_hold && plan->rights.critical)) {
        LIST_EACH (member, &ask->app->placed, struct ask, in_app) {
            if (is_in_gang(member) && !member->lifted && !member->conduct.leaves_by_ms)
                VEC_PUSH(unit, member);
        }
    } else if (ask->is_hold && !is_in_gang(ask)) {
        VEC_EACH (hold, &ask->party->holds)
            VEC_PUSH(unit, *hold);
    } else {
        VEC_PUSH(unit, ask);
    }
}

static bool may_break_budget(struct plan *plan, enum eviction_rule rule)
{
    plan->met_budget |= rule == EVICT_RECLAIM;
    return rule == EVICT_RECLAIM && plan->breaks_budgets;
}

static bool take_unit(struct plan *plan, const asks_t *unit)
{
    SCOPED(resources_clear) resources_t loss = {0};
    VEC_EACH (ask, unit)
        resources_add(&loss, needs_charge((*ask)->needs), 1);
    enum eviction_rule rule = EVICT_OVER_MAX;
    VEC_EACH (ask, unit) {
        if (!could_be_victim(plan, *ask))
            return false;
        if (plan->leader && !(rule = rights_judge(&plan->rights, *ask, &loss).rule))
            return false;
    }
    size_t before = plan->victims.count;
    plan->units++;
    VEC_EACH (ask, unit) {
        bool breaks_budget = !budgets_allow(&plan->core->budgets, *ask);
        if (breaks_budget && !may_break_budget(plan, rule)) {
            victims_restore(plan, before);
            return false;
        }
        VEC_PUSH(&plan->victims, {*ask, rule, plan->units, breaks_budget, unit->count > 1});
        lift(plan, &plan->victims.items[plan->victims.count - 1], 1);
    }
    return true;
}

bool victims_take(struct plan *plan, struct ask *ask)
{
    if (ask->lifted)
        return false;
    if (plan->aim == AIM_COLLECT) {
        VEC_PUSH(&plan->victims, {ask, EVICT_NEVER, ++plan->units});
        ask_lift(plan->core, ask, 1);
        return true;
    }
    asks_t unit = {0};
    gather_unit(plan, ask, &unit);
    bool taken = take_unit(plan, &unit);
    VEC_CLEAR(&unit);
    return taken;
}

/* Once a gang is short of its minimum, all of it goes. */
static bool leaves_gang_short(const struct ask *returned)
{
    if (!is_in_gang(returned) || returned->is_hold)
        return false;
    VEC_EACH (role, &returned->app->gang->roles) {
        if (role->taken && members_left(role) < role->least)
            return true;
    }
    return false;
}

void victims_reprieve(struct plan *plan, size_t count,
                      bool (*works)(struct plan *plan, const struct ask *returned, void *context),
                      void *context)
{
    /* From the last taken, who is the most valuable or the least useful. */
    for (size_t end = plan->victims.count, start = end; end > count; end = start) {
        struct victim *victims = plan->victims.items;
        while (start > count && victims[start - 1].unit == victims[end - 1].unit)
            start--;
        bool spared = true;
        for (size_t i = start; i < end; i++)
            lift(plan, &victims[i], -1);
        for (size_t i = start; spared && i < end; i++)
            spared = !leaves_gang_short(victims[i].ask) && works(plan, victims[i].ask, context);
        for (size_t i = start; !spared && i < end; i++)
            lift(plan, &victims[i], 1);
        if (spared) {
            memmove(&victims[start], &victims[end], (plan->victims.count - end) * sizeof *victims);
            plan->victims.count -= end - start;
        }
    }
}

void candidates_offer(candidates_t *candidates, const struct plan *plan, struct ask *ask,
                      const resources_t *short_of)
{
    plan->core->work += WORK_TO_JUDGE;
    if (!could_be_victim(plan, ask))
        return;
    if (plan->aim == AIM_PREEMPT && plan->leader && !judge(plan, ask).rule)
        return;
    double use = 0;
    VEC_EACH (lack, short_of) {
        amount_t freed = resources_get(needs_charge(ask->needs), lack->name);
        use += amount_to_double(MIN(freed, lack->amount)) / amount_to_double(lack->amount);
    }
    bool evicts = plan->aim != AIM_COLLECT;
    VEC_PUSH(candidates, {ask, use, evicts && would_break_gang(ask),
                          plan->breaks_budgets && !budgets_allow(&plan->core->budgets, ask),
                          evicts && takes_others(ask)});
}

void candidates_gather(candidates_t *candidates, const struct plan *plan,
                       const struct queue *subtree, const resources_t *short_of)
{
    LIST_EACH (app, &subtree->apps, struct app, in_queue) {
        LIST_EACH (ask, &app->placed, struct ask, in_app)
            candidates_offer(candidates, plan, ask, short_of);
    }
    ORDERED_EACH (child, &subtree->children, struct queue, sibling)
        candidates_gather(candidates, plan, child, short_of);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int orders[] = {
        COMPARE(b->ask->is_hold && !b->breaks_gang, a->ask->is_hold && !a->breaks_gang),
        COMPARE(b->ask->terminating, a->ask->terminating),
        COMPARE(a->breaks_budget, b->breaks_budget),
        COMPARE(a->ask->conduct.goes_last, b->ask->conduct.goes_last),
        COMPARE(a->ask->priority, b->ask->priority),
        COMPARE(a->takes_others, b->takes_others),
        COMPARE(b->use, a->use),
        COMPARE(b->ask->created_ms, a->ask->created_ms),
    };
    for (size_t i = 0; i < ARRAY_COUNT(orders); i++) {
        if (orders[i])
            return orders[i];
    }
    int order = strcmp(b->ask->name, a->ask->name);
    return order ? order : COMPARE(b->ask->serial, a->ask->serial);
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
static bool may_relieve(const struct account *account, const struct ask *victim)
{
    bool is_charged = false;
    VEC_EACH (own, &victim->app->payer->accounts)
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
            (account->kind != ACCOUNT_QUEUE && !rights_reach_filler(plan->core, &plan->rights)))
            return false;
        SCOPED(resources_clear) resources_t short_of = {0};
        SCOPED(candidates_clear) candidates_t candidates = {0};
        resources_set(&short_of, resource, account_charged(account, resource) - allowed);
        candidates_gather(&candidates, plan, account->queue, &short_of);
        candidates_sort(&candidates);
        bool blocks = true;
        for (size_t i = 0; blocks && i < candidates.count; i++) {
            struct ask *ask = candidates.items[i].ask;
            if (candidates.items[i].use > 0 && may_relieve(account, ask) && victims_take(plan, ask))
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
            victim->ask->terminating || grace_ms < victim->ask->conduct.grace_ms ? grace_ms : 0;
        action.overrides_budget = plan->rights.budgets_yield_ms <= core->now_ms;
    }
    ask_evict(core, victim->ask, &action);
}

void victims_evict(const struct plan *plan)
{
    struct core *core = plan->core;
    /* A party's holds are all victims or none, and go with the last of them. */
    for (size_t i = 0; i < plan->victims.count; i++) {
        const struct victim *victim = &plan->victims.items[i];
        struct party *holder = victim->ask->is_hold ? victim->ask->party : NULL;
        if (!holder)
            evict(plan, victim);
        else if (holder->holds.count > 1 || holder->holding == HOLDING_SEATS)
            party_drop_hold(core, victim->ask);
        else
            party_disband(core, holder);
    }
}
