/* core/cycle/rebalance.h: the moves that no pod waits for, found by a pass over the whole cluster.
 *
 * No move undoes another. Only a broken rule moves a pod to a node that it prefers less. Spreading
 * strictly lowers what nodes have above their threshold, and packing empties a node without raising
 * that. Moves for what other pods do could go round in circles, so they spare replacements. So do
 * several rules for spreading, whose thresholds may disagree. Nor does a move for balance undo the
 * packing of accelerators. */
#pragma once

#include "core/plan/relocation.h"

/* What a pass has found about one pod, one node, or all the other pods. */
struct finding {
    enum move_kind kind;
    enum {
        FOUND_POD,       /* It moves to `destination`, or it stays for `reason`. */
        FOUND_CONTENT,   /* `count` pods have no cause to move. */
        FOUND_NOT_ABOVE, /* This and the rest are about a node and its threshold. */
        FOUND_ABOVE,
        FOUND_TOO_FEW_UNDER,
        FOUND_EXPECTS_PODS,
        FOUND_ENOUGH_MOVING,
    } what;
    const struct node *node, *destination;
    struct pod_info *pod;
    enum stay_reason reason;
    size_t count;
    atom_t resource;
    double percent, threshold;
    enum stay_reason no_surge; /* As in struct relocation. */
};

struct rebalance_pass {
    struct plan plan;
    void (*report)(const struct finding *, void *context); /* NULL unless it only explains. */
    void *context;
    const struct move_rule *rule; /* That moves are being tried under. */
    int64_t allowance;            /* Of moves that may still be added. */
    int64_t budget;               /* Of work that is left for finding destinations. */
    bool would_strand;            /* The last landing was denied a node for packing's sake. */
};

/* Call it when nothing more can be placed. It acts after a change, every few seconds at most. */
bool rebalance(struct core *core);
/* Fills the pass's plan with moves of these kinds, and leaves the core as it was. */
void rebalance_run(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS]);

static inline void rebalance_report(const struct rebalance_pass *pass, struct finding finding)
{
    if (pass->report)
        pass->report(&finding, pass->context);
}

/* Adds the move to the plan, and says whether it has landed. If not, the caller undoes it. */
bool rebalance_land(struct rebalance_pass *pass, struct pod_info *pod, enum move_kind kind,
                    const struct landing *landing);
/* Why the pod may not be moved now under the pass's rule, or STAY_NONE. */
enum stay_reason rebalance_guard(struct rebalance_pass *pass, const struct pod_info *pod,
                                 enum move_kind kind);
/* Adds the move of the finding's pod, if that may move and lands; else says why it stays. */
enum stay_reason rebalance_move(struct rebalance_pass *pass, struct finding *finding,
                                const struct landing *landing);
/* The same, and it reports either way. */
bool rebalance_try(struct rebalance_pass *pass, struct finding finding,
                   const struct landing *landing);

/* core/cycle/rebalance_rules.c: broken rules, preferences and duplicates. */
void rebalance_pods(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS]);
/* The pods that health filters pick. */
void rebalance_unhealthy(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS]);
/* core/cycle/rebalance_load.c: these go by the pass's rule. */
void rebalance_spread(struct rebalance_pass *pass);
void rebalance_pack(struct rebalance_pass *pass);
