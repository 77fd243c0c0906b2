/* shim/pods/preference.h: waiting for a pod's most preferred nodes, and asking for them again once
 * it has fallen back.
 *
 * Either is a *bid*: a stretch of time in which a demand pod stands for it. A bid that brings no
 * node backs off all like it, since that pool is probably out of stock. */
#pragma once

#include "shim/pods/pod.h"

/* Starts or ends the pod's bid as is due. Call it before the pod is given to the core. */
void preference_review(struct shim *shim, struct pod *pod);
/* It has a preferred node, so the pool delivers. */
void preference_note_success(struct shim *shim, const struct pod *pod);
void preference_end(struct shim *shim, struct pod *pod);
void preferences_clear(struct shim *shim);
