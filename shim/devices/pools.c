#include "shim/devices/pools.h"

#include "base/os/log.h"
#include "shim/devices/selection.h"
#include "shim/devices/slice.h"
#include "shim/devices/taint_rule.h"

struct slice_object {
    struct object object;
    struct slice *facts;
    struct pool *pool;
};

struct pool {
    atom_t key; /* "driver/pool" */
    VEC(struct slice_object *) members;
    struct list_link stale;

    /* As it was last published. */
    VEC(struct slice *) slices;
    VEC(struct device *) devices;
    counter_sets_t left; /* What is left of each slice's counter sets, in order. */
    atom_t node;         /* The one node that reaches it, or NULL. */
    struct list_link in_reach;
    bool is_skipped, has_binding_conditions;
    uint64_t version;
};

struct local_pools {
    atom_t node;
    struct list pools;
};

static void read_slice(const struct reading *reading, void *facts)
{
    *(struct slice **)facts = slice_read(reading);
}

static void clear_slice(void *facts)
{
    slice_drop(*(struct slice **)facts);
}

static void apply_slice(struct shim *shim, struct object *object)
{
    struct device_state *state = shim->devices;
    struct slice_object *slice = (struct slice_object *)object;
    if (slice->pool) {
        VEC_REMOVE(&slice->pool->members, slice);
        list_append(&state->stale_pools, &slice->pool->stale);
    }
    if (object->gone)
        return;
    SCOPED_TEXT char *key = xasprintf("%s/%s", slice->facts->driver, slice->facts->pool);
    struct pool *pool = map_get(&state->pools, key);
    if (!pool) {
        pool = xcalloc(1, sizeof *pool);
        pool->key = atom_new(key);
        map_put(&state->pools, pool->key, pool);
    }
    slice->pool = pool;
    VEC_PUSH(&pool->members, slice);
    list_append(&state->stale_pools, &pool->stale);
}

const struct handler slice_handler = {HANDLER_OF(struct slice_object), read_slice, clear_slice,
                                      apply_slice};

static void withdraw_devices(struct device_state *state, struct pool *pool)
{
    VEC_EACH (each, &pool->devices) {
        struct device *device = *each;
        selections_remove(state, device);
        device->spec = NULL;
        device->is_local = false;
        taints_clear(&device->taints);
        VEC_CLEAR(&device->draws);
        device_drop(device);
    }
    VEC_CLEAR(&pool->devices);
    VEC_EACH (set, &pool->left)
        resources_clear(&set->counters);
    VEC_CLEAR(&pool->left);
}

static void withdraw(struct device_state *state, struct pool *pool)
{
    withdraw_devices(state, pool);
    VEC_EACH (slice, &pool->slices)
        slice_drop(*slice);
    VEC_CLEAR(&pool->slices);
    list_remove(&pool->in_reach);
    struct local_pools *local = pool->node ? map_get(&state->local_pools, pool->node) : NULL;
    if (local && !local->pools.count) {
        map_remove(&state->local_pools, local->node);
        atom_drop(local->node);
        free(local);
    }
    atom_assign(&pool->node, NULL);
    state->skipped_pools -= pool->is_skipped;
    pool->is_skipped = pool->has_binding_conditions = false;
}

/* Up to Kubernetes 1.34 a set belongs to its devices' slice, and since then to the pool. */
static struct counter_set *find_counter_set(const struct pool *pool, const struct slice *own,
                                            atom_t name)
{
    struct counter_set *found = NULL, *left = pool->left.items;
    VEC_EACH (slice, &pool->slices) {
        VEC_EACH (set, &(*slice)->counter_sets) {
            if (set->name == name && (!found || *slice == own))
                found = left;
            left++;
        }
    }
    return found;
}

static bool add_draws(const struct pool *pool, const struct slice *slice, struct device *device,
                      struct error *err)
{
    VEC_EACH (consumed, &slice_device_of(device)->consumes) {
        const struct counter_set *set = find_counter_set(pool, slice, consumed->name);
        VEC_EACH (amount, &consumed->counters) {
            struct resource *left = set ? resources_find(&set->counters, amount->name) : NULL;
            if (!left)
                return error_set(err, "device %s draws on %s of %s, which no slice has",
                                 device->name, amount->name, consumed->name);
            VEC_PUSH(&device->draws, {&left->amount, amount->amount});
            left->amount -= device_is_in_use(device) ? amount->amount : 0;
        }
    }
    return true;
}

static bool publish_device(struct shim *shim, struct pool *pool, const struct slice *slice,
                           const struct slice_device *listed, struct error *err)
{
    struct device *device =
        device_intern(&shim->devices->devices, slice->driver, slice->pool, listed->name);
    if (device->spec) {
        device_drop(device);
        return error_set(err, "it has two devices named %s", listed->name);
    }
    device->spec = &listed->spec;
    device->is_local = pool->node != NULL;
    VEC_PUSH(&pool->devices, device);
    selections_add(shim->devices, device);
    taints_copy(&device->taints, &listed->taints);
    taint_rules_apply(shim, device);
    pool->has_binding_conditions |= listed->binding_conditions.count > 0;
    return add_draws(pool, slice, device, err);
}

static bool publish_devices(struct shim *shim, struct pool *pool, struct error *err)
{
    VEC_EACH (slice, &pool->slices) {
        VEC_EACH (set, &(*slice)->counter_sets) {
            struct counter_set left = {set->name};
            resources_copy(&left.counters, &set->counters);
            VEC_PUSH(&pool->left, left);
        }
    }
    return VEC_ALL(
        slice, &pool->slices,
        VEC_ALL(listed, &(*slice)->devices, publish_device(shim, pool, *slice, listed, err)));
}

static atom_t only_node(const struct pool *pool)
{
    const struct slice *first = pool->slices.items[0];
    atom_t node = first->devices.count ? first->devices.items[0].spec.node : first->node;
    return VEC_ALL(slice, &pool->slices,
                   VEC_ALL(listed, &(*slice)->devices, listed->spec.node == node))
               ? node
               : NULL;
}

static void enter_in_reach(struct device_state *state, struct pool *pool)
{
    pool->node = atom_hold(only_node(pool));
    struct local_pools *local = pool->node ? map_get(&state->local_pools, pool->node) : NULL;
    if (pool->node && !local) {
        local = xcalloc(1, sizeof *local);
        local->node = atom_hold(pool->node);
        map_put(&state->local_pools, local->node, local);
    }
    list_append(local ? &local->pools : &state->remote_pools, &pool->in_reach);
}

static int compare_members(const void *left, const void *right)
{
    const struct slice_object *a = *(struct slice_object *const *)left,
                              *b = *(struct slice_object *const *)right;
    return FIRST_DIFFERENCE(COMPARE(b->facts->generation, a->facts->generation),
                            strcmp(a->object.name, b->object.name));
}

static void publish(struct shim *shim, struct pool *pool)
{
    struct device_state *state = shim->devices;
    VEC_SORT(&pool->members, compare_members);
    const struct slice *newest = pool->members.items[0]->facts;
    VEC_EACH (member, &pool->members) {
        if ((*member)->facts->generation != newest->generation)
            break;
        VEC_PUSH(&pool->slices, counted_hold((*member)->facts));
        pool->is_skipped |= (*member)->object.fault != NULL;
    }
    pool->is_skipped |= pool->slices.count != newest->slice_count;
    pool->version = ++state->version;
    enter_in_reach(state, pool);
    struct error err;
    if (!pool->is_skipped && !publish_devices(shim, pool, &err)) {
        log_limited(LOG_WARNING, "the pool of devices %s is invalid: %s", pool->key, err.text);
        withdraw_devices(state, pool);
        pool->is_skipped = true;
    }
    state->skipped_pools += pool->is_skipped;
}

/* Returns true if any node may reach the pool. */
static bool touch_node(struct shim *shim, const struct pool *pool, atoms_t *busy_nodes)
{
    struct object *node = store_find(&shim->store, KIND_NODE, NULL, pool->node);
    if (node)
        store_touch(&shim->store, node);
    if (pool->node && VEC_ANY(device, &pool->devices, device_is_in_use(*device)))
        atoms_add(busy_nodes, pool->node);
    return pool->in_reach.list && !pool->node;
}

void pools_review(struct shim *shim, atoms_t *busy_nodes)
{
    struct device_state *state = shim->devices;
    bool touches_all = false;
    LIST_EACH (pool, &state->stale_pools, struct pool, stale) {
        list_remove(&pool->stale);
        touches_all |= touch_node(shim, pool, busy_nodes);
        withdraw(state, pool);
        if (pool->members.count) {
            publish(shim, pool);
            touches_all |= touch_node(shim, pool, busy_nodes);
            continue;
        }
        map_remove(&state->pools, pool->key);
        atom_drop(pool->key);
        VEC_CLEAR(&pool->members);
        free(pool);
    }
    if (touches_all)
        store_touch_all(&shim->store, KIND_NODE);
}

/* Those whose devices a pod would have to wait for come last. */
static int compare_pools(const void *left, const void *right)
{
    const struct pool *a = *(struct pool *const *)left, *b = *(struct pool *const *)right;
    return FIRST_DIFFERENCE(COMPARE(a->has_binding_conditions, b->has_binding_conditions),
                            strcmp(a->key, b->key));
}

/* Returns true if that changed them. */
static bool find_taints(const struct shim *shim, struct device *device)
{
    SCOPED(taints_clear) taints_t old = device->taints;
    device->taints = (taints_t){0};
    taints_copy(&device->taints, &slice_device_of(device)->taints);
    taint_rules_apply(shim, device);
    return !taints_equal(&old, &device->taints);
}

void pools_review_taints(struct shim *shim)
{
    uint64_t version = ++shim->devices->version;
    MAP_EACH (pool, &shim->devices->pools, struct pool) {
        VEC_EACH (device, &pool->devices)
            pool->version = find_taints(shim, *device) ? version : pool->version;
    }
    store_touch_all(&shim->store, KIND_NODE);
}

static bool slice_reaches(const struct slice *slice, atom_t name, const labels_t *labels)
{
    return slice->has_reach_by_device
               ? VEC_ANY(listed, &slice->devices,
                         reach_has_node(listed->spec.node, &listed->spec.reach, name, labels))
               : reach_has_node(slice->node, &slice->reach, name, labels);
}

struct node_devices *pools_of_node(const struct device_state *state, atom_t name,
                                   const labels_t *labels)
{
    const struct local_pools *local = map_get(&state->local_pools, name);
    SCOPED_VEC VEC(struct pool *) pools = {0};
    LIST_EACH (pool, local ? &local->pools : &(struct list){0}, struct pool, in_reach)
        VEC_PUSH(&pools, pool);
    LIST_EACH (pool, &state->remote_pools, struct pool, in_reach) {
        if (VEC_ANY(slice, &pool->slices, slice_reaches(*slice, name, labels)))
            VEC_PUSH(&pools, pool);
    }
    VEC_SORT(&pools, compare_pools);
    struct node_devices *reached = pools.count ? COUNTED_NEW(struct node_devices) : NULL;
    VEC_EACH (pool, &pools) {
        reached->version = MAX(reached->version, (*pool)->version);
        if ((*pool)->is_skipped && !reached->skipped_pool)
            reached->skipped_pool = atom_hold((*pool)->key);
        VEC_EACH (device, &(*pool)->devices) {
            if (!reach_has_node((*device)->spec->node, &(*device)->spec->reach, name, labels))
                continue;
            shared_hold(&(*device)->shared);
            VEC_PUSH(&reached->devices, *device);
        }
    }
    return reached;
}

uint64_t pools_counts_on_nodes(const struct device_state *state, const struct device_set *set)
{
    SCOPED(counts_clear) struct counts by_node = {0};
    int64_t anywhere = 0;
    EACH_MEMBER(device, state, &set->members)
    {
        if (device->spec->node)
            counts_add(&by_node, device->spec->node, 1);
        else
            anywhere++;
    }
    uint64_t counts = UINT64_C(1) << MIN(counts_most(&by_node) + anywhere, CLAIM_DEVICES_MAX);
    for (size_t i = 0; i < by_node.capacity; i++) {
        if (by_node.entries[i].value)
            counts |= UINT64_C(1) << MIN(by_node.entries[i].value + anywhere, CLAIM_DEVICES_MAX);
    }
    return counts;
}
