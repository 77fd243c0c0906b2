/* shim/report/job_view.h: a read-only view of a job that is queued whole, which may have no pods to
 * be seen by. Its strings are only lent. */
#pragma once

#include "shim/report/view.h"

struct pod_set_view {
    const char *name;
    int64_t count; /* What it was admitted with, or else what it asks for. */
};

struct job_view {
    const struct object *job;
    const char *application, *queue;
    const char *reason, *message; /* NULL unless it waits. */
    bool is_rejected;
    size_t pod_set_count;

    enum kind kind;
    const char *namespace, *name, *key;
    bool is_admitted;
    bool is_held;    /* A hold, a gate or its Workload keeps it out of line. */
    bool is_podless; /* It waits, and its pods do not exist. */
    int32_t priority;
    int64_t pods; /* In all its pod sets. */
    int64_t created_ms;
    int64_t waiting_since_ms; /* Its creation or its last suspension; 0 if it is admitted. */
    size_t place_in_line;     /* Among the pods and jobs of its queue, from 1; or 0. */
};

struct job;
/* The job must be queued whole, and must not have ended. The view has no place in line. */
struct job_view job_view(const struct job *job);
/* Adds what all its pods ask for. */
void job_view_add_request(const struct job_view *view, resources_t *sum);

typedef void job_visitor(const struct job_view *job, void *context);
/* Visits those jobs in no order, and changes nothing. */
void shim_each_job(const struct shim *shim, const struct visibility *visibility, job_visitor *visit,
                   void *context);
/* The same with their places, which costs a sort. Those in line come first, by queue and place,
 * then the others that wait, and then the admitted ones. */
void shim_each_job_in_line(const struct shim *shim, const struct visibility *visibility,
                           job_visitor *visit, void *context);

/* Returns false unless the job exists, and is one that has no pods until it is admitted. */
bool shim_find_job(const struct shim *shim, enum kind kind, const char *namespace, const char *name,
                   struct job_view *view);
struct pod_set_view job_view_pod_set(const struct job_view *view, size_t index);
/* Like shim_judge_nodes, for the template of a pod set. */
void shim_judge_pod_set(struct shim *shim, const struct job_view *view, size_t index,
                        filter_result_receiver *receive, void *context);
/* Returns the name of the pod's set in its job, or NULL. */
const char *shim_find_pod_set(const struct shim *shim, const char *namespace, const char *name);
