/* One trial of a plan, and the choice among the combinations of flavors that work. */
#include "core/pending/ends.h"
#include "core/pending/preemptors.h"
#include "core/pending/service.h"
#include "core/plan/relocation.h"
#include "core/plan/victims.h"
#include "core/quota/cohort.h"

/* Combinations share the first budget, but each must have enough for an ordinary gang. */
enum { TRIAL_BUDGET = 2 * PASS_BUDGET, TRIAL_BUDGET_LEAST = TRIAL_BUDGET / 16 };

bool plan_has_budget(const struct plan *plan)
{
    return plan->core->nodes.work < plan->work_limit;
}

struct plan_mark plan_mark(const struct plan *plan)
{
    return (struct plan_mark){undo_mark(plan->core), plan->victims.count, plan->moves.count,
                              plan->placed};
}

void plan_undo_to(struct plan *plan, struct plan_mark mark)
{
    undo_to(plan->core, mark.log);
    plan->victims.count = (uint32_t)mark.victims;
    while (plan->moves.count > mark.moves)
        requirements_drop(plan->moves.items[--plan->moves.count].assignment);
    for (size_t i = 0; plan->placed > mark.placed && i < plan->members.count; i++) {
        if (plan->members.items[i].sequence >= mark.placed)
            plan->members.items[i].placed = NULL;
    }
    plan->placed = mark.placed;
}

static struct preemption_rules find_rules(struct plan *plan)
{
    struct preemption_rules rules =
        preemption_rules_of(plan->core, plan->leader, &plan->request, false);
    plan->review_ms = MIN(plan->review_ms, rules.reclaims_at_ms);
    return rules;
}

/* Whether the pod's room will be reserved for one that comes in its place. */
static bool will_be_replaced(const struct pod_info *pod)
{
    const struct footprint *own = &pod->footprint;
    if (!own->disruption->is_deleted || !own->app)
        return false;
    if (pod_set_of(own))
        return pod_set_lacking(pod_set_of(own)) && gang_has_begun(own->app->gang);
    return pod->service && !own->app->gang && pod->service->placed < own->disruption->replicas;
}

bool plan_may_count_on(struct plan *plan, const struct footprint *leaving)
{
    const struct pod_info *leader = plan->leader, *pod = as_pod(leaving);
    /* After a restart, a nominated pod's own victims look as if someone else had deleted them. */
    if (!leader || plan->aim == AIM_AWAIT || !will_be_replaced(pod) ||
        (pod->service ? pod->service == leader->service : leaving->app == leader->footprint.app))
        return true;
    struct preemption_rules rules = find_rules(plan);
    return preemption_judge(&rules, leaving, charge_of(leaving)).rule != EVICT_NEVER;
}

static footprints_t find_aside(struct plan *plan)
{
    struct core *core = plan->core;
    footprints_t aside = {0};
    for (size_t i = 0; plan->unit && i < unit_reservations(plan->unit)->count; i++)
        VEC_PUSH(&aside, &unit_reservations(plan->unit)->items[i]->footprint);
    if (plan->leader && pod_info_rare(plan->leader)->vacancy)
        vacancy_find_usable(pod_info_rare(plan->leader)->vacancy, &aside);
    LIST_EACH (nominee, &core->nominees, struct footprint, in_app) {
        if (plan->leader && nominee->priority < plan->leader->footprint.priority)
            VEC_PUSH(&aside, nominee);
    }
    if (plan->aim >= AIM_AWAIT) {
        LIST_EACH (each, &core->leaving, struct pod_info_rare, leaving) {
            struct footprint *pod = &each->pod->footprint;
            if (pod->disruption->leaves_by_ms > core->now_ms && !victim_lingers(plan, pod) &&
                plan_may_count_on(plan, pod))
                VEC_PUSH(&aside, pod);
        }
    }
    moves_find_aside(plan, &aside);
    return aside;
}

void plan_set_aside(struct plan *plan)
{
    SCOPED_VEC footprints_t aside = find_aside(plan);
    /* They draw on their budgets, since the cluster's counts do not show our evictions yet. A trial
     * that looks ahead may have ended some of them already. */
    VEC_EACH (each, &aside) {
        if (!(*each)->is_removed)
            try_remove_before(plan->core, *each,
                              each + 1 < aside.items + aside.count ? each[1] : NULL,
                              REMOVE_DISRUPTED);
    }
}

/* Whether the two queues are under a guarantee that can give ours the right to reclaim. */
static bool shares_guarantee(const struct queue *ours, const struct queue *theirs)
{
    if (theirs == ours || ours->children.count)
        return true;
    const struct queue *side = queue_facing(ours, theirs);
    return ours->spec.traits.cohort ? queue_is_in_cohort(side->parent) : side->depth > 1;
}

/* Only the usage of its own branch of queues decides whether a pod may reclaim. To set aside that
 * much tells a queue that is above its guarantee so, for little work. */
static bool may_have_victims(struct plan *plan)
{
    const struct queue *ours = plan->leader->footprint.app->queue;
    plan->rules = find_rules(plan);
    if (preemption_may_matter(plan->core, &plan->rules))
        return true;
    SCOPED_VEC footprints_t aside = find_aside(plan);
    size_t mark = undo_mark(plan->core);
    VEC_EACH (each, &aside) {
        if (!(*each)->is_removed && (*each)->app && shares_guarantee(ours, (*each)->app->queue))
            try_remove(plan->core, *each, REMOVE_ONLY);
    }
    plan->rules = find_rules(plan);
    undo_to(plan->core, mark);
    return preemption_may_matter(plan->core, &plan->rules);
}

/* A member that had been given the devices of a victim that is back must find others. */
static bool keeps_devices(struct plan *plan, const struct member *member, const struct node *spared)
{
    const struct allocations *own = member->placed ? member->placed->allocations : NULL;
    return !own || (member->node != spared && !member->shape->is_cross_node) ||
           !VEC_ANY(each, &own->of_claims, allocation_is_contested(*each)) ||
           (try_reallocate(plan->core, member->placed) &&
            !VEC_ANY(each, &member->placed->allocations->of_claims,
                     allocation_is_contested(*each)));
}

/* Whether every member still has its quota and its node, now that a victim is back. */
static bool members_still_fit(struct victim_search *search)
{
    struct plan *plan = search->plan;
    struct core *core = plan->core;
    if (search->spared->allocations &&
        !VEC_ALL(member, &plan->members, keeps_devices(plan, member, search->spared->node)))
        return false;
    size_t mark = undo_mark(core);
    try_charge(core, plan->leader->footprint.app, &plan->request, -1);
    bool fit = victims_free_enough_quota(search);
    undo_to(core, mark);
    for (size_t i = plan_needs_no_nodes(plan) ? 0 : plan->members.count; fit && i-- > 0;) {
        const struct member *member = &plan->members.items[i];
        if (member->node != search->spared->node && !member->shape->is_cross_node)
            continue;
        size_t before = undo_mark(core);
        try_remove(core, member->placed, REMOVE_ONLY);
        fit = member_fits(plan, member, member->node);
        /* Members that share a volume would each find it attached by another, so they stay off. */
        if (!member->pod->storage)
            undo_to(core, before);
    }
    undo_to(core, mark);
    return fit;
}

/* A later member's victim may be the very pod that an earlier one must run beside. */
static bool members_keep_affinity(struct plan *plan)
{
    VEC_EACH (member, &plan->members) {
        if (!member->placed || !member->shape->is_cross_node)
            continue;
        size_t mark = undo_mark(plan->core);
        try_remove(plan->core, member->placed, REMOVE_ONLY);
        enum cause cause = filter_neighbours(member->shape, member->pod, member->node).cause;
        undo_to(plan->core, mark);
        if (cause == CAUSE_AFFINITY)
            return false;
    }
    return true;
}

/* Work that must wait for victims or for checks cannot say when it will end. */
static struct binding find_binding(const struct plan *plan)
{
    const struct core *core = plan->core;
    if (!plan->leader || plan->ignores_advances || !core->advances.all.count)
        return (struct binding){0};
    bool starts_now = plan->aim < AIM_AWAIT && !plan_needs_no_nodes(plan);
    return advances_binding(core, plan->leader, &plan->request,
                            starts_now ? waiter_end_ms(plan->leader, core->now_ms) : NEVER);
}

static bool find_quota(struct plan *plan, struct binding binding, bool is_nested)
{
    const struct footprint *first =
        plan->leader ? &plan->leader->footprint : plan->members.items[0].pod;
    if (plan->aim == AIM_PREEMPT && !preemption_may_matter(plan->core, &plan->rules))
        return false;
    struct placing placing = {plan->core, first, .binding = binding};
    placing.has_quota = plan->aim == AIM_START &&
                        preemptor_admits(plan->core, plan->unit, &plan->request, is_nested);
    if (!place_has_quota(&placing, &plan->request, &plan->refusal) &&
        (plan->aim != AIM_PREEMPT || plan->only_victims || plan->refusal.is_reserved ||
         !victims_for_quota(plan)))
        return false;
    plan->height = cohort_height(first->app->queue, &plan->request);
    return true;
}

/* Whether taking the victim may protect others, by what its queue borrows or its budget allows. */
static bool may_shield_others(const struct plan *plan, const struct footprint *victim)
{
    return victim->app->queue != plan->rules.queue || budgets_cover(&plan->core->budgets, victim);
}

/* The victims for quota were chosen without regard to nodes, and may have used up all that can be
 * taken. So this goes back to `start` and its `rules`, and first takes those in the members' way.
 */
static bool clear_nodes_first(struct plan *plan, struct plan_mark start,
                              const struct preemption_rules *rules, struct binding binding)
{
    if (!plan_may_clear_nodes(plan) || !plan_has_budget(plan) ||
        !VEC_ANY(victim, &plan->victims, may_shield_others(plan, victim->footprint)))
        return false;
    plan_undo_to(plan, start);
    if (!members_find_nodes(plan) || !plan->victims.count)
        return false;
    SCOPED_VEC victims_t in_the_way = {0};
    VEC_EACH (victim, &plan->victims)
        VEC_PUSH(&in_the_way, *victim);
    plan_undo_to(plan, start);
    victims_take_again(plan, &in_the_way);
    /* They may have been allowed only for a plan that ends up borrowing nothing. */
    bool may_borrow = plan->rules.may_borrow;
    plan->rules = *rules;
    if (!find_quota(plan, binding, true))
        return false;
    plan->rules.may_borrow &= may_borrow;
    return victims_free_enough_quota(&(struct victim_search){plan}) && members_find_nodes(plan);
}

/* Quota, then nodes; then the victims that turn out not to be needed are spared. */
static bool run_trial(struct plan *plan)
{
    bool is_nested = undo_mark(plan->core) > 0;
    if (plan->aim == AIM_PREEMPT && !may_have_victims(plan))
        return false;
    plan_set_aside(plan);
    /* Placing each member once is no search, so it is paid for on top. */
    plan->work_limit = plan->core->nodes.work + (uint64_t)plan->members.count * WORK_TO_TRY +
                       MAX(TRIAL_BUDGET / plan->combinations, TRIAL_BUDGET_LEAST);
    if (plan->aim >= AIM_PREEMPT)
        plan->rules = find_rules(plan);
    struct binding binding = find_binding(plan);
    TRY_SET(plan->core, plan->core->nodes.binding, binding.nodes);
    if (plan->only_victims)
        victims_take_again(plan, plan->only_victims);
    struct plan_mark start = plan_mark(plan);
    struct preemption_rules rules = plan->rules;
    if (!find_quota(plan, binding, is_nested))
        return false;
    if (!members_find_nodes(plan) && !clear_nodes_first(plan, start, &rules, binding)) {
        if (plan->aim == AIM_PREEMPT && !plan->only_victims)
            VEC_PUSH(&plan->failure.evicting, plan->combination);
        return false;
    }
    if (plan->aim == AIM_PREEMPT) {
        victims_spare(&(struct victim_search){plan, .enough = members_still_fit}, 0);
        plan->frees_too_much = victims_free_too_much(plan);
        return members_keep_affinity(plan) && victims_are_fair(plan);
    }
    bool is_worth_it = !plan->moves.count || moves_are_worth_it(plan);
    plan->costs_too_much |= !is_worth_it;
    return is_worth_it && (!plan->moves.count || members_keep_affinity(plan));
}

/* Users are told about the first combination that quota admits, or else about the first of all. */
static void note_failure(struct plan *plan)
{
    if (!plan->refusal.account)
        VEC_PUSH(&plan->failure.admitted, plan->combination);
    if (plan->failure.request.count && (!plan->failure.refusal.account || plan->refusal.account))
        return;
    resources_copy(&plan->failure.request, &plan->request);
    plan->failure.refusal = plan->refusal;
}

struct result {
    size_t combination;
    enum aim aim;
    enum { GRADE_FITS, GRADE_RECLAIMS, GRADE_PREEMPTS } grade;
    int height;
};

/* Leaves the core as it was. A plan that works keeps its lists. */
static bool try_once(struct plan *plan)
{
    struct plan_mark start = {undo_mark(plan->core)};
    plan_undo_to(plan, start);
    plan->refusal = (struct refusal){0};
    plan->frees_too_much = false;
    bool works = run_trial(plan);
    VEC_EACH (member, &plan->members)
        allocations_set(&member->allocations,
                        works && member->placed ? member->placed->allocations : NULL);
    undo_to(plan->core, start.log);
    if (!works)
        plan_undo_to(plan, start);
    return works;
}

/* What a trial that works leaves in its plan. */
struct outcome {
    typeof(((struct plan *)NULL)->members) members;
    victims_t victims;
    size_t placed;
    struct refusal refusal;
    int height;
    bool frees_too_much;
};

static void swap_outcome(struct plan *plan, struct outcome *other)
{
    struct outcome own = {plan->members, plan->victims, plan->placed,
                          plan->refusal, plan->height,  plan->frees_too_much};
    plan->members = other->members;
    plan->victims = other->victims;
    plan->placed = other->placed;
    plan->refusal = other->refusal;
    plan->height = other->height;
    plan->frees_too_much = other->frees_too_much;
    *other = own;
}

/* Tries a plan that works again, without that victim's batch. If that fails, it is as before. */
static void try_without(struct plan *plan, const struct victim *spared)
{
    SCOPED_VEC victims_t others = {0};
    VEC_EACH (victim, &plan->victims) {
        if (victim->batch != spared->batch)
            VEC_PUSH(&others, *victim);
    }
    /* A member that was taken singly cannot stay once the rest of its gang goes. */
    if (!others.count ||
        VEC_ANY(other, &others,
                other->takes_others && other->footprint->app == spared->footprint->app))
        return;
    struct outcome other = {.placed = plan->placed};
    VEC_EACH (member, &plan->members) {
        VEC_PUSH(&other.members, *member);
        counted_hold(member->allocations);
    }
    swap_outcome(plan, &other);
    plan->only_victims = &others;
    if (!try_once(plan))
        swap_outcome(plan, &other);
    plan->only_victims = NULL;
    VEC_EACH (member, &other.members)
        allocations_drop(member->allocations);
    VEC_CLEAR(&other.members);
    VEC_CLEAR(&other.victims);
}

/* Members get their victims one after another. The victims of a later member may free enough for an
 * earlier one too, as a gang that goes whole does. Only placing the members anew shows that. */
static void spare_by_placing_anew(struct plan *plan)
{
    uint64_t work_limit = plan->core->nodes.work + TRIAL_BUDGET_LEAST;
    size_t tried = SIZE_MAX;
    while (plan->frees_too_much && plan->core->nodes.work < work_limit) {
        /* As in victims_spare, the last that was taken goes first. */
        const struct victim *next = NULL;
        VEC_EACH (victim, &plan->victims)
            next = victim->batch < tried ? victim : next;
        if (!next)
            return;
        tried = next->batch;
        try_without(plan, next);
    }
}

static bool try_combination(struct plan *plan, size_t combination, enum aim aim,
                            struct result *result)
{
    plan_undo_to(plan, (struct plan_mark){undo_mark(plan->core)});
    plan_assign(plan, combination);
    plan->aim = aim;
    bool works = try_once(plan);
    if (works)
        spare_by_placing_anew(plan);
    if (!works && aim == AIM_START)
        note_failure(plan);
    *result = (struct result){combination, aim, GRADE_FITS, plan->height};
    VEC_EACH (victim, &plan->victims) {
        bool is_own = victim->footprint->app->queue == plan->rules.queue;
        result->grade = MAX(result->grade, is_own ? GRADE_PREEMPTS : GRADE_RECLAIMS);
    }
    return works;
}

static bool is_better(const struct result *a, const struct result *b,
                      const struct fungibility *policy)
{
    if (a->height != b->height && (policy->prefers_eviction || a->grade == b->grade))
        return a->height < b->height;
    return a->grade < b->grade;
}

static bool choose_combination(struct plan *plan, enum aim first, enum aim second)
{
    struct result best = {SIZE_MAX}, result = {0};
    if (first == AIM_START)
        plan->failure.admitted.count = 0;
    plan->failure.evicting.count = 0;
    for (size_t i = 0; i < plan->combinations; i++) {
        const struct fungibility *policy =
            &plan->members.items[0].pod->app->queue->spec.traits.fungibility;
        if (!try_combination(plan, i, first, &result) &&
            (second == first || !try_combination(plan, i, second, &result)))
            continue;
        if ((!result.height || !policy->avoids_borrowing) &&
            (result.grade == GRADE_FITS || policy->stops_at_eviction))
            return true;
        if (best.combination == SIZE_MAX || is_better(&result, &best, policy))
            best = result;
    }
    return best.combination != SIZE_MAX &&
           (best.combination == plan->combination ||
            try_combination(plan, best.combination, best.aim, &result));
}

bool plan_choose(struct plan *plan, enum aim first, enum aim second)
{
    plan->met_budget = plan->breaks_budgets = false;
    if (choose_combination(plan, first, second))
        return true;
    plan->was_delayed |= plan->met_budget;
    plan->breaks_budgets =
        plan->met_budget &&
        time_has_come(plan->core, plan->rules.budgets_yield_ms, &plan->review_ms);
    return plan->breaks_budgets && choose_combination(plan, first, second);
}
