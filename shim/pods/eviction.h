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
/* Returns words such as "for Job team/train of queue root.a, by priority". The caller frees them.
 */
char *eviction_describe(const struct action *action);
/* Makes the pod a victim, if it is none yet, since its job has lost its admission. */
void eviction_begin_with_job(struct shim *shim, struct pod *pod, const char *cause);
/* Evicts a victim that the suspension of its job has not stopped. */
void eviction_insist(struct shim *shim, struct pod *pod);
/* The victim stays, so its plan is given up, and both the victim and the beneficiary back off. */
void eviction_refused(struct shim *shim, struct pod *victim, const char *why);
