/* shim/pods/inherited.h: the pods that monoq takes over; see shim/apps/takeover.h.
 *
 * A pod's schedulerName cannot be changed, and kube-scheduler would bind a pod that names it as
 * soon as its gates were gone. So the gates stay while the pod waits in line, and go just before
 * its Binding, in a patch that also ties the pod to its node. Either scheduler may then bind it. */
#pragma once

#include "shim/pods/pod.h"

/* Call it after `foreign_assess`. It takes the pod out of a provisional queue that has had its day.
 */
void inherited_assess(struct shim *shim, struct pod *pod);
/* Says why a pod that Kueue has gated stays so. */
void inherited_warn_of_gate(struct shim *shim, struct pod *pod);
/* Returns the patch that a pod needs before it can be bound to its chosen node, or NULL. */
struct tree *inherited_gate_patch(const struct shim *shim, const struct pod *pod);
/* Returns a patch that removes Kueue's finalizer, or NULL if none is due. */
struct tree *inherited_finalizer_patch(const struct shim *shim, const struct pod *pod);
