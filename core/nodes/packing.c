#include "core/nodes/packing.h"

#include <math.h>

#include "core/model/accelerator.h"
#include "core/nodes/nodes.h"

/* A size that fits on a class's nodes, with the weight of its shares there. */
struct user {
    const struct mix_size *size;
    double weight;
    int64_t takes;
};

struct node_class {
    struct shared shared; /* One reference for each node. */
    struct list_link link;
    struct bitmap nodes;
    uint64_t pools;
    VEC(struct user) users;
    uint64_t weights_version, question; /* For which `users` and `stranding` hold. */
    struct stranding stranding;
    int64_t free[]; /* By column. */
};

#define EACH_BIT(bit, word)                                                                        \
    for (uint64_t left_ = (word), bit; left_ && ((bit) = (uint64_t)__builtin_ctzll(left_), true);  \
         left_ &= left_ - 1)

static void add_supply(struct packing *packing, const struct node_class *class, int sign)
{
    EACH_BIT (pool, class->pools)
        packing->supply[pool] += sign * (double)class->free[packing->mix.pools[pool].column];
}

static void leave_class(struct packing *packing, struct node *node)
{
    struct node_class *class = node->class;
    bitmap_remove(class ? &class->nodes : &packing->plain, node->slot);
    node->class = NULL;
    if (!class)
        return;
    add_supply(packing, class, -1);
    if (!shared_drop(&class->shared))
        return;
    list_remove(&class->link);
    bitmap_clear(&class->nodes);
    VEC_CLEAR(&class->users);
    free(class);
}

static void join_class(struct packing *packing, struct node *node)
{
    const struct mix *mix = &packing->mix;
    size_t columns = mix->columns.count;
    int64_t *key = VEC_RESERVE(&packing->scratch, columns + 1), accelerators = 0;
    for (size_t i = 0; i < columns && (accelerators || i < mix->accelerators); i++) {
        key[i] = amount_narrow(node_free_amount(node, mix->columns.items[i]));
        if (i < mix->accelerators)
            accelerators = amount_narrow((amount_t)accelerators + key[i]);
    }
    if (!accelerators) {
        bitmap_add(&packing->plain, node->slot);
        return;
    }
    memcpy(&key[columns], &node->pools, sizeof *key);
    struct node_class *class = shared_ensure(&packing->by_key, key, (columns + 1) * sizeof *key,
                                             sizeof *class + columns * sizeof *key);
    if (!class->link.list) {
        list_append(&packing->classes, &class->link);
        memcpy(class->free, key, columns * sizeof *key);
        class->pools = node->pools;
        class->stranding.free = accelerators;
    }
    bitmap_add(&class->nodes, node->slot);
    add_supply(packing, class, 1);
    node->class = class;
}

static void settle(struct nodes *nodes)
{
    struct packing *packing = &nodes->packing;
    nodes->work += packing->changed.count * WORK_TO_JUDGE;
    LIST_EACH (node, &packing->changed, struct node, repack) {
        list_remove(&node->repack);
        leave_class(packing, node);
        join_class(packing, node);
    }
}

/* Decides which of these pools the node is in. */
static void find_pools(const struct mix *mix, struct node *node, uint64_t pools)
{
    node->pools &= ~pools;
    EACH_BIT (at, pools) {
        const struct pool *pool = &mix->pools[at];
        if (pool->rules && resources_get(&node->spec.allocatable, mix->columns.items[pool->column]))
            node->pools |= (uint64_t)pool_has_node(pool, node) << at;
    }
}

void packing_remove_node(struct packing *packing, struct node *node)
{
    if (!packing_is_on(packing) || !node->present)
        return;
    leave_class(packing, node);
    list_remove(&node->repack);
}

void packing_add_node(struct packing *packing, struct node *node)
{
    if (packing_is_on(packing))
        find_pools(&packing->mix, node, UINT64_MAX);
    packing_touch(packing, node);
}

void packing_clear(struct nodes *nodes)
{
    struct packing *packing = &nodes->packing;
    VEC_EACH (node, &nodes->sorted)
        packing_remove_node(packing, *node);
    if (packing_is_on(packing)) {
        LIST_EACH (footprint, &nodes->topology.groups.pods, struct footprint, enrolled)
            mix_remove(&packing->mix, footprint);
    }
    mix_clear(&packing->mix);
    map_clear(&packing->by_key);
    bitmap_clear(&packing->plain);
    VEC_CLEAR(&packing->asked);
    VEC_CLEAR(&packing->scratch);
    VEC_CLEAR(&packing->candidates);
    resources_clear(&packing->capacity);
    *packing = (struct packing){0};
}

static bool have_same_names(const resources_t *a, const resources_t *b)
{
    return a->count == b->count && VEC_ALL(each, a, b->items[each - a->items].name == each->name);
}

/* All starts afresh when the cluster gains or loses a kind of resource, which is rare. */
static void find_accelerators(struct nodes *nodes)
{
    struct packing *packing = &nodes->packing;
    struct mix *mix = &packing->mix;
    packing_clear(nodes);
    resources_copy(&packing->capacity, &nodes->capacity);
    VEC_EACH (each, &nodes->capacity) {
        if (atoms_have(&nodes->index.policy->accelerators, each->name) ||
            resource_is_accelerator(each->name))
            atoms_add(&mix->columns, each->name);
    }
    mix->accelerators = mix->columns.count;
    if (!packing_is_on(packing))
        return;
    packing->weights_version = packing->question = 1;
    LIST_EACH (footprint, &nodes->topology.groups.pods, struct footprint, enrolled)
        mix_add(mix, footprint);
    VEC_EACH (node, &nodes->sorted)
        packing_add_node(packing, *node);
}

static void summarise(struct nodes *nodes)
{
    struct packing *packing = &nodes->packing;
    struct mix *mix = &packing->mix;
    size_t columns = mix->columns.count;
    nodes->work += mix->entries.count * WORK_TO_JUDGE;
    uint64_t added = mix_summarise(mix, &nodes->capacity);
    if (!added && columns == mix->columns.count)
        return;
    nodes->work += nodes->sorted.count;
    VEC_EACH (node, &nodes->sorted) {
        find_pools(mix, *node, added);
        if (!(*node)->class)
            continue;
        leave_class(packing, *node);
        packing_touch(packing, *node);
    }
    memset(packing->supply, 0, sizeof packing->supply);
}

static bool supply_has_drifted(const struct packing *packing)
{
    for (size_t i = 0; i < MIX_POOLS && packing->mix.pools[i].rules; i++) {
        if (fabs(packing->supply[i] - packing->weighed_supply[i]) * 16 > packing->weighed_supply[i])
            return true;
    }
    return false;
}

static void learn(struct nodes *nodes, bool must_summarise)
{
    struct packing *packing = &nodes->packing;
    bool has_new_nodes = packing->nodes_version != nodes->version;
    if (has_new_nodes && !have_same_names(&packing->capacity, &nodes->capacity))
        find_accelerators(nodes);
    packing->nodes_version = nodes->version;
    if (!packing_is_on(packing))
        return;
    bool has_new_mix = must_summarise || has_new_nodes || mix_is_outdated(&packing->mix);
    if (has_new_mix)
        summarise(nodes);
    settle(nodes);
    if (!has_new_mix && !supply_has_drifted(packing))
        return;
    memcpy(packing->weighed_supply, packing->supply, sizeof packing->supply);
    packing->weights_version++;
    packing->question++;
}

void packing_learn(struct nodes *nodes)
{
    learn(nodes, false);
}

void packing_save(struct nodes *nodes, struct packing_weights *saved)
{
    const struct packing *packing = &nodes->packing;
    packing_learn(nodes);
    saved->version = packing->weights_version;
    memcpy(saved->pools, packing->mix.pools, sizeof saved->pools);
    memcpy(saved->supply, packing->weighed_supply, sizeof saved->supply);
}

void packing_restore(struct nodes *nodes, const struct packing_weights *saved)
{
    struct packing *packing = &nodes->packing;
    if (packing->weights_version == saved->version && packing->nodes_version == nodes->version)
        return;
    learn(nodes, true);
    for (size_t i = 0; i < MIX_POOLS; i++) {
        if (memcmp(&packing->mix.pools[i], &saved->pools[i], sizeof(struct pool)) == 0)
            packing->weighed_supply[i] = saved->supply[i];
    }
}

void packing_ask(struct nodes *nodes, const resources_t *request)
{
    struct packing *packing = &nodes->packing;
    settle(nodes);
    while (packing->asked.count < packing->mix.columns.count)
        VEC_PUSH(&packing->asked, 0);
    for (size_t i = 0; i < packing->asked.count; i++) {
        int64_t amount = amount_narrow(resources_get(request, packing->mix.columns.items[i]));
        packing->question += amount != packing->asked.items[i];
        packing->asked.items[i] = amount;
    }
}

/* Sets, for each accelerator, the most of it that pods of any one size could take of this room. */
static void find_reach(const struct packing *packing, const struct node_class *class,
                       const int64_t *room, int64_t *reach)
{
    memset(reach, 0, packing->mix.accelerators * sizeof *reach);
    VEC_EACH (user, &class->users) {
        size_t column = user->size->needs[0].column;
        if (reach[column] < room[column] && !size_lacks(user->size, room)) {
            int64_t filled = size_fills(user->size, room).amount;
            reach[column] = MAX(reach[column], filled);
        }
    }
}

static void find_users(const struct packing *packing, struct node_class *class, int64_t *reach)
{
    const struct mix *mix = &packing->mix;
    class->weights_version = packing->weights_version;
    class->users.count = 0;
    VEC_RESERVE(&class->users, mix->sizes.count);
    struct user *last = NULL;
    VEC_EACH (share, &mix->shares) {
        const struct mix_size *size = &mix->sizes.items[share->size];
        if (!(class->pools >> share->pool & 1))
            continue;
        if (!last || last->size != size) {
            if (size_lacks(size, class->free))
                continue;
            last = &class->users.items[class->users.count++];
            *last = (struct user){size};
        }
        last->weight += share->demand / (packing->weighed_supply[share->pool] + (double)AMOUNT_ONE);
    }
    find_reach(packing, class, class->free, reach);
    VEC_EACH (user, &class->users)
        user->takes = size_takes(user->size, reach[user->size->needs[0].column]);
}

/* Each user's loss is found in whole numbers, so that nodes which lose the same tie exactly. */
static struct stranding judge_class(struct packing *packing, struct node_class *class)
{
    if (class->question == packing->question)
        return class->stranding;
    size_t columns = packing->asked.count;
    int64_t *left = VEC_RESERVE(&packing->scratch, 2 * columns), *reach = left + columns;
    if (class->weights_version != packing->weights_version)
        find_users(packing, class, reach);
    for (size_t i = 0; i < columns; i++)
        left[i] = class->free[i] - packing->asked.items[i];
    find_reach(packing, class, left, reach);
    double loss = 0;
    VEC_EACH (user, &class->users) {
        size_t column = user->size->needs[0].column;
        int64_t after = size_lacks(user->size, left) ? 0 : size_takes(user->size, reach[column]);
        loss += user->weight * (double)(user->takes - after);
    }
    class->question = packing->question;
    /* Equal sums of different terms may differ in their last bits, and must still tie. */
    class->stranding.loss = (float)loss;
    return class->stranding;
}

struct stranding packing_judge(struct packing *packing, const struct node *node)
{
    return node->class ? judge_class(packing, node->class) : (struct stranding){0};
}

static bool has_room(const struct packing *packing, const int64_t *free, size_t columns)
{
    for (size_t i = 0; i < columns; i++) {
        if (packing->asked.items[i] > (free ? free[i] : 0))
            return false;
    }
    return true;
}

static bool meet(const struct bitmap *nodes, const struct bitmap *among,
                 const struct bitmap *within)
{
    return bitmap_meets(nodes, among) && (!within || bitmap_meets(nodes, within));
}

bool packing_allows_plain(const struct packing *packing)
{
    return has_room(packing, NULL, packing->mix.accelerators);
}

void packing_list(struct nodes *nodes, const struct bitmap *among, const struct bitmap *within)
{
    struct packing *packing = &nodes->packing;
    packing->candidates.count = 0;
    LIST_EACH (class, &packing->classes, struct node_class, link) {
        if (!has_room(packing, class->free, packing->asked.count) ||
            !meet(&class->nodes, among, within))
            continue;
        judge_class(packing, class);
        VEC_PUSH(&packing->candidates, class);
    }
    nodes->work += packing->classes.count + (uint64_t)packing->candidates.count * WORK_TO_JUDGE;
}

bool packing_next(struct packing *packing, struct bitmap *best, struct stranding *stranding)
{
    if (!packing->candidates.count)
        return false;
    *stranding = packing->candidates.items[0]->stranding;
    VEC_EACH (class, &packing->candidates) {
        if (stranding_compare((*class)->stranding, *stranding) < 0)
            *stranding = (*class)->stranding;
    }
    uint32_t kept = 0;
    best->words.count = 0;
    VEC_EACH (class, &packing->candidates) {
        if (stranding_compare((*class)->stranding, *stranding))
            packing->candidates.items[kept++] = *class;
        else
            bitmap_add_all(best, &(*class)->nodes);
    }
    packing->candidates.count = kept;
    return true;
}
