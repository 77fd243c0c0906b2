/* shim/pods/tolerations.h: the tolerations that a pod's flavors or admission checks add to it. */
#pragma once

#include "shim/store/pod.h"

/* Adds those of `holder`'s `tolerations` that the pod lacks to a JSON patch, which it makes if
 * `*patch` is NULL and there are any. */
void toleration_patch_extend(struct tree **patch, const struct pod *pod, const struct tree *holder);
/* Returns a JSON patch that adds the flavors' tolerations that the pod lacks, or NULL. Without them
 * the pod would be evicted from a tainted node. */
struct tree *flavors_toleration_patch(const struct shim *shim, const struct pod *pod);
