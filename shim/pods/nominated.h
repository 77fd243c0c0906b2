/* shim/pods/nominated.h: pods that another scheduler has nominated for a node. The core must leave
 * their room alone, or that scheduler would preempt for them again and again. */
#pragma once

#include "shim/pods/pod.h"

/* Call it before a dirty pod is applied or retired. */
void nominated_pod_review(struct shim *shim, struct pod *pod);
