/* tests/sim/audit_jobs.h: checks the jobs of tests/sim/jobs.py against the server's objects. */
#pragma once

#include "shim/shim.h"
#include "tests/sim/network.h"

/* Whether the patch sets the job's suspend field to this value. */
bool audit_sets_suspend(const struct write *write, bool value);
/* Whether the patch resumes a job whose admission monoq has taken back since it was sent. Its room
 * may be another's by now, and its pods will wait. */
bool audit_is_overtaken(const struct shim *shim, const struct write *write);
/* Only a top job is resumed, only once, and only with quota and room for every pod set. */
void audit_job_patch(const struct network *network, const struct tree *job,
                     const struct write *write);
/* Call it once all events have arrived. Nothing is kept for a job that has ended or is gone. */
void audit_job_knowledge(const struct network *network, const struct shim *shim);
/* Call it when time is about to pass without a storm. A job that waits has no pods, and one that
 * has just been resumed has all its pods bound. Until `idle_ms`, monoq had no policy. */
void audit_job_instant(const struct network *network, int64_t idle_ms);
/* At rest a job is suspended exactly if it waits, for a lasting reason, and none is partial. */
void audit_job_rest(const struct network *network, const struct shim *shim);
