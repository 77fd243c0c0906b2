#include "core/cycle/failed_searches.h"

#include "core/cycle/attempt.h"

enum { FAILED_SEARCHES_MAX = 64 };

/* Its requirements, if a search that fails for them fails for any larger pod. */
static struct requirements *comparable_requirements(const struct equivalence_class *eclass)
{
    const struct shape *shape = eclass->choices.count == 1 ? eclass->choices.items[0].shape : NULL;
    bool is_plain = shape && !eclass_first(eclass)->unit && eclass->reason == WHY_NO_NODE &&
                    shape_needs_only_room(shape) && !shape->checks.count;
    return is_plain ? shape->requirements : NULL;
}

/* Whether another pod could count on room that this one cannot: that of a pod that is being
 * replaced, or room that is reserved for later. */
static bool lacks_others_room(struct plan *plan)
{
    return plan->core->advances.all.count ||
           LIST_ANY(each, &plan->core->leaving, struct pod_info_rare, leaving,
                    !plan_may_count_on(plan, &each->pod->footprint));
}

static bool has_same_rights(const struct failed_search *a, const struct failed_search *b)
{
    return (!a->queue || a->queue == b->queue) && a->priority == b->priority &&
           memcmp(&a->rights, &b->rights, sizeof a->rights) == 0;
}

static const struct failed_search *find_failure(struct core *core, const struct failed_search *own)
{
    struct failed_searches *failed = &core->failed_searches;
    if (failed->generation != core->generation)
        failed_searches_clear(failed);
    failed->generation = core->generation;
    if (!own->requirements)
        return NULL;
    core->nodes.work += failed->all.count;
    return VEC_FIND(each, &failed->all,
                    each->requirements->nodes == own->requirements->nodes &&
                        has_same_rights(each, own) &&
                        resources_within(&each->unmet, &own->requirements->request));
}

/* A new failure takes the place of those that it implies. */
static void add_failure(struct core *core, struct failed_search own, const resources_t *unmet)
{
    struct failed_searches *failed = &core->failed_searches;
    for (size_t i = failed->all.count; i-- > 0;) {
        struct failed_search *old = &failed->all.items[i];
        if ((old->rights.at_ms && (old->rights.at_ms != core->now_ms ||
                                   old->rights.placements != count_arrivals(core))) ||
            (old->requirements->nodes == own.requirements->nodes && has_same_rights(&own, old) &&
             resources_within(unmet, &old->unmet))) {
            failed_search_clear(old);
            VEC_ERASE(&failed->all, old);
        }
    }
    if (failed->all.count == FAILED_SEARCHES_MAX)
        return;
    requirements_hold(own.requirements);
    resources_copy(&own.unmet, unmet);
    VEC_PUSH(&failed->all, own);
}

bool search_for_moves(struct plan *plan, const struct equivalence_class *eclass)
{
    struct failed_search own = {comparable_requirements(eclass), eclass->queue,
                                plan->leader->footprint.priority};
    if (find_failure(plan->core, &own))
        return false;
    plan->skips_sites = true;
    if (plan_choose(plan, AIM_MOVE, AIM_MOVE))
        return true;
    if (!own.requirements || plan->costs_too_much || plan->refusal.account)
        return false;
    if (plan->failure.is_for_any_queue && !lacks_others_room(plan))
        own.queue = NULL;
    add_failure(plan->core, own,
                plan->failure.unmovable.count ? &plan->failure.unmovable
                                              : &own.requirements->request);
    return false;
}

/* Each larger request has at most these rights. In a cohort, more depends on the pod. */
static struct eviction_rights rights_of(const struct plan *plan,
                                        const struct preemption_rules *rules)
{
    return (struct eviction_rights){
        .at_ms = plan->core->now_ms,
        .cascade_ms = rules->cascade_ms,
        .placements = count_arrivals(plan->core),
        .reclaims = rules->reclaims,
        .flags = (uint64_t)rules->critical | (uint64_t)rules->daemon << 1 |
                 (uint64_t)rules->system << 2 |
                 (uint64_t)(rules->budgets_yield_ms <= plan->core->now_ms) << 3 |
                 (uint64_t)rules->accelerator.depth << 4};
}

bool search_for_victims(struct plan *plan, const struct equivalence_class *eclass)
{
    struct core *core = plan->core;
    struct requirements *requirements =
        eclass->queue->spec.traits.cohort ? NULL : comparable_requirements(eclass);
    if (!requirements)
        return plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT);
    struct preemption_rules rules =
        preemption_rules_of(core, plan->leader, choice_charge(eclass->choices.items), true);
    struct failed_search own = {requirements, eclass->queue, rules.priority,
                                rights_of(plan, &rules)};
    const struct failed_search *known = find_failure(core, &own);
    if (known && known->met_budget)
        time_has_come(core, rules.budgets_yield_ms, &plan->review_ms);
    if (known)
        return false;
    if (plan_choose(plan, AIM_PREEMPT, AIM_PREEMPT))
        return true;
    own.met_budget = plan->met_budget;
    if (!plan->refusal.account && !lacks_others_room(plan))
        add_failure(core, own, &requirements->request);
    return false;
}
