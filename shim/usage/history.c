#include "shim/usage/history.h"

#include "base/text.h"

void usage_cell_add(struct usage_cell *sum, const struct usage_cell *cell)
{
    VEC_EACH (total, &cell->hours) {
        if (total->value > 0)
            totals_add_one(&sum->hours, total->name, total->value);
    }
    sum->started += cell->started;
    sum->waited_ms += cell->waited_ms;
    sum->worst_wait_ms = MAX(sum->worst_wait_ms, cell->worst_wait_ms);
}

void usage_cell_clear(struct usage_cell *cell)
{
    totals_clear(&cell->hours);
}

/* Returns the position of the first cell that starts then or later. */
static size_t find_cell(const usage_cells_t *cells, int64_t start_ms)
{
    size_t at = cells->count;
    while (at && cells->items[at - 1].start_ms >= start_ms)
        at--;
    return at;
}

void usage_cells_add(usage_cells_t *cells, const struct usage_cell *cell)
{
    size_t at = find_cell(cells, cell->start_ms);
    if (at == cells->count || cells->items[at].start_ms != cell->start_ms)
        VEC_INSERT(cells, at, {cell->start_ms});
    usage_cell_add(&cells->items[at], cell);
}

static void key_clear(struct usage_key *key)
{
    for (enum usage_part part = 0; part < USAGE_PARTS; part++)
        atom_drop(key->of[part]);
}

struct usage_series *usage_history_series(struct usage_history *history,
                                          const struct usage_key *key)
{
    struct usage_key cut;
    for (enum usage_part part = 0; part < USAGE_PARTS; part++) {
        const char *name = key->of[part];
        SCOPED_TEXT char *text = name ? xstrndup(name, text_fit(name, USAGE_NAME_MAX)) : NULL;
        cut.of[part] = atom_new(text);
    }
    struct usage_series *series = map_get_bytes(&history->series, &cut, sizeof cut);
    if (series) {
        key_clear(&cut);
        return series;
    }
    series = xmalloc(sizeof *series);
    *series = (struct usage_series){cut};
    map_put_bytes(&history->series, &series->key, sizeof series->key, series);
    return series;
}

static void remove_series(struct usage_history *history, struct usage_series *series)
{
    map_remove_bytes(&history->series, &series->key, sizeof series->key);
    key_clear(&series->key);
    VEC_CLEAR_EACH(&series->cells, usage_cell_clear);
    free(series);
}

void usage_history_add(struct usage_history *history, struct period period,
                       const struct usage_key *key, const struct usage_cell *cell)
{
    struct period *last =
        history->periods.count ? &history->periods.items[history->periods.count - 1] : NULL;
    struct usage_cell dated = *cell;
    dated.start_ms = period.start_ms;
    if (last && period.start_ms < last->end_ms) {
        last->end_ms = MAX(last->end_ms, period.end_ms);
        dated.start_ms = last->start_ms;
    } else {
        VEC_PUSH(&history->periods, period);
    }
    usage_cells_add(&usage_history_series(history, key)->cells, &dated);
}

size_t usage_history_find(const struct usage_history *history, int64_t at_ms)
{
    size_t low = 0, high = history->periods.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (history->periods.items[middle].end_ms > at_ms)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Smallest first, and then by key. */
static int compare_series(const void *left, const void *right)
{
    const struct usage_series *a = *(void *const *)left, *b = *(void *const *)right;
    int order = COMPARE(a->size, b->size);
    for (enum usage_part part = 0; !order && part < USAGE_PARTS; part++)
        order = strcmp(text_or(a->key.of[part], ""), text_or(b->key.of[part], ""));
    return order;
}

usage_series_list_t usage_history_sorted(const struct usage_history *history)
{
    usage_series_list_t sorted = {0};
    MAP_EACH (series, &history->series, struct usage_series) {
        series->size = 0;
        VEC_PUSH(&sorted, series);
    }
    VEC_SORT(&sorted, compare_series);
    return sorted;
}

static void forget_oldest_period(struct usage_history *history)
{
    struct period *oldest = history->periods.items;
    SCOPED_VEC usage_series_list_t all = usage_history_sorted(history);
    VEC_EACH (each, &all) {
        usage_cells_t *cells = &(*each)->cells;
        if (cells->count && cells->items->start_ms == oldest->start_ms) {
            usage_cell_clear(cells->items);
            VEC_ERASE(cells, cells->items);
        }
        if (!cells->count)
            remove_series(history, *each);
    }
    history->start_ms = oldest->end_ms;
    VEC_ERASE(&history->periods, oldest);
}

/* A series' size is its share of all use, over its age. By its share alone, a newcomer would always
 * be the smallest, and never get a series of its own. */
static usage_series_list_t smallest_first(const struct usage_history *history)
{
    usage_series_list_t sorted = usage_history_sorted(history);
    SCOPED(totals_clear) totals_t all = {0};
    VEC_EACH (series, &sorted) {
        VEC_EACH (cell, &(*series)->cells)
            totals_add(&all, &cell->hours, 1);
    }
    VEC_EACH (each, &sorted) {
        struct usage_series *series = *each;
        VEC_EACH (cell, &series->cells)
            series->size += totals_share(&cell->hours, &all) /
                            (double)(history->end_ms - series->cells.items->start_ms + HOUR_MS);
    }
    VEC_SORT(&sorted, compare_series);
    return sorted;
}

/* Gives up the last part of its key that it still has. False if it has none. */
static bool fold(struct usage_history *history, struct usage_series *series)
{
    struct usage_key key = series->key;
    int part = USAGE_PARTS - 1;
    while (part >= 0 && text_equal(key.of[part], OTHERS))
        part--;
    if (part < 0)
        return false;
    key.of[part] = OTHERS;
    struct usage_series *into = usage_history_series(history, &key);
    VEC_EACH (cell, &series->cells)
        usage_cells_add(&into->cells, cell);
    remove_series(history, series);
    return true;
}

static void trim_series(struct usage_history *history, size_t most)
{
    while (history->series.count > MAX(most, 1)) {
        size_t excess = history->series.count - most;
        SCOPED_VEC usage_series_list_t sorted = smallest_first(history);
        for (size_t i = 0; excess && i < sorted.count; i++)
            excess -= fold(history, sorted.items[i]);
    }
}

/* Whether these periods, which are next to each other, touch the same day in UTC. */
static bool share_a_day(const struct usage_history *history, size_t earlier)
{
    const struct period *pair = &history->periods.items[earlier];
    return earlier + 1 < history->periods.count &&
           (pair[0].end_ms - 1) / DAY_MS == pair[1].start_ms / DAY_MS;
}

/* Returns the first of the two periods that are shortest for their age. Hours become a whole day
 * before that joins another. There must be two periods. */
static size_t choose_periods(const struct usage_history *history)
{
    size_t best = 0;
    double least = -1;
    for (size_t i = 0; i + 1 < history->periods.count; i++) {
        const struct period *pair = &history->periods.items[i];
        double cost = (double)(pair[1].end_ms - pair[0].start_ms) /
                      (double)MAX(history->end_ms - pair[1].end_ms, 1);
        bool may_merge = share_a_day(history, i) ||
                         !((i && share_a_day(history, i - 1)) || share_a_day(history, i + 1));
        if (may_merge && (least < 0 || cost < least)) {
            least = cost;
            best = i;
        }
    }
    return best;
}

/* Returns how many cells that has saved. */
static size_t merge_periods(struct usage_history *history, size_t first)
{
    struct period *pair = &history->periods.items[first];
    size_t saved = 0;
    MAP_EACH (series, &history->series, struct usage_series) {
        size_t at = find_cell(&series->cells, pair[1].start_ms);
        if (at == series->cells.count || series->cells.items[at].start_ms != pair[1].start_ms)
            continue;
        struct usage_cell *cell = &series->cells.items[at];
        cell->start_ms = pair[0].start_ms;
        if (!at || cell[-1].start_ms != cell->start_ms)
            continue;
        usage_cell_add(cell - 1, cell);
        usage_cell_clear(cell);
        VEC_ERASE(&series->cells, cell);
        saved++;
    }
    pair[0].end_ms = pair[1].end_ms;
    VEC_ERASE(&history->periods, pair + 1);
    return saved;
}

void usage_history_trim(struct usage_history *history, struct usage_bounds bounds)
{
    while (history->periods.count &&
           history->periods.items->end_ms < history->end_ms - USAGE_KEPT_MS)
        forget_oldest_period(history);
    trim_series(history, bounds.series);
    size_t cells = 0;
    MAP_EACH (series, &history->series, struct usage_series)
        cells += series->cells.count;
    while (history->periods.count > 1 &&
           (history->periods.count > bounds.periods || cells > bounds.cells))
        cells -= merge_periods(history, choose_periods(history));
}

void usage_history_clear(struct usage_history *history)
{
    SCOPED_VEC usage_series_list_t all = usage_history_sorted(history);
    VEC_EACH (series, &all)
        remove_series(history, *series);
    map_clear(&history->series);
    VEC_CLEAR(&history->periods);
}
