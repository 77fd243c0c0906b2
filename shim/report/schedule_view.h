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
    struct shim *shim;
    const struct visibility *visibility;
    const char *queue, *namespace; /* Or NULL for any. */
    int64_t now_ms;

    VEC(struct span *) spans; /* By what happens to each next: its start, or else its end. */
    /* The waiting pods and jobs that have no span: for want of a known start, or because they do
     * not start by the time that was asked for. */
    size_t unknown_starts, later_starts;
};

/* Set the view's first five fields, and call this once. */
void schedule_view_add_running(struct schedule_view *view);
/* Plays the future up to this time, or further if that costs little. It replaces what an earlier
 * call has added. */
void schedule_view_add_waiting(struct schedule_view *view, int64_t until_ms);
/* The time by which the span is sorted. */
int64_t span_next_ms(const struct span *span);
void schedule_view_clear(struct schedule_view *view);
