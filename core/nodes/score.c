#include "core/nodes/score.h"

/* A node that a soft spread does not count is worse than one with any number of pods. */
#define UNLABELLED_PENALTY (INT64_C(1) << 32)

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
    VEC_EACH (group, &pod->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_PREFERENCES)
                score.affinity -= domain_count_at(*counts, node);
        }
    }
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
    VEC_EACH (group, &pod->groups) {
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
    *score = score_neighbours(shape, pod, node);
    if (pod->replicas && !shape->nodes->index.policy->binpacking)
        score->replicas = replica_penalty(counts_get(&pod->replicas->per_node, node),
                                          counts_get(&pod->replicas->per_zone, node->spec.zone));
    return true;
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
    for (size_t i = 0; !node && i < shape->cache->tiers.count; i++) {
        if (i == shape->memos.count)
            VEC_PUSH(&shape->memos, {0});
        query.among = &shape->cache->tiers.items[i].nodes;
        query.memo = &shape->memos.items[i];
        node = node_index_search(nodes, &query);
        nodes->work += nodes->index.examined * (1 + shape->checks.count);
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
