/* Finds the node that is cheapest to clear of victims. Each node's pods give a cheap lower bound on
 * its cost, and nodes are tried in the order of that bound until none can beat the best. */
#include "base/text.h"
#include "core/plan/victims.h"

/* Lower is better, and each key only breaks the ties of those before it. */
enum cost_key {
    COST_BUDGETS,
    COST_LAST_RESORTS,
    COST_PRIORITY,
    COST_GANGS,
    COST_PREFERENCE,
    COST_VICTIMS,
    COST_AGE,
    COST_NAME,
    COST_KEYS
};

struct cost {
    int64_t keys[COST_KEYS];
};

struct candidate_node {
    struct ordered_link link;
    struct node *node;
    int64_t preference;
    struct cost bound;
    size_t round; /* In which the bound became the true cost. */
};

/* A pod that can keep ours off other nodes than its own, by anti-affinity, spread or a PVC. */
struct far_blocker {
    struct footprint *pod;
    atom_t topology_key; /* NULL if it does so on every node. */
};

struct node_search {
    const struct shape *shape;
    VEC(struct candidate_node) nodes; /* By preference, then by name. */
    size_t bounded;                   /* So many of them have been given a bound. */
    struct ordered by_bound;
    VEC(struct far_blocker) far;
    bool takes_reservations;
    size_t round; /* One for each member. */
    const struct member *member;
    const struct node *node; /* That is being cleared. */
};

static bool cost_before(const struct cost *a, const struct cost *b)
{
    size_t i = 0;
    while (i < COST_KEYS - 1 && a->keys[i] == b->keys[i])
        i++;
    return a->keys[i] < b->keys[i];
}

static bool bound_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return cost_before(&CONTAINER_OF(a, struct candidate_node, link)->bound,
                       &CONTAINER_OF(b, struct candidate_node, link)->bound);
}

/* With no resource, some other filter wants at least one pod gone. */
static amount_t relief(const struct node_pod *pod, const struct resource *lack)
{
    return lack->name ? resources_get(&pod->requirements->request, lack->name) : 1;
}

/* The lowest priority up to which the pods free enough; INT64_MAX if all of them do not. */
static int64_t priority_needed(const node_pods_t *pods, const struct resource *lack,
                               amount_t *largest)
{
    amount_t freed = 0;
    int64_t level = INT64_MIN;
    while (freed < lack->amount && level != INT64_MAX) {
        int64_t next = INT64_MAX;
        VEC_EACH (pod, pods)
            next = pod->priority > level ? MIN(next, pod->priority) : next;
        level = next;
        VEC_EACH (pod, pods) {
            amount_t own = pod->priority == level ? relief(pod, lack) : 0;
            freed += own;
            *largest = MAX(*largest, own);
        }
    }
    return level;
}

/* What it takes to mend this one shortage, which is no more than it takes to mend all. */
static void bound_by(const node_pods_t *pods, const struct resource *lack, struct cost *bound)
{
    amount_t largest = 0, freed = 0;
    int64_t level = bound->keys[COST_PRIORITY] = priority_needed(pods, lack, &largest);
    if (level == INT64_MAX || !largest)
        return;
    int64_t count = lack->amount <= largest ? 1 : (int64_t)((lack->amount + largest - 1) / largest);
    /* If so few victims are to be enough, each must be at least this large. */
    amount_t least = lack->amount - (count - 1) * largest;
    VEC_EACH (pod, pods) {
        amount_t own = pod->priority <= level ? relief(pod, lack) : 0;
        freed += own >= least ? own : 0;
        if (freed >= lack->amount) {
            bound->keys[COST_VICTIMS] = count;
            bound->keys[COST_AGE] = -pod->created_ms;
            return;
        }
    }
    bound->keys[COST_VICTIMS] = count + 1;
    bound->keys[COST_AGE] = -pods->items[0].created_ms;
}

/* What is known without a look at the node. */
static struct cost least_cost(const struct candidate_node *candidate)
{
    return (struct cost){
        {0, 0, INT64_MIN, 0, -candidate->preference, 0, INT64_MIN, candidate->node->name_order}};
}

/* False if the node is hopeless. */
static bool set_bound(const struct plan *plan, const struct node_search *search,
                      struct candidate_node *candidate)
{
    struct node *node = candidate->node;
    const struct preemption_rules *rules = &plan->rules;
    struct resource worst = {NULL, 1};
    double worst_part = 0;
    VEC_EACH (wanted, &search->shape->requirements->request) {
        amount_t allocatable = resources_get(&node->spec.allocatable, wanted->name);
        amount_t lack = wanted->amount - allocatable + resources_get(&node->used, wanted->name);
        double part = amount_to_double(lack) / amount_to_double(wanted->amount);
        if (wanted->amount > allocatable)
            return false;
        if (part > worst_part) {
            worst = (struct resource){wanted->name, lack};
            worst_part = part;
        }
    }
    plan->core->nodes.work += WORK_TO_JUDGE + node->footprints.count;
    candidate->bound = least_cost(candidate);
    if (search->far.count || (node->reservation_count && search->takes_reservations))
        return true;
    bound_by(node_pods_by_age(node), &worst, &candidate->bound);
    bool by_priority_alone = !rules->reclaims && !rules->critical &&
                             !rules->queue->spec.traits.cohort && !plan->core->has_offsets;
    return candidate->bound.keys[COST_PRIORITY] < (by_priority_alone ? rules->priority : INT64_MAX);
}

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
        VEC_EACH (term, &other->terms) {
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
    struct nodes *nodes = &plan->core->nodes;
    struct node_search *search = xmalloc(sizeof *search);
    *search = (struct node_search){member->shape,
                                   .takes_reservations =
                                       preemption_reaches_reservations(plan->core, &plan->rules)};
    if (member->shape->is_cross_node)
        gather_far(nodes, search, member->pod);
    node_index_refresh(nodes);
    nodes->work += (uint64_t)nodes->sorted.count * member->shape->cache->tiers.count;
    const struct bitmap *within = member_placing(plan, member).within;
    VEC_EACH (tier, &member->shape->cache->tiers) {
        VEC_EACH (node, &nodes->sorted) {
            size_t slot = (*node)->slot;
            if (bitmap_has(&tier->nodes, slot) && (!within || bitmap_has(within, slot)))
                VEC_PUSH(&search->nodes, {.node = *node, .preference = tier->preference});
        }
    }
    return search;
}

void node_search_free(struct node_search **search)
{
    if (!*search)
        return;
    VEC_CLEAR(&(*search)->nodes);
    VEC_CLEAR(&(*search)->far);
    free(*search);
}

/* The node with the lowest bound, or NULL. Others get a bound only while they could be it. */
static struct candidate_node *lowest_bound(const struct plan *plan, struct node_search *search)
{
    for (; search->bounded < search->nodes.count; search->bounded++) {
        struct candidate_node *first =
                                  ORDERED_FIRST(&search->by_bound, struct candidate_node, link),
                              *next = &search->nodes.items[search->bounded];
        struct cost least = least_cost(next);
        if (first && cost_before(&first->bound, &least))
            break;
        if (set_bound(plan, search, next))
            ordered_insert(&search->by_bound, &next->link, bound_before);
    }
    return ORDERED_FIRST(&search->by_bound, struct candidate_node, link);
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
        !shape->requirements->ports.count && !victim->terms.count)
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
    struct cost cost = least_cost(candidate);
    for (size_t i = first; i < plan->victims.count; i++) {
        const struct victim *victim = &plan->victims.items[i];
        if (!as_pod(victim->footprint) || victim->footprint->terminating)
            continue;
        cost.keys[COST_BUDGETS] += victim->breaks_budget;
        cost.keys[COST_LAST_RESORTS] += victim->footprint->disruption.goes_last;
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
    /* A cost that was found for an earlier member serves as a bound for this one. */
    for (struct candidate_node *first; (first = lowest_bound(plan, search));) {
        ordered_remove(&search->by_bound, &first->link);
        if (!clear_node(plan, search, first->node))
            continue;
        first->bound = cost_of(plan, mark.victims, first);
        ordered_insert(&search->by_bound, &first->link, bound_before);
        if (first->round == search->round || lowest_bound(plan, search) == first)
            return first->node;
        first->round = search->round;
        plan_undo_to(plan, mark);
    }
    return NULL;
}
