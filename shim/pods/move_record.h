/* shim/pods/move_record.h: keeps in the ConfigMap monoq-moves what would otherwise be forgotten at
 * a restart, so that a new leader repeats no eviction: the core's checkpoint, and the backoff of
 * preferred nodes. */
#pragma once

#include "shim/store/state.h"

/* Call it before each decision. It acts only before this process's first, and then returns true. */
bool move_record_restore(struct shim *shim);
/* Call it after the core's decisions, and before their evictions are sent. */
void move_record_review(struct shim *shim);
