/* core/nodes/node_index.h: finds the best node without looking at them all.
 *
 * The index keeps each node's free room, and its rank by fullness and name, in blocks of 64 slots,
 * each in order of rank. Whoever asks the same question again brings a memo, which has for each
 * block the best rank among the nodes that had room. That stays a true bound until a node of the
 * block improves, so a search reads the memo and then only the blocks that could win. It also
 * skips a block whose roomiest nodes are too small. So a search is O(nodes / 64) while good nodes
 * fit, or none does. The index only prunes; the caller's judge decides. */
#pragma once

#include "base/bitmap.h"
#include "core/model/why_not.h"
#include "core/nodes/packing.h"

/* The index has room for this many resources. Further ones are left to the judge. */
enum { INDEX_COLUMNS = 8 };

/* Lower is better, and each field only breaks the ties of those before it. */
struct node_score {
    int64_t affinity, spread;
    bool has_all_replicas; /* Of the pod's service. Only packing needs it: `replicas` implies it. */
    struct stranding stranding;
    int64_t replicas;
    int64_t rank; /* By the node policy, and then by name. The index fills it in. */
};

/* By the fields that come before packing. */
static inline int score_compare_wishes(const struct node_score *a, const struct node_score *b)
{
    return FIRST_DIFFERENCE(COMPARE(a->affinity, b->affinity), COMPARE(a->spread, b->spread),
                            COMPARE(a->has_all_replicas, b->has_all_replicas));
}

struct node_index {
    struct index_block *blocks;
    uint64_t *improved_at; /* When a node of each block last gained room or rank. */
    size_t block_count;
    uint64_t clock, built_at; /* The clock counts those gains. */
    size_t examined;          /* By the last search. */
    VEC(uint32_t) changed;    /* The slots whose usage has, since the last search. */
    atoms_t columns;
    const struct core_policy *policy;
    bool current; /* If not, the next search rebuilds the index, and every memo starts afresh. */
};

/* A request, in the index's columns. */
struct index_request {
    size_t count;
    uint8_t columns[INDEX_COLUMNS];
    int64_t wanted[INDEX_COLUMNS];
};

/* Serves one request among one set of nodes. A zeroed memo knows nothing. */
struct index_memo {
    VEC(int64_t) bounds;
    uint64_t clock;
    size_t leader;     /* The block whose bound was last seen to be the least. */
    int64_t runner_up; /* No other block's bound is below this. */
    struct index_request request;
};

struct node_query {
    const struct bitmap *among;
    const resources_t *request;
    struct index_memo *memo;
    const struct bitmap *within; /* Narrows this search alone; or NULL. */
    struct node_score floor;     /* No node does better in the fields that the judge fills in. */
    bool (*judge)(const void *context, const struct node *node, struct node_score *score);
    const void *context;
};

/* Call it after a node's usage changed. O(1). */
void node_index_update(struct node_index *index, const struct node *node);
/* Brings the index, and each node's `name_order`, up to date. */
void node_index_refresh(struct nodes *nodes);
struct node *node_index_search(struct nodes *nodes, const struct node_query *query);
/* Adds to `failures` the nodes that lack room for the request, and to `roomy` the others. False if
 * the index does not keep all its resources. O(nodes), without a look at any. */
bool node_index_count_full(struct nodes *nodes, const struct bitmap *among,
                           const resources_t *request, failure_counts_t *failures,
                           struct bitmap *roomy);
/* Fills the empty `full` with the slots that lack room for the request, as far as the index knows.
 * O(nodes), with a look at only those that have changed. */
void node_index_find_full(struct nodes *nodes, const resources_t *request, struct bitmap *full);
void node_index_clear(struct node_index *index);
