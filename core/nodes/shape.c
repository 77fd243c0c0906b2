#include "core/nodes/nodes.h"

/* An idle shape's checks are still counted for each new pod. */
enum { IDLE_SHAPES_MAX = 256, IDLE_CHECKS_MAX = 1024 };

static void end_idleness(struct shape *shape)
{
    shape->nodes->shapes.idle_checks -= shape->idle.list ? shape->checks.count : 0;
    list_remove(&shape->idle);
}

bool gains_from_pods(const struct pod_rule *rule)
{
    return rule->kind == RULE_AFFINITY || rule->kind == RULE_SPREAD;
}

static bool is_repelled_by(const struct selector_group *group)
{
    return VEC_ANY(counts, &group->domain_counts, (*counts)->kind == COUNT_ANTI_AFFINITY);
}

static struct shape *shape_new(struct nodes *nodes, struct requirements *requirements,
                               const struct footprint *pod)
{
    struct storage *storage = pod->storage;
    struct shape *shape = xmalloc(sizeof *shape);
    *shape = (struct shape){
        .nodes = nodes,
        .requirements = requirements_hold(requirements),
        .storage = storage_hold(storage),
        .cache = filter_cache_for(nodes, requirements->nodes),
        .is_cross_node = (storage && storage->exclusive_pvcs.count) ||
                         (requirements->claims && requirements->claims->is_cross_node),
    };
    VEC_EACH (group, &selection_of(pod)->groups) {
        if (is_repelled_by(*group))
            VEC_PUSH(&shape->repelled_by, (*group)->id);
    }
    shape->is_cross_node |= shape->repelled_by.count > 0;
    bool is_new = shape->cache->shared.references == 1;
    nodes->work += WORK_TO_TRY + (is_new ? shape_eligible_nodes(shape) * WORK_TO_JUDGE : 0);
    VEC_EACH (rule, &requirements->pod_rules) {
        struct domain_counts *counts = domain_counts_for(nodes, requirements, rule);
        VEC_PUSH(&shape->checks, {rule, counts});
        shape->gains_from_pods |= gains_from_pods(rule);
        shape->is_cross_node |= gains_from_pods(rule) || rule->kind == RULE_ANTI_AFFINITY;
        if (gains_from_pods(rule))
            VEC_PUSH(&counts->dependents, shape);
    }
    return shape;
}

/* Of a pod's labels, only what some filter can see goes into the key: whether its own rules count
 * it, and which pods' anti-affinity matches it. */
struct shape *shape_for(struct nodes *nodes, const struct footprint *pod,
                        struct requirements *requirements)
{
    struct buffer *key = &nodes->shapes.key;
    const void *head[] = {requirements, pod->storage};
    buffer_truncate(key, 0);
    BUFFER_VALUE(key, head);
    VEC_EACH (rule, &requirements->pod_rules) {
        bool counts_itself =
            gains_from_pods(rule) && groups_rule_counts(&nodes->topology.groups, rule, pod);
        BUFFER_VALUE(key, counts_itself);
    }
    VEC_EACH (group, &selection_of(pod)->groups) {
        if (is_repelled_by(*group))
            BUFFER_VALUE(key, (*group)->id);
    }
    struct shape *shape = SHARED_FIND(&nodes->shapes.by_key, key->data, key->size, struct shape);
    if (!shape) {
        shape = shape_new(nodes, requirements, pod);
        shared_add(&shape->shared, &nodes->shapes.by_key, key->data, key->size);
        shared_hold(&shape->shared); /* The cache's own reference. */
    }
    end_idleness(shape);
    return shape;
}

static void shape_free(struct shape *shape)
{
    shared_drop(&shape->shared);
    end_idleness(shape);
    list_remove(&shape->asleep);
    VEC_EACH (check, &shape->checks) {
        VEC_REMOVE(&check->counts->dependents, shape);
        domain_counts_drop(&shape->nodes->topology, check->counts);
    }
    VEC_CLEAR(&shape->checks);
    VEC_CLEAR(&shape->repelled_by);
    VEC_EACH (memo, &shape->memos)
        VEC_CLEAR(&memo->bounds);
    VEC_CLEAR(&shape->memos);
    filter_cache_drop(shape->cache);
    requirements_drop(shape->requirements);
    storage_drop(shape->storage);
    shape_forget_why_not(shape);
    free(shape->why_not);
    atom_drop(shape->error.subject);
    free(shape);
}

void shape_drop(struct shape **reference)
{
    struct shape *shape = *reference;
    if (!shape || shared_drop(&shape->shared) || shape->shared.references > 1)
        return;
    struct shapes *shapes = &shape->nodes->shapes;
    list_append(&shapes->idle, &shape->idle);
    shapes->idle_checks += shape->checks.count;
    while (shapes->idle.count > IDLE_SHAPES_MAX || shapes->idle_checks > IDLE_CHECKS_MAX)
        shape_free(LIST_FIRST(&shapes->idle, struct shape, idle));
}

struct why_not *shape_why_not_ensure(struct shape *shape)
{
    if (!shape->why_not)
        shape->why_not = xcalloc(1, sizeof *shape->why_not);
    return shape->why_not;
}

void shape_forget_why_not(struct shape *shape)
{
    if (shape->why_not)
        why_not_clear(shape->why_not);
}

size_t shape_eligible_nodes(const struct shape *shape)
{
    size_t count = 0;
    VEC_EACH (tier, &shape->cache->tiers)
        count += tier->count;
    return count;
}

bool shape_needs_only_room(const struct shape *shape)
{
    return !shape->is_cross_node && !shape->storage && !shape->requirements->ports.count &&
           !shape->requirements->claims;
}

void shape_fall_asleep(struct shape *shape, uint64_t held_by)
{
    shape->sleeps_until = shape->nodes->freed_clock + 1;
    shape->held_by = held_by;
    if (shape->is_cross_node)
        list_append(&shape->nodes->shapes.asleep, &shape->asleep);
}

bool shape_is_asleep(const struct shape *shape, uint64_t binding)
{
    return shape->nodes->freed_clock < shape->sleeps_until && !(shape->held_by & ~binding);
}

/* A group may be freed before the shapes look, so it is known by its id. */
static const void *group_key(uint64_t id)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): only a key.
    return (const void *)(uintptr_t)id;
}

void shapes_note_departure(struct shapes *shapes, const struct footprint *footprint)
{
    if (!shapes->asleep.count)
        return;
    VEC_EACH (group, &selection_of(footprint)->groups)
        counts_add(&shapes->shrunk, group_key((*group)->id), 1);
    VEC_EACH (term, &selection_of(footprint)->terms)
        counts_add(&shapes->shrunk, group_key(term->counts->group->id), 1);
    shapes->recheck_cross_node |= allocations_are_cross_node(footprint->allocations) ||
                                  (footprint->storage && footprint->storage->exclusive_pvcs.count);
}

bool shape_is_helped_from_afar(const struct shape *shape)
{
    const struct shapes *shapes = &shape->nodes->shapes;
    return shapes->recheck_cross_node ||
           VEC_ANY(check, &shape->checks,
                   counts_get(&shapes->shrunk, group_key(check->counts->group->id))) ||
           VEC_ANY(id, &shape->repelled_by, counts_get(&shapes->shrunk, group_key(*id)));
}

void shapes_clear(struct shapes *shapes)
{
    LIST_EACH (shape, &shapes->idle, struct shape, idle)
        shape_free(shape);
    map_clear(&shapes->by_key);
    map_clear(&shapes->caches);
    counts_clear(&shapes->shrunk);
    buffer_clear(&shapes->key);
}
