/* sim/failure_policy.h: evaluates a Job's podFailurePolicy. */
#pragma once

#include "sim/state.h"

enum failure_action { FAILURE_COUNT, FAILURE_IGNORE, FAILURE_FAIL_INDEX, FAILURE_FAIL_JOB };

/* Returns the action of the first rule that matches a pod which has failed or is being deleted. The
 * containers of a pod that is deleted while it runs exit with 143. */
enum failure_action failure_action(const struct tree *job, const struct entry *pod);
/* Finds what the API server would refuse in a Job's rules. */
void failure_policy_check(struct faults *faults, const struct tree *job_spec);
