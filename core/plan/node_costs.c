#include "core/plan/node_costs.h"

#include "core/plan/victim_reach.h"

enum { KEPT_MAX = 32 };

struct node_costs {
    struct list_link link; /* Among those that are kept, while no search has it. */
    struct core *core;
    struct buffer key;
    struct requirements *requirements; /* Keeps alive what the key points to. */
    struct victim_reach reach;
    bool by_own_pods, is_for_domain;
    uint64_t version, clock; /* Those of the nodes, when it was last brought up to date. */
    VEC(struct candidate_node) nodes;
    struct counts places; /* Of each node in `nodes`, from 1. */
    struct ordered by_bound;
    node_pods_t victims; /* The possible ones on the node that is being looked at. */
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

struct cost node_costs_least(const struct candidate_node *candidate)
{
    return (struct cost){{0, 0, INT64_MIN, 0, candidate->bound.keys[COST_PREFERENCE], 0, INT64_MIN,
                          candidate->node->name_order}};
}

/* Finds what the node lacks most for the request. False if it is too small even when empty. */
static bool find_worst_lack(const struct node *node, const resources_t *request,
                            struct resource *worst)
{
    double worst_part = 0;
    VEC_EACH (wanted, request) {
        amount_t allocatable = resources_get(&node->spec.allocatable, wanted->name);
        amount_t lack = wanted->amount - allocatable + resources_get(&node->used, wanted->name);
        if (wanted->amount > allocatable)
            return false;
        double part = lack > 0 ? amount_to_double(lack) / amount_to_double(wanted->amount) : 0;
        if (part > worst_part) {
            *worst = (struct resource){wanted->name, lack};
            worst_part = part;
        }
    }
    return true;
}

/* False if the node is hopeless. */
static bool set_bound(struct node_costs *costs, struct candidate_node *candidate)
{
    struct node *node = candidate->node;
    struct resource lack = {NULL, 1};
    costs->core->nodes.work += WORK_TO_JUDGE + node->footprints.count;
    candidate->bound = node_costs_least(candidate);
    if (!find_worst_lack(node, &costs->requirements->request, &lack))
        return false;
    if (!costs->by_own_pods)
        return true;
    costs->victims.count = 0;
    const node_pods_t *pods = node_pods_by_age(node);
    VEC_EACH (pod, pods) {
        if (!victim_reach_has(&costs->reach, pod))
            continue;
        if (pod->is_running)
            VEC_PUSH(&costs->victims, *pod);
        else
            lack.amount -= relief(pod, &lack);
    }
    if (lack.amount > 0)
        bound_by(&costs->victims, &lack, &candidate->bound);
    return candidate->bound.keys[COST_PRIORITY] < INT64_MAX;
}

static void update(struct node_costs *costs, struct candidate_node *candidate)
{
    if (candidate->is_bound && candidate->contents == candidate->node->contents)
        return;
    ordered_remove(&costs->by_bound, &candidate->link);
    candidate->round = 0;
    candidate->is_bound = true;
    candidate->contents = candidate->node->contents;
    if (set_bound(costs, candidate))
        ordered_insert(&costs->by_bound, &candidate->link, bound_before);
}

void node_costs_update(struct node_costs *costs, const struct node *node)
{
    int64_t place = counts_get(&costs->places, node);
    if (place)
        update(costs, &costs->nodes.items[place - 1]);
}

static void list_nodes(struct node_costs *costs, const struct shape *shape,
                       const struct bitmap *within)
{
    struct nodes *nodes = &costs->core->nodes;
    nodes->work += (uint64_t)nodes->sorted.count * shape->cache->tiers.count;
    VEC_EACH (tier, &shape->cache->tiers) {
        VEC_EACH (node, &nodes->sorted) {
            size_t slot = (*node)->slot;
            if (!bitmap_has(&tier->nodes, slot) || (within && !bitmap_has(within, slot)))
                continue;
            VEC_PUSH(&costs->nodes,
                     {.node = *node, .bound.keys[COST_PREFERENCE] = -tier->preference});
            counts_add(&costs->places, *node, costs->nodes.count);
        }
    }
    VEC_EACH (candidate, &costs->nodes)
        update(costs, candidate);
}

static void update_changed(struct node_costs *costs)
{
    for (struct list_link *link = costs->core->nodes.changed.last; link; link = link->previous) {
        const struct node *node = CONTAINER_OF(link, struct node, changed);
        if (node->changed_at <= costs->clock)
            return;
        node_costs_update(costs, node);
    }
}

static void costs_free(struct node_costs *costs)
{
    list_remove(&costs->link);
    buffer_clear(&costs->key);
    requirements_drop(costs->requirements);
    victim_reach_clear(&costs->reach);
    VEC_CLEAR(&costs->nodes);
    counts_clear(&costs->places);
    VEC_CLEAR(&costs->victims);
    free(costs);
}

static struct node_costs *find_kept(const struct node_costs *like)
{
    LIST_EACH (kept, &like->core->node_costs, struct node_costs, link) {
        if (kept->version != like->version)
            costs_free(kept);
        else if (kept->key.size == like->key.size &&
                 memcmp(kept->key.data, like->key.data, like->key.size) == 0)
            return kept;
    }
    return NULL;
}

struct node_costs *node_costs_take(const struct plan *plan, const struct member *member,
                                   bool by_own_pods)
{
    struct core *core = plan->core;
    struct requirements *requirements = member->shape->requirements;
    const struct bitmap *within = member_placing(plan, member).within;
    struct node_costs *costs = xmalloc(sizeof *costs);
    *costs = (struct node_costs){.core = core,
                                 .requirements = requirements_hold(requirements),
                                 .by_own_pods = by_own_pods,
                                 .is_for_domain = within != NULL,
                                 .version = core->nodes.version};
    BUFFER_VALUE(&costs->key, requirements->nodes);
    VEC_EACH (wanted, &requirements->request) {
        BUFFER_VALUE(&costs->key, wanted->name);
        BUFFER_VALUE(&costs->key, wanted->amount);
    }
    if (by_own_pods)
        victim_reach_init(&costs->reach, core, &plan->rules, &costs->key);
    node_index_refresh(&core->nodes);
    struct node_costs *kept = within ? NULL : find_kept(costs);
    if (kept) {
        costs_free(costs);
        costs = kept;
        list_remove(&costs->link);
        update_changed(costs);
    } else {
        list_nodes(costs, member->shape, within);
    }
    costs->clock = core->nodes.change_clock;
    return costs;
}

void node_costs_return(struct node_costs *costs)
{
    struct list *kept = &costs->core->node_costs;
    if (costs->is_for_domain) {
        costs_free(costs);
        return;
    }
    list_append(kept, &costs->link);
    if (kept->count > KEPT_MAX)
        costs_free(LIST_FIRST(kept, struct node_costs, link));
}

struct candidate_node *node_costs_first(const struct node_costs *costs)
{
    return ORDERED_FIRST(&costs->by_bound, struct candidate_node, link);
}

void node_costs_set(struct node_costs *costs, struct candidate_node *candidate,
                    const struct cost *cost)
{
    /* That makes the next search find its bound again. */
    nodes_note_change(&costs->core->nodes, candidate->node);
    candidate->is_bound = false;
    ordered_remove(&costs->by_bound, &candidate->link);
    if (!cost)
        return;
    candidate->bound = *cost;
    ordered_insert(&costs->by_bound, &candidate->link, bound_before);
}

void node_costs_clear(struct core *core)
{
    LIST_EACH (kept, &core->node_costs, struct node_costs, link)
        costs_free(kept);
}
