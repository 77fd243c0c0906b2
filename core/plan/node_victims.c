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
    int64_t liking;
    struct cost bound;
    size_t round; /* In which the bound became the true cost. */
};

/* An ask that can keep ours off nodes other than its own. */
struct far_blocker {
    struct ask *ask;
    atom_t topology_key; /* NULL if it does so everywhere. */
};

struct hunt {
    const struct shape *shape;
    VEC(struct prospect) prospects; /* By liking, then by name. */
    size_t bounded;                 /* So many of them have been looked at. */
    struct ordered by_bound;
    VEC(struct far_blocker) far;
    atom_t topology_key; /* While `far` is gathered. */
    bool takes_holds;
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
    LIST_EACH (ask, &node->asks, struct ask, member) {
        if (ask->is_hold && !ask->lifted && ask->party->holding == HOLDING_COLLECTED)
            return true;
    }
    return false;
}

/* Without a shortage, some filter wants at least one ask gone. */
struct shortage {
    atom_t resource;
    amount_t lack;
};

static amount_t relief(const struct tenant *tenant, const struct shortage *shortage)
{
    return shortage->resource ? resources_get(&tenant->needs->request, shortage->resource) : 1;
}

/* The lowest priority up to which the tenants have enough; INT64_MAX if all of them have not. */
static int64_t priority_needed(const tenants_t *tenants, const struct shortage *shortage,
                               amount_t *largest)
{
    amount_t freed = 0;
    int64_t level = INT64_MIN;
    while (freed < shortage->lack && level != INT64_MAX) {
        int64_t next = INT64_MAX;
        VEC_EACH (tenant, tenants)
            next = tenant->priority > level ? MIN(next, tenant->priority) : next;
        level = next;
        VEC_EACH (tenant, tenants) {
            amount_t own = tenant->priority == level ? relief(tenant, shortage) : 0;
            freed += own;
            *largest = MAX(*largest, own);
        }
    }
    return level;
}

/* What it takes to mend this one shortage, which is no more than it takes to mend all. */
static void bound_by(const tenants_t *tenants, const struct shortage *shortage, struct cost *bound)
{
    amount_t largest = 0, freed = 0;
    int64_t level = bound->keys[COST_PRIORITY] = priority_needed(tenants, shortage, &largest);
    if (level == INT64_MAX || !largest)
        return;
    int64_t count =
        shortage->lack <= largest ? 1 : (int64_t)((shortage->lack + largest - 1) / largest);
    /* If so few are to do, each must be at least this large. */
    amount_t least = shortage->lack - (count - 1) * largest;
    VEC_EACH (tenant, tenants) {
        amount_t own = tenant->priority <= level ? relief(tenant, shortage) : 0;
        freed += own >= least ? own : 0;
        if (freed >= shortage->lack) {
            bound->keys[COST_VICTIMS] = count;
            bound->keys[COST_AGE] = -tenant->created_ms;
            return;
        }
    }
    bound->keys[COST_VICTIMS] = count + 1;
    bound->keys[COST_AGE] = -tenants->items[0].created_ms;
}

/* What is known without looking at the node. Whoever collects room minds only how many pods must
 * finish. */
static struct cost least_cost(const struct plan *plan, const struct prospect *prospect)
{
    bool collects = plan->aim == AIM_COLLECT;
    int64_t least = collects ? 0 : INT64_MIN;
    return (struct cost){
        {0, 0, least, 0, -prospect->liking, collects, least, prospect->node->name_order}};
}

static int64_t fewest_to_finish(const tenants_t *tenants, const struct shortage *shortage)
{
    amount_t largest = 1;
    VEC_EACH (tenant, tenants)
        largest = MAX(largest, relief(tenant, shortage));
    return (int64_t)MIN((shortage->lack + largest - 1) / largest, INT32_MAX);
}

/* False if the node is hopeless. */
static bool set_bound(const struct plan *plan, const struct hunt *hunt, struct prospect *prospect)
{
    struct node *node = prospect->node;
    const struct rights *rights = &plan->rights;
    struct shortage worst = {NULL, 1};
    double worst_part = 0;
    VEC_EACH (wanted, &hunt->shape->needs->request) {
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
    plan->core->work += WORK_TO_JUDGE + node->asks.count;
    prospect->bound = least_cost(plan, prospect);
    if (plan->aim == AIM_COLLECT) {
        prospect->bound.keys[COST_VICTIMS] = fewest_to_finish(node_tenants(node), &worst);
        return !node->hold_count || !has_collector(node);
    }
    if (hunt->far.count || (node->hold_count && hunt->takes_holds))
        return true;
    bound_by(node_tenants(node), &worst, &prospect->bound);
    bool by_priority_alone = !rights->reclaims && !rights->critical &&
                             !rights->queue->spec.traits.cohort && !plan->core->has_offsets;
    return prospect->bound.keys[COST_PRIORITY] < (by_priority_alone ? rights->priority : INT64_MAX);
}

static void note_far(struct ask *ask, void *context)
{
    struct hunt *hunt = context;
    if (ask->node && ask->member.list == &ask->node->asks &&
        !text_equal(hunt->topology_key, HOST_LABEL))
        VEC_PUSH(&hunt->far, {ask, hunt->topology_key});
}

static void note_if_repelling(struct hunt *hunt, struct ask *other, const struct ask *ours)
{
    VEC_EACH (stake, &other->stakes) {
        hunt->topology_key = stake->tally->topology_key;
        if (stake->tally->kind == TALLY_REPEL && group_has(stake->tally->group, ours))
            note_far(other, hunt);
    }
    hunt->topology_key = NULL;
    for (size_t i = 0;
         ours->storage && other->storage && i < other->storage->exclusive_claims.count; i++) {
        if (atoms_have(&ours->storage->exclusive_claims, other->storage->exclusive_claims.items[i]))
            note_far(other, hunt);
    }
}

static void gather_far(const struct plan *plan, struct hunt *hunt, const struct ask *ours)
{
    const struct groups *groups = &plan->core->census.groups;
    VEC_EACH (check, &hunt->shape->checks) {
        hunt->topology_key = check->rule->topology_key;
        if (check->rule->kind == RULE_ANTI_AFFINITY || check->rule->kind == RULE_SPREAD)
            group_visit(groups, check->tally->group, note_far, hunt);
    }
    plan->core->work += groups->asks.count;
    LIST_EACH (other, &groups->asks, struct ask, enrolled)
        note_if_repelling(hunt, other, ours);
}

static struct hunt *hunt_new(const struct plan *plan, const struct place *place)
{
    struct hunt *hunt = xmalloc(sizeof *hunt);
    *hunt = (struct hunt){.shape = place->shape,
                          .takes_holds = plan->aim == AIM_PREEMPT &&
                                         rights_reach_holds(plan->core, &plan->rights)};
    if (place->shape->entangled && plan->aim == AIM_PREEMPT)
        gather_far(plan, hunt, place->ask);
    const struct fleet *fleet = &plan->core->fleet;
    node_index_refresh(&plan->core->index, fleet);
    plan->core->work += (uint64_t)fleet->sorted.count * place->shape->verdicts->tiers.count;
    const struct bitmap *within = plan_confines(plan, place);
    VEC_EACH (tier, &place->shape->verdicts->tiers) {
        VEC_EACH (node, &fleet->sorted) {
            size_t slot = (*node)->slot;
            if (bitmap_has(&tier->nodes, slot) && (!within || bitmap_has(within, slot)))
                VEC_PUSH(&hunt->prospects, {.node = *node, .liking = tier->liking});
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

static bool is_clear(struct plan *plan, const struct ask *returned UNUSED, void *context)
{
    const struct target *target = context;
    return !fit_judge(plan->core, target->place->shape, target->place->ask, target->node).cause;
}

/* Without a pod that its affinity wants, the ask would never fit. */
static bool is_wanted_nearby(const struct shape *shape, const struct ask *ask)
{
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_AFFINITY && group_has(check->tally->group, ask) &&
            tally_at(check->tally, ask->node) == 1)
            return true;
    }
    return false;
}

static bool clear_node(struct plan *plan, const struct hunt *hunt, const struct place *place,
                       const struct node *node)
{
    SCOPED(resources_clear) resources_t short_of = {0};
    SCOPED(candidates_clear) candidates_t candidates = {0};
    VEC_EACH (wanted, &place->ask->needs->request) {
        if (wanted->amount > node_free_amount(node, wanted->name))
            resources_set(&short_of, wanted->name,
                          wanted->amount - node_free_amount(node, wanted->name));
    }
    LIST_EACH (ask, &node->asks, struct ask, member)
        candidates_offer(&candidates, plan, ask, &short_of);
    plan->core->work += hunt->far.count;
    VEC_EACH (far, &hunt->far) {
        const labels_t *theirs = &far->ask->node->spec.labels;
        if (far->ask->node != node && labels_get(theirs, far->topology_key) ==
                                          labels_get(&node->spec.labels, far->topology_key))
            candidates_offer(&candidates, plan, far->ask, &(resources_t){0});
    }
    candidates_sort(&candidates);
    struct target target = {place, node};
    size_t before = plan->victims.count;
    VEC_EACH (candidate, &candidates) {
        /* One that frees nothing short would only use up a budget or a queue's surplus. */
        bool may_help = candidate->use > 0 || place->shape->entangled || place->shape->storage ||
                        place->ask->needs->ports.count;
        if (may_help && !is_wanted_nearby(place->shape, candidate->ask) &&
            victims_take(plan, candidate->ask) && is_clear(plan, NULL, &target)) {
            victims_reprieve(plan, before, is_clear, &target);
            return true;
        }
    }
    victims_restore(plan, before);
    return false;
}

static struct cost cost_of(const struct plan *plan, size_t first, const struct prospect *prospect)
{
    struct cost cost = {
        {0, 0, INT64_MIN, 0, -prospect->liking, 0, INT64_MIN, prospect->node->name_order}};
    for (size_t i = first; i < plan->victims.count; i++) {
        const struct ask *ask = plan->victims.items[i].ask;
        if (ask->is_hold || (ask->terminating && plan->aim != AIM_COLLECT))
            continue;
        cost.keys[COST_BUDGETS] += plan->victims.items[i].breaks_budget;
        cost.keys[COST_LAST_RESORTS] += ask->conduct.goes_last;
        cost.keys[COST_GANGS] |= plan->aim != AIM_COLLECT && plan->victims.items[i].takes_others;
        cost.keys[COST_PRIORITY] = MAX(cost.keys[COST_PRIORITY], ask->priority);
        cost.keys[COST_VICTIMS]++;
        cost.keys[COST_AGE] = MAX(cost.keys[COST_AGE], -ask->created_ms);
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
