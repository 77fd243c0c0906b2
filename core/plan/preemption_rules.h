/* core/plan/preemption_rules.h: who may evict whom.
 *
 * These rules are what brings a cluster to rest. Reclaim takes only from queues above their
 * guarantee, for one that stays within its own. Priority takes only from strictly lower priority,
 * and leaves other queues their guarantee. So no victim's replacement may strike back.
 *
 * Two rules hold under every policy. A critical pod takes the room of lower priority, but outside
 * the system namespaces it leaves other queues their guarantee, and gives back what it borrows. A
 * pod of negative priority is filler, which yields to any higher one unless it is guaranteed.
 *
 * Longer circles of evictions remain possible, through reclaim from higher priority, shares in
 * several flavors, or nested cohorts. So a pod's first plan begins a cascade, which its victims'
 * replacements inherit, and no pod in a cascade evicts one that has won its place by a plan since
 * the cascade began. With no new input, each further plan then leaves one more pod that stays. Only
 * a reclaim within the leaf's own guarantee may, or a tenant could keep a loan by winning it.
 *
 * A new rule that permits an eviction must also raise core/cycle/loans.h and
 * core/quota/quota_bounds.h. */
#pragma once

#include "core/pending/accelerator_guarantee.h"
#include "core/pending/state.h"

/* How the preemptor's share, with its request added, must compare for a fair-sharing eviction. */
enum fairness {
    FAIRNESS_NONE,     /* No eviction by shares is allowed. */
    FAIRNESS_UNTESTED, /* Any is, while candidates are listed. */
    FAIRNESS_FINAL,    /* At most that of the victim's side without the victim. */
    /* That, or below that of the victim's side as it stands. The second spares work that has
     * started while the preemptor waited, and that will end. */
    FAIRNESS_INITIAL,
};

/* What a pod or gang may do, as things stand before any victim is taken. */
struct preemption_rules {
    const struct queue *queue;
    int32_t priority;
    int64_t cascade_ms;
    bool critical, daemon, system;
    bool takes_filler, only_filler;
    enum priority_reach reach;
    /* Bit d says that it may reclaim from the queues that branch off from its own at depth d. In a
     * cohort, bit 0 is for the recovery queue. */
    uint64_t reclaims;
    struct accelerator_guarantee accelerator; /* Set only if it reclaims. */
    int64_t reclaims_at_ms;   /* If only its queue's delay keeps it from reclaiming; else NEVER. */
    int64_t budgets_yield_ms; /* From then on no disruption budget stops its reclaim. */

    /* In a cohort. */
    const resources_t *charge, *contested;
    int64_t created_ms;
    bool takes_borrowed, fair, within_guarantee;
    bool may_borrow; /* If not, it must end up within its guarantee, and may evict any borrower. */
    enum fairness fairness;
};

/* Why a pod is no victim. core/explain/preemption.c has the words. */
enum protection {
    PROTECTION_NONE,
    PROTECTION_NO_QUEUE,
    PROTECTION_CRITICAL,
    PROTECTION_STOPPING,
    PROTECTION_OWN_GANG,
    PROTECTION_BUDGET,
    PROTECTION_EXEMPT,
    PROTECTION_FENCE,
    PROTECTION_PRIORITY_FENCE,
    PROTECTION_PRIORITY,
    PROTECTION_GUARANTEE,
    PROTECTION_ACCELERATOR,
    PROTECTION_SHARE,
    PROTECTION_TURN,
    PROTECTION_CASCADE,
    PROTECTION_POLICY,
    PROTECTION_MIN_RUN_TIME,
    PROTECTION_COUNT,
};

/* The rule by which a pod may be evicted or, with none, what protects it. */
struct ruling {
    enum eviction_rule rule;
    enum protection protection;
};

#define EVICTED_BY(rule) ((struct ruling){rule})
#define PROTECTED_BY(protection) ((struct ruling){EVICT_NEVER, protection})

/* `request` is that of the pod's whole unit. `optimistic` ignores usage, for a first look while
 * some of that is about to go. */
struct preemption_rules preemption_rules_of(const struct core *core, const struct pod_info *waiting,
                                            const resources_t *request, bool optimistic);
/* Whether the victim may be taken now. `loss` is what its queue would lose with it. */
struct ruling preemption_judge(const struct preemption_rules *rules, const struct footprint *victim,
                               const resources_t *loss);
/* The priority that the preemptor must exceed to outrank the victim, with offsets and fences. */
int64_t preemption_priority_to_beat(const struct preemption_rules *rules,
                                    const struct footprint *victim);
/* These are false if surely no such victim exists. O(distinct priorities). */
bool preemption_may_matter(const struct core *core, const struct preemption_rules *rules);
bool preemption_reaches_reservations(const struct core *core, const struct preemption_rules *rules);
bool preemption_reaches_filler(const struct core *core, const struct preemption_rules *rules);
/* Like preemption_may_matter, for room on nodes once the plan has its quota. */
bool preemption_may_clear_nodes(const struct core *core, const struct preemption_rules *rules);
/* A reclaim for the queue could not do without a pod that a disruption budget protects. */
void preemption_note_delay(struct core *core, struct queue *queue);
/* Whether the queue's setting lets it reclaim from that priority. */
bool reclaim_reaches(enum reclaim reclaim, const struct footprint *victim, int64_t theirs,
                     int64_t ours);

/* core/plan/cohort_rules.c */

void cohort_rules_add(struct preemption_rules *rules, bool has_recovery_queue, bool optimistic);
/* Drops its claim on what others borrow, if cohort_rules_judge would allow none of that now. */
void cohort_rules_narrow(struct preemption_rules *rules);
/* Whether the charge fits in a guarantee on our side of the two queues' common ancestor. */
bool cohort_rules_entitle(const struct preemption_rules *rules, const struct queue *theirs);
/* When it had its turn, or 0 for a service's pod, which would keep that for ever. */
int64_t cohort_rules_turn_ms(const struct footprint *placed);
struct ruling cohort_rules_judge(const struct preemption_rules *rules,
                                 const struct footprint *victim, const resources_t *loss);
