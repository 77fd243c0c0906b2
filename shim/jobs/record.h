/* shim/jobs/record.h: the annotation in which a job's stage outlasts a restart.
 *
 * It has the job's uid, so a copy of the job brings none. Each change raises its serial. A higher
 * one than monoq knows was written by an earlier leader, and a lower one is yet to be replaced. It
 * names no queue, and the room that it speaks of is reserved again only if quota admits it. Later
 * releases must keep reading it. */
#pragma once

#include "shim/apps/job.h"

/* Returns 0 if `text` is NULL, cannot be read or is another job's. */
int64_t job_record_serial(const char *text, const char *uid);
/* The parallelism that partial admission has cut, or 0. `text` may be NULL. */
int64_t job_record_full_count(const char *text);
/* Sets the job's stage and all that goes with it from the annotation, or to JOB_WAITING if it has
 * none. */
void job_record_load(struct job *job);
/* The caller frees it. */
char *job_record_format(const struct job *job);
/* Takes its flavors and nodes. An elastic job keeps the counts, and waits with no more than those.
 */
void job_revoke_assignments(struct job *job);
void job_clear_assignments(struct job *job);
