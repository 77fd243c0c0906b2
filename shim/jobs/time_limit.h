/* shim/jobs/time_limit.h: the countdown of a job, whether or not it is queued whole. */
#pragma once

#include "shim/apps/job.h"

/* As a job is applied, its record is read first. Once its mode is chosen, its limits are read,
 * unless they depend on its queue. */
void job_time_restore(struct shim *shim, struct job *job);
void job_time_observe(struct shim *shim, struct job *job);
/* For a job that is queued whole: call it whenever its stage or its queue may have changed. */
void job_time_review(struct shim *shim, struct job *job);
void job_time_end(struct shim *shim, struct job *job);
/* Returns why the job must not stand in line, or REASON_NONE. */
enum reason job_time_check(const struct shim *shim, const struct job *job, struct buffer *message);
struct time_limit job_time_limit(const struct shim *shim, const struct job *job);
/* The annotation that the job should have, or NULL if it needs none. The caller frees it. */
char *job_time_record(const struct job *job);
