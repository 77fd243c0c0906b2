/* core/pending/job.h: a job, which is a gang that waits in line before it has any pod.
 *
 * A pod_info that is never bound holds its place, and leads the gang. It has the requirements of
 * the first pod set, but is in none. The plan's members are all absent, so starting the gang only
 * makes reservations, which is the job's admission. Its pods take those as any late members do.
 *
 * Jobs that are alike share an equivalence class, so a long backlog costs one plan. */
#pragma once

#include "core/pending/workload.h"

/* Makes the gang a job as the spec says or, if that has none, an ordinary gang. */
void job_set(struct core *core, struct workload *gang, const struct gang_spec *spec);
/* Moves it to the next stage now that it has its reservations, and tells the shim. */
void job_advance(struct core *core, struct workload *gang, bool needs_checks);
/* Tells the shim to suspend it, unless that was done or the gang is no job that has been given
 * anything. `action` needs no kind or owner. */
void job_revoke(struct core *core, struct workload *gang, struct action action);
/* Whether the job can share its class with others. */
bool job_is_interchangeable(const struct pod_info *pod);
/* Appends what must be equal for that. */
void job_add_key(const struct workload *gang, struct buffer *key);
