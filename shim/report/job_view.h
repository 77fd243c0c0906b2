/* shim/report/job_view.h: a read-only view of a job that is queued whole, for telling what would
 * become of pods that do not exist yet. Its strings are only lent. */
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
};

/* Returns false unless the job exists, and is one that has no pods until it is admitted. */
bool shim_find_job(const struct shim *shim, enum kind kind, const char *namespace, const char *name,
                   struct job_view *view);
struct pod_set_view job_view_pod_set(const struct job_view *view, size_t index);
/* Like shim_judge_nodes, for the template of a pod set. */
void shim_judge_pod_set(struct shim *shim, const struct job_view *view, size_t index,
                        filter_result_receiver *receive, void *context);
/* Returns the name of the pod's set in its job, or NULL. */
const char *shim_find_pod_set(const struct shim *shim, const char *namespace, const char *name);
