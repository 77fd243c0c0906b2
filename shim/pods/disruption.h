/* shim/pods/disruption.h: what plans may do with a pod, with the PriorityClasses and disruption
 * budgets that bear on it. */
#pragma once

#include "shim/pods/pod.h"

/* How the core may treat the pod. */
struct disruption pod_disruption(const struct shim *shim, const struct pod *pod);
/* It was deleted long ago, and its node cannot say that it has stopped, so no queue pays for it. */
bool pod_is_lost(struct shim *shim, struct pod *pod);
/* Turns the PriorityClasses that the policy names into their values. */
void disruption_resolve_priorities(const struct shim *shim, struct move_policy *moves);
