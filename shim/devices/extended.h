/* shim/devices/extended.h: the claim that stands for a pod's extended resources on a node that has
 * them as devices. The core allocates each resource's total. The claim splits that into a request
 * for each container, and init containers reuse the devices of those that start later. */
#pragma once

#include "shim/store/pod.h"

/* Returns an atom. The name follows from the pod, so a second attempt finds the first one's. */
atom_t extended_claim_name(const struct pod *pod);
/* The caller frees these trees. The first is NULL if a class has gone. */
struct tree *extended_claim_new(const struct shim *shim, const struct pod *pod, atom_t name,
                                const struct allocation *allocation);
/* The pod's status.extendedResourceClaimStatus. */
struct tree *extended_status_new(const struct pod *pod, atom_t name,
                                 const struct allocation *allocation);
/* Adds the name of the request that each result of a new allocation serves. */
void extended_name_results(const struct pod *pod, const struct allocation *allocation,
                           atoms_t *names);
