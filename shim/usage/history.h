/* shim/usage/history.h: resource-hours and waits, by period and by who had them.
 *
 * It is bounded in size, and loses detail rather than totals. With too many periods or cells, the
 * periods that are shortest for their age are merged. With too many series, the smallest lose their
 * user, then their namespace, and then their queue. */
#pragma once

#include "base/k8s/totals.h"
#include "base/map.h"
#include "base/times.h"

/* Stands for all the names that there was no room for. */
#define OTHERS "*"
#define USAGE_KEPT_MS (400 * DAY_MS)

enum usage_part { BY_QUEUE, BY_NAMESPACE, BY_USER, USAGE_PARTS };

struct usage_key {
    atom_t of[USAGE_PARTS]; /* Each is NULL if it is unknown. */
};

struct usage_bounds {
    size_t series, periods, cells;
};

#define USAGE_BOUNDS ((struct usage_bounds){1000, 600, 6000})
/* Longer names are cut. */
enum { USAGE_NAME_MAX = 253 };

struct period {
    int64_t start_ms, end_ms;
};

/* What was used in a period, and the waits that ended in it with a start. */
struct usage_cell {
    int64_t start_ms;
    totals_t hours;
    int64_t started, worst_wait_ms;
    double waited_ms;
};

typedef VEC(struct usage_cell) usage_cells_t; /* Oldest first. */

struct usage_series {
    struct usage_key key;
    usage_cells_t cells;
    double size; /* Only for sorting. */
};

typedef VEC(struct usage_series *) usage_series_list_t;

struct usage_history {
    int64_t start_ms, end_ms;   /* The time that it covers. */
    VEC(struct period) periods; /* Oldest first. Time in which nothing happened has none. */
    struct map series;
};

void usage_cell_add(struct usage_cell *sum, const struct usage_cell *cell);
void usage_cell_clear(struct usage_cell *cell);
/* Adds the cell to the one that has its start, which is made if need be. */
void usage_cells_add(usage_cells_t *cells, const struct usage_cell *cell);

/* Adds the cell to the last period, after appending `period` if that begins later. */
void usage_history_add(struct usage_history *history, struct period period,
                       const struct usage_key *key, const struct usage_cell *cell);
/* Finds or makes the series. The names need not be atoms. */
struct usage_series *usage_history_series(struct usage_history *history,
                                          const struct usage_key *key);
/* Returns the position of the first period that ends after that time. */
size_t usage_history_find(const struct usage_history *history, int64_t at_ms);
/* By key. The caller frees the list. */
usage_series_list_t usage_history_sorted(const struct usage_history *history);
/* Forgets what is too old, and merges the rest until it is within the bounds. */
void usage_history_trim(struct usage_history *history, struct usage_bounds bounds);
void usage_history_clear(struct usage_history *history);
