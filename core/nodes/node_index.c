#include "core/nodes/nodes.h"

/* A rank is the fullness above the name order, so one comparison covers both. */
enum { ORDER_BITS = 24, FULLNESS_BITS = 36, BLOCK_SIZE = 64 };
/* In a memo, UNKNOWN is a bound that no node beats, and VACANT says that no node has room. */
#define UNKNOWN INT64_C(0)
#define VACANT INT64_MAX
/* Other schedulers can overfill a node; beyond this they all count alike. */
#define FULLNESS_MAX 4.0

struct index_block {
    int64_t most[INDEX_COLUMNS];  /* No node has more free. */
    int64_t least[INDEX_COLUMNS]; /* Nor has any had less since the index was built. */
    bool most_is_loose;           /* All may have less by now. */
    uint8_t order[BLOCK_SIZE];    /* Its slots, best first. */
    bool has_changed[BLOCK_SIZE];
    int64_t rank[BLOCK_SIZE];
    int64_t free[INDEX_COLUMNS][BLOCK_SIZE];
};

static int64_t rank_of(const struct node_index *index, const struct node *node)
{
    double sum = 0, total_weight = 0;
    VEC_EACH (weight, &index->policy->node_weights) {
        int64_t capacity = amount_narrow(resources_get(&node->spec.allocatable, weight->name));
        if (!capacity)
            continue;
        double used = (double)amount_narrow(resources_get(&node->used, weight->name) +
                                            resources_get(&node->presumed, weight->name));
        sum += (double)amount_narrow(weight->amount) * used / (double)capacity;
        total_weight += (double)amount_narrow(weight->amount);
    }
    double fullness = total_weight > 0 ? MIN(sum / total_weight, FULLNESS_MAX) : 0;
    if (index->policy->binpacking)
        fullness = FULLNESS_MAX - fullness;
    return (int64_t)(fullness * (double)(INT64_C(1) << FULLNESS_BITS)) << ORDER_BITS |
           node->name_order;
}

static void set_rank(struct index_block *block, size_t at, int64_t rank)
{
    uint8_t *order = block->order, *old = memchr(order, (int)at, BLOCK_SIZE);
    memmove(old, old + 1, (size_t)(order + BLOCK_SIZE - 1 - old));
    size_t place = 0;
    for (size_t step = BLOCK_SIZE / 2; step; step /= 2)
        place += block->rank[order[place + step - 1]] < rank ? step : 0;
    memmove(order + place + 1, order + place, BLOCK_SIZE - 1 - place);
    order[place] = (uint8_t)at;
    block->rank[at] = rank;
}

/* True if the node got better in any way. */
static bool enter(struct node_index *index, const struct node *node)
{
    struct index_block *block = &index->blocks[node->slot / BLOCK_SIZE];
    size_t at = node->slot % BLOCK_SIZE;
    int64_t rank = rank_of(index, node);
    bool improved = rank < block->rank[at];
    set_rank(block, at, rank);
    for (size_t i = 0; i < index->columns.count; i++) {
        int64_t free = amount_narrow(node_free_amount(node, index->columns.items[i]));
        improved |= free > block->free[i][at];
        block->most_is_loose |= free < block->free[i][at];
        block->most[i] = MAX(block->most[i], free);
        block->least[i] = MIN(block->least[i], free);
        block->free[i][at] = free;
    }
    return improved;
}

/* Most changes are made in a trial and undone before any search, and so never get here. */
static void enter_changed(struct nodes *nodes)
{
    struct node_index *index = &nodes->index;
    VEC_EACH (slot, &index->changed) {
        index->blocks[*slot / BLOCK_SIZE].has_changed[*slot % BLOCK_SIZE] = false;
        if (index->current && enter(index, nodes->slots.items[*slot]))
            index->improved_at[*slot / BLOCK_SIZE] = ++index->clock;
    }
    index->changed.count = 0;
}

void node_index_refresh(struct nodes *nodes)
{
    struct node_index *index = &nodes->index;
    enter_changed(nodes);
    if (index->current)
        return;
    size_t count = index->block_count = (nodes->slots.count + BLOCK_SIZE - 1) / BLOCK_SIZE;
    free(index->blocks);
    index->blocks = xcalloc(count, sizeof *index->blocks);
    index->improved_at = xreallocarray(index->improved_at, count, sizeof *index->improved_at);
    index->built_at = ++index->clock;
    for (size_t i = 0; i < count; i++) {
        index->improved_at[i] = index->clock;
        for (size_t column = 0; column < INDEX_COLUMNS; column++)
            index->blocks[i].least[column] = INT64_MAX;
        for (size_t at = 0; at < BLOCK_SIZE; at++) {
            index->blocks[i].order[at] = (uint8_t)at;
            index->blocks[i].rank[at] = VACANT;
        }
    }
    for (size_t i = 0; i < nodes->sorted.count; i++) {
        nodes->sorted.items[i]->name_order = (uint32_t)i;
        enter(index, nodes->sorted.items[i]);
    }
    index->current = true;
}

void node_index_update(struct node_index *index, const struct node *node)
{
    if (!index->current || !node->present)
        return;
    bool *has_changed =
        &index->blocks[node->slot / BLOCK_SIZE].has_changed[node->slot % BLOCK_SIZE];
    if (!*has_changed)
        VEC_PUSH(&index->changed, node->slot);
    *has_changed = true;
}

static void translate(const struct node_index *index, const resources_t *request,
                      struct index_request *to)
{
    to->count = 0;
    VEC_EACH (entry, request) {
        const atom_t *column = VEC_FIND(each, &index->columns, *each == entry->name);
        if (column && entry->amount <= INT64_MAX) {
            to->columns[to->count] = (uint8_t)(column - index->columns.items);
            to->wanted[to->count++] = (int64_t)entry->amount;
        }
    }
}

static bool has_room(const struct index_request *request, const struct index_block *block,
                     size_t at)
{
    for (size_t i = 0; i < request->count; i++) {
        if (block->free[request->columns[i]][at] < request->wanted[i])
            return false;
    }
    return true;
}

static bool may_have_room(const struct index_request *request, const struct index_block *block)
{
    for (size_t i = 0; i < request->count; i++) {
        if (block->most[request->columns[i]] < request->wanted[i])
            return false;
    }
    return true;
}

struct search {
    struct node_index *index;
    const struct nodes *nodes;
    const struct node_query *query;
    struct node *best;
    struct node_score best_score;
    int64_t cutoff; /* No node of this rank or worse can beat the best. */
};

/* In all that the judge fills in. That is the usual case, and is quicker to see than an order. */
static inline bool are_judged_equal(const struct node_score *a, const struct node_score *b)
{
    return a->affinity == b->affinity && a->spread == b->spread &&
           a->has_all_replicas == b->has_all_replicas && a->stranding.free == b->stranding.free &&
           (!a->stranding.free || a->stranding.loss == b->stranding.loss) &&
           a->replicas == b->replicas;
}

static bool score_before(const struct node_score *a, const struct node_score *b)
{
    if (are_judged_equal(a, b))
        return a->rank < b->rank;
    return FIRST_DIFFERENCE(score_compare_wishes(a, b),
                            stranding_compare(a->stranding, b->stranding),
                            COMPARE(a->replicas, b->replicas)) < 0;
}

static int64_t cutoff_for(const struct node_score *best, const struct node_score *floor)
{
    return are_judged_equal(best, floor) ? best->rank : VACANT;
}

static void consider(struct search *search, size_t slot, int64_t rank)
{
    const struct node_query *query = search->query;
    struct node *node = search->nodes->slots.items[slot];
    struct node_score score;
    prefetch(node, sizeof *node);
    if (!query->judge(query->context, node, &score))
        return;
    score.rank = rank;
    if (search->best && !score_before(&score, &search->best_score))
        return;
    search->best = node;
    search->best_score = score;
    search->cutoff = cutoff_for(&score, &query->floor);
}

static void tighten(struct index_block *block, size_t columns)
{
    for (size_t i = 0; i < columns; i++) {
        block->most[i] = 0;
        for (size_t at = 0; at < BLOCK_SIZE; at++)
            block->most[i] = MAX(block->most[i], block->free[i][at]);
    }
    block->most_is_loose = false;
}

static void search_block(struct search *search, size_t number)
{
    const struct node_query *query = search->query;
    struct index_block *block = &search->index->blocks[number];
    if (!may_have_room(&query->memo->request, block)) {
        query->memo->bounds.items[number] = VACANT;
        return;
    }
    uint64_t all = bitmap_word(query->among, number),
             allowed = query->within ? all & bitmap_word(query->within, number) : all;
    int64_t least = VACANT;
    for (uint64_t i = 0, left = allowed; left; i++) {
        size_t at = block->order[i];
        uint64_t bit = left & UINT64_C(1) << at;
        left ^= bit;
        search->index->examined++;
        if (!bit || !has_room(&query->memo->request, block, at))
            continue;
        least = MIN(least, block->rank[at]);
        if (block->rank[at] < search->cutoff)
            consider(search, number * BLOCK_SIZE + at, block->rank[at]);
        if (block->rank[at] >= search->cutoff)
            break;
    }
    if (allowed != all)
        return;
    query->memo->bounds.items[number] = least;
    if (least == VACANT && all && block->most_is_loose)
        tighten(block, search->index->columns.count);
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

/* False if the nodes together have less than the request. */
static bool add_columns(struct node_index *index, const struct nodes *nodes,
                        const resources_t *request)
{
    VEC_EACH (entry, request) {
        if (entry->amount > resources_get(&nodes->capacity, entry->name))
            return false;
        if (index->columns.count < INDEX_COLUMNS && !atoms_have(&index->columns, entry->name)) {
            atoms_add(&index->columns, entry->name);
            index->current = false;
        }
    }
    return true;
}

struct node *node_index_search(struct nodes *nodes, const struct node_query *query)
{
    struct node_index *index = &nodes->index;
    struct index_memo *memo = query->memo;
    enter_changed(nodes);
    index->examined = index->current ? index->block_count : nodes->sorted.count;
    if (!index->current || memo->clock < index->built_at) {
        if (!add_columns(index, nodes, query->request))
            return NULL;
        node_index_refresh(nodes);
        translate(index, query->request, &memo->request);
    }
    size_t count = MIN(index->block_count, query->among->words.count);
    if (!count)
        return NULL;
    update_memo(index, memo, count);
    struct search search = {.index = index, .nodes = nodes, .query = query, .cutoff = VACANT};
    if (memo->bounds.items[memo->leader] == VACANT)
        return NULL;
    search_block(&search, memo->leader);
    for (size_t i = 0; i < count && memo->runner_up < search.cutoff; i++) {
        if (memo->bounds.items[i] < search.cutoff && i != memo->leader)
            search_block(&search, i);
    }
    return search.best;
}

static uint64_t slots_lacking(const struct index_block *block, size_t column, int64_t wanted)
{
    if (block->most[column] < wanted)
        return UINT64_MAX;
    if (block->least[column] >= wanted)
        return 0;
    uint64_t slots = 0;
    for (size_t at = BLOCK_SIZE; at-- > 0;)
        slots = slots << 1 | (block->free[column][at] < wanted);
    return slots;
}

/* The order of names only breaks ties, so the first block that has such nodes decides it. */
static void count_slots(const struct index_block *block, uint64_t slots, uint64_t lacks,
                        failure_counts_t *failures)
{
    struct filter_failure failure = {CAUSE_ROOM, .number = lacks};
    size_t count = (size_t)__builtin_popcountll(slots), first = SIZE_MAX;
    struct failure_count *known =
        VEC_FIND(each, failures, filter_failure_equal(&each->failure, &failure));
    if (known) {
        known->nodes += count;
        return;
    }
    for (; slots; slots &= slots - 1)
        first = MIN(first, (size_t)block->rank[__builtin_ctzll(slots)] % (1U << ORDER_BITS));
    failure_counts_append(failures, (struct failure_count){failure, count, first});
}

/* Returns those of the slots that have room. */
static uint64_t count_block(const struct index_block *block, const struct index_request *request,
                            uint64_t slots, failure_counts_t *failures)
{
    uint64_t lacking[INDEX_COLUMNS], roomy = slots;
    for (size_t i = 0; i < request->count; i++)
        roomy &= ~(lacking[i] = slots_lacking(block, request->columns[i], request->wanted[i]));
    for (uint64_t left = slots & ~roomy, alike; left; left &= ~alike) {
        uint64_t lowest = left & -left, lacks = 0;
        alike = left;
        for (size_t i = 0; i < request->count; i++) {
            lacks |= (uint64_t)((lacking[i] & lowest) != 0) << i;
            alike &= lacking[i] & lowest ? lacking[i] : ~lacking[i];
        }
        count_slots(block, alike, lacks, failures);
    }
    return roomy;
}

bool node_index_count_full(struct nodes *nodes, const struct bitmap *among,
                           const resources_t *request, failure_counts_t *failures,
                           struct bitmap *roomy)
{
    struct index_request wanted;
    node_index_refresh(nodes);
    translate(&nodes->index, request, &wanted);
    if (wanted.count != request->count)
        return false;
    for (size_t i = 0; i < MIN(nodes->index.block_count, among->words.count); i++) {
        uint64_t slots = bitmap_word(among, i);
        slots = slots ? count_block(&nodes->index.blocks[i], &wanted, slots, failures) : 0;
        for (; slots; slots &= slots - 1)
            bitmap_add(roomy, i * BLOCK_SIZE + (size_t)__builtin_ctzll(slots));
    }
    return true;
}

void node_index_find_full(struct nodes *nodes, const resources_t *request, struct bitmap *full)
{
    const struct node_index *index = &nodes->index;
    struct index_request wanted;
    enter_changed(nodes);
    translate(index, request, &wanted);
    for (size_t i = 0; index->current && i < index->block_count; i++) {
        const struct index_block *block = &index->blocks[i];
        uint64_t lacking = 0;
        for (size_t column = 0; ~lacking && column < wanted.count; column++)
            lacking |= slots_lacking(block, wanted.columns[column], wanted.wanted[column]);
        VEC_PUSH(&full->words, lacking);
    }
}

void node_index_clear(struct node_index *index)
{
    VEC_CLEAR(&index->changed);
    free(index->blocks);
    free(index->improved_at);
    atoms_clear(&index->columns);
}
