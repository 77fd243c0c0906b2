/* core/plan/preemption_rules.h: who may displace whom.
 *
 * These rules are what brings a cluster to rest. Reclaim takes only from queues above their
 * guarantee for one that stays within its own, and priority takes only from strictly lower priority
 * and leaves other queues their guarantee. So no victim's replacement may strike back.
 *
 * Two rules hold under every policy. A critical pod takes the room of lower priority, but outside
 * the system namespaces it leaves other queues their guarantee, and gives back what it borrows. And
 * a pod of negative priority is *filler*, which yields to any higher one unless it is guaranteed.
 *
 * Longer circles remain: through reclaim from higher priority, shares in several flavors, or nested
 * cohorts. So a pod's first plan begins a *cascade*, which its victims' replacements inherit, and
 * no pod in a cascade displaces one that has *won* its place by a plan since that began. With no
 * new input, each further plan then leaves one more pod that stays. */
#pragma once

#include "core/quota/queue.h"

/* How shares must compare for a fair-share eviction: the preemptor's, with it added, against */
enum fairness {
    FAIRNESS_NONE,
    FAIRNESS_UNTESTED,
    FAIRNESS_FINAL,   /* at most the victim's side's without the victim, */
    FAIRNESS_INITIAL, /* or below that side's as it stands. */
};

/* What an ask or gang may do, as things stand before any victim is taken. */
struct preemption_rules {
    const struct queue *queue;
    int32_t priority;
    int64_t cascade_ms;
    bool critical, daemon, system;
    bool takes_filler, only_filler;
    int64_t budgets_yield_ms; /* From then on no disruption budget stops its reclaim. */
    enum priority_reach reach;
    /* Bit d: it may reclaim from queues that branch off below depth d-1. In a cohort, bit 0 is
     * for the recovery queue. */
    uint64_t reclaims;

    /* In a cohort. */
    const resources_t *charge, *contested;
    int64_t created_ms;
    bool takes_borrowed, fair, within_guarantee;
    bool may_borrow; /* If not, it may take any borrower's pods. */
    enum fairness fairness;
};

/* Why a pod is no victim. */
enum protection {
    PROTECTION_NONE,
    PROTECTION_NO_QUEUE,
    PROTECTION_CRITICAL,
    PROTECTION_STOPPING,
    PROTECTION_BUDGET,
    PROTECTION_EXEMPT,
    PROTECTION_FENCE,
    PROTECTION_PRIORITY,
    PROTECTION_GUARANTEE,
    PROTECTION_SHARE,
    PROTECTION_CASCADE,
    PROTECTION_POLICY,
    PROTECTION_COUNT,
};

/* With no rule, the protection says why. */
struct ruling {
    enum eviction_rule rule;
    enum protection protection;
};

#define EVICTED_BY(rule) ((struct ruling){rule})
#define PROTECTED_BY(protection) ((struct ruling){EVICT_NEVER, protection})

/* `request` is that of the whole party. Reclaim that is only delayed sets a wake-up. `optimistic`
 * ignores usage, for a first look while some of that is about to go. */
struct preemption_rules preemption_of(struct core *core, const struct pod_info *leader,
                                      const resources_t *request, bool optimistic);
/* A reclaim for the queue could not do without a pod that a disruption budget protects. */
void preemption_note_delay(struct core *core, struct queue *queue);
/* False if surely nothing may be displaced. O(distinct priorities). */
bool preemption_may_matter(const struct core *core, const struct preemption_rules *rules);
bool preemption_reach_reservations(const struct core *core, const struct preemption_rules *rules);
bool preemption_reach_filler(const struct core *core, const struct preemption_rules *rules);
/* Whether the victim may be taken now. `loss` is what its queue would lose: its own request, or its
 * gang's. */
struct ruling preemption_judge(const struct preemption_rules *rules, const struct pod_info *victim,
                               const resources_t *loss);

/* Whether the queue's setting lets it reclaim from that priority. */
bool reclaim_reaches(enum reclaim reclaim, const struct pod_info *victim, int64_t theirs,
                     int64_t ours);
/* Whether it or an ancestor has one. */
bool queue_has_guarantee(const struct queue *queue);
/* Whether usage stands above the queue's guarantee in something that `loss` has. */
bool queue_can_spare(const struct queue *queue, const resources_t *loss);

/* core/plan/cohort_rules.c */

void cohort_preemption_add(struct preemption_rules *rules, bool optimistic);
/* Whether the charge fits in a guarantee on our side of the common ancestor. */
bool cohort_preemption_entitle(const struct preemption_rules *rules, const struct queue *theirs);
struct ruling cohort_preemption_judge(const struct preemption_rules *rules,
                                      const struct pod_info *victim, const resources_t *loss);
