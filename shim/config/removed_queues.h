/* shim/config/removed_queues.h: a removed queue keeps its limits while it drains, also over
 * restarts. The checkpoint has the configured queues too, since one may be removed while monoq is
 * down. */
#pragma once

#include "base/atom.h"
#include "base/timers.h"

struct shim;

struct removed_queues {
    atoms_t paths;      /* Of those that drain. */
    struct timer timer; /* Set while restored ones wait for their applications. */
};

/* Once the first policy is in the core, and before any pod is. */
void removed_queues_restore(struct shim *shim);
/* After each policy. O(queues). */
void removed_queues_store(struct shim *shim);
/* Forgets those that have drained. O(removed queues). */
void removed_queues_review(struct shim *shim);
