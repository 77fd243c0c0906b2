/* core/rights.h: who may displace whom.
 *
 * These rules are what brings a cluster to rest. Reclaim takes only from queues above their
 * guarantee for one that stays within its own, and priority takes only from strictly lower priority
 * and leaves other queues their guarantee. So no victim's replacement may strike back.
 *
 * Reclaim from higher priority could still go round in three: the victim's replacement displaces a
 * middling pod, whose own replacement displaces the reclaimer. So a reclaimer is *shielded* up to
 * its victims' priority. */
#pragma once

#include "core/queue.h"

/* What an ask or gang may do, as things stand before any victim is taken. */
struct rights {
    const struct queue *queue;
    int32_t priority;
    bool critical, daemon;
    enum priority_reach reach;
    /* Bit d: it may reclaim from queues that branch off below depth d-1. */
    uint64_t reclaims;
};

/* `request` is that of the whole party. Reclaim that is only delayed sets a wake-up. `optimistic`
 * ignores usage, for a first look while some of that is about to go. */
struct rights rights_of(struct core *core, const struct ask *leader, const resources_t *request,
                        bool optimistic);
/* False if surely nothing may be displaced. O(distinct priorities + parties). */
bool rights_may_matter(const struct core *core, const struct rights *rights);
bool rights_reach_holds(const struct core *core, const struct rights *rights);
/* The rule by which the victim may be taken now, or EVICT_NEVER. `loss` is what its queue would
 * lose: its own request, or its gang's. */
enum eviction_rule rights_rule_for(const struct rights *rights, const struct ask *victim,
                                   const resources_t *loss);
/* How far the victim's priority is above the ask's, with their queues' offsets. */
int64_t priority_gap(const struct ask *ask, const struct ask *victim);
/* Whether usage stands above the queue's guarantee in something that `loss` has. */
bool queue_can_spare(const struct queue *queue, const resources_t *loss);
