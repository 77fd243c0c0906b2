/* Finds the node that is cheapest to clear. Each node's list of tenants gives a cheap bound on its
 * cost, and nodes are tried in order of that bound until none can beat the best so far. */
#include "base/text.h"
#include "core/nodes/fit.h"
#include "core/pending/state.h"
#include "core/plan/plan.h"

/* Lower is better, and each field only breaks the ties of those before it. */
enum cost_key {
    COST_BUDGETS,
    COST_LAST_RESORTS,
    COST_PRIORITY,
    COST_GANGS,
    COST_DISLIKE,
    COST_VICTIMS,
    COST_AGE,
    COST_NAME,
    COST_KEYS
};

struct cost {
    int64_t keys[COST_KEYS];
};

struct prospect {
    struct ordered_link link;
    struct node *node;
    int64_t preference_score;
    struct cost bound;
    size_t round; /* In which the bound became the true cost. */
};

/* An ask that can keep ours off nodes other than its own. */
struct far_blocker {
    struct pod_info *pod;
    atom_t topology_key; /* NULL if it does so everywhere. */
};

struct hunt {
    const struct shape *shape;
    VEC(struct prospect) prospects; /* By liking, then by name. */
    size_t bounded;                 /* So many of them have been looked at. */
    struct ordered by_bound;
    VEC(struct far_blocker) far;
    atom_t topology_key; /* While `far` is gathered. */
    bool takes_reservations;
    size_t round;
};

static bool cost_before(const struct cost *a, const struct cost *b)
{
    size_t i = 0;
    while (i < COST_KEYS - 1 && a->keys[i] == b->keys[i])
        i++;
    return a->keys[i] < b->keys[i];
}

static bool prospect_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return cost_before(&CONTAINER_OF(a, struct prospect, link)->bound,
                       &CONTAINER_OF(b, struct prospect, link)->bound);
}

static bool has_collector(const struct node *node)
{
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        if (pod->is_reservation && !pod->lifted && pod->unit->purpose == RESERVED_COLLECTED)
            return true;
    }
    return false;
}

/* Without a shortage, some filter wants at least one ask gone. */
struct shortage {
    atom_t resource;
    amount_t lack;
};

static amount_t relief(const struct node_pod *node_pod, const struct shortage *shortage)
{
    return shortage->resource ? resources_get(&node_pod->requirements->request, shortage->resource)
                              : 1;
}

/* The lowest priority up to which the tenants have enough; INT64_MAX if all of them have not. */
static int64_t priority_needed(const node_pods_t *node_pods, const struct shortage *shortage,
                               amount_t *largest)
{
    amount_t freed = 0;
    int64_t level = INT64_MIN;
    while (freed < shortage->lack && level != INT64_MAX) {
        int64_t next = INT64_MAX;
        VEC_EACH (node_pod, node_pods)
            next = node_pod->priority > level ? MIN(next, node_pod->priority) : next;
        level = next;
        VEC_EACH (node_pod, node_pods) {
            amount_t own = node_pod->priority == level ? relief(node_pod, shortage) : 0;
            freed += own;
            *largest = MAX(*largest, own);
        }
    }
    return level;
}

/* What it takes to mend this one shortage, which is no more than it takes to mend all. */
static void bound_by(const node_pods_t *node_pods, const struct shortage *shortage,
                     struct cost *bound)
{
    amount_t largest = 0, freed = 0;
    int64_t level = bound->keys[COST_PRIORITY] = priority_needed(node_pods, shortage, &largest);
    if (level == INT64_MAX || !largest)
        return;
    int64_t count =
        shortage->lack <= largest ? 1 : (int64_t)((shortage->lack + largest - 1) / largest);
    /* If so few are to do, each must be at least this large. */
    amount_t least = shortage->lack - (count - 1) * largest;
    VEC_EACH (node_pod, node_pods) {
        amount_t own = node_pod->priority <= level ? relief(node_pod, shortage) : 0;
        freed += own >= least ? own : 0;
        if (freed >= shortage->lack) {
            bound->keys[COST_VICTIMS] = count;
            bound->keys[COST_AGE] = -node_pod->created_ms;
            return;
        }
    }
    bound->keys[COST_VICTIMS] = count + 1;
    bound->keys[COST_AGE] = -node_pods->items[0].created_ms;
}

/* What is known without looking at the node. Whoever collects room minds only how many pods must
 * finish. */
static struct cost least_cost(const struct plan *plan, const struct prospect *prospect)
{
    bool collects = plan->aim == AIM_COLLECT;
    int64_t least = collects ? 0 : INT64_MIN;
    return (struct cost){
        {0, 0, least, 0, -prospect->preference_score, collects, least, prospect->node->name_order}};
}

static int64_t fewest_to_finish(const node_pods_t *node_pods, const struct shortage *shortage)
{
    amount_t largest = 1;
    VEC_EACH (node_pod, node_pods)
        largest = MAX(largest, relief(node_pod, shortage));
    return (int64_t)MIN((shortage->lack + largest - 1) / largest, INT32_MAX);
}

/* False if the node is hopeless. */
static bool set_bound(const struct plan *plan, const struct hunt *hunt, struct prospect *prospect)
{
    struct node *node = prospect->node;
    const struct preemption_rules *rules = &plan->rules;
    struct shortage worst = {NULL, 1};
    double worst_part = 0;
    VEC_EACH (wanted, &hunt->shape->requirements->request) {
        amount_t allocatable = resources_get(&node->spec.allocatable, wanted->name);
        amount_t lack = wanted->amount - allocatable + resources_get(&node->used, wanted->name);
        double part = amount_to_double(lack) / amount_to_double(wanted->amount);
        if (wanted->amount > allocatable)
            return false;
        if (part > worst_part) {
            worst = (struct shortage){wanted->name, lack};
            worst_part = part;
        }
    }
    plan->core->work += WORK_TO_JUDGE + node->pods.count;
    prospect->bound = least_cost(plan, prospect);
    if (plan->aim == AIM_COLLECT) {
        prospect->bound.keys[COST_VICTIMS] = fewest_to_finish(node_pods_by_age(node), &worst);
        return !node->reservation_count || !has_collector(node);
    }
    if (hunt->far.count || (node->reservation_count && hunt->takes_reservations))
        return true;
    bound_by(node_pods_by_age(node), &worst, &prospect->bound);
    bool by_priority_alone = !rules->reclaims && !rules->critical &&
                             !rules->queue->spec.traits.cohort && !plan->core->has_offsets;
    return prospect->bound.keys[COST_PRIORITY] < (by_priority_alone ? rules->priority : INT64_MAX);
}

static void note_far(struct pod_info *pod, void *context)
{
    struct hunt *hunt = context;
    if (pod->node && pod->member.list == &pod->node->pods &&
        !text_equal(hunt->topology_key, HOST_LABEL))
        VEC_PUSH(&hunt->far, {pod, hunt->topology_key});
}

static void note_if_repelling(struct hunt *hunt, struct pod_info *other,
                              const struct pod_info *ours)
{
    VEC_EACH (term, &other->terms) {
        hunt->topology_key = term->counts->topology_key;
        if (term->counts->kind == COUNT_ANTI_AFFINITY &&
            selector_group_has(term->counts->group, ours))
            note_far(other, hunt);
    }
    hunt->topology_key = NULL;
    for (size_t i = 0; ours->storage && other->storage && i < other->storage->exclusive_pvcs.count;
         i++) {
        if (atoms_have(&ours->storage->exclusive_pvcs, other->storage->exclusive_pvcs.items[i]))
            note_far(other, hunt);
    }
}

static void gather_far(const struct plan *plan, struct hunt *hunt, const struct pod_info *ours)
{
    const struct selector_groups *groups = &plan->core->topology.groups;
    VEC_EACH (check, &hunt->shape->checks) {
        hunt->topology_key = check->rule->topology_key;
        if (check->rule->kind == RULE_ANTI_AFFINITY || check->rule->kind == RULE_SPREAD)
            selector_group_visit(groups, check->counts->group, note_far, hunt);
    }
    plan->core->work += groups->pods.count;
    LIST_EACH (other, &groups->pods, struct pod_info, enrolled)
        note_if_repelling(hunt, other, ours);
}

static struct hunt *hunt_new(const struct plan *plan, const struct place *place)
{
    struct hunt *hunt = xmalloc(sizeof *hunt);
    *hunt = (struct hunt){.shape = place->shape,
                          .takes_reservations =
                              plan->aim == AIM_PREEMPT &&
                              preemption_reach_reservations(plan->core, &plan->rules)};
    if (place->shape->is_cross_node && plan->aim == AIM_PREEMPT)
        gather_far(plan, hunt, place->pod);
    const struct nodes *nodes = &plan->core->nodes;
    node_index_refresh(&plan->core->index, nodes);
    plan->core->work += (uint64_t)nodes->sorted.count * place->shape->cache->tiers.count;
    const struct bitmap *within = plan_confines(plan, place);
    VEC_EACH (tier, &place->shape->cache->tiers) {
        VEC_EACH (node, &nodes->sorted) {
            size_t slot = (*node)->slot;
            if (bitmap_has(&tier->nodes, slot) && (!within || bitmap_has(within, slot)))
                VEC_PUSH(&hunt->prospects,
                         {.node = *node, .preference_score = tier->preference_score});
        }
    }
    return hunt;
}

/* The one with the lowest bound, or NULL. It looks at further nodes only while they could be it. */
static struct prospect *first_prospect(const struct plan *plan, struct hunt *hunt)
{
    for (; hunt->bounded < hunt->prospects.count; hunt->bounded++) {
        struct prospect *first = ORDERED_FIRST(&hunt->by_bound, struct prospect, link),
                        *next = &hunt->prospects.items[hunt->bounded];
        struct cost least = least_cost(plan, next);
        if (first && cost_before(&first->bound, &least))
            break;
        if (set_bound(plan, hunt, next))
            ordered_insert(&hunt->by_bound, &next->link, prospect_before);
    }
    return ORDERED_FIRST(&hunt->by_bound, struct prospect, link);
}

void hunt_free(struct hunt *hunt)
{
    if (!hunt)
        return;
    VEC_CLEAR(&hunt->prospects);
    VEC_CLEAR(&hunt->far);
    free(hunt);
}

struct target {
    const struct place *place;
    const struct node *node;
};

static bool is_clear(struct plan *plan, const struct pod_info *returned UNUSED, void *context)
{
    const struct target *target = context;
    return !fit_judge(plan->core, target->place->shape, target->place->pod, target->node).cause;
}

/* Without a pod that its affinity wants, the ask would never fit. */
static bool is_wanted_nearby(const struct shape *shape, const struct pod_info *pod)
{
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_AFFINITY && selector_group_has(check->counts->group, pod) &&
            domain_count_at(check->counts, pod->node) == 1)
            return true;
    }
    return false;
}

static bool clear_node(struct plan *plan, const struct hunt *hunt, const struct place *place,
                       const struct node *node)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    SCOPED(candidates_clear) candidates_t candidates = {0};
    VEC_EACH (wanted, &place->pod->requirements->request) {
        if (wanted->amount > node_free_amount(node, wanted->name))
            resources_set(&short_of, wanted->name,
                          wanted->amount - node_free_amount(node, wanted->name));
    }
    LIST_EACH (pod, &node->pods, struct pod_info, member)
        candidates_offer(&candidates, plan, pod, &short_of);
    plan->core->work += hunt->far.count;
    VEC_EACH (far, &hunt->far) {
        const labels_t *theirs = &far->pod->node->spec.labels;
        if (far->pod->node != node && labels_get(theirs, far->topology_key) ==
                                          labels_get(&node->spec.labels, far->topology_key))
            candidates_offer(&candidates, plan, far->pod, &(resources_t){0});
    }
    candidates_sort(&candidates);
    struct target target = {place, node};
    size_t before = plan->victims.count;
    VEC_EACH (candidate, &candidates) {
        /* One that frees nothing short would only use up a budget or a queue's surplus. */
        bool may_help = candidate->use > 0 || place->shape->is_cross_node ||
                        place->shape->storage || place->pod->requirements->ports.count;
        if (may_help && !is_wanted_nearby(place->shape, candidate->pod) &&
            victims_take(plan, candidate->pod) && is_clear(plan, NULL, &target)) {
            victims_reprieve(plan, before, is_clear, &target);
            return true;
        }
    }
    victims_restore(plan, before);
    return false;
}

static struct cost cost_of(const struct plan *plan, size_t first, const struct prospect *prospect)
{
    struct cost cost = {{0, 0, INT64_MIN, 0, -prospect->preference_score, 0, INT64_MIN,
                         prospect->node->name_order}};
    for (size_t i = first; i < plan->victims.count; i++) {
        const struct pod_info *pod = plan->victims.items[i].pod;
        if (pod->is_reservation || (pod->terminating && plan->aim != AIM_COLLECT))
            continue;
        cost.keys[COST_BUDGETS] += plan->victims.items[i].breaks_budget;
        cost.keys[COST_LAST_RESORTS] += pod->disruption.goes_last;
        cost.keys[COST_GANGS] |= plan->aim != AIM_COLLECT && plan->victims.items[i].takes_others;
        cost.keys[COST_PRIORITY] = MAX(cost.keys[COST_PRIORITY], pod->priority);
        cost.keys[COST_VICTIMS]++;
        cost.keys[COST_AGE] = MAX(cost.keys[COST_AGE], -pod->created_ms);
    }
    if (plan->aim == AIM_COLLECT)
        cost.keys[COST_LAST_RESORTS] = cost.keys[COST_PRIORITY] = cost.keys[COST_AGE] = 0;
    return cost;
}

/* Each member that is placed can open nodes that were ruled out for the one before. */
static bool shifts_as_members_land(const struct shape *shape)
{
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_SPREAD || check->rule->kind == RULE_AFFINITY)
            return true;
    }
    return false;
}

struct node *victims_for_node(struct plan *plan, const struct place *place, struct hunt **kept)
{
    if (!*kept || (*kept)->shape != place->shape || shifts_as_members_land(place->shape)) {
        hunt_free(*kept);
        *kept = hunt_new(plan, place);
    }
    struct hunt *hunt = *kept;
    size_t before = plan->victims.count;
    hunt->round++;
    /* A cost that was found for an earlier member serves as a bound for this one. */
    for (struct prospect *first; (first = first_prospect(plan, hunt));) {
        ordered_remove(&hunt->by_bound, &first->link);
        if (!clear_node(plan, hunt, place, first->node))
            continue;
        first->bound = cost_of(plan, before, first);
        ordered_insert(&hunt->by_bound, &first->link, prospect_before);
        if (first->round == hunt->round || first_prospect(plan, hunt) == first)
            return first->node;
        first->round = hunt->round;
        victims_restore(plan, before);
    }
    return NULL;
}
