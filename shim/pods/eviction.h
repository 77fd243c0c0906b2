/* shim/pods/eviction.h: carries out the core's plans through the Eviction API, so that the server
 * has the last word on disruption budgets. */
#pragma once

#include "shim/pods/pod.h"

void eviction_nominate(struct shim *shim, struct pod *pod, atom_t node);
void eviction_begin(struct shim *shim, const struct action *action);
/* Sends nominations before evictions, so that after a restart monoq knows whom the room is for. */
void evictions_send(struct shim *shim);
/* Call it when the pod is terminating. If monoq evicted it, the victim and the beneficiary each get
 * an Event. */
void eviction_confirm(struct shim *shim, struct pod *victim);
/* Call it when the pod has finished or was deleted. */
void eviction_end(struct shim *shim, struct pod *pod);
