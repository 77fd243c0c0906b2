/* core/nodes/mix.h: what the pods that run and wait ask of accelerators.
 *
 * Pods are counted as they come and go. Packing reads a summary of those counts, which is made
 * again once enough has changed to pay for it, so its cost for each pod is constant. The summary
 * has a bounded size: rare requests are merged with their neighbours, and only the pools that are
 * most in demand are kept. */
#pragma once

#include "core/nodes/node.h"

enum {
    MIX_POOLS = 64,
    MIX_EXACT_SIZES = 32, /* Up to so many different requests, none is merged. */
    MIX_SIZES = 128,
    MIX_NEEDS = 8, /* Of a request with more resources, the rest are left out. */
};

/* The accelerators of one kind on the nodes that one set of rules allows, and that have a device
 * which the selectors of a claim allow. Pools are compared as bytes, so it has no padding. */
struct pool {
    struct node_rules *rules; /* NULL if the place is vacant. */
    size_t ignores_taints;    /* Its pods may get tolerations from a flavor. */
    size_t column;
    struct device_set *devices; /* Or NULL. */
};

/* A request, by column. Its accelerator comes first. */
struct mix_size {
    size_t count;
    struct mix_need {
        size_t column;
        int64_t amount;
    } needs[MIX_NEEDS];
};

/* How many accelerators the pods of one size in one pool ask for together. */
struct mix_share {
    uint8_t size, pool;
    double demand;
};

struct mix {
    struct map by_key;
    struct list entries;
    int64_t drift; /* By how many pods the summary is off. */

    /* The resources that matter. The first so many are all the accelerators that nodes have. */
    atoms_t columns;
    size_t accelerators;

    struct pool pools[MIX_POOLS];
    VEC(struct mix_size) sizes;
    VEC(struct mix_share) shares;
};

/* A footprint counts as `stands_for` pods, if it asks for an accelerator. */
void mix_add(struct mix *mix, struct footprint *footprint);
void mix_remove(struct mix *mix, struct footprint *footprint);
void mix_count_as(struct mix *mix, struct footprint *footprint, int64_t pods);

bool mix_names_accelerator(const struct mix *mix, const resources_t *amounts);

/* With few kinds of pod, any change counts. */
static inline bool mix_is_outdated(const struct mix *mix)
{
    return mix->drift && (size_t)mix->drift * 2 + 16 > mix->entries.count;
}

/* May add columns. Returns a bit for each pool that is new. O(entries log entries). */
uint64_t mix_summarise(struct mix *mix, const resources_t *capacity);
/* No footprint may be counted. */
void mix_clear(struct mix *mix);

bool pool_has_node(const struct pool *pool, const struct node *node);
/* The first of the size's needs that `free`, which is by column, does not meet; or NULL. */
static inline const struct mix_need *size_lacks(const struct mix_size *size, const int64_t *free)
{
    for (const struct mix_need *need = size->needs; need < size->needs + size->count; need++) {
        if (need->amount > free[need->column])
            return need;
    }
    return NULL;
}

/* How many accelerators such pods would take if they filled the room, and which need ends that. */
struct mix_need size_fills(const struct mix_size *size, const int64_t *free);

/* How many of `free` accelerators such pods could take, if they lacked nothing else. */
static inline int64_t size_takes(const struct mix_size *size, int64_t free)
{
    return free - free % size->needs[0].amount;
}
