/* core/plan/surge.h: whether a pod's replacement can run beside it, and whether it has to. */
#pragma once

#include "core/plan/relocation.h"

/* Whether the pod is serving, and its controller would make a second one. */
static inline bool surge_suits(const struct footprint *pod)
{
    return !pod->disruption->surge_obstacle && !pod->disruption->unready;
}

/* Whether the pod may stop before its replacement is Ready. */
bool surge_is_dispensable(struct core *core, const struct footprint *pod);
/* Counts the other Ready pods of its controller that stay, but no more than `most`. */
int64_t surge_other_ready_replicas(struct core *core, const struct footprint *pod, int64_t most);
/* For a pod that a trial has removed: whether quota would pay for both it and its replacement. */
bool surge_has_quota(struct core *core, struct footprint *pod, const struct choice *choice);
/* For the same: takes the nodes that its replacement could not use beside it out of `nodes`. */
void surge_narrow(struct core *core, struct footprint *pod, const struct shape *shape,
                  struct bitmap *nodes);
/* The same for one node. */
bool surge_fits(struct core *core, struct footprint *pod, const struct shape *shape,
                const struct node *node);
