/* Finds the node that is cheapest to clear of victims. Nodes are tried in the order of a lower
 * bound on their cost, until none can beat the best. */
#include "base/text.h"
#include "core/plan/node_costs.h"
#include "core/plan/victims.h"

/* A pod that can keep ours off other nodes than its own, by anti-affinity, spread or a PVC. */
struct far_blocker {
    struct footprint *pod;
    atom_t topology_key; /* NULL if it does so on every node. */
};

struct node_search {
    const struct shape *shape;
    struct node_costs *costs;
    VEC(struct far_blocker) far;
    uint64_t round; /* One for each member. */
    size_t seen;    /* So many of the plan's victims are allowed for in the costs. */
    const struct member *member;
    const struct node *node; /* That is being cleared. */
};

static void note_far(struct node_search *search, struct footprint *pod, atom_t topology_key)
{
    if (pod->on_node.list && !text_equal(topology_key, HOST_LABEL))
        VEC_PUSH(&search->far, {pod, topology_key});
}

static void gather_far(struct nodes *nodes, struct node_search *search,
                       const struct footprint *ours)
{
    const struct selector_groups *groups = &nodes->topology.groups;
    VEC_EACH (check, &search->shape->checks) {
        if (check->rule->kind != RULE_ANTI_AFFINITY && check->rule->kind != RULE_SPREAD)
            continue;
        SCOPED_VEC footprints_t selected = selector_group_members(groups, check->counts->group);
        VEC_EACH (other, &selected)
            note_far(search, *other, check->rule->topology_key);
    }
    nodes->work += groups->pods.count;
    LIST_EACH (other, &groups->pods, struct footprint, enrolled) {
        VEC_EACH (term, &selection_of(other)->terms) {
            if (term->counts->kind == COUNT_ANTI_AFFINITY &&
                selector_group_has(term->counts->group, ours))
                note_far(search, other, term->counts->topology_key);
        }
        bool shares_a_pvc = ours->storage && other->storage &&
                            VEC_ANY(pvc, &other->storage->exclusive_pvcs,
                                    atoms_have(&ours->storage->exclusive_pvcs, *pvc));
        if (shares_a_pvc ||
            (ours->requirements->claims && allocations_are_cross_node(other->allocations)))
            note_far(search, other, NULL);
    }
}

static struct node_search *node_search_new(const struct plan *plan, const struct member *member)
{
    struct node_search *search = xmalloc(sizeof *search);
    *search = (struct node_search){member->shape, .seen = plan->victims.count};
    if (member->shape->is_cross_node)
        gather_far(&plan->core->nodes, search, member->pod);
    search->costs = node_costs_take(plan, member, !search->far.count);
    return search;
}

void node_search_free(struct node_search **search)
{
    if (!*search)
        return;
    node_costs_return((*search)->costs);
    VEC_CLEAR(&(*search)->far);
    free(*search);
}

static bool is_clear(struct victim_search *victims)
{
    const struct node_search *search = victims->context;
    return !filter_node(search->shape, search->member->pod, search->node).cause;
}

static bool may_help(const struct victim_search *victims, const struct candidate *candidate)
{
    const struct shape *shape = ((const struct node_search *)victims->context)->shape;
    /* Without the last pod that its affinity wants in the domain, the member would never fit. */
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_AFFINITY &&
            selector_group_has(check->counts->group, candidate->footprint) &&
            domain_count_at(check->counts, candidate->footprint->node) == 1)
            return false;
    }
    /* A victim that frees nothing that is short would only use up a budget or a queue's surplus. */
    const struct footprint *victim = candidate->footprint;
    if (shape->requirements->claims && !shape->storage && !shape->checks.count &&
        !shape->requirements->ports.count && !selection_of(victim)->terms.count)
        return candidate->use > 0 || victim->allocations || victim->requirements->claims;
    return candidate->use > 0 || !shape_needs_only_room(shape);
}

static bool clear_node(struct plan *plan, struct node_search *search, const struct node *node)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    SCOPED_VEC candidates_t candidates = {0};
    node_find_shortage(node, request_of(search->member->pod), &short_of);
    EACH_ON_NODE (footprint, node)
        candidates_offer(&candidates, plan, footprint, &short_of);
    plan->core->nodes.work += search->far.count;
    VEC_EACH (far, &search->far) {
        if (far->pod->node != node && labels_get(&far->pod->node->spec.labels, far->topology_key) ==
                                          labels_get(&node->spec.labels, far->topology_key))
            candidates_offer(&candidates, plan, far->pod, &(resources_t){0});
    }
    candidates_sort(&candidates);
    search->node = node;
    return victims_find(&(struct victim_search){plan, &candidates, .may_help = may_help,
                                                .enough = is_clear, .spares = true,
                                                .context = search});
}

static struct cost cost_of(const struct plan *plan, size_t first,
                           const struct candidate_node *candidate)
{
    struct cost cost = node_costs_least(candidate);
    for (size_t i = first; i < plan->victims.count; i++) {
        const struct victim *victim = &plan->victims.items[i];
        if (!as_pod(victim->footprint) || victim->footprint->terminating)
            continue;
        cost.keys[COST_BUDGETS] += victim->breaks_budget;
        cost.keys[COST_LAST_RESORTS] += victim->footprint->disruption->goes_last;
        cost.keys[COST_GANGS] |= victim->takes_others;
        cost.keys[COST_PRIORITY] = MAX(cost.keys[COST_PRIORITY], victim->footprint->priority);
        cost.keys[COST_VICTIMS]++;
        cost.keys[COST_AGE] = MAX(cost.keys[COST_AGE], -victim->footprint->created_ms);
    }
    return cost;
}

struct node *victims_for_node(struct plan *plan, const struct member *member,
                              struct node_search **kept)
{
    /* With affinity or spread, each member that is placed can open nodes that were ruled out. */
    if (!*kept || (*kept)->shape != member->shape || member->shape->gains_from_pods) {
        node_search_free(kept);
        *kept = node_search_new(plan, member);
    }
    struct node_search *search = *kept;
    struct plan_mark mark = plan_mark(plan);
    search->member = member;
    search->round++;
    /* A cost that was found for an earlier member serves as a bound for this one, unless a gang
     * that went for that member had pods on the node. */
    for (; search->seen < mark.victims; search->seen++)
        node_costs_update(search->costs, plan->victims.items[search->seen].footprint->node);
    for (struct candidate_node *first; (first = node_costs_first(search->costs));) {
        if (!clear_node(plan, search, first->node)) {
            node_costs_set(search->costs, first, NULL);
            continue;
        }
        struct cost cost = cost_of(plan, mark.victims, first);
        node_costs_set(search->costs, first, &cost);
        if (first->round == search->round || node_costs_first(search->costs) == first)
            return first->node;
        first->round = search->round;
        plan_undo_to(plan, mark);
    }
    return NULL;
}
