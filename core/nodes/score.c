#include "core/nodes/score.h"

#include "core/nodes/allocator.h"

/* A node that a soft spread does not count is worse than one with any number of pods. */
#define UNLABELLED_PENALTY (INT64_C(1) << 32)
/* Passing over an alternative for devices weighs as much as the strongest pod affinity. */
enum { FALLBACK_PENALTY = 100 };

enum { PACKED_TRIES_MAX = 8 };

/* Replicas in the zone matter more than those on the node. */
static int64_t replica_penalty(int64_t on_node, int64_t in_zone)
{
    return in_zone << 32 | on_node;
}

struct node_score score_neighbours(const struct shape *shape, const struct footprint *pod,
                                   const struct node *node)
{
    struct node_score score = {0};
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_PREFERENCE)
            score.affinity -= check->rule->weight * domain_count_at(check->counts, node);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            score.spread += bitmap_has(&check->counts->scope->nodes, node->slot)
                                ? domain_count_at(check->counts, node)
                                : UNLABELLED_PENALTY;
    }
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_PREFERENCES)
                score.affinity -= domain_count_at(*counts, node);
        }
    }
    return score;
}

struct node_score score_packed(const struct shape *shape, const struct footprint *pod,
                               const struct node *node)
{
    struct nodes *nodes = shape->nodes;
    struct node_score score = score_neighbours(shape, pod, node);
    if (shape->requirements->claims)
        score.affinity += allocator_fallbacks(shape, node) * FALLBACK_PENALTY;
    if (!packing_is_on(&nodes->packing))
        return score;
    const struct counts *replicas = pod->replicas ? &pod->replicas->per_node : NULL;
    score.has_all_replicas = pod->is_replica && !nodes->index.policy->binpacking && replicas &&
                             replicas->size == 1 && counts_get(replicas, node);
    score.stranding = packing_judge(&nodes->packing, node);
    return score;
}

struct node_score score_floor(const struct shape *shape, const struct footprint *pod)
{
    const struct nodes *nodes = shape->nodes;
    struct node_score floor = {0};
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_PREFERENCE && check->rule->weight > 0)
            floor.affinity -= check->rule->weight * counts_most(&check->counts->by_domain);
        else if (check->rule->kind == RULE_SOFT_SPREAD)
            floor.spread += domain_count_least(check->counts);
    }
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_PREFERENCES)
                floor.affinity -= counts_most(&(*counts)->by_domain);
        }
    }
    if (pod->replicas && !nodes->index.policy->binpacking)
        floor.replicas =
            replica_penalty(counts_least(&pod->replicas->per_node, nodes->sorted.count),
                            counts_least(&pod->replicas->per_zone, nodes->zones.size));
    return floor;
}

struct judged {
    const struct shape *shape;
    const struct footprint *pod;
};

static bool judge(const void *context, const struct node *node, struct node_score *score)
{
    const struct shape *shape = ((const struct judged *)context)->shape;
    const struct footprint *pod = ((const struct judged *)context)->pod;
    if (filter_occupancy(shape, pod, node).cause)
        return false;
    *score = score_packed(shape, pod, node);
    if (pod->replicas && !shape->nodes->index.policy->binpacking)
        score->replicas = replica_penalty(counts_get(&pod->replicas->per_node, node),
                                          counts_get(&pod->replicas->per_zone, node->spec.zone));
    return true;
}

static struct node *search(struct shape *shape, const struct node_query *query)
{
    struct nodes *nodes = shape->nodes;
    struct node *node = node_index_search(nodes, query);
    nodes->work += nodes->index.examined * (1 + shape->checks.count);
    return node;
}

/* Searches nodes that all strand alike. `*best` is raised to the one that scores best, and it
 * returns whether nodes that strand more cannot beat that. */
static bool search_alike(struct shape *shape, struct node_query query, struct bitmap *alike,
                         struct stranding stranding, struct node **best)
{
    const struct footprint *pod = ((const struct judged *)query.context)->pod;
    if (query.within)
        bitmap_keep_only(alike, query.within);
    query.within = alike;
    query.floor.stranding = stranding;
    struct node *node = search(shape, &query);
    if (!node)
        return false;
    struct node_score score = score_packed(shape, pod, node),
                      other = *best ? score_packed(shape, pod, *best) : score;
    if (!*best || score_compare_wishes(&score, &other) < 0)
        *best = node;
    return score_compare_wishes(&score, &query.floor) == 0;
}

/* The index cannot prune by stranding, so it is given the nodes that strand least, and then the
 * next best. If filters or wishes turn down several such sets, all nodes are judged. */
static struct node *search_packed(struct shape *shape, const struct node_query *query)
{
    struct packing *packing = &shape->nodes->packing;
    SCOPED(bitmap_clear) struct bitmap alike = {0};
    struct stranding stranding = {0};
    struct node *best = NULL;
    VEC_RESERVE(&alike.words, shape->nodes->slots.count / 64 + 1);
    if (packing_allows_plain(packing)) {
        bitmap_add_all(&alike, &packing->plain);
        if (search_alike(shape, *query, &alike, stranding, &best))
            return best;
    }
    packing_list(shape->nodes, query->among, query->within);
    for (size_t tries = 0; packing_next(packing, &alike, &stranding); tries++) {
        if (tries == PACKED_TRIES_MAX)
            return search(shape, query);
        if (search_alike(shape, *query, &alike, stranding, &best))
            break;
    }
    return best;
}

struct node *score_best_node(struct shape *shape, const struct footprint *pod,
                             const struct bitmap *within)
{
    struct nodes *nodes = shape->nodes;
    struct node *node = NULL;
    if (shape_waits_for_pvc(shape))
        return NULL;
    struct node_query query = {.request = &shape->requirements->request,
                               .within = within,
                               .floor = score_floor(shape, pod),
                               .judge = judge,
                               .context = &(struct judged){shape, pod}};
    bool packs = packing_is_on(&nodes->packing);
    if (packs)
        packing_ask(nodes, query.request);
    for (size_t i = 0; !node && i < shape->cache->tiers.count; i++) {
        if (i == shape->memos.count)
            VEC_PUSH(&shape->memos, {0});
        query.among = &shape->cache->tiers.items[i].nodes;
        query.memo = &shape->memos.items[i];
        node = packs ? search_packed(shape, &query) : search(shape, &query);
    }
    return node;
}

static int64_t rivals_displaced(const struct shape *shape, const struct shape *rival,
                                const struct node *node)
{
    if (!rival || !filter_cache_allows(rival->cache, node))
        return 0;
    return node_room_for(node, &rival->requirements->request, NULL) -
           node_room_for(node, &rival->requirements->request, &shape->requirements->request);
}

struct node *score_tightest_node(const struct shape *shape, const struct footprint *pod,
                                 const struct bitmap *within, const struct shape *rival)
{
    struct node *best = NULL;
    double best_fill = -1;
    int64_t fewest = INT64_MAX;
    shape->nodes->work += (uint64_t)shape->nodes->sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &shape->nodes->sorted) {
        double fill = 0;
        if (within && !bitmap_has(within, (*node)->slot))
            continue;
        VEC_EACH (wanted, &shape->requirements->request) {
            amount_t room = node_free_amount(*node, wanted->name);
            fill = MAX(fill, amount_to_double(wanted->amount) / amount_to_double(MAX(room, 1)));
        }
        if (fill > 1)
            continue;
        int64_t displaced = rivals_displaced(shape, rival, *node);
        if ((displaced != fewest ? displaced < fewest : fill > best_fill) &&
            !filter_node(shape, pod, *node).cause) {
            fewest = displaced;
            best = *node;
            best_fill = fill;
        }
    }
    return best;
}
