#include "core/plan/gaps.h"

#include "core/plan/domain_room.h"

/* A node that the pod fits. */
struct gap {
    struct node *node;
    struct node_score score;
    /* How many such pods fit in its domain of each depth. The last is the node itself. */
    int64_t room[TOPOLOGY_LEVELS_MAX + 2];
};

struct search {
    const struct placing *placing;
    const struct shape *shape;
    const struct bitmap *tier;
    size_t named, deepest; /* Depths. The first is 0 if the pod names no level. */
};

bool gaps_are_filled_by(const struct placing *placing, const struct shape *shape)
{
    const struct requirements *own = shape->requirements;
    if (!own->topology.mode && !flavors_topology(&placing->core->flavors, &own->flavors))
        return false;
    const struct workload *gang = placing->pod->app ? placing->pod->app->gang : NULL;
    return !gang || (gang->pod_sets.count == 1 && gang->pod_sets.items[0].least == 1);
}

static struct levels levels_of(const struct flavors *flavors, const struct requirements *own)
{
    struct topology_request request = own->topology;
    const atoms_t *topology = flavors_topology(flavors, &own->flavors);
    if (!request.level && topology)
        request = (struct topology_request){.level = topology->items[0]};
    return levels_for(flavors, &own->flavors, &request);
}

/* A pod that asks to be packed is, even if all its service's replicas then share a node. */
static struct node_score score_of(const struct search *search, const struct node *node)
{
    struct node_score score = score_packed(search->shape, search->placing->pod, node);
    score.has_all_replicas &= !search->shape->requirements->topology.mode;
    return score;
}

/* Below a named level the widest domain counts first, and otherwise the narrowest. */
static int compare_gaps(const struct search *search, const struct gap *a, const struct gap *b)
{
    size_t named = search->named;
    int order = FIRST_DIFFERENCE(score_compare_wishes(&a->score, &b->score),
                                 COMPARE(a->room[named], b->room[named]),
                                 stranding_compare(a->score.stranding, b->score.stranding));
    for (size_t depth = named + 1; named && !order && depth <= search->deepest; depth++)
        order = COMPARE(a->room[depth], b->room[depth]);
    for (size_t depth = search->deepest; !order && depth; depth--)
        order = COMPARE(a->room[depth], b->room[depth]);
    return order;
}

/* The node that wins before any domain is counted, or NULL if there is a tie. */
static struct node *sole_tightest(const struct search *search)
{
    const struct placing *placing = search->placing;
    struct nodes *nodes = search->shape->nodes;
    struct gap best = {0}, gap = {0};
    bool is_tied = false;
    nodes->work += (uint64_t)nodes->sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &nodes->sorted) {
        if (!bitmap_has(search->tier, (*node)->slot) ||
            (placing->within && !bitmap_has(placing->within, (*node)->slot)) ||
            filter_occupancy(search->shape, placing->pod, *node).cause)
            continue;
        gap.node = *node;
        gap.score = score_of(search, *node);
        gap.room[search->deepest] = node_room_for(*node, request_of(placing->pod), NULL);
        int order = best.node ? compare_gaps(search, &gap, &best) : -1;
        is_tied = order == 0 || (is_tied && order > 0);
        if (order < 0)
            best = gap;
    }
    return is_tied ? NULL : best.node;
}

/* Goes through the domain's nodes in the order of their labels, so the first wins a tie. */
static void search_domain(const struct search *search, const struct census *census,
                          const struct domain *domain, struct gap *gap, struct gap *best)
{
    gap->room[domain->depth] = domain->room;
    if (domain->depth < search->deepest) {
        SCOPED_VEC domains_t parts = {0};
        census_split(census, domain, domain->depth + 1, &parts);
        VEC_EACH (part, &parts)
            search_domain(search, census, part, gap, best);
    } else if (bitmap_has(search->tier, domain->first->node->slot)) {
        gap->node = domain->first->node;
        gap->score = score_of(search, gap->node);
        if (!best->node || compare_gaps(search, gap, best) < 0)
            *best = *gap;
    }
}

struct node *gaps_find_node(const struct placing *placing, struct shape *shape)
{
    struct node *usual = score_best_node(shape, placing->pod, placing->within);
    if (!usual)
        return NULL;
    struct plan plan = plan_empty(placing->core, AIM_START);
    struct member member = {(struct footprint *)placing->pod, .shape = shape};
    SCOPED(census_clear)
    struct census census = {&plan, &member, levels_of(&plan.core->flavors, shape->requirements),
                            .within = placing->within};
    const struct tier *tier = shape->cache->tiers.items;
    while (!bitmap_has(&tier->nodes, usual->slot))
        tier++;
    struct search search = {placing, shape, &tier->nodes,
                            levels_depth(&census.levels, shape->requirements->topology.level),
                            census.levels.count + 1};
    struct gap best = {search.named ? NULL : sole_tightest(&search)};
    if (!best.node) {
        census_take(&census);
        search_domain(&search, &census, &census.all, &(struct gap){0}, &best);
    }
    return best.node ? best.node : usual;
}
