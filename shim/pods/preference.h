/* shim/pods/preference.h: makes a pod wait for its most preferred nodes, and ask for them again
 * after it has fallen back to others.
 *
 * Either is a *prefer wait*, during which a demand pod asks autoscalers for such a node. If a wait
 * brings no node, all equal pods back off, since that pool is probably out of stock. */
#pragma once

#include "shim/pods/pod.h"

/* Starts or ends the pod's prefer wait if that is due. Call it before the pod is given to the
 * core. */
void preference_review(struct shim *shim, struct pod *pod);
/* Call it when the pod has got a preferred node. It ends the backoff of equal pods. */
void preference_note_success(struct shim *shim, const struct pod *pod);
void preference_end(struct shim *shim, struct pod *pod);
void preferences_clear(struct shim *shim);
