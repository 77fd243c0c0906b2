/* shim/admission/promises.h: quota for pods that the webhook has let past the scheduler, from its
 * answer until the watch shows them on a node. Without it, each pod of a burst would find the same
 * room.
 */
#pragma once

#include "base/buffer.h"
#include "core/promise.h"
#include "shim/store/store.h"

/* False, with the cause in `why_not`, if the queue has no room. With a NULL uid it only asks. A
 * promise with no node counts only against others with none, since its pod may never be bound. */
bool promises_make(struct shim *shim, const char *uid, const struct promise_spec *spec,
                   struct buffer *why_not);
/* The watch has shown the pod, or that it is gone. */
void promises_observe(struct shim *shim, const struct tree *pod, bool is_gone);
void promises_clear(struct shim *shim);
