/* shim/pods/eviction.h: carrying out the core's plans through the Eviction API, so that the server
 * has the last word on disruption budgets. */
#pragma once

#include "shim/pods/pod.h"

void eviction_nominate(struct shim *shim, struct pod *pod, atom_t node);
void eviction_begin(struct shim *shim, const struct action *action);
/* Nominations go first, so that a restart finds out whom the room is for. */
void evictions_send(struct shim *shim);
/* The pod is stopping; if that is our doing, both sides are told. */
void eviction_confirm(struct shim *shim, struct pod *victim);
/* The pod is gone or finished. */
void eviction_end(struct shim *shim, struct pod *pod);
