/* shim/pods/unreadable.h: optional kinds that exist but cannot be listed, as when Kueue's
 * conversion webhook is gone. Pods that such objects may bear on wait, and all others are
 * scheduled. */
#pragma once

#include "shim/pods/pod.h"

/* The cluster has given up on a first list for now, or has at last completed it. */
void unreadable_note(struct shim *shim, enum kind kind, bool is_unreadable);
/* REASON_WAITING_FOR_ADMISSION if the waiting pod of an application is held back, else
 * REASON_NONE. It is applied again when that may have changed. */
enum reason unreadable_check_pod(struct shim *shim, const struct pod *pod, struct buffer *message);
void unreadable_clear(struct shim *shim);
