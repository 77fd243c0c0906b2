/* sim/devices.h: dynamic resource allocation, as the API server, the ResourceClaim controller, the
 * drivers and the controller that evicts pods from tainted devices play it. */
#pragma once

#include "sim/state.h"

#define CLAIM_FINALIZER "resource.kubernetes.io/delete-protection"

enum { CLAIM_CONSUMERS_MAX = 256 };

/* sim/claim_server.c */
/* Rewrites a claim, template or slice of resource.k8s.io/v1beta1 in today's form. */
void devices_convert(enum kind kind, struct tree *object);
void devices_apply_defaults(const struct sim *sim, enum kind kind, struct tree *object);
struct answer claim_patch(struct sim *sim, struct entry *claim, const struct write *write);
/* Returns the claim's finalizer, or NULL. */
struct tree *claim_finalizer(const struct entry *claim);
/* Marks the claim as being deleted. Returns false if nothing keeps it from going at once. */
bool claim_defer_deletion(struct sim *sim, struct entry *claim);

/* sim/claim_controller.c */
/* Call it when any object has changed. */
void claims_note_change(struct sim *sim, struct entry *entry);
void pod_claims_reconcile(struct sim *sim, struct entry *pod);
void claim_reconcile(struct sim *sim, struct entry *claim);
/* Returns the pod that an item of the claim's `reservedFor` names, or NULL. */
struct entry *claim_consumer(const struct sim *sim, const struct entry *claim,
                             const struct tree *reference);
/* Returns the name of the first of the pod's `resourceClaims` that is not allocated and reserved
 * for it, or NULL. */
const char *pod_unready_claim(const struct sim *sim, const struct entry *pod);

/* sim/drivers.c */
/* Call it when a slice or a DeviceTaintRule has changed. */
void drivers_note_taints(struct sim *sim, struct entry *entry);
/* Sets the claim's binding conditions, and deletes its pods if a taint says so. */
void drivers_review_claim(struct sim *sim, struct entry *claim);
/* Returns the slice that a NodePool's `resourceSlices` describes. The caller frees it. */
struct tree *drivers_draft_slice(const struct tree *all, const struct tree *spec, const char *node);
void drivers_leave_node(struct sim *sim, const struct entry *node);
