/* shim/config/removed_queues.h: a removed queue keeps its limits while it drains, also over
 * restarts. The checkpoint has the configured queues too, since one may be removed while monoq is
 * down. */
#pragma once

struct shim;

/* Call it once the first policy is in the core, and before any pod is. */
void removed_queues_restore(struct shim *shim);
/* Call it after each new policy. O(queues). */
void removed_queues_store(struct shim *shim);
/* Forgets the queues that have drained. O(removed queues). */
void removed_queues_review(struct shim *shim);
