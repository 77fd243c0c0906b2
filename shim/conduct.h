/* shim/conduct.h: what plans may do with a pod, with the PriorityClasses and disruption budgets
 * that bear on it. */
#pragma once

#include "shim/pod.h"

/* How the core may treat the pod. */
struct conduct pod_conduct(const struct shim *shim, const struct pod *pod);
/* Turns the PriorityClasses that the policy names into their values. */
void conduct_resolve_priorities(const struct shim *shim, struct move_policy *moves);
