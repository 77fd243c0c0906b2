/* web/queue_counts.h: monoq's pods and applications, counted for each queue's subtree in one pass.
 */
#pragma once

#include "shim/report/view.h"

/* The reason of a pod that has not been given one yet. */
#define UNTRIED "Pending"

struct queue_counts {
    char *path;
    size_t running, waiting;
    struct counts reasons; /* By the reason's text, which is a constant. */
    resources_t pending, preempting;
    size_t applications, started_applications, waiting_applications;
    struct queue_counts *parent;
    const char *namespace; /* Of its applications, the first by name; or NULL. */
};

struct queue_count_table {
    struct map by_path;
    const resources_t *capacity;
    struct queue_counts all; /* Also those that have no queue. */
};

/* It must not move. */
void queue_count_table_fill(struct queue_count_table *counts, const struct shim *shim,
                            const struct visibility *visibility);
/* Never NULL. */
const struct queue_counts *queue_counts_of(const struct queue_count_table *counts,
                                           const char *path);
/* By name. */
void queue_counts_visit_reasons(const struct queue_counts *counts,
                                void (*visit)(const char *reason, int64_t pods, void *context),
                                void *context);
void queue_count_table_clear(struct queue_count_table *counts);
