/* tests/sim/reference.h: the filters, the scores and quota as the manual states them, worked out by
 * walking over all pods. It reads no sum, index or cache of the core's. */
#pragma once

#include "core/pending/state.h"

#define OUT_OF_REACH "a volume out of reach"

/* The filter that keeps the pod off the node, or NULL. The pod itself never counts as a neighbour.
 */
const char *reference_failure(const struct core *core, const struct footprint *pod,
                              const struct node *node);
/* For a node that has room for the pod. */
/* Whether packing may have left out pools, since there are more than it keeps. */
bool reference_has_all_pools_taken(const struct core *core);
struct stranding reference_stranding(const struct core *core, const struct footprint *pod,
                                     const struct node *node);
/* How many alternatives the pod's claim passes over on the node, or -1 if it gets no devices. */
int reference_fallbacks(const struct core *core, const struct footprint *pod,
                        const struct node *node);
/* Whether the pod should prefer `a` to `b`. */
bool reference_prefers(const struct core *core, const struct core_policy *policy,
                       const struct footprint *pod, const struct node *a, const struct node *b);

/* Whose usage one limit is about. */
struct payer {
    const struct queue *queue;
    enum account_kind kind;
    atom_t name;
};

enum reservations { WITHOUT_RESERVATIONS, WITH_RESERVATIONS };

static inline bool is_paid(const struct footprint *footprint)
{
    return !as_reservation(footprint) || !as_reservation(footprint)->is_unpaid;
}

void reference_add_usage(const struct core *core, const struct payer *payer,
                         enum reservations reservations, resources_t *sum);
/* The revisions of one workload count once. */
int64_t reference_running(const struct core *core, const struct payer *payer);
