/* Times are in milliseconds since 1970. A period is [start, end], and a cell is [period, started,
 * waited, worst wait, resource, hours, resource, hours...], with positions in the record's lists.
 */
#include "shim/usage/record.h"

#include <math.h>

#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/store/checkpoint.h"

enum { PAST_SIZE_MAX = 256 << 10 };
/* How far the clock of the last leader may have been ahead. */
#define SKEW_MS HOUR_MS
/* No sum of counts or times below this can overflow, and no sum of the others is infinite. */
#define WHOLE_MAX 1e14
#define REAL_MAX 1e40

static const char *const part_keys[] = {"queue", "namespace", "user"};

static size_t json_size(const struct tree *tree)
{
    SCOPED_BUFFER struct buffer text = {0};
    json_write(tree, &text);
    return text.size;
}

struct past_writing {
    struct tree *list;
    size_t size;
};

static bool write_past(const struct past_usage_view *usage, void *context)
{
    struct past_writing *writing = context;
    struct tree *entry = tree_add_map(writing->list, NULL);
    tree_add_text(entry, "queue", usage->queue);
    if (usage->local_queue)
        tree_add_text(entry, "local_queue", usage->local_queue);
    tree_add_int(entry, "at", usage->at_ms);
    tree_add_bool(entry, "in_use", usage->is_in_use);
    struct tree *average = tree_add_map(entry, "average");
    VEC_EACH (total, usage->average)
        tree_add_real(average, total->name, total->value);
    writing->size += json_size(entry) + 1;
    if (writing->size > PAST_SIZE_MAX)
        tree_free(tree_detach(entry));
    return writing->size <= PAST_SIZE_MAX;
}

struct resource_table {
    struct tree *names;
    struct counts positions; /* From 1. */
};

static void write_cell(const struct usage_history *history, const struct usage_cell *cell,
                       struct resource_table *resources, struct tree *list)
{
    tree_add_int(list, NULL, (int64_t)usage_history_find(history, cell->start_ms));
    tree_add_int(list, NULL, cell->started);
    tree_add_real(list, NULL, cell->waited_ms);
    tree_add_int(list, NULL, cell->worst_wait_ms);
    VEC_EACH (total, &cell->hours) {
        if (!counts_get(&resources->positions, total->name)) {
            counts_add(&resources->positions, total->name, resources->positions.size + 1);
            tree_add_text(resources->names, NULL, total->name);
        }
        tree_add_int(list, NULL, counts_get(&resources->positions, total->name) - 1);
        tree_add_real(list, NULL, total->value);
    }
}

static struct tree *write_record(const struct usage_history *history, const struct core *core)
{
    struct tree *record = checkpoint_new_record();
    tree_add_int(record, "start", history->start_ms);
    tree_add_int(record, "end", history->end_ms);
    core_visit_past_usage(core, history->end_ms, write_past,
                          &(struct past_writing){tree_add_list(record, "past")});
    struct tree *periods = tree_add_list(record, "periods");
    VEC_EACH (period, &history->periods) {
        struct tree *pair = tree_add_list(periods, NULL);
        tree_add_int(pair, NULL, period->start_ms);
        tree_add_int(pair, NULL, period->end_ms);
    }
    struct resource_table resources = {tree_add_list(record, "resources")};
    struct tree *list = tree_add_list(record, "series");
    SCOPED_VEC usage_series_list_t sorted = usage_history_sorted(history);
    VEC_EACH (series, &sorted) {
        struct tree *entry = tree_add_map(list, NULL);
        for (enum usage_part part = 0; part < USAGE_PARTS; part++)
            tree_add_text(entry, part_keys[part], (*series)->key.of[part]);
        struct tree *cells = tree_add_list(entry, "cells");
        VEC_EACH (cell, &(*series)->cells)
            write_cell(history, cell, &resources, tree_add_list(cells, NULL));
    }
    counts_clear(&resources.positions);
    return record;
}

struct tree *usage_record_write(struct usage_history *history, const struct core *core)
{
    for (struct usage_bounds bounds = USAGE_BOUNDS;;) {
        struct tree *record = write_record(history, core);
        if (json_size(record) <= USAGE_RECORD_SIZE_MAX)
            return record;
        tree_free(record);
        bounds.series = bounds.series * 3 / 4;
        bounds.cells = bounds.cells * 3 / 4;
        if (bounds.cells)
            usage_history_trim(history, bounds);
        else
            usage_history_clear(history);
    }
}

/* Reads a number from 0 up to, but not including, `bound`, and moves on to the next in its list. */
static double next_number(struct faults *faults, const struct tree *list, const struct tree **at,
                          double bound)
{
    char *end = NULL;
    double number = tree_is(*at, TREE_NUMBER) ? strtod(tree_text(*at), &end) : NAN;
    bool is_good = number >= 0 && number < bound;
    if (!is_good)
        fault(faults, *at ? *at : list, "has a number that is missing or out of range");
    *at = *at ? (*at)->next : NULL;
    return is_good ? number : 0;
}

static void read_periods(struct faults *faults, const struct tree *record,
                         struct usage_history *history)
{
    int64_t last_ms = 0;
    TREE_EACH (pair, field_list(faults, record, "periods")) {
        const struct tree *at = pair->first;
        struct period period = {(int64_t)next_number(faults, pair, &at, WHOLE_MAX)};
        period.end_ms = (int64_t)next_number(faults, pair, &at, WHOLE_MAX);
        if (period.start_ms < last_ms || period.start_ms > history->end_ms ||
            period.end_ms <= period.start_ms || period.end_ms > history->end_ms + DAY_MS)
            fault(faults, pair, "is out of order");
        last_ms = period.end_ms;
        VEC_PUSH(&history->periods, period);
    }
}

static void read_cell(struct faults *faults, const struct tree *list,
                      const struct usage_history *history, const atoms_t *resources,
                      usage_cells_t *cells)
{
    const struct tree *at = list->first;
    SCOPED(usage_cell_clear) struct usage_cell cell = {0};
    size_t period = (size_t)next_number(faults, list, &at, history->periods.count);
    cell.started = (int64_t)next_number(faults, list, &at, WHOLE_MAX);
    cell.waited_ms = next_number(faults, list, &at, REAL_MAX);
    cell.worst_wait_ms = (int64_t)next_number(faults, list, &at, WHOLE_MAX);
    while (at && !faults->errors) {
        size_t resource = (size_t)next_number(faults, list, &at, resources->count);
        double hours = next_number(faults, list, &at, REAL_MAX);
        if (!faults->errors)
            totals_add_one(&cell.hours, resources->items[resource], hours);
    }
    if (faults->errors)
        return;
    cell.start_ms = history->periods.items[period].start_ms;
    if (cells->count && cell.start_ms <= cells->items[cells->count - 1].start_ms)
        fault(faults, list, "is out of order");
    else
        usage_cells_add(cells, &cell);
}

static void read_history(struct faults *faults, const struct tree *record, int64_t now_ms,
                         struct usage_history *history)
{
    history->end_ms = field_int(faults, record, "end", 1, now_ms + SKEW_MS, 0);
    history->start_ms = field_int(faults, record, "start", 0, history->end_ms, 0);
    if (!history->end_ms)
        fault(faults, record, "has no end");
    read_periods(faults, record, history);
    SCOPED(atoms_clear) atoms_t resources = {0};
    field_atoms(faults, record, "resources", &resources);
    TREE_EACH (entry, field_maps(faults, record, "series")) {
        struct usage_key key;
        for (enum usage_part part = 0; part < USAGE_PARTS; part++)
            key.of[part] = field_text(faults, entry, part_keys[part]);
        usage_cells_t *cells = &usage_history_series(history, &key)->cells;
        TREE_EACH (list, field_list(faults, entry, "cells"))
            read_cell(faults, list, history, &resources, cells);
    }
}

/* With no core, it only checks. */
static void read_past(struct faults *faults, const struct tree *record, int64_t now_ms,
                      struct core *core)
{
    TREE_EACH (entry, field_maps(faults, record, "past")) {
        SCOPED(totals_clear) totals_t average = {0};
        const struct tree *map = field_bounded_map(faults, entry, "average", FIELD_LABELS_MAX);
        for (const struct tree *at = tree_first(map); at;) {
            const char *name = at->key;
            totals_add_one(&average, name, next_number(faults, map, &at, REAL_MAX));
        }
        struct past_usage_view usage = {field_required(faults, entry, "queue"),
                                        field_text(faults, entry, "local_queue"), &average,
                                        field_int(faults, entry, "at", 0, now_ms + SKEW_MS, 0),
                                        field_bool(faults, entry, "in_use", false)};
        if (strchr(usage.queue, ' '))
            fault(faults, entry, "names no queue");
        if (core)
            core_restore_past_usage(core, &usage);
    }
}

bool usage_record_read(const struct tree *record, int64_t now_ms, struct usage_history *history,
                       struct core *core, struct error *err)
{
    SCOPED(faults_clear) struct faults faults = {0};
    struct usage_history read = {0};
    read_history(&faults, record, now_ms, &read);
    read_past(&faults, record, now_ms, NULL);
    if (faults.errors) {
        usage_history_clear(&read);
        return error_set(err, "%s", faults_first_error(&faults));
    }
    read_past(&faults, record, now_ms, core);
    usage_history_trim(&read, USAGE_BOUNDS);
    *history = read;
    return true;
}
