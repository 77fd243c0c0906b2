/* core/node_index.h: finds the best node without looking at them all.
 *
 * A binary tree over the slots keeps, for each subtree, the best standing under the node policy and
 * the most free room of each resource. A search goes down the better side first and skips subtrees
 * that lack room or cannot beat the best so far: O(log nodes) when good nodes fit, and O(nodes) at
 * worst. It only prunes; the caller's judge decides. */
#pragma once

#include "base/bitmap.h"
#include "core/node.h"

/* Fills a cache line with the standing. Further resources are left to the judge. */
enum { INDEX_COLUMNS = 7 };

/* Lower is better, and each field only breaks the ties of those before it. */
struct rank {
    int64_t affinity, spread;
    int64_t fullness; /* Under the node policy; the index fills it in. */
    int64_t replicas;
    int64_t name_order; /* Likewise. */
};

struct node_index {
    struct index_entry *entries; /* From 1; the children of i are 2i and 2i+1. */
    size_t leaves;
    atoms_t columns;
    bool binpacking;
    resources_t weights;
    bool current; /* Else the next search rebuilds it. */
};

struct node_query {
    const struct bitmap *among;
    const resources_t *request;
    struct rank floor; /* No node does better in the fields that the judge fills. */
    bool (*judge)(const struct node *node, struct rank *rank, const void *context);
    const void *context;
};

void node_index_set_policy(struct node_index *index, const struct core_policy *policy);
/* After a present node's usage or spec changed. When nodes come or go, clear `current` instead. */
void node_index_update(struct node_index *index, const struct node *node);
/* Brings it, and each node's `name_order`, up to date. */
void node_index_refresh(struct node_index *index, const struct fleet *fleet);
struct node *node_index_search(struct node_index *index, const struct fleet *fleet,
                               const struct node_query *query);
void node_index_clear(struct node_index *index);
