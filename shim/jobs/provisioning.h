/* shim/jobs/provisioning.h: the controller of the admission checks that ask the cluster autoscaler
 * for a job's nodes with a ProvisioningRequest.
 *
 * It remembers nothing. A request's name follows from the Workload, the check and its count of
 * retries, and the check's state follows from the request's conditions. */
#pragma once

#include "shim/jobs/workload_state.h"

/* Brings an entry of `admissionChecks` up to date, if its check is this controller's. */
void provisioning_answer(const struct shim *shim, const struct job *job, struct tree *entry);
/* Whether the Workload has a request or a template that is not being deleted. */
bool provisioning_has_objects(const struct shim *shim, const struct job *job);
/* Returns the next creation or deletion that the job needs. Its Workload must exist. */
struct workload_write provisioning_next_write(const struct shim *shim, const struct job *job);
