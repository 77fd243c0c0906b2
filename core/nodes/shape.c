#include "core/nodes/shape.h"

#include "core/pending/state.h"

/* An idle shape's checks are still counted for each new pod. */
enum { IDLE_SHAPES_MAX = 256, IDLE_CHECKS_MAX = 1024 };

static void end_idleness(struct core *core, struct shape *shape)
{
    core->shapes.idle_checks -= shape->idle.list ? shape->checks.count : 0;
    list_remove(&shape->idle);
}

static bool is_repelled(const struct group *group)
{
    VEC_EACH (tally, &group->tallies) {
        if ((*tally)->kind == TALLY_REPEL)
            return true;
    }
    return false;
}

static bool gains_from_pods(const struct pod_rule *rule)
{
    return rule->kind == RULE_AFFINITY || rule->kind == RULE_SPREAD;
}

static struct shape *shape_new(struct core *core, const struct ask *ask, bool repelled)
{
    struct shape *shape = xmalloc(sizeof *shape);
    *shape = (struct shape){
        .needs = ask->needs,
        .storage = ask->storage,
        .verdicts = verdicts_for(&core->shapes.verdicts, ask->needs->nodes, &core->fleet),
        .entangled = repelled || (ask->storage && ask->storage->exclusive_claims.count),
    };
    bool is_new = shape->verdicts->shared.references == 1;
    core->work += WORK_TO_TRY + (is_new ? shape_eligible_nodes(shape) * WORK_TO_JUDGE : 0);
    shared_hold(&ask->needs->shared);
    if (ask->storage)
        shared_hold(&ask->storage->shared);
    VEC_EACH (rule, &ask->needs->pod_rules) {
        struct tally *tally = tally_for(&core->census, &core->fleet, ask->needs, rule);
        VEC_PUSH(&shape->checks, {rule, tally});
        shape->entangled |= gains_from_pods(rule) || rule->kind == RULE_ANTI_AFFINITY;
        if (gains_from_pods(rule))
            VEC_PUSH(&tally->dependents, shape);
    }
    return shape;
}

/* Of an ask's labels, only what some filter can see goes into the key: whether its own rules count
 * it, and which pods' anti-affinity reaches it. */
struct shape *shape_for(struct core *core, const struct ask *ask)
{
    struct buffer *key = &core->shapes.key;
    const void *head[] = {ask->needs, ask->storage};
    buffer_truncate(key, 0);
    BUFFER_VALUE(key, head);
    VEC_EACH (rule, &ask->needs->pod_rules) {
        bool counts_itself =
            gains_from_pods(rule) && groups_rule_counts(&core->census.groups, rule, ask);
        BUFFER_VALUE(key, counts_itself);
    }
    size_t size_unrepelled = key->size;
    VEC_EACH (group, &ask->groups) {
        if (is_repelled(*group))
            BUFFER_VALUE(key, (*group)->id);
    }
    struct shape *shape = SHARED_FIND(&core->shapes.by_key, key->data, key->size, struct shape);
    if (!shape) {
        shape = shape_new(core, ask, key->size > size_unrepelled);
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
        VEC_REMOVE(&check->tally->dependents, shape);
        tally_drop(&core->census, check->tally);
    }
    VEC_CLEAR(&shape->checks);
    VEC_EACH (memo, &shape->memos)
        VEC_CLEAR(&memo->bounds);
    VEC_CLEAR(&shape->memos);
    verdicts_drop(shape->verdicts);
    needs_drop(shape->needs);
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
    VEC_EACH (tier, &shape->verdicts->tiers)
        count += tier->count;
    return count;
}

void shapes_clear(struct core *core)
{
    LIST_EACH (shape, &core->shapes.idle, struct shape, idle)
        evict(core, shape);
    map_clear(&core->shapes.by_key);
    map_clear(&core->shapes.verdicts);
    buffer_clear(&core->shapes.key);
}
