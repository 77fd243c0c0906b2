/* core/nodes/filter_cache.h: the filters that depend on the node alone, such as taints and node
 * affinity. Their results for one set of rules are cached as bitmaps, and mended node by node. */
#pragma once

#include "base/bitmap.h"
#include "core/model/why_not.h"
#include "core/nodes/node.h"

/* The nodes that pass the rules and are preferred equally. */
struct tier {
    int64_t preference;
    size_t count;
    struct bitmap nodes;
};

struct filter_cache {
    struct shared shared;
    struct node_rules *rules;
    VEC(struct tier) tiers;    /* Best first. */
    failure_counts_t failures; /* Why the other nodes are in no tier. */
    uint64_t failures_version; /* The version of the nodes at which those were counted. */
};

struct filter_failure node_rules_judge(const struct node_rules *rules, const struct node *node);
/* By preferred node affinity and PreferNoSchedule taints. Higher is better. */
int64_t node_rules_preference(const struct node_rules *rules, const struct node *node);
/* Whether the node passes the node selector and required node affinity alone. */
bool node_rules_select(const struct node_rules *rules, const struct node *node);

/* Returns a reference. O(nodes) the first time. */
struct filter_cache *filter_cache_for(struct nodes *nodes, struct node_rules *rules);
void filter_cache_drop(struct filter_cache *cache);
bool filter_cache_allows(const struct filter_cache *cache, const struct node *node);
/* O(nodes), once for each version of the nodes. */
const failure_counts_t *filter_cache_failures(struct filter_cache *cache,
                                              const struct nodes *nodes);
/* Mends every cache of the table after the node came, went or changed. */
void filter_cache_update(const struct map *table, const struct node *node);
