/* shim/pods/disruption.h: works out whether a pod may be evicted or moved, and keeps the
 * PriorityClasses and disruption budgets that bear on that. */
#pragma once

#include "shim/pods/pod.h"

/* Returns what the core needs to know about disrupting the pod. */
struct disruption pod_disruption(const struct shim *shim, const struct pod *pod);
/* Whether the pod is past its grace period on an unreachable node, which cannot confirm that it has
 * stopped. No queue is charged for such a pod. */
bool pod_is_lost(struct shim *shim, struct pod *pod);
/* Turns the PriorityClasses that the policy names into their values. */
void disruption_resolve_priorities(const struct shim *shim, struct move_policy *moves);
