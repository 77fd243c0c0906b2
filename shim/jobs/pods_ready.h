/* shim/jobs/pods_ready.h: Kueue's waitForPodsReady. An admitted job whose pods do not all turn
 * Ready in time is evicted, and backs off before it queues again. */
#pragma once

#include "shim/jobs/workload_state.h"

/* Takes up the state that an earlier process left in the Workload's status. */
void pods_ready_restore(struct shim *shim, struct job_workload *own, const struct tree *status);
/* Follows the job's stage and pods. It is O(pods) if the wait is configured. */
void pods_ready_observe(struct shim *shim, struct job_workload *own);
/* Evicts the job if its time is up, and then starts its back-off or deactivates it. */
void pods_ready_enforce(struct shim *shim, struct job_workload *own);
/* Adds the condition PodsReady, if the job is watched. */
void pods_ready_write(const struct job_workload *own, struct tree *status);
