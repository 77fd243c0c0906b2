#include "shim/report/usage.h"

#include "base/text.h"
#include "shim/report/job_view.h"
#include "shim/usage/usage.h"

struct wait_visit {
    const struct shim *shim;
    wait_visitor *visit;
    void *context;
};

static void visit_job(const struct job_view *job, void *context)
{
    const struct wait_visit *visit = context;
    struct usage_key key = usage_key_of(as_job(job->job)->application);
    if (!job->is_admitted && !job->is_held)
        visit->visit(&key, usage_wait_start_ms(visit->shim, job->waiting_since_ms), visit->context);
}

void shim_each_wait(const struct shim *shim, const struct visibility *visibility,
                    wait_visitor *visit, void *context)
{
    shim_each_job(shim, visibility, visit_job, &(struct wait_visit){shim, visit, context});
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (!pod->waits_alone || !pod->application || pod_waits_at_gate(pod) ||
            !visibility_includes(visibility, pod->object.namespace))
            continue;
        struct usage_key key = usage_key_of(pod->application);
        visit(&key, usage_wait_start_ms(shim, pod->facts.created_ms), context);
    }
}

const resources_t *shim_running_charge(const struct shim *shim)
{
    static const resources_t nothing;
    return shim->usage ? &shim->usage->meters.running : &nothing;
}

struct summing {
    const struct usage_query *query;
    struct usage_report *report;
};

/* Gives the rows that the key counts in: its parts', and then the total. False if it is left out.
 */
static bool find_rows(const struct summing *summing, const struct usage_key *key,
                      struct usage_row *rows[USAGE_PARTS + 1])
{
    const struct usage_query *query = summing->query;
    struct usage_report *report = summing->report;
    if (!visibility_includes(query->visibility, key->of[BY_NAMESPACE]) ||
        (query->namespace && !text_equal(query->namespace, key->of[BY_NAMESPACE])) ||
        (query->queue && !queue_path_is_within(key->of[BY_QUEUE], query->queue)))
        return false;
    for (enum usage_part part = 0; part < USAGE_PARTS; part++) {
        const char *name = text_or(key->of[part], "");
        if ((rows[part] = map_get(&report->by_name[part], name)))
            continue;
        rows[part] = xmalloc(sizeof *rows[part]);
        *rows[part] = (struct usage_row){text_or(name, NULL)};
        map_put(&report->by_name[part], name, rows[part]);
        VEC_PUSH(&report->rows[part], rows[part]);
    }
    rows[USAGE_PARTS] = &report->total;
    return true;
}

static void add_series(const struct summing *summing, const struct usage_series *series,
                       int64_t from_ms)
{
    struct usage_row *rows[USAGE_PARTS + 1];
    if (!VEC_ANY(cell, &series->cells, cell->start_ms >= from_ms) ||
        !find_rows(summing, &series->key, rows))
        return;
    VEC_EACH (cell, &series->cells) {
        if (cell->start_ms < from_ms)
            continue;
        for (size_t i = 0; i < ARRAY_COUNT(rows); i++)
            usage_cell_add(&rows[i]->sum, cell);
        usage_cells_add(&rows[BY_QUEUE]->cells, cell);
    }
}

static void add_wait(const struct usage_key *key, int64_t since_ms, void *context)
{
    const struct summing *summing = context;
    struct usage_row *rows[USAGE_PARTS + 1];
    if (!find_rows(summing, key, rows))
        return;
    for (size_t i = 0; i < ARRAY_COUNT(rows); i++) {
        rows[i]->waiting++;
        rows[i]->longest_waiting_ms =
            MAX(rows[i]->longest_waiting_ms, summing->query->now_ms - since_ms);
    }
}

static int compare_names(const void *left, const void *right)
{
    const struct usage_row *a = *(void *const *)left, *b = *(void *const *)right;
    return strcmp(text_or(a->name, ""), text_or(b->name, ""));
}

static void add_history(const struct summing *summing, const struct usage_history *history)
{
    struct usage_report *report = summing->report;
    int64_t from_ms = summing->query->since_ms;
    size_t first = usage_history_find(history, from_ms);
    if (first < history->periods.count)
        from_ms = MIN(from_ms, history->periods.items[first].start_ms);
    report->history = history;
    report->span = (struct period){MAX(from_ms, history->start_ms), history->end_ms};
    SCOPED_VEC usage_series_list_t sorted = usage_history_sorted(history);
    VEC_EACH (series, &sorted)
        add_series(summing, *series, from_ms);
}

void shim_report_usage(struct shim *shim, const struct usage_query *query,
                       struct usage_report *report)
{
    *report = (struct usage_report){.span = {query->now_ms, query->now_ms}};
    struct summing summing = {query, report};
    if (shim->usage) {
        meters_collect(&shim->usage->meters, query->now_ms);
        add_history(&summing, &shim->usage->meters.history);
    }
    shim_each_wait(shim, query->visibility, add_wait, &summing);
    for (enum usage_part part = 0; part < USAGE_PARTS; part++)
        VEC_SORT(&report->rows[part], compare_names);
}

struct period usage_report_period(const struct usage_report *report, const struct usage_cell *cell)
{
    const struct usage_history *history = report->history;
    struct period period = history->periods.items[usage_history_find(history, cell->start_ms)];
    return (struct period){MAX(period.start_ms, report->span.start_ms),
                           MIN(period.end_ms, report->span.end_ms)};
}

void usage_report_clear(struct usage_report *report)
{
    for (enum usage_part part = 0; part < USAGE_PARTS; part++) {
        VEC_EACH (row, &report->rows[part]) {
            usage_cell_clear(&(*row)->sum);
            VEC_CLEAR_EACH(&(*row)->cells, usage_cell_clear);
            free(*row);
        }
        VEC_CLEAR(&report->rows[part]);
        map_clear(&report->by_name[part]);
    }
    usage_cell_clear(&report->total.sum);
}
