/* shim/pods/nominated.h: pods for which another scheduler has made room. That room is theirs, or it
 * would preempt for them again and again. */
#pragma once

#include "shim/pods/pod.h"

/* Call it before a dirty pod is applied or retired. */
void nominated_pod_review(struct shim *shim, struct pod *pod);
