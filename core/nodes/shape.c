#include "core/nodes/shape.h"

#include "core/pending/state.h"

/* An idle shape's checks are still counted for each new pod. */
enum { IDLE_SHAPES_MAX = 256, IDLE_CHECKS_MAX = 1024 };

static void end_idleness(struct core *core, struct shape *shape)
{
    core->shapes.idle_checks -= shape->idle.list ? shape->checks.count : 0;
    list_remove(&shape->idle);
}

static bool is_repelled(const struct selector_group *group)
{
    VEC_EACH (counts, &group->domain_counts) {
        if ((*counts)->kind == COUNT_ANTI_AFFINITY)
            return true;
    }
    return false;
}

static bool gains_from_pods(const struct pod_rule *rule)
{
    return rule->kind == RULE_AFFINITY || rule->kind == RULE_SPREAD;
}

static struct shape *shape_new(struct core *core, const struct pod_info *pod, bool repelled)
{
    struct shape *shape = xmalloc(sizeof *shape);
    *shape = (struct shape){
        .requirements = pod->requirements,
        .storage = pod->storage,
        .cache = filter_cache_for(&core->shapes.cache, pod->requirements->nodes, &core->nodes),
        .is_cross_node = repelled || (pod->storage && pod->storage->exclusive_pvcs.count),
    };
    bool is_new = shape->cache->shared.references == 1;
    core->work += WORK_TO_TRY + (is_new ? shape_eligible_nodes(shape) * WORK_TO_JUDGE : 0);
    shared_hold(&pod->requirements->shared);
    if (pod->storage)
        shared_hold(&pod->storage->shared);
    VEC_EACH (rule, &pod->requirements->pod_rules) {
        struct domain_counts *counts =
            domain_counts_for(&core->topology, &core->nodes, pod->requirements, rule);
        VEC_PUSH(&shape->checks, {rule, counts});
        shape->is_cross_node |= gains_from_pods(rule) || rule->kind == RULE_ANTI_AFFINITY;
        if (gains_from_pods(rule))
            VEC_PUSH(&counts->dependents, shape);
    }
    return shape;
}

/* Of an ask's labels, only what some filter can see goes into the key: whether its own rules count
 * it, and which pods' anti-affinity reaches it. */
struct shape *shape_for(struct core *core, const struct pod_info *pod)
{
    struct buffer *key = &core->shapes.key;
    const void *head[] = {pod->requirements, pod->storage};
    buffer_truncate(key, 0);
    BUFFER_VALUE(key, head);
    VEC_EACH (rule, &pod->requirements->pod_rules) {
        bool counts_itself =
            gains_from_pods(rule) && groups_rule_counts(&core->topology.groups, rule, pod);
        BUFFER_VALUE(key, counts_itself);
    }
    size_t size_unrepelled = key->size;
    VEC_EACH (group, &pod->groups) {
        if (is_repelled(*group))
            BUFFER_VALUE(key, (*group)->id);
    }
    struct shape *shape = SHARED_FIND(&core->shapes.by_key, key->data, key->size, struct shape);
    if (!shape) {
        shape = shape_new(core, pod, key->size > size_unrepelled);
        shared_add(&shape->shared, &core->shapes.by_key, key->data, key->size);
        shared_hold(&shape->shared); /* The cache's. */
    }
    end_idleness(core, shape);
    return shape;
}

static void evict(struct core *core, struct shape *shape)
{
    shared_drop(&shape->shared);
    end_idleness(core, shape);
    list_remove(&shape->asleep);
    VEC_EACH (check, &shape->checks) {
        VEC_REMOVE(&check->counts->dependents, shape);
        domain_counts_drop(&core->topology, check->counts);
    }
    VEC_CLEAR(&shape->checks);
    VEC_EACH (memo, &shape->memos)
        VEC_CLEAR(&memo->bounds);
    VEC_CLEAR(&shape->memos);
    filter_cache_drop(shape->cache);
    requirements_drop(shape->requirements);
    storage_drop(shape->storage);
    atom_drop(shape->diagnosis.text);
    free(shape);
}

void shape_drop(struct core *core, struct shape *shape)
{
    shared_drop(&shape->shared);
    if (shape->shared.references > 1)
        return;
    list_append(&core->shapes.idle, &shape->idle);
    core->shapes.idle_checks += shape->checks.count;
    while (core->shapes.idle.count > IDLE_SHAPES_MAX || core->shapes.idle_checks > IDLE_CHECKS_MAX)
        evict(core, LIST_FIRST(&core->shapes.idle, struct shape, idle));
}

size_t shape_eligible_nodes(const struct shape *shape)
{
    size_t count = 0;
    VEC_EACH (tier, &shape->cache->tiers)
        count += tier->count;
    return count;
}

void shapes_clear(struct core *core)
{
    LIST_EACH (shape, &core->shapes.idle, struct shape, idle)
        evict(core, shape);
    map_clear(&core->shapes.by_key);
    map_clear(&core->shapes.cache);
    buffer_clear(&core->shapes.key);
}
