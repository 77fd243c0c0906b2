/* shim/pods/binding.h: takes a pod from the core's decision to being bound.
 *
 * The pod is charged from the decision on. A Binding that seems to fail may have worked, so the
 * charge is given back only when failure is certain. Otherwise the same Binding is sent again. */
#pragma once

#include "shim/pods/pod.h"

/* Call it when the core has put the pod on this node. */
void binding_begin(struct shim *shim, struct pod *pod, atom_t node);
void bindings_send(struct shim *shim);
/* Makes the Scheduled Event of one bound pod, if there is room to send it. */
void bindings_announce_next(struct shim *shim);
/* If the pod waits for its volumes, binds it once they are bound, or gives up if they have
 * failed. */
void binding_review(struct shim *shim, struct pod *pod);
/* Call it when the watch shows the pod as bound, finished or deleted. */
void binding_end(struct shim *shim, struct pod *pod);
