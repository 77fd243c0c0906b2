/* core/nodes/filter_cache.h: what one set of node rules makes of every node, cached as bitmaps and
 * mended a node at a time. */
#pragma once

#include "base/bitmap.h"
#include "core/model/filter_failure.h"
#include "core/nodes/node.h"

/* The nodes that pass the rules and are liked equally well. */
struct tier {
    int64_t liking;
    size_t count;
    struct bitmap nodes;
};

struct verdicts {
    struct shared shared;
    struct node_rules *rules;
    VEC(struct tier) tiers;  /* Best first. */
    findings_t barred;       /* Why the other nodes are in no tier, */
    uint64_t barred_version; /* as of this version of the fleet. */
};

struct misfit node_rules_judge(const struct node_rules *rules, const struct node *node);
/* Higher is better. */
int64_t node_rules_liking(const struct node_rules *rules, const struct node *node);
/* The node selector and required affinity alone. */
bool node_rules_select(const struct node_rules *rules, const struct node *node);

/* O(nodes) the first time. */
struct verdicts *verdicts_for(struct map *table, struct node_rules *rules,
                              const struct fleet *fleet);
void verdicts_drop(struct verdicts *verdicts);
bool verdicts_allow(const struct verdicts *verdicts, const struct node *node);
/* O(nodes), once for each version of the fleet. */
const findings_t *verdicts_barred(struct verdicts *verdicts, const struct fleet *fleet);
/* After the node came, went or changed. */
void verdicts_update(const struct map *table, const struct node *node);
