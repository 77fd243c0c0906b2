/* shim/jobs/admission_checks.h: the admission checks of a job, whose controllers answer in its
 * Workload's status.
 *
 * An answer counts only for the reservation and the spec that it was given for. monoq resets the
 * answers with the write that shows a reservation, and sends that write only if the spec is the
 * job's. So no edit of the spec, and no earlier reservation, can pass a check. */
#pragma once

#include "shim/jobs/workload_state.h"

/* Returns the next of the ClusterQueue's checks that applies to the job's flavors, or NULL. */
const struct queue_check *checks_next(const struct shim *shim, const struct job *job,
                                      const struct queue_check *after);
/* Returns the first entry of the Workload's checks that is in this state, or NULL. */
const struct tree *checks_find(const struct job_workload *own, const char *state);
/* Appends a clause such as "admission check budget is Rejected: no funds". */
void checks_describe(const struct tree *entry, struct buffer *message);
/* Returns when all the checks that ask for a Retry let the job queue again, or 0. */
int64_t checks_retry_ms(const struct shim *shim, const struct job_workload *own);
/* Whether the Workload's answers are for the job's present reservation. */
bool checks_answers_count(const struct shim *shim, const struct job *job);
/* Whether a waiting job's Workload still shows the answers for a reservation that it has lost. */
bool checks_await_reset(const struct shim *shim, const struct job *job);
/* If not, `message` names the checks that are not Ready. */
bool checks_have_passed(const struct shim *shim, const struct job *job, struct buffer *message);
/* Returns 0 if no Ready check has podSetUpdates. */
uint64_t checks_hash_updates(const struct job *job);
/* Adds `admissionChecks` to the status that the Workload should have. */
void checks_write(const struct shim *shim, const struct job *job, struct tree *status);
