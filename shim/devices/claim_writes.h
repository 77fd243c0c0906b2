/* shim/devices/claim_writes.h: gets a pod's claims allocated and reserved before its Binding.
 *
 * The Binding goes out only once the watch shows that, and shows no other claim with the same
 * device. The allocation and the reservation are one write, so the claim controller frees the
 * devices if the pod is deleted; shim/devices/claim_cleanup.c does if it goes on waiting. */
#pragma once

#include "shim/store/pod.h"

/* Takes the devices that the core has just chosen for the pod. */
void pod_claims_assume(struct shim *shim, struct pod *pod);
/* The pod is bound, or has given up its node. */
void pod_claims_unassume(struct shim *shim, struct pod *pod);

enum claims_progress {
    CLAIMS_READY,
    CLAIMS_WRITING, /* The pod is touched when there is more to do, as with the next. */
    CLAIMS_AWAITED, /* A driver has yet to prepare a device, and `why` says which. */
    CLAIMS_FAILED,
};

/* Sends at most one write, which the cluster must have room for. */
enum claims_progress pod_claims_advance(struct shim *shim, struct pod *pod, struct error *why);
/* The pod has waited for too long, so it must not be given the same allocations again. */
void pod_claims_give_up(struct shim *shim, const struct pod *pod);
