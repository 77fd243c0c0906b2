/* shim/usage/usage.h: meters what pods use and how long work waits, and keeps that and the core's
 * past usage in a checkpoint. Only the leader does so.
 *
 * A job that is queued whole waits until its admission. Any other pod waits until it has a node. */
#pragma once

#include "shim/apps/job.h"
#include "shim/usage/meters.h"

struct usage {
    struct usage_meters meters;
    struct timer timer;
    int64_t written_ms; /* By any process; or 0. */
    bool has_changed;
};

/* Reads the record, once. Call it before the leader's first decision, when all pods are applied. */
void usage_begin(struct shim *shim);
/* Call it after the pod was applied, and before it is retired. */
void usage_review_pod(struct shim *shim, struct pod *pod);
/* Call it just before a job is admitted, ends or goes. It does nothing unless the job waits. */
void usage_end_job_wait(struct shim *shim, const struct job *job, bool is_admitted);
/* From when a wait counts. In a simulation, a real cluster's objects have not waited for decades.
 */
int64_t usage_wait_start_ms(const struct shim *shim, int64_t since_ms);
/* Who uses or waits. */
struct usage_key usage_key_of(const struct application *application);
/* Writes the record now. */
void usage_write(struct shim *shim);
void usage_clear(struct shim *shim);
