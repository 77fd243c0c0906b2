/* The victims that free quota: under a max, or in a cohort by entitlement or by fair shares. */
#include "core/plan/victims.h"
#include "core/quota/cohort.h"

/* Under a user's or group's limit, only its own pods of negative priority are victims. */
static bool may_relieve(const struct victim_search *search, const struct candidate *candidate)
{
    const struct account *account = ((const struct refusal *)search->context)->account;
    const struct footprint *victim = candidate->footprint;
    return candidate->use > 0 && (account->kind == ACCOUNT_QUEUE ||
                                  (victim->priority < 0 && chain_has(victim->app->chain, account)));
}

static bool is_past_limit(struct victim_search *search)
{
    struct plan *plan = search->plan;
    const struct refusal *limit = search->context;
    return account_admits(plan->leader->footprint.app, &plan->request, &plan->refusal) ||
           plan->refusal.account != limit->account || plan->refusal.resource != limit->resource;
}

/* Takes all of an application that is only filler, if that frees its place in the account. */
static bool take_application(struct plan *plan, struct app *app, const struct account *account)
{
    struct plan_mark start = plan_mark(plan);
    int64_t running = account->running;
    bool works = !app->has_run && !app_progress(app)->vacancies;
    EACH_PLACED (each, app)
        works = works && each->priority < 0 &&
                (each->is_removed || victims_take(plan, each) == PROTECTION_NONE);
    if (works)
        try_set_running(plan->core, app, false);
    if (account->running == running)
        plan_undo_to(plan, start);
    return account->running < running;
}

static bool take_place(struct plan *plan, const struct account *account)
{
    if (!preemption_reaches_filler(plan->core, &plan->rules))
        return false;
    SCOPED_VEC candidates_t candidates = {0};
    SCOPED(counts_clear) struct counts tried = {0};
    candidates_gather(&candidates, plan, account->queue, &(resources_t){0});
    candidates_sort(&candidates);
    VEC_EACH (each, &candidates) {
        struct app *app = each->footprint->app;
        if (counts_get(&tried, app))
            continue;
        counts_add(&tried, app, 1);
        if (take_application(plan, app, account))
            return true;
    }
    return false;
}

/* Deals with one limit after another, from the lowest. Only filler yields its place in a count of
 * applications. */
static bool take_under_max(struct plan *plan)
{
    while (!account_admits(plan->leader->footprint.app, &plan->request, &plan->refusal)) {
        struct refusal limit = plan->refusal;
        if (!limit.resource && take_place(plan, limit.account))
            continue;
        amount_t allowed = limit.resource
                               ? resources_get(&limit.account->quota->max, limit.resource) -
                                     resources_get(&plan->request, limit.resource)
                               : -1;
        if (allowed < 0 || (limit.account->kind != ACCOUNT_QUEUE &&
                            !preemption_reaches_filler(plan->core, &plan->rules)))
            return false;
        struct resource lack = {limit.resource,
                                account_charged(limit.account, limit.resource) - allowed};
        SCOPED_VEC candidates_t candidates = {0};
        candidates_gather(&candidates, plan, limit.account->queue, &(resources_t){&lack, 1});
        candidates_sort(&candidates);
        if (!victims_find(&(struct victim_search){plan, &candidates, .may_help = may_relieve,
                                                  .enough = is_past_limit, .context = &limit}))
            return false;
    }
    return true;
}

enum { TIER_ENTITLED, TIER_OTHER_QUEUE, TIER_OWN_QUEUE };

static int compare_in_cohort(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    const struct footprint *x = a->footprint, *y = b->footprint;
    int order =
        FIRST_DIFFERENCE(candidates_compare_harm(a, b), COMPARE(a->tier, b->tier),
                         COMPARE(is_critical(x), is_critical(y)), COMPARE(x->priority, y->priority),
                         COMPARE(x->disruption->goes_last, y->disruption->goes_last),
                         COMPARE(a->takes_others, b->takes_others),
                         COMPARE(y->disruption->started_ms, x->disruption->started_ms));
    return order ? order : footprint_compare_age(y, x);
}

/* One leaf's stretch of the candidates. */
struct borrower {
    const struct queue *queue;
    size_t first, next, end;
};

struct cohort_search {
    candidates_t candidates;
    VEC(struct borrower) borrowers;
    double least_share;    /* A sibling with a lower one has no victims. */
    struct borrower *last; /* That was asked to pay, when the plan had this many victims. */
    size_t victims;
};

static void offer(candidates_t *all, struct plan *plan, struct footprint *footprint)
{
    struct candidate *added = candidates_offer(all, plan, footprint, &plan->contested);
    all->count -= added && added->use <= 0;
}

/* Whether it takes its whole gang along, and so is as good a candidate as any other such member. */
static bool stands_for_gang(const struct plan *plan, const struct footprint *member)
{
    return !plan->breaks_budgets && victim_breaks_gang(member) &&
           !victim_goes_alone(plan, member) &&
           VEC_ANY(lack, &plan->contested, resources_get(charge_of(member), lack->name));
}

/* A gang that goes whole is listed once, by the member that would be first among the candidates. */
static void gather_app(candidates_t *all, struct plan *plan, const struct app *app)
{
    struct candidate first = {.breaks_gang = true};
    plan->core->nodes.work += app_placed(app)->count;
    EACH_PLACED (footprint, app) {
        struct candidate member = {footprint, .breaks_gang = true};
        if (!stands_for_gang(plan, footprint))
            offer(all, plan, footprint);
        else if (!first.footprint || compare_in_cohort(&member, &first) < 0)
            first = member;
    }
    if (first.footprint)
        offer(all, plan, first.footprint);
}

static void gather_leaf(struct cohort_search *cohort, struct plan *plan, const struct queue *queue)
{
    const struct preemption_rules *rules = &plan->rules;
    candidates_t *all = &cohort->candidates;
    size_t first = all->count;
    int tier = queue == rules->queue ? TIER_OWN_QUEUE : TIER_OTHER_QUEUE;
    if (!rules->fair && cohort_rules_entitle(rules, queue))
        tier = TIER_ENTITLED;
    LIST_EACH (app, &queue->apps, struct app, in_queue)
        gather_app(all, plan, app);
    for (size_t i = first; i < all->count; i++)
        all->items[i].tier = tier;
    if (all->count == first || !rules->fair)
        return;
    qsort(all->items + first, all->count - first, sizeof *all->items, compare_in_cohort);
    VEC_PUSH(&cohort->borrowers, {queue, first, first, all->count});
}

static bool holds_queue(const struct queue *outer, const struct queue *queue)
{
    while (queue->depth > outer->depth)
        queue = queue->parent;
    return queue == outer;
}

static void gather(struct cohort_search *cohort, struct plan *plan, const struct queue *queue)
{
    const struct preemption_rules *rules = &plan->rules;
    if (!holds_queue(queue, rules->queue) &&
        (!rules->takes_borrowed || !cohort_borrows(queue, &plan->contested)))
        return;
    if (queue != rules->queue && queue->parent == rules->queue->parent && cohort->least_share > 0 &&
        cohort_share(queue, queue, NULL, 0) < cohort->least_share)
        return;
    if (queue != rules->queue)
        gather_leaf(cohort, plan, queue);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        gather(cohort, plan, child);
}

static void gather_cohort(struct cohort_search *cohort, struct plan *plan)
{
    const struct preemption_rules *rules = &plan->rules;
    const struct queue *ours = rules->queue;
    if (rules->reach != REACH_NOWHERE || rules->critical || plan->core->units.count)
        gather_leaf(cohort, plan, ours);
    /* With no victims of its own its share stays as it is, and those of the others only fall. */
    if (rules->fair && !rules->within_guarantee && !rules->critical && !cohort->candidates.count &&
        queue_is_in_cohort(ours) && !ours->children.count &&
        !preemption_reaches_filler(plan->core, rules))
        cohort->least_share = cohort_share(ours, ours, &plan->request, 1);
    gather(cohort, plan, ours->top);
}

bool victims_free_enough_quota(struct victim_search *search)
{
    const struct plan *plan = search->plan;
    const struct app *app = plan->leader->footprint.app;
    return account_admits(app, &plan->request, NULL) &&
           (!app->queue->spec.traits.cohort || plan->rules.may_borrow ||
            cohort_contains(app->queue, app->queue, &plan->request));
}

static bool take_in_order(struct plan *plan, const candidates_t *candidates, bool may_borrow)
{
    plan->rules.may_borrow = may_borrow;
    return victims_find(&(struct victim_search){
        plan, candidates, .enough = victims_free_enough_quota, .spares = true});
}

static bool is_under_guarantee(const struct queue *queue, const resources_t *among)
{
    return !VEC_ANY(entry, among,
                    account_charged(&queue->account, entry->name) >=
                        resources_get(&queue->spec.quota.guaranteed, entry->name));
}

/* Some of other queues' pods may be taken only by a pod that ends up borrowing nothing. */
static bool take_by_priority(struct plan *plan, candidates_t *candidates)
{
    const struct queue *queue = plan->rules.queue;
    VEC_SORT(candidates, compare_in_cohort);
    bool has_entitled = VEC_ANY(each, candidates, each->tier == TIER_ENTITLED);
    bool has_others = VEC_ANY(each, candidates, each->tier != TIER_OWN_QUEUE);
    bool while_borrowing = queue->spec.traits.preemption.while_borrowing;
    if (!has_others || (!while_borrowing && !is_under_guarantee(queue, &plan->contested)))
        return take_in_order(plan, candidates, true);
    bool borrows_first = while_borrowing || has_entitled;
    return take_in_order(plan, candidates, borrows_first) ||
           take_in_order(plan, candidates, !borrows_first);
}

static double share_facing(const struct plan *plan, const struct queue *own,
                           const struct queue *other)
{
    const struct queue *side = queue_facing(own, other), *ours = plan->rules.queue;
    return cohort_share(side, ours, holds_queue(side, ours) ? &plan->request : NULL, 1);
}

/* From the top of the cohort down, the child with the highest share pays. */
static struct borrower *next_to_pay(const struct plan *plan, struct cohort_search *cohort)
{
    struct borrower *best = NULL;
    VEC_EACH (each, &cohort->borrowers) {
        if (each->next == each->end)
            continue;
        if (!best) {
            best = each;
            continue;
        }
        double own = share_facing(plan, each->queue, best->queue),
               other = share_facing(plan, best->queue, each->queue);
        if (own != other ? own > other
                         : compare_in_cohort(&cohort->candidates.items[best->next],
                                             &cohort->candidates.items[each->next]) > 0)
            best = each;
    }
    return best;
}

/* Shares change with each victim. If the strict test of fairness does not free enough, a second
 * round under the looser one takes at most one more batch from each other queue. */
static const struct candidate *next_by_share(struct victim_search *search)
{
    struct plan *plan = search->plan;
    struct cohort_search *cohort = search->context;
    const struct queue *ours = plan->rules.queue;
    if (plan->rules.fairness == FAIRNESS_INITIAL && plan->victims.count > cohort->victims)
        cohort->last->next = cohort->last->end;
    cohort->last = next_to_pay(plan, cohort);
    if (!cohort->last && plan->rules.fairness == FAIRNESS_FINAL) {
        plan->rules.fairness = FAIRNESS_INITIAL;
        VEC_EACH (each, &cohort->borrowers)
            each->next = each->queue == ours ? each->end : each->first;
        cohort->last = next_to_pay(plan, cohort);
    }
    if (!cohort->last)
        return NULL;
    struct candidate *candidate = &cohort->candidates.items[cohort->last->next++];
    candidate->share =
        cohort->last->queue == ours ? 0 : share_facing(plan, cohort->last->queue, ours);
    cohort->victims = plan->victims.count;
    return candidate;
}

static bool take_contested(struct plan *plan)
{
    struct preemption_rules *rules = &plan->rules;
    resources_clear(&plan->contested);
    cohort_find_short(plan->leader->footprint.app, &plan->request, &plan->contested);
    if (!cohort_may_contest(rules->queue, &plan->contested, rules->fair))
        return false;
    rules->contested = &plan->contested;
    rules->within_guarantee = cohort_contains(rules->queue, rules->queue, &plan->contested);
    rules->may_borrow = rules->fair;
    rules->fairness = FAIRNESS_UNTESTED;
    struct cohort_search cohort = {0};
    gather_cohort(&cohort, plan);
    rules->fairness = FAIRNESS_FINAL;
    struct victim_search by_share = {plan, .next = next_by_share,
                                     .enough = victims_free_enough_quota, .spares = true,
                                     .context = &cohort};
    bool works = rules->fair ? victims_find(&by_share) : take_by_priority(plan, &cohort.candidates);
    VEC_CLEAR(&cohort.candidates);
    VEC_CLEAR(&cohort.borrowers);
    /* Shares are about quota, and give no right to a node. */
    rules->fairness = FAIRNESS_NONE;
    /* If all its victims are of its own queue, nothing forbids it to borrow. */
    rules->may_borrow |= VEC_ALL(each, &plan->victims, each->footprint->app->queue == rules->queue);
    return works;
}

bool victims_for_quota(struct plan *plan)
{
    struct preemption_rules rules = plan->rules;
    struct refusal refusal = plan->refusal;
    if (!rules.queue->spec.traits.cohort)
        return take_under_max(plan);
    if (take_contested(plan))
        return true;
    /* Pods of negative priority yield whether or not the queue is entitled to anything. */
    plan->rules = rules;
    plan->rules.only_filler = true;
    bool works = preemption_reaches_filler(plan->core, &rules) && take_under_max(plan);
    plan->rules = rules;
    plan->refusal = refusal;
    return works;
}

bool victims_are_fair(const struct plan *plan)
{
    const struct queue *ours = plan->rules.queue;
    VEC_EACH (victim, &plan->victims) {
        if (victim->rule != EVICT_FAIR_SHARE || victim->share <= 0)
            continue;
        const struct queue *theirs = victim->footprint->app->queue;
        double own = cohort_share(queue_facing(ours, theirs), ours, NULL, 0);
        if (own >= victim->share && own > cohort_share(queue_facing(theirs, ours), theirs, NULL, 0))
            return false;
    }
    return true;
}
