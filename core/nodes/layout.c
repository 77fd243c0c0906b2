#include "core/nodes/nodes.h"

/* A pod may name levels of its own, so only a few layouts are kept. */
enum { LAYOUTS_MAX = 8 };

struct located {
    struct node *node;
    size_t name_order;
    atom_t values[TOPOLOGY_LEVELS_MAX + 1]; /* NULL after the last. */
};

static int compare_located(const void *left, const void *right)
{
    const struct located *a = left, *b = right;
    size_t at = 0;
    while (a->values[at] && a->values[at] == b->values[at])
        at++;
    return a->values[at] ? strcmp(a->values[at], b->values[at])
                         : COMPARE(a->name_order, b->name_order);
}

static void lay_out(struct layout *layout, const struct nodes *nodes)
{
    const struct levels *levels = &layout->levels;
    SCOPED_VEC VEC(struct located) all = {0};
    VEC_EACH (node, &nodes->sorted) {
        struct located one = {*node, all.count};
        size_t at = 0;
        while (at < levels->count &&
               (one.values[at] = labels_get(&(*node)->spec.labels, levels->items[at])))
            at++;
        if (at == levels->count)
            VEC_PUSH(&all, one);
    }
    VEC_SORT(&all, compare_located);
    layout->nodes.count = layout->slots.count = layout->values.count = 0;
    VEC_RESERVE(&layout->values, 1);
    VEC_EACH (each, &all) {
        VEC_PUSH(&layout->nodes, each->node);
        VEC_PUSH(&layout->slots, each->node->slot);
        for (size_t i = 0; i < levels->count; i++)
            VEC_PUSH(&layout->values, each->values[i]);
    }
    layout->nodes_version = nodes->version;
}

static struct levels levels_hold(const struct levels *levels)
{
    for (size_t i = 0; i < levels->count; i++)
        atom_hold(levels->items[i]);
    return *levels;
}

static void levels_drop(const struct levels *levels)
{
    for (size_t i = 0; i < levels->count; i++)
        atom_drop(levels->items[i]);
}

static void layout_clear(struct layout *layout)
{
    levels_drop(&layout->levels);
    VEC_CLEAR(&layout->nodes);
    VEC_CLEAR(&layout->slots);
    VEC_CLEAR(&layout->values);
}

const struct layout *layout_for(struct nodes *nodes, const struct levels *levels)
{
    struct layouts *layouts = &nodes->layouts;
    struct layout *found =
        VEC_FIND(each, &layouts->recent,
                 each->levels.count == levels->count &&
                     !memcmp(each->levels.items, levels->items, levels->count * sizeof(atom_t)));
    struct layout layout = found ? *found : (struct layout){levels_hold(levels)};
    if (!found || layout.nodes_version != nodes->version)
        lay_out(&layout, nodes);
    if (found)
        VEC_ERASE(&layouts->recent, found);
    else if (layouts->recent.count == LAYOUTS_MAX)
        layout_clear(&layouts->recent.items[--layouts->recent.count]);
    VEC_INSERT(&layouts->recent, 0, layout);
    return layouts->recent.items;
}

void layouts_clear(struct layouts *layouts)
{
    VEC_CLEAR_EACH(&layouts->recent, layout_clear);
    map_clear(&layouts->room_bounds);
}

struct room_bound *room_bound_for(struct shape *shape, const struct levels *levels)
{
    const void *key[TOPOLOGY_LEVELS_MAX + 1] = {shape};
    for (size_t i = 0; i < levels->count; i++)
        key[i + 1] = levels->items[i];
    struct room_bound *bound = shared_ensure(&shape->nodes->layouts.room_bounds, key,
                                             (levels->count + 1) * sizeof *key, sizeof *bound);
    if (!bound->shape) {
        shared_hold(&shape->shared);
        *bound = (struct room_bound){bound->shared, shape, levels_hold(levels)};
    }
    return bound;
}

void room_bound_drop(struct room_bound *bound)
{
    if (!bound || !shared_drop(&bound->shared))
        return;
    shape_drop(&bound->shape);
    levels_drop(&bound->levels);
    free(bound);
}

static int64_t room_on(const struct shape *shape, const struct node *node, bool is_empty)
{
    if (!filter_cache_allows(shape->cache, node))
        return 0;
    const struct node *bare = is_empty ? &(struct node){.spec = node->spec} : node;
    return node_room_for(bare, &shape->requirements->request, NULL);
}

static int64_t count_room(const struct room_bound *bound, bool is_empty)
{
    struct nodes *nodes = bound->shape->nodes;
    const struct layout *layout = layout_for(nodes, &bound->levels);
    int64_t most = 0, room = 0;
    SCOPED(bitmap_clear) struct bitmap full = {0};
    if (!is_empty)
        node_index_find_full(nodes, &bound->shape->requirements->request, &full);
    const atom_t *domain = layout_values(layout, 0);
    nodes->work += (uint64_t)layout->nodes.count * WORK_TO_JUDGE;
    for (size_t i = 0; i < layout->nodes.count; i++) {
        if (bitmap_has(&full, layout->slots.items[i]))
            continue;
        if (memcmp(domain, layout_values(layout, i), bound->levels.count * sizeof(atom_t)) != 0)
            room = 0;
        domain = layout_values(layout, i);
        room += room_on(bound->shape, layout->nodes.items[i], is_empty);
        most = MAX(most, room);
    }
    return most;
}

int64_t room_bound_free(struct room_bound *bound, uint64_t when)
{
    if (bound->free.counted != when + 1)
        bound->free.pods = count_room(bound, false);
    bound->free.counted = when + 1;
    return bound->free.pods;
}

int64_t room_bound_empty(struct room_bound *bound)
{
    uint64_t when = bound->shape->nodes->version;
    if (bound->empty.counted != when + 1)
        bound->empty.pods = count_room(bound, true);
    bound->empty.counted = when + 1;
    return bound->empty.pods;
}
