/* shim/pods/tolerations.h: the tolerations that a pod's flavors add to it. */
#pragma once

#include "shim/store/pod.h"

/* Returns a JSON patch that adds the flavors' tolerations that the pod lacks, or NULL. Without them
 * the pod would be evicted from a tainted node. */
struct tree *flavors_toleration_patch(const struct shim *shim, const struct pod *pod);
