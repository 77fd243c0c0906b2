#include "core/node_index.h"

/* A standing is the fullness above the name order, so one comparison covers both. */
enum { ORDER_BITS = 24, FULLNESS_BITS = 36, BLOCK_SIZE = 64 };
/* As bounds: no node is better than the first, and the second stands for none at all. */
#define UNKNOWN INT64_C(0)
#define VACANT INT64_MAX
/* Other schedulers can overfill a node; beyond this they all count alike. */
#define FULLNESS_MAX 4.0

struct index_block {
    int64_t standing[BLOCK_SIZE];
    int64_t free[BLOCK_SIZE][INDEX_COLUMNS];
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

/* True if the node got better in any way. */
static bool enter(struct node_index *index, const struct node *node)
{
    struct index_block *block = &index->blocks[node->slot / BLOCK_SIZE];
    size_t at = node->slot % BLOCK_SIZE;
    int64_t standing = standing_of(index, node);
    bool improved = standing < block->standing[at];
    block->standing[at] = standing;
    for (size_t i = 0; i < index->columns.count; i++) {
        int64_t free = narrow(node_free_amount(node, index->columns.items[i]));
        improved |= free > block->free[at][i];
        block->free[at][i] = free;
    }
    return improved;
}

void node_index_refresh(struct node_index *index, const struct fleet *fleet)
{
    if (index->current)
        return;
    size_t count = index->block_count = (fleet->slots.count + BLOCK_SIZE - 1) / BLOCK_SIZE;
    free(index->blocks);
    index->blocks = xcalloc(count, sizeof *index->blocks);
    index->improved_at = xreallocarray(index->improved_at, count, sizeof *index->improved_at);
    index->clock++;
    for (size_t i = 0; i < count; i++)
        index->improved_at[i] = index->clock;
    for (size_t i = 0; i < fleet->sorted.count; i++) {
        fleet->sorted.items[i]->name_order = (uint32_t)i;
        enter(index, fleet->sorted.items[i]);
    }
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
    if (index->current && node->present && enter(index, node))
        index->improved_at[node->slot / BLOCK_SIZE] = ++index->clock;
}

bool node_index_gauge(const struct node_index *index, const resources_t *request,
                      struct index_gauge *gauge)
{
    gauge->count = 0;
    VEC_EACH (entry, request) {
        for (size_t i = 0; i < index->columns.count; i++) {
            if (index->columns.items[i] != entry->name || entry->amount > INT64_MAX)
                continue;
            gauge->columns[gauge->count] = i;
            gauge->wanted[gauge->count++] = (int64_t)entry->amount;
        }
    }
    return gauge->count == request->count;
}

uint64_t node_index_lacks(const struct node_index *index, const struct index_gauge *gauge,
                          size_t slot)
{
    const int64_t *free = index->blocks[slot / BLOCK_SIZE].free[slot % BLOCK_SIZE];
    uint64_t lacks = 0;
    for (size_t i = 0; i < gauge->count; i++)
        lacks |= (uint64_t)(free[gauge->columns[i]] < gauge->wanted[i]) << i;
    return lacks;
}

size_t node_index_name_order(const struct node_index *index, size_t slot)
{
    return index->blocks[slot / BLOCK_SIZE].standing[slot % BLOCK_SIZE] & ((1 << ORDER_BITS) - 1);
}

struct search {
    const struct node_index *index;
    const struct fleet *fleet;
    const struct node_query *query;
    struct index_gauge gauge;
    struct node *best;
    struct rank best_rank;
    int64_t cutoff; /* No node of this standing or worse can beat the best. */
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

static bool has_room(const struct search *search, size_t slot)
{
    return !node_index_lacks(search->index, &search->gauge, slot);
}

static int64_t cutoff_for(const struct rank *best, const struct rank *floor)
{
    if (best->affinity != floor->affinity || best->spread != floor->spread)
        return VACANT;
    return best->replicas == floor->replicas ? best->fullness << ORDER_BITS | best->name_order
                                             : (best->fullness + 1) << ORDER_BITS;
}

static void consider(struct search *search, size_t slot, int64_t standing)
{
    const struct node_query *query = search->query;
    struct node *node = search->fleet->slots.items[slot];
    struct rank rank = query->floor;
    rank.fullness = standing >> ORDER_BITS;
    rank.name_order = standing & ((1 << ORDER_BITS) - 1);
    if (!query->judge(node, &rank, query->context) ||
        (search->best && !rank_before(&rank, &search->best_rank)))
        return;
    search->best = node;
    search->best_rank = rank;
    search->cutoff = cutoff_for(&rank, &query->floor);
}

static void search_block(struct search *search, size_t number)
{
    const struct node_query *query = search->query;
    const struct index_block *block = &search->index->blocks[number];
    uint64_t all = bitmap_word(query->among, number),
             allowed = query->within ? all & bitmap_word(query->within, number) : all;
    int64_t least = VACANT;
    size_t first = 0;
    for (uint64_t left = allowed; left; left &= left - 1) {
        size_t at = (size_t)__builtin_ctzll(left);
        if (block->standing[at] < least && has_room(search, number * BLOCK_SIZE + at)) {
            least = block->standing[at];
            first = at;
        }
    }
    if (allowed == all)
        query->memo->bounds.items[number] = least;
    if (least >= search->cutoff)
        return;
    /* The best usually passes, and then the others need not be judged. */
    prefetch(search->fleet->slots.items[number * BLOCK_SIZE + first], sizeof(struct node));
    consider(search, number * BLOCK_SIZE + first, least);
    for (uint64_t left = allowed; left && least < search->cutoff; left &= left - 1) {
        size_t at = (size_t)__builtin_ctzll(left);
        if (block->standing[at] < search->cutoff && at != first &&
            has_room(search, number * BLOCK_SIZE + at))
            consider(search, number * BLOCK_SIZE + at, block->standing[at]);
    }
}

static void find_leader(struct index_memo *memo, size_t count)
{
    int64_t least = VACANT, runner_up = VACANT;
    memo->leader = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t bound = memo->bounds.items[i];
        if (bound >= runner_up)
            continue;
        runner_up = MAX(bound, least);
        memo->leader = bound < least ? i : memo->leader;
        least = MIN(bound, least);
    }
    memo->runner_up = runner_up;
}

static void update_memo(const struct node_index *index, struct index_memo *memo, size_t count)
{
    bool is_stale = memo->clock != index->clock;
    while (memo->bounds.count < count)
        VEC_PUSH(&memo->bounds, UNKNOWN);
    for (size_t i = 0; is_stale && i < count; i++) {
        if (index->improved_at[i] > memo->clock)
            memo->bounds.items[i] = UNKNOWN;
    }
    memo->clock = index->clock;
    if (is_stale || memo->bounds.items[memo->leader] > memo->runner_up)
        find_leader(memo, count);
}

/* False if the whole fleet has less than the request. */
static bool add_columns(struct node_index *index, const struct fleet *fleet,
                        const resources_t *request)
{
    VEC_EACH (entry, request) {
        if (entry->amount > resources_get(&fleet->capacity, entry->name))
            return false;
        if (index->columns.count < INDEX_COLUMNS && !atoms_have(&index->columns, entry->name)) {
            atoms_add(&index->columns, entry->name);
            index->current = false;
        }
    }
    return true;
}

struct node *node_index_search(struct node_index *index, const struct fleet *fleet,
                               const struct node_query *query)
{
    if (!add_columns(index, fleet, query->request))
        return NULL;
    node_index_refresh(index, fleet);
    size_t count = MIN(index->block_count, query->among->words.count);
    if (!count)
        return NULL;
    update_memo(index, query->memo, count);
    struct search search = {.index = index, .fleet = fleet, .query = query, .cutoff = VACANT};
    node_index_gauge(index, query->request, &search.gauge);
    const struct index_memo *memo = query->memo;
    if (memo->bounds.items[memo->leader] == VACANT)
        return NULL;
    search_block(&search, memo->leader);
    for (size_t i = 0; i < count && memo->runner_up < search.cutoff; i++) {
        if (memo->bounds.items[i] < search.cutoff && i != memo->leader)
            search_block(&search, i);
    }
    return search.best;
}

void node_index_clear(struct node_index *index)
{
    free(index->blocks);
    free(index->improved_at);
    atoms_clear(&index->columns);
    resources_clear(&index->weights);
}
