/* shim/apps/time_terms.h: works out which time limits apply to a pod or a job.
 *
 * A limit on a job is for the whole job, and one on a pod, a template or a service is for each pod.
 * A queue's limits are for what is admitted as one: a job that is queued whole, a gang, or else
 * each pod. They skip services. */
#pragma once

#include "shim/apps/job.h"

/* What some work and its owners declare. It is valid until the store changes. */
struct time_request {
    int64_t own_ms, deadline_ms;
    int64_t
        other_ms; /* The shortest limit that is kept elsewhere: a pod's job's, or a job's pods'. */
    const char *fault;
    bool is_service;
    bool awaits_job; /* A job above it has not been delivered, and may declare a limit. */
};

/* Adds what one object declares, but for its activeDeadlineSeconds. */
void time_request_add(const struct shim *shim, struct time_request *request,
                      const struct declared_limit *limit);
/* `job` is set to the job whose countdown the pod follows, or NULL. The pod need not be stored. */
struct time_request pod_time_request(const struct shim *shim, const struct pod *pod,
                                     struct job **job);
/* It looks at the pod sets only if they have been read. The job need not be stored. */
struct time_request job_time_request(const struct shim *shim, const struct job *job);
/* Whether the job's countdown stands for its queue's limits, so that its pods' need not. */
bool job_is_limited_whole(const struct job *job);

/* `queue` is a path, or NULL for work to which no queue's limits apply. */
struct time_terms time_terms_of(const struct shim *shim, const struct time_request *request,
                                const char *queue);
struct time_terms job_time_terms(const struct shim *shim, const struct job *job);
/* Returns false, and says why, if the work is rejected for its limit. */
bool time_request_check(const struct shim *shim, const struct time_request *request,
                        const char *queue, struct buffer *message);
/* How long such a pod may take to stop at its limit. A queue with a max cuts that short. */
int64_t time_limit_grace_ms(const struct shim *shim, const struct pod_common *pod,
                            const char *queue);
/* Touches all pods if the queues' time limits have changed. Jobs are touched anyway. */
void time_terms_reconsider(struct shim *shim);
