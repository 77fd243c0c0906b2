#include "core/nodes/mix.h"

#include "core/nodes/filter_cache.h"
#include "core/quota/queue.h"

/* The pods that have the same requirements. */
struct mix_entry {
    struct shared shared;
    struct list_link link;
    struct requirements *requirements;
    bool ignores_taints;
    int64_t pods, summarised;
};

/* The column of the first accelerator that is asked for, or SIZE_MAX. */
static size_t accelerator_in(const struct mix *mix, const resources_t *request)
{
    for (size_t i = 0; i < mix->accelerators; i++) {
        if (resources_get(request, mix->columns.items[i]) > 0)
            return i;
    }
    return SIZE_MAX;
}

bool mix_names_accelerator(const struct mix *mix, const resources_t *amounts)
{
    return accelerator_in(mix, amounts) != SIZE_MAX;
}

static struct mix_entry *entry_for(struct mix *mix, const struct footprint *footprint)
{
    struct requirements *own = requirements_base(footprint->requirements);
    const struct queue *queue = footprint_queue(footprint);
    bool ignores_taints = queue && queue->spec.groups.count;
    uintptr_t key[] = {(uintptr_t)own, ignores_taints};
    struct mix_entry *entry = SHARED_ENSURE(&mix->by_key, key, struct mix_entry);
    if (!entry->requirements) {
        entry->requirements = requirements_hold(own);
        entry->ignores_taints = ignores_taints;
        list_append(&mix->entries, &entry->link);
    }
    return entry;
}

static void add_pods(struct mix *mix, struct mix_entry *entry, int64_t pods)
{
    mix->drift -= llabs(entry->pods - entry->summarised);
    entry->pods += pods;
    mix->drift += llabs(entry->pods - entry->summarised);
}

void mix_add(struct mix *mix, struct footprint *footprint)
{
    if (!footprint->stands_for || !mix_names_accelerator(mix, request_of(footprint)))
        return;
    footprint->in_mix = entry_for(mix, footprint);
    add_pods(mix, footprint->in_mix, footprint->stands_for);
}

void mix_remove(struct mix *mix, struct footprint *footprint)
{
    struct mix_entry *entry = footprint->in_mix;
    if (!entry)
        return;
    add_pods(mix, entry, -footprint->stands_for);
    footprint->in_mix = NULL;
    if (!shared_drop(&entry->shared))
        return;
    list_remove(&entry->link);
    requirements_drop(entry->requirements);
    free(entry);
}

void mix_count_as(struct mix *mix, struct footprint *footprint, int64_t pods)
{
    pods = MIN(pods, INT32_MAX);
    if (footprint->in_mix && pods)
        add_pods(mix, footprint->in_mix, pods - footprint->stands_for);
    else
        mix_remove(mix, footprint);
    footprint->stands_for = (int32_t)pods;
    if (!footprint->in_mix)
        mix_add(mix, footprint);
}

bool pool_has_node(const struct pool *pool, const struct node *node)
{
    const struct node_devices *own = node->spec.devices;
    if (pool->devices && !(own && VEC_ANY(device, &own->devices,
                                          bitmap_has(&pool->devices->members, (*device)->slot))))
        return false;
    return pool->ignores_taints ? !node->spec.cordon.count && node_rules_select(pool->rules, node)
                                : !node_rules_judge(pool->rules, node).cause;
}

struct mix_need size_fills(const struct mix_size *size, const int64_t *free)
{
    struct mix_need pods = {.amount = INT64_MAX};
    for (const struct mix_need *need = size->needs; need < size->needs + size->count; need++) {
        int64_t fitting = free[need->column] / MAX(need->amount, 1);
        if (need->amount && fitting < pods.amount)
            pods = (struct mix_need){need->column, fitting};
    }
    return (struct mix_need){pods.column, pods.amount * size->needs[0].amount};
}

/* An entry, while the summary is made. */
struct row {
    struct mix_size size;
    struct candidate *candidate;
    double demand;
};

/* A pool that may get a place. */
struct candidate {
    struct pool pool;
    double demand;
    size_t place; /* MIX_POOLS if it has none. */
};

typedef VEC(struct row) rows_t;
typedef VEC(struct candidate) candidates_t;

static size_t column_for(struct mix *mix, atom_t name)
{
    const atom_t *column = VEC_FIND(each, &mix->columns, *each == name);
    if (column)
        return (size_t)(column - mix->columns.items);
    atoms_add(&mix->columns, name);
    return mix->columns.count - 1;
}

static struct mix_size size_of(struct mix *mix, const resources_t *request)
{
    size_t first = accelerator_in(mix, request);
    atom_t accelerator = mix->columns.items[first];
    struct mix_size size = {1, {{first, amount_narrow(resources_get(request, accelerator))}}};
    VEC_EACH (wanted, request) {
        if (wanted->name != accelerator && size.count < MIX_NEEDS)
            size.needs[size.count++] =
                (struct mix_need){column_for(mix, wanted->name), amount_narrow(wanted->amount)};
    }
    return size;
}

/* Those of the first request that leaves no choice between alternatives or device plugins. */
static struct device_set *devices_needed(const struct claims *claims)
{
    for (size_t i = 0; claims && i < claims->all.count; i++) {
        const struct claim_rules *rules = claims->all.items[i].rules;
        if (!rules->is_extended && rules->requests.count &&
            rules->requests.items->alternatives == 1)
            return rules->requests.items->set;
    }
    return NULL;
}

static void pool_clear(struct pool *pool)
{
    node_rules_drop(pool->rules);
    device_set_drop(pool->devices);
}

/* `known` maps a pool, as bytes, to its candidate. Those must not move, so room is reserved. */
static struct candidate *candidate_for(candidates_t *candidates, struct map *known,
                                       struct pool pool)
{
    struct candidate *candidate = map_get_bytes(known, &pool, sizeof pool);
    if (candidate)
        return candidate;
    candidate = VEC_ADD(candidates);
    *candidate = (struct candidate){pool, .place = MIX_POOLS};
    map_put_bytes(known, &candidate->pool, sizeof pool, candidate);
    return candidate;
}

static void list_rows(struct mix *mix, const resources_t *capacity, rows_t *rows,
                      candidates_t *candidates)
{
    SCOPED(map_clear) struct map known = {0};
    VEC_RESERVE(candidates, mix->entries.count);
    VEC_RESERVE(rows, mix->entries.count);
    LIST_EACH (entry, &mix->entries, struct mix_entry, link) {
        const struct requirements *own = entry->requirements;
        entry->summarised = entry->pods;
        if (VEC_ANY(wanted, &own->request, wanted->amount > resources_get(capacity, wanted->name)))
            continue;
        struct row row = {size_of(mix, &own->request)};
        row.demand = (double)entry->pods * (double)row.size.needs[0].amount;
        row.candidate =
            candidate_for(candidates, &known,
                          (struct pool){own->nodes, entry->ignores_taints, row.size.needs[0].column,
                                        devices_needed(own->claims)});
        row.candidate->demand += row.demand;
        VEC_PUSH(rows, row);
    }
    mix->drift = 0;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = *(struct candidate *const *)left,
                           *b = *(struct candidate *const *)right;
    return FIRST_DIFFERENCE(COMPARE(b->demand, a->demand), COMPARE(a, b));
}

/* A pool keeps its place, since a new one costs a look at every node. */
static uint64_t place_pools(struct mix *mix, const candidates_t *candidates)
{
    SCOPED_VEC VEC(struct candidate *) chosen = {0};
    uint64_t kept = 0, added = 0;
    VEC_EACH (candidate, candidates)
        VEC_PUSH(&chosen, candidate);
    VEC_SORT(&chosen, compare_candidates);
    chosen.count = MIN(chosen.count, MIX_POOLS);
    VEC_EACH (each, &chosen) {
        size_t at = 0;
        while (at < MIX_POOLS && memcmp(&mix->pools[at], &(*each)->pool, sizeof(struct pool)) != 0)
            at++;
        (*each)->place = at;
        kept |= at < MIX_POOLS ? UINT64_C(1) << at : 0;
    }
    VEC_EACH (each, &chosen) {
        if ((*each)->place < MIX_POOLS)
            continue;
        size_t at = (*each)->place = (size_t)__builtin_ctzll(~(kept | added));
        added |= UINT64_C(1) << at;
        pool_clear(&mix->pools[at]);
        mix->pools[at] = (*each)->pool;
        shared_hold(&mix->pools[at].rules->shared);
        counted_hold(mix->pools[at].devices);
    }
    return added;
}

static int compare_needs(const struct mix_need *a, const struct mix_need *b)
{
    return FIRST_DIFFERENCE(COMPARE(a->column, b->column), COMPARE(a->amount, b->amount));
}

static int compare_sizes(const struct mix_size *a, const struct mix_size *b)
{
    int order = 0;
    for (size_t i = 0; !order && i < MAX(a->count, b->count); i++)
        order = compare_needs(&a->needs[i], &b->needs[i]);
    return order;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = *(struct row *const *)left, *b = *(struct row *const *)right;
    return FIRST_DIFFERENCE(compare_sizes(&a->size, &b->size), COMPARE(a, b));
}

typedef VEC(struct row *) row_list_t;

/* Returns the end of the rows that have the same size as that at `first`, and adds their demand. */
static size_t same_size_until(const row_list_t *rows, size_t first, double *demand)
{
    size_t end = first;
    while (end < rows->count && !compare_sizes(&rows->items[first]->size, &rows->items[end]->size))
        *demand += rows->items[end++]->demand;
    return end;
}

/* The most demand that merged requests may have together. */
static double merge_limit(const row_list_t *rows)
{
    double demand = 0;
    size_t sizes = 0;
    for (size_t at = 0; at < rows->count; sizes++)
        at = same_size_until(rows, at, &demand);
    return sizes > MIX_EXACT_SIZES ? demand / MIX_EXACT_SIZES : 0;
}

static void add_share(struct mix *mix, size_t pool, double demand)
{
    size_t size = mix->sizes.count - 1, at = mix->shares.count;
    while (at && mix->shares.items[at - 1].size == size && mix->shares.items[at - 1].pool != pool)
        at--;
    if (at && mix->shares.items[at - 1].size == size)
        mix->shares.items[at - 1].demand += demand;
    else
        VEC_PUSH(&mix->shares, {(uint8_t)size, (uint8_t)pool, demand});
}

/* Neighbours that ask for as many accelerators are merged, and the commonest stands for all. */
static void list_sizes(struct mix *mix, const row_list_t *rows)
{
    double limit = merge_limit(rows), merged = 0, most = 0;
    mix->sizes.count = mix->shares.count = 0;
    for (size_t at = 0; at < rows->count;) {
        const struct mix_size *size = &rows->items[at]->size;
        double demand = 0;
        size_t end = same_size_until(rows, at, &demand), count = mix->sizes.count;
        if (!count || merged + demand > limit ||
            compare_needs(size->needs, mix->sizes.items[count - 1].needs)) {
            if (count == MIX_SIZES)
                return;
            VEC_PUSH(&mix->sizes, *size);
            merged = most = 0;
        }
        if (demand >= most)
            mix->sizes.items[mix->sizes.count - 1] = *size;
        merged += demand;
        most = MAX(most, demand);
        for (; at < end; at++)
            add_share(mix, rows->items[at]->candidate->place, rows->items[at]->demand);
    }
}

uint64_t mix_summarise(struct mix *mix, const resources_t *capacity)
{
    SCOPED_VEC rows_t rows = {0};
    SCOPED_VEC candidates_t candidates = {0};
    SCOPED_VEC row_list_t sorted = {0};
    list_rows(mix, capacity, &rows, &candidates);
    uint64_t added = place_pools(mix, &candidates);
    VEC_EACH (row, &rows) {
        if (row->candidate->place < MIX_POOLS)
            VEC_PUSH(&sorted, row);
    }
    VEC_SORT(&sorted, compare_rows);
    list_sizes(mix, &sorted);
    return added;
}

void mix_clear(struct mix *mix)
{
    assert(!mix->entries.count);
    for (size_t i = 0; i < MIX_POOLS; i++)
        pool_clear(&mix->pools[i]);
    map_clear(&mix->by_key);
    atoms_clear(&mix->columns);
    VEC_CLEAR(&mix->sizes);
    VEC_CLEAR(&mix->shares);
    *mix = (struct mix){0};
}
