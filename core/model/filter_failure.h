/* core/model/filter_failure.h: why a node cannot take an ask. The filters return it, so the reason
 * a user reads is the one that decided. */
#pragma once

#include "core/model/requirements.h"

/* In the order in which they are checked. */
enum cause {
    CAUSE_NONE,
    CAUSE_PVC,
    CAUSE_CORDON,
    CAUSE_TAINT,
    CAUSE_SELECTOR,
    CAUSE_NODE_AFFINITY,
    CAUSE_FEATURE,
    CAUSE_PORT,
    CAUSE_ROOM,
    CAUSE_PVC_IN_USE,
    CAUSE_VOLUME_DRIVER,
    CAUSE_VOLUME_LIMIT,
    CAUSE_VOLUME_REACH,
    CAUSE_TOPOLOGY_LABEL,
    CAUSE_SPREAD,
    CAUSE_AFFINITY,
    CAUSE_ANTI_AFFINITY,
    CAUSE_REPELLED,
};

struct filter_failure {
    enum cause cause;
    atom_t subject;  /* The taint, feature, topology key, claim, driver or protocol; borrowed. */
    uint64_t number; /* The port, or a bit for each entry of the request that lacks room. */
};

static inline bool filter_failure_equal(const struct filter_failure *a,
                                        const struct filter_failure *b)
{
    return a->cause == b->cause && a->subject == b->subject && a->number == b->number;
}

/* Each node may have a taint of its own, and a message must stay short. */
enum { FAILURE_COUNTS_MAX = 64 };

struct failure_count {
    struct filter_failure failure;
    size_t nodes, first; /* The latter is the first such node's place by name. */
};

typedef VEC(struct failure_count) failure_counts_t;

/* Counts one more node. */
void failure_counts_add(failure_counts_t *failures, const struct filter_failure *failure,
                        size_t name_order);
void failure_counts_clear(failure_counts_t *failures);

/* Appends what is true of `nodes` such nodes: "lacks cpu" for one, "lack cpu" for more. */
void filter_failure_describe(const struct filter_failure *failure,
                             const struct requirements *requirements, size_t nodes,
                             struct buffer *out);
