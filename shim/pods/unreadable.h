/* shim/pods/unreadable.h: optional kinds that exist but cannot be listed, as when Kueue's
 * conversion webhook is gone. The pods that such objects could affect wait, and all others are
 * scheduled. */
#pragma once

#include "shim/pods/pod.h"

/* Call it when the cluster has given up on a first list for now, or has at last completed it. */
void unreadable_note(struct shim *shim, enum kind kind, bool is_unreadable);
/* Returns REASON_WAITING_FOR_ADMISSION if the pod must wait for such a kind, and otherwise
 * REASON_NONE. The pod is applied again when that may have changed. */
enum reason unreadable_check(struct shim *shim, const struct application *application,
                             const struct pod_facts *pod, struct buffer *message);
void unreadable_clear(struct shim *shim);
