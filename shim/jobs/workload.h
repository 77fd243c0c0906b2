/* shim/jobs/workload.h: Kueue's Workload of a job that goes through a LocalQueue, and all that is
 * kept in it: deactivation, admission checks and the wait for pods to turn Ready.
 *
 * The job is the truth, and its Workload follows. Only a job with admission checks ever waits for
 * its Workload to be written. */
#pragma once

#include "shim/apps/job.h"

struct workload_verdict {
    bool holds;         /* The job is deactivated or backs off, so it stays out of line. */
    bool checks_passed; /* Every check that its reservation needs is Ready. */
    bool has_priority;  /* Someone has set the Workload's priority, which outranks the job's. */
    int32_t priority;
    uint64_t updates_hash; /* Of the podSetUpdates of its Ready checks, or 0 if there are none. */
    int64_t queued_ms;     /* The age to queue by, or 0 for the job's own. */
};

/* Call it before each review of the job. It may evict the job. If the job is held, or a check has
 * not passed, `message` says why. */
struct workload_verdict workload_consult(struct shim *shim, struct job *job,
                                         struct buffer *message);
/* Call it after each review, change of reason or admission, and when the job is gone. */
void workload_update(struct shim *shim, struct job *job);
/* Returns what the job's Ready checks add to the pods of this set, as a new tree in the shape of a
 * pod; or NULL. */
struct tree *workload_pod_updates(const struct job *job, const char *pod_set);
/* Appends a clause for each check that closes a flavor of the job's ClusterQueue. */
void workload_describe_closed_flavors(const struct shim *shim, const struct job *job,
                                      struct buffer *message);
/* Sends a few of the writes that are due. Returns true if it could send more at once. */
bool workloads_send(struct shim *shim);
/* Whether Kueue had queued the job, so that it is Kueue that has suspended it. */
bool workload_is_of_kueue(const struct job *job);
/* Whether the Workload shows that the job has quota. */
bool workload_shows_quota(const struct job *job);
/* Adds the flavors that the Workload shows for the pod set, by resource. */
void workload_read_flavors(const struct job *job, atom_t pod_set, labels_t *flavors);
