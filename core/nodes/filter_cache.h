/* core/nodes/filter_cache.h: what one set of node rules makes of every node, cached as bitmaps and
 * mended a node at a time. */
#pragma once

#include "base/bitmap.h"
#include "core/model/filter_failure.h"
#include "core/nodes/node.h"

/* The nodes that pass the rules and are liked equally well. */
struct tier {
    int64_t preference_score;
    size_t count;
    struct bitmap nodes;
};

struct filter_cache {
    struct shared shared;
    struct node_rules *rules;
    VEC(struct tier) tiers;  /* Best first. */
    failure_counts_t barred; /* Why the other nodes are in no tier, */
    uint64_t barred_version; /* as of this version of the fleet. */
};

struct filter_failure node_rules_judge(const struct node_rules *rules, const struct node *node);
/* Higher is better. */
int64_t node_rules_score(const struct node_rules *rules, const struct node *node);
/* The node selector and required affinity alone. */
bool node_rules_select(const struct node_rules *rules, const struct node *node);

/* O(nodes) the first time. */
struct filter_cache *filter_cache_for(struct map *table, struct node_rules *rules,
                                      const struct nodes *nodes);
void filter_cache_drop(struct filter_cache *cache);
bool filter_cache_allow(const struct filter_cache *cache, const struct node *node);
/* O(nodes), once for each version of the fleet. */
const failure_counts_t *filter_cache_barred(struct filter_cache *cache, const struct nodes *nodes);
/* After the node came, went or changed. */
void filter_cache_update(const struct map *table, const struct node *node);
