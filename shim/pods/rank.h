/* shim/pods/rank.h: a pod's rank in its pod set, which decides its slice and its neighbours. */
#pragma once

#include "shim/store/pod.h"

/* From 0 and below GANG_SIZE_MAX. Negative if the pod has none, or asks for no topology. */
int32_t pod_rank(const struct shim *shim, const struct pod *pod);
/* The domains that the operator of the pod's job holds it to, as its template has them; or NULL. */
const struct topology_request *pod_exclusive_topology(const struct shim *shim,
                                                      const struct pod *pod);
