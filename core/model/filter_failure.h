/* core/model/filter_failure.h: why a node cannot take an ask. The filters return it, so the reason
 * a user reads is the one that decided. */
#pragma once

#include "core/model/requirements.h"

/* In the order in which they are checked. */
enum cause {
    CAUSE_NONE,
    CAUSE_CLAIM,
    CAUSE_CORDON,
    CAUSE_TAINT,
    CAUSE_SELECTOR,
    CAUSE_NODE_AFFINITY,
    CAUSE_FEATURE,
    CAUSE_PORT,
    CAUSE_ROOM,
    CAUSE_CLAIM_IN_USE,
    CAUSE_VOLUME_DRIVER,
    CAUSE_VOLUME_LIMIT,
    CAUSE_VOLUME_REACH,
    CAUSE_TOPOLOGY_LABEL,
    CAUSE_SPREAD,
    CAUSE_AFFINITY,
    CAUSE_ANTI_AFFINITY,
    CAUSE_REPELLED,
};

struct misfit {
    enum cause cause;
    atom_t subject;  /* The taint, feature, topology key, claim, driver or protocol; borrowed. */
    uint64_t number; /* The port, or a bit for each entry of the request that lacks room. */
};

static inline bool misfit_equal(const struct misfit *a, const struct misfit *b)
{
    return a->cause == b->cause && a->subject == b->subject && a->number == b->number;
}

/* Each node may have a taint of its own, and a message must stay short. */
enum { FINDINGS_MAX = 64 };

struct finding {
    struct misfit misfit;
    size_t nodes, first; /* The latter is the first such node's place by name. */
};

typedef VEC(struct finding) findings_t;

/* Counts one more node. */
void findings_add(findings_t *findings, const struct misfit *misfit, size_t name_order);
void findings_clear(findings_t *findings);

/* Appends what is true of `nodes` such nodes: "lacks cpu" for one, "lack cpu" for more. */
void misfit_describe(const struct misfit *misfit, const struct needs *needs, size_t nodes,
                     struct buffer *out);
