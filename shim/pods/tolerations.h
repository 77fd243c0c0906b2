/* shim/pods/tolerations.h: the tolerations that a pod's flavors add to it. */
#pragma once

#include "shim/store/pod.h"

/* A JSON patch that adds the tolerations of its flavors that the pod lacks, or NULL. Without them
 * it would be evicted from a tainted node. */
struct tree *flavors_toleration_patch(const struct shim *shim, const struct pod *pod);
