/* shim/admission/promises.h: a *promise* sets quota aside for a pod that the webhook has let bypass
 * the scheduler, from the webhook's answer until the watch shows the pod on a node. Without it,
 * each pod of a burst would find the same room. */
#pragma once

#include "base/buffer.h"
#include "core/promise.h"
#include "shim/store/store.h"

/* Returns false, with the cause in `why_not`, if the queue has no room. With a NULL `uid` it only
 * checks. A promise without a node counts only against others without one, since its pod may never
 * be bound. `old` is the pod before a resize, and otherwise NULL. */
bool promises_make(struct shim *shim, const char *uid, const struct tree *old,
                   const struct promise_spec *spec, struct buffer *why_not);
/* Call it when the watch has shown a pod, or its deletion. */
void promises_observe(struct shim *shim, const struct tree *pod, bool is_gone);
void promises_clear(struct shim *shim);
