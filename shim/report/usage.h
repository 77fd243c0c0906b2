/* shim/report/usage.h: sums the usage history and the waits, as far as the caller may see them. */
#pragma once

#include "shim/report/view.h"
#include "shim/usage/history.h"

struct usage_query {
    const struct visibility *visibility;
    const char *namespace, *queue; /* Each may be NULL for any. A queue includes those below. */
    int64_t since_ms, now_ms;
};

struct usage_row {
    const char *name; /* NULL if it is unknown. */
    struct usage_cell sum;
    size_t waiting;
    int64_t longest_waiting_ms;
    usage_cells_t cells; /* Only for a queue. */
};

typedef VEC(struct usage_row *) usage_rows_t;

/* It borrows names and the history, until the shim's next step. */
struct usage_report {
    const struct usage_history *history;
    struct period span; /* It may begin before `since_ms`, since a period counts whole. */
    struct usage_row total;
    usage_rows_t rows[USAGE_PARTS]; /* By name. */
    struct map by_name[USAGE_PARTS];
};

void shim_report_usage(struct shim *shim, const struct usage_query *query,
                       struct usage_report *report);
/* The part of the cell's period that the report covers. */
struct period usage_report_period(const struct usage_report *report, const struct usage_cell *cell);
void usage_report_clear(struct usage_report *report);

typedef void wait_visitor(const struct usage_key *key, int64_t since_ms, void *context);
/* Visits each job that is queued whole and waits, and each other pod that does. That includes those
 * that are rejected, but not those that a hold or a gate keeps out of line. */
void shim_each_wait(const struct shim *shim, const struct visibility *visibility,
                    wait_visitor *visit, void *context);
/* What the queues' pods on nodes are charged. Unlike a queue's usage, it has no reservations. */
const resources_t *shim_running_charge(const struct shim *shim);
