/* shim/report/schedule_view.h: the work that runs, and the waiting work whose turn is in sight,
 * each as a span of time. Its strings are only lent. */
#pragma once

#include "shim/report/job_view.h"

enum span_state { SPAN_RUNNING, SPAN_BACKFILL, SPAN_RESERVED, SPAN_EXPECTED, SPAN_STATES };

/* A pod or a job. */
struct work_name {
    enum kind kind;
    const char *namespace, *name, *key;
};

/* A job that is queued whole, or else those pods of an application that are in the same state and,
 * if they wait, start at the same time. */
struct span {
    struct work_name subject; /* The job, or the first pod by name. */
    const char *application, *queue;
    enum span_state state;
    int64_t pods;
    resources_t request;
    int64_t start_ms; /* NEVER for a reservation that waits for work without a limit. */
    int64_t end_ms;   /* When the last pod reaches its limit, or NEVER. */
    size_t reserved_nodes;
    struct work_name passed; /* Whose reservation backfill passed; no name if that is hidden. */
};

struct schedule_view {
    VEC(struct span *) spans; /* By what happens to each next: its start, or else its end. */
    size_t unknown_starts;    /* The waiting pods and jobs that have no span. */
};

/* `queue` and `namespace` may be NULL for any. It plays the future once. */
void schedule_view_fill(struct schedule_view *view, struct shim *shim,
                        const struct visibility *visibility, const char *queue,
                        const char *namespace, int64_t now_ms);
void schedule_view_clear(struct schedule_view *view);
