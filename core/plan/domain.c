#include "core/plan/domain.h"

#include "core/pending/anchors.h"
#include "core/plan/slices.h"
#include "core/plan/victims.h"

/* The members that one search is for. Room is counted in units of the one that is hardest to
 * place. */
struct scope {
    struct domain_search *search;
    struct census census;
    struct member hardest; /* A copy, since placing may put the members in another order. */
    const struct node *promised;
    int64_t count, alike;
    bool has_slices, are_mixed;
};

static bool is_in_search(const struct plan *plan, const struct domain_search *search,
                         const struct member *member)
{
    return member_set_of(plan, member)->search == search;
}

static void confine(struct plan *plan, const struct domain_search *search,
                    const struct bitmap *within)
{
    VEC_EACH (set, &plan->sets) {
        if (set->search != search)
            continue;
        set->within = within;
        set->spares_nodes = within && search->request->mode != TOPOLOGY_REQUIRED;
    }
    VEC_EACH (member, &plan->members)
        member->hint = is_in_search(plan, search, member) ? NULL : member->hint;
}

/* Neighbours by rank talk to each other most, so they get the same parts of the domain. */
static void hint_by_rank(struct plan *plan, const struct scope *scope, const struct domain *domain)
{
    SCOPED_VEC member_list_t members = {0};
    VEC_EACH (member, &plan->members) {
        if (is_in_search(plan, scope->search, member))
            VEC_PUSH(&members, member);
    }
    VEC_SORT(&members, members_compare_ranks);
    census_hint(&scope->census, domain, &members);
}

static bool try_domain(struct plan *plan, const struct scope *scope, const struct domain *domain)
{
    struct domain_search *search = scope->search;
    SCOPED(bitmap_clear) struct bitmap within = {0};
    domain_list_nodes(domain, &within);
    confine(plan, search, &within);
    /* If the domain has too little room, each member picks its own node, which costs fewer victims.
     */
    if (!search->by_affinity && !scope->has_slices && !scope->are_mixed &&
        domain_holds(domain, scope->count))
        hint_by_rank(plan, scope, domain);
    const struct node *nearby = plan->nearby;
    plan->nearby = domain->depth ? domain->first->node : nearby;
    bool works = search->place(plan, search);
    plan->nearby = nearby;
    confine(plan, search, NULL);
    return works;
}

static struct domain *next_domain(const struct plan *plan, const struct scope *scope,
                                  const domains_t *domains, size_t tries)
{
    int64_t count = scope->count;
    struct domain *domain = census_find(&scope->census, domains, scope->promised);
    if (domain_is_open(domain, count))
        return domain;
    domain = census_find(&scope->census, domains, plan->nearby);
    if (domain_is_open(domain, count) && domain_holds(domain, count))
        return domain;
    /* If the tightest keep failing, the count is too hopeful, so the roomiest get their turn. */
    return domains_best(domains, count, tries < DOMAINS_TRIED_MAX / 2 ? count : INT64_MAX);
}

static bool may_evict(const struct plan *plan, const struct scope *scope)
{
    return scope->search->request->mode == TOPOLOGY_REQUIRED && plan_may_clear_nodes(plan);
}

static bool try_level(struct plan *plan, const struct scope *scope, size_t depth)
{
    struct domain_search *search = scope->search;
    SCOPED_VEC domains_t domains = {0};
    census_split(&scope->census, &scope->census.all, depth, &domains);
    /* With affinity or spread, the members that are placed first can open nodes for the others. */
    bool may_grow = scope->hardest.shape->gains_from_pods || may_evict(plan, scope);
    VEC_EACH (domain, &domains) {
        if (may_grow || domain_holds(domain, scope->alike))
            continue;
        domain->fails = 1;
        search->most = MAX(search->most, domain->room);
    }
    for (size_t tries = 0;
         tries < DOMAINS_TRIED_MAX && !search->gives_up && (!tries || plan_has_budget(plan));) {
        struct domain *domain = next_domain(plan, scope, &domains, tries);
        if (!domain)
            return false;
        domain->fails = 1;
        plan->core->nodes.work += domains.count / WORK_TO_CHARGE;
        if (may_evict(plan, scope) && !domain_holds(domain, scope->alike) &&
            !census_may_clear(&scope->census, domain, scope->alike))
            continue;
        if (try_domain(plan, scope, domain))
            return true;
        tries++;
    }
    return false;
}

/* Absent members are promised no node, but victims may be stopping in the domain of their room. */
static const struct node *promised_node(const struct plan *plan, const struct member *member)
{
    const struct node *node = member_promised_node(plan, member);
    for (size_t i = 0; !node && plan->unit && i < unit_reservations(plan->unit)->count; i++) {
        const struct footprint *room = &unit_reservations(plan->unit)->items[i]->footprint;
        node = room->pod_set == member->pod->pod_set && room->node->present ? room->node : NULL;
    }
    return node;
}

bool domain_place(struct plan *plan, struct domain_search *search)
{
    const struct topology_request *request = search->request;
    const struct member *hardest = plan->members.items;
    while (!is_in_search(plan, search, hardest))
        hardest++;
    struct scope scope = {search, .hardest = *hardest};
    const struct member_set *set = member_set_of(plan, &scope.hardest);
    scope.promised = promised_node(plan, &scope.hardest);
    int64_t sliced = 0;
    VEC_EACH (member, &plan->members) {
        if (!is_in_search(plan, search, member))
            continue;
        scope.count++;
        scope.alike += member->shape == scope.hardest.shape;
        /* A task group's template lacks its pods' annotations, but stands for the same pods. */
        scope.are_mixed |=
            member->shape != scope.hardest.shape &&
            ((as_pod(member->pod) && as_pod(scope.hardest.pod)) ||
             member->pod->pod_set != scope.hardest.pod->pod_set ||
             !resources_equal(request_of(member->pod), request_of(scope.hardest.pod)));
        scope.has_slices |= member_has_slices(plan, member);
        sliced += member->set == scope.hardest.set;
    }
    /* Once a gang has begun, what is left of a slice may be any number of pods. */
    bool counts_slices = member_has_slices(plan, &scope.hardest) && sliced == scope.alike &&
                         !gang_has_begun(as_gang(plan->unit));
    const struct topology_request *named = counts_slices ? set->topology : request;
    scope.census =
        (struct census){plan,
                        &scope.hardest,
                        levels_for(&plan->core->flavors, &set->assignment->flavors, named),
                        counts_slices ? named->slices : (slice_layers_t){0},
                        .even_full = may_evict(plan, &scope) || scope.alike < scope.count ||
                                     scope.hardest.shape->gains_from_pods || scope.has_slices,
                        .fills_gaps = !request->level};
    census_take(&scope.census);
    size_t depth = levels_depth(&scope.census.levels, request->level);
    bool works = try_level(plan, &scope, depth);
    while (!works && request->mode != TOPOLOGY_REQUIRED && depth)
        works = try_level(plan, &scope, --depth);
    census_clear(&scope.census);
    return works;
}
