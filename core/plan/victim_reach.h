/* core/plan/victim_reach.h: the pods that a preemptor might evict for room on a node, told from
 * their queue and priority alone.
 *
 * It may include too many, but never too few. So it must allow for every rule of
 * core/plan/preemption_rules.h that permits an eviction, and need not know those that forbid one.
 * It stays true as victims are taken, since queues then only have less to spare. */
#pragma once

#include "core/plan/preemption_rules.h"

struct victim_reach {
    int64_t below;             /* Any queue's pods of a lower priority are in reach. */
    const struct queue *queue; /* The preemptor's own, if it reaches higher there; else NULL. */
    int64_t own_below;
    struct counts lenders; /* The queues that it may reclaim from, and which of their pods. */
};

/* Also appends to `key` what tells this reach from another. O(queues) if it may reclaim. */
void victim_reach_init(struct victim_reach *reach, struct core *core,
                       const struct preemption_rules *rules, struct buffer *key);
bool victim_reach_has(const struct victim_reach *reach, const struct node_pod *pod);
void victim_reach_clear(struct victim_reach *reach);
