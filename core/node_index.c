#include "core/node_index.h"

/* A standing is the fullness above the name order, so one comparison covers both. */
enum { ORDER_BITS = 24, FULLNESS_BITS = 36 };
#define VACANT INT64_MAX
/* Other schedulers can overfill a node; beyond this they all count alike. */
#define FULLNESS_MAX 4.0

struct index_entry {
    int64_t standing;
    int64_t free[INDEX_COLUMNS];
};

static int64_t narrow(amount_t amount)
{
    return (int64_t)MIN(MAX(amount, 0), INT64_MAX);
}

static int64_t standing_of(const struct node_index *index, const struct node *node)
{
    double sum = 0, total_weight = 0;
    VEC_EACH (weight, &index->weights) {
        int64_t capacity = narrow(resources_get(&node->spec.allocatable, weight->name));
        if (!capacity)
            continue;
        double used = (double)narrow(resources_get(&node->used, weight->name));
        sum += (double)narrow(weight->amount) * used / (double)capacity;
        total_weight += (double)narrow(weight->amount);
    }
    double fullness = total_weight > 0 ? MIN(sum / total_weight, FULLNESS_MAX) : 0;
    if (index->binpacking)
        fullness = FULLNESS_MAX - fullness;
    return (int64_t)(fullness * (double)(INT64_C(1) << FULLNESS_BITS)) << ORDER_BITS |
           node->name_order;
}

static void fill_leaf(struct node_index *index, const struct node *node)
{
    struct index_entry *entry = &index->entries[index->leaves + node->slot];
    entry->standing = standing_of(index, node);
    for (size_t i = 0; i < index->columns.count; i++)
        entry->free[i] = narrow(node_free_amount(node, index->columns.items[i]));
}

/* False if the entry stayed the same. */
static bool combine(struct node_index *index, size_t at)
{
    struct index_entry *entry = &index->entries[at];
    const struct index_entry *left = &index->entries[2 * at], *right = left + 1;
    int64_t standing = MIN(left->standing, right->standing);
    bool changed = standing != entry->standing;
    entry->standing = standing;
    for (size_t i = 0; i < index->columns.count; i++) {
        int64_t most = MAX(left->free[i], right->free[i]);
        changed |= most != entry->free[i];
        entry->free[i] = most;
    }
    return changed;
}

void node_index_refresh(struct node_index *index, const struct fleet *fleet)
{
    if (index->current)
        return;
    for (index->leaves = 1; index->leaves < fleet->slots.count;)
        index->leaves *= 2;
    index->entries = xreallocarray(index->entries, 2 * index->leaves, sizeof *index->entries);
    for (size_t i = 0; i < 2 * index->leaves; i++)
        index->entries[i] = (struct index_entry){.standing = VACANT};
    for (size_t i = 0; i < fleet->sorted.count; i++) {
        fleet->sorted.items[i]->name_order = (uint32_t)i;
        fill_leaf(index, fleet->sorted.items[i]);
    }
    for (size_t at = index->leaves - 1; at > 0; at--)
        combine(index, at);
    index->current = true;
}

void node_index_set_policy(struct node_index *index, const struct core_policy *policy)
{
    index->binpacking = policy->binpacking;
    resources_copy(&index->weights, &policy->node_weights);
    index->current = false;
}

void node_index_update(struct node_index *index, const struct node *node)
{
    if (!index->current || !node->present)
        return;
    fill_leaf(index, node);
    for (size_t at = (index->leaves + node->slot) / 2; at > 0 && combine(index, at);)
        at /= 2;
}

struct search {
    const struct node_index *index;
    const struct fleet *fleet;
    const struct node_query *query;
    int64_t wanted[INDEX_COLUMNS];
    struct node *best;
    struct rank best_rank;
};

static bool rank_before(const struct rank *a, const struct rank *b)
{
    if (a->affinity != b->affinity)
        return a->affinity < b->affinity;
    if (a->spread != b->spread)
        return a->spread < b->spread;
    if (a->fullness != b->fullness)
        return a->fullness < b->fullness;
    return a->replicas != b->replicas ? a->replicas < b->replicas : a->name_order < b->name_order;
}

/* Whether the query allows any of these slots; past one word of the bitmap it assumes so. */
static bool any_allowed(const struct bitmap *among, size_t first, size_t span)
{
    return span > 64 || bitmap_word(among, first / 64) >> (first % 64) << (64 - span);
}

static void descend(struct search *search, size_t at, size_t span)
{
    const struct node_index *index = search->index;
    const struct index_entry *entry = &index->entries[at];
    size_t first = at * span - index->leaves;
    if (entry->standing == VACANT || !any_allowed(search->query->among, first, span))
        return;
    struct rank rank = search->query->floor;
    rank.fullness = entry->standing >> ORDER_BITS;
    rank.name_order = entry->standing & ((1 << ORDER_BITS) - 1);
    if (search->best && !rank_before(&rank, &search->best_rank))
        return;
    for (size_t i = 0; i < index->columns.count; i++) {
        if (entry->free[i] < search->wanted[i])
            return;
    }
    if (span > 1) {
        size_t better =
            2 * at + (index->entries[2 * at + 1].standing < index->entries[2 * at].standing);
        descend(search, better, span / 2);
        descend(search, better ^ 1, span / 2);
        return;
    }
    struct node *node = search->fleet->slots.items[first];
    if (search->query->judge(node, &rank, search->query->context) &&
        (!search->best || rank_before(&rank, &search->best_rank))) {
        search->best = node;
        search->best_rank = rank;
    }
}

struct node *node_index_search(struct node_index *index, const struct fleet *fleet,
                               const struct node_query *query)
{
    VEC_EACH (entry, query->request) {
        if (entry->amount > resources_get(&fleet->capacity, entry->name))
            return NULL;
        if (index->columns.count < INDEX_COLUMNS && !atoms_have(&index->columns, entry->name)) {
            atoms_add(&index->columns, entry->name);
            index->current = false;
        }
    }
    node_index_refresh(index, fleet);
    struct search search = {.index = index, .fleet = fleet, .query = query};
    for (size_t i = 0; i < index->columns.count; i++)
        search.wanted[i] = narrow(resources_get(query->request, index->columns.items[i]));
    descend(&search, 1, index->leaves);
    return search.best;
}

void node_index_clear(struct node_index *index)
{
    free(index->entries);
    atoms_clear(&index->columns);
    resources_clear(&index->weights);
}
