/* shim/pods/binding.h: from the core's decision to a bound pod.
 *
 * The pod is charged from the decision on. A Binding that seems to fail may have worked, so the
 * charge is given back only when failure is certain; otherwise the same Binding is sent again. */
#pragma once

#include "shim/pods/pod.h"

/* The core has put the pod on this node. */
void binding_begin(struct shim *shim, struct pod *pod, atom_t node);
void bindings_send(struct shim *shim);
/* Makes one bound pod's Event, if there is room to send it. Till then it takes no memory. */
void bindings_announce_next(struct shim *shim);
/* Moves on, or gives up, a pod that waits for its volumes. */
void binding_review(struct shim *shim, struct pod *pod);
/* The pod has turned out to be bound, finished or gone. */
void binding_end(struct shim *shim, struct pod *pod);
