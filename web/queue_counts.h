/* web/queue_counts.h: counts monoq's pods, jobs and applications for each queue's subtree, in one
 * pass. */
#pragma once

#include "shim/report/job_view.h"

/* The reason of a pod or job that has not been given one yet. */
#define UNTRIED "Pending"

struct queue_counts {
    char *path;
    size_t running, waiting;
    struct counts reasons;           /* The keys are the reasons' constant strings. */
    resources_t pending, preempting; /* The first includes what jobs without pods ask for. */
    size_t admitted_jobs, waiting_jobs;
    struct counts job_reasons;
    int64_t waiting_since_ms; /* Of the job that has waited longest and is not held; or 0. */
    int64_t oldest_pod_ms;    /* When the oldest waiting pod without a gate was created; or 0. */
    size_t applications, started_applications, waiting_applications;
    struct queue_counts *parent;
    const char *namespace; /* The first namespace by name among its applications, or NULL. */
};

struct queue_count_table {
    struct map by_path;
    const resources_t *capacity;
    struct queue_counts all; /* The total, including pods and applications that have no queue. */
};

/* The table must not move in memory. */
void queue_count_table_fill(struct queue_count_table *counts, const struct shim *shim,
                            const struct visibility *visibility);
/* Never returns NULL. */
const struct queue_counts *queue_counts_of(const struct queue_count_table *counts,
                                           const char *path);
/* Visits the reasons in alphabetical order. */
void queue_counts_visit_reasons(const struct counts *counts,
                                void (*visit)(const char *reason, int64_t count, void *context),
                                void *context);
void queue_count_table_clear(struct queue_count_table *counts);
