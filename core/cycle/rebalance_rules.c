/* Pods that would move for their own sake: a rule is broken, a better node has room, or they are
 * too old or unwell. */
#include "core/cycle/rebalance.h"

/* What the pod would have against its neighbours, if it were to be placed again. */
static void judge_neighbours(struct core *core, struct footprint *pod, bool wants[MOVE_KINDS])
{
    SCOPED(shape_drop) struct shape *shape = shape_for(&core->nodes, pod, pod->requirements);
    size_t mark = undo_mark(core);
    try_remove(core, pod, REMOVE_ONLY);
    enum cause cause = filter_neighbours(shape, pod, pod->node).cause;
    struct node_score here = score_neighbours(shape, pod, pod->node),
                      best = score_floor(shape, pod);
    undo_to(core, mark);
    wants[MOVE_SKEW] = cause == CAUSE_SPREAD;
    wants[MOVE_POD_AFFINITY] = cause >= CAUSE_AFFINITY;
    wants[MOVE_NEIGHBOURS] = best.affinity < here.affinity || best.spread < here.spread;
}

static bool could_prefer_another(struct core *core, const struct footprint *pod)
{
    const struct node_rules *rules = pod->requirements->nodes;
    VEC_EACH (group, &pod->app->queue->spec.groups) {
        atom_t own = NULL;
        VEC_EACH (resource, &group->resources)
            own = own ? own : labels_get(&pod->requirements->flavors, *resource);
        if (own && own != group->flavors.items[0])
            return true;
    }
    int64_t preference = node_rules_preference(rules, pod->node);
    if (!rules->preferred.count)
        return preference < 0;
    SCOPED(shape_drop) struct shape *shape = shape_for(&core->nodes, pod, pod->requirements);
    return shape->cache->tiers.count && shape->cache->tiers.items[0].preference > preference;
}

/* The most replicas that a node has when they are spread evenly over those that could take them. */
static int64_t fair_replicas(struct core *core, const struct footprint *pod)
{
    SCOPED(shape_drop) struct shape *shape = shape_for(&core->nodes, pod, pod->requirements);
    size_t nodes = MAX(shape_eligible_nodes(shape), 1);
    return (int64_t)((pod->app->pod_count + nodes - 1) / nodes);
}

static void find_wants(struct core *core, struct footprint *pod, const bool kinds[MOVE_KINDS],
                       bool wants[MOVE_KINDS])
{
    wants[MOVE_NODE_AFFINITY] = !node_rules_select(pod->requirements->nodes, pod->node);
    wants[MOVE_TAINT] = move_rule_for(core, pod, MOVE_TAINT) != NULL;
    wants[MOVE_PREFERENCE] = kinds[MOVE_PREFERENCE] && could_prefer_another(core, pod);
    if ((selection_of(pod)->groups.count || pod->requirements->pod_rules.count) &&
        (kinds[MOVE_SKEW] || kinds[MOVE_POD_AFFINITY] || kinds[MOVE_NEIGHBOURS]))
        judge_neighbours(core, pod, wants);
    int64_t here = pod->replicas ? counts_get(&pod->replicas->per_node, pod->node) : 0;
    wants[MOVE_DUPLICATES] = kinds[MOVE_DUPLICATES] && here > 1 && here > fair_replicas(core, pod);
}

static bool try_kind(struct rebalance_pass *pass, struct footprint *pod, enum move_kind kind,
                     const struct bitmap *destinations)
{
    static const enum move_gain gains[MOVE_KINDS] = {[MOVE_PREFERENCE] = GAIN_PREFERENCE,
                                                     [MOVE_NEIGHBOURS] = GAIN_NEIGHBOURS,
                                                     [MOVE_DUPLICATES] = GAIN_NO_LOSS};
    struct finding finding = {kind, .node = pod->node, .pod = as_pod(pod)};
    pass->rule = move_rule_for(pass->plan.core, pod, kind);
    SCOPED(bitmap_clear) struct bitmap within = {0};
    VEC_EACH (word, &destinations->words)
        VEC_PUSH(&within.words, *word);
    bitmap_remove(&within, pod->node->slot);
    if (kind == MOVE_DUPLICATES) {
        int64_t most = fair_replicas(pass->plan.core, pod);
        const struct counts *per_node = &pod->replicas->per_node;
        for (size_t i = 0; i < per_node->capacity; i++) {
            const struct node *node = per_node->entries[i].key;
            if (per_node->entries[i].value >= MAX(most, 1) && node->present)
                bitmap_remove(&within, node->slot);
        }
    }
    return rebalance_try(pass, finding, &(struct landing){&within, gains[kind]});
}

void rebalance_pods(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS])
{
    struct core *core = pass->plan.core;
    if (!memchr(kinds + MOVE_NODE_AFFINITY, true, MOVE_SPREAD - MOVE_NODE_AFFINITY))
        return;
    SCOPED(bitmap_clear) struct bitmap destinations = {0};
    move_find_destinations(&pass->plan, &destinations);
    size_t content = 0;
    VEC_EACH (node, &core->nodes.sorted) {
        EACH_ON_NODE (pod, *node) {
            bool wants[MOVE_KINDS] = {false}, wanted = false, moved = false;
            if (!pod->app || !as_pod(pod) || pod->is_removed || pod->disruption->daemon)
                continue;
            find_wants(core, pod, kinds, wants);
            for (enum move_kind kind = 0; !moved && kind < MOVE_KINDS; kind++) {
                wanted |= kinds[kind] && wants[kind];
                moved = kinds[kind] && wants[kind] && try_kind(pass, pod, kind, &destinations);
            }
            content += !wanted;
            if (moved)
                bitmap_remove(&destinations, (*node)->slot);
        }
    }
    if (content && kinds[MOVE_PREFERENCE])
        rebalance_report(pass, (struct finding){MOVE_PREFERENCE, FOUND_CONTENT, .count = content});
}

/* Another node comes first, since the pod's own may be what ails it, and may lack the room for two.
 * But a replacement in the same place is better than one on a node that it likes less. */
static void replace(struct rebalance_pass *pass, struct pod_info *pod, enum move_kind kind)
{
    struct node *own = pod->footprint.node;
    struct finding finding = {kind, .node = own, .pod = pod};
    SCOPED(bitmap_clear) struct bitmap others = {0}, same = {0};
    if (pass->allowance > 0 && pass->budget > 0 && !rebalance_guard(pass, pod, kind))
        move_find_destinations(&pass->plan, &others);
    bitmap_remove(&others, own->slot);
    bitmap_add(&same, own->slot);
    const struct landing landings[] = {
        {&others, GAIN_NO_LOSS}, {&same, GAIN_ANY}, {&others, GAIN_ANY}};
    for (size_t i = 0; i < ARRAY_COUNT(landings); i++) {
        if (rebalance_move(pass, &finding, &landings[i]) != STAY_NO_SUITABLE_NODE)
            break;
    }
    rebalance_report(pass, finding);
}

void rebalance_unhealthy(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS])
{
    struct core *core = pass->plan.core;
    if (!kinds[MOVE_RESTARTS] && !kinds[MOVE_LIFETIME])
        return;
    SCOPED_VEC footprints_t picked = {0};
    VEC_EACH (node, &core->nodes.sorted) {
        EACH_ON_NODE (pod, *node) {
            if (as_pod(pod) && pod->disruption->health_filters && !pod->is_removed)
                VEC_PUSH(&picked, pod);
        }
    }
    VEC_SORT(&picked, footprints_compare_ages);
    for (enum move_kind kind = MOVE_RESTARTS; kind <= MOVE_LIFETIME; kind++) {
        VEC_EACH (pod, &picked) {
            if (kinds[kind] && !(*pod)->is_removed &&
                (pass->rule = move_rule_for(core, *pod, kind)))
                replace(pass, as_pod(*pod), kind);
        }
    }
}
