/* core/nodes/node_index.h: finds the best node without looking at them all.
 *
 * It keeps each node's standing under the node policy, and its free room, in dense blocks of 64
 * slots, each in order of standing. Whoever asks the same question again brings a *memo*: for each
 * block, the best standing among the nodes that had room. That stays a true bound until some node
 * of the block improves, so a search reads the memo and then only the blocks that could win. The
 * first search is O(nodes), and the next ones O(nodes / 64) while good nodes fit. It only prunes;
 * the caller's judge decides.
 */
#pragma once

#include "base/bitmap.h"
#include "core/nodes/node.h"

/* Further resources are left to the judge. */
enum { INDEX_COLUMNS = 8 };

/* Lower is better, and each field only breaks the ties of those before it. */
struct rank {
    int64_t affinity, spread, replicas;
    int64_t fullness;   /* Under the node policy; the index fills it in. */
    int64_t name_order; /* Likewise. */
};

struct node_index {
    struct index_block *blocks;
    uint64_t *improved_at; /* When a node of each block last gained room or standing. */
    size_t block_count;
    uint64_t clock, built_at; /* The first counts those gains. */
    size_t examined;          /* By the last search. */
    atoms_t columns;
    bool binpacking;
    resources_t weights;
    bool current; /* Else the next search rebuilds it, and every memo starts afresh. */
};

/* A request, in the index's terms. */
struct index_gauge {
    size_t count;
    uint8_t columns[INDEX_COLUMNS];
    int64_t wanted[INDEX_COLUMNS];
};

/* Serves one `among` and one `request`. A zeroed one knows nothing. */
struct index_memo {
    VEC(int64_t) bounds;
    uint64_t clock;
    size_t leader;     /* The block whose bound was last seen to be the least. */
    int64_t runner_up; /* No other block's is below this. */
    struct index_gauge gauge;
    bool is_whole; /* The judge is shown only nodes that have room for all of the request. */
};

struct node_query {
    const struct bitmap *among;
    const resources_t *request;
    struct index_memo *memo;
    const struct bitmap *within; /* Narrows this search alone; or NULL. */
    struct rank floor;           /* No node does better in the fields that the judge fills. */
    bool (*judge)(const struct node *node, struct rank *rank, const void *context);
    const void *context;
};

void node_index_set_policy(struct node_index *index, const struct core_policy *policy);
/* After a node's usage changed. When nodes come, go or change, clear `current` instead. O(1). */
void node_index_update(struct node_index *index, const struct node *node);
/* Brings it, and each node's `name_order`, up to date. */
void node_index_refresh(struct node_index *index, const struct nodes *nodes);
struct node *node_index_search(struct node_index *index, const struct nodes *nodes,
                               const struct node_query *query);
void node_index_clear(struct node_index *index);

/* These need a current index. False if the gauge leaves out part of the request. */
bool node_index_gauge(const struct node_index *index, const resources_t *request,
                      struct index_gauge *gauge);
/* A bit for each of the gauge's entries that the node has no room for. */
uint64_t node_index_lacks(const struct node_index *index, const struct index_gauge *gauge,
                          size_t slot);
size_t node_index_name_order(const struct node_index *index, size_t slot);
