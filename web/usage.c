/* Answers /api/v1/usage. */
#include "shim/report/usage.h"

#include "base/text.h"
#include "web/site.h"

static void add_totals(struct tree *map, const char *key, const totals_t *totals, double times)
{
    struct tree *entries = tree_add_map(map, key);
    VEC_EACH (total, totals)
        tree_add_real(entries, total->name, total->value * times);
}

static void write_row(const struct usage_row *row, struct tree *json)
{
    const struct usage_cell *sum = &row->sum;
    add_totals(json, "resource_hours", &sum->hours, 1);
    tree_add_int(json, "started", sum->started);
    tree_add_real(json, "mean_wait_s", sum->waited_ms / (double)MAX(sum->started, 1) / SECOND_MS);
    tree_add_real(json, "worst_wait_s", (double)sum->worst_wait_ms / SECOND_MS);
    tree_add_int(json, "waiting", (int64_t)row->waiting);
    tree_add_real(json, "longest_waiting_s", (double)row->longest_waiting_ms / SECOND_MS);
}

static void write_points(const struct site *site, const struct usage_report *report,
                         const struct usage_row *row, struct tree *points)
{
    VEC_EACH (cell, &row->cells) {
        struct period period = usage_report_period(report, cell);
        if (period.end_ms <= period.start_ms || !cell->hours.count)
            continue;
        struct tree *point = tree_add_map(points, NULL);
        site_add_time(site, point, "from_s", period.start_ms);
        site_add_time(site, point, "to_s", period.end_ms);
        add_totals(point, "mean", &cell->hours,
                   HOUR_MS / (double)(period.end_ms - period.start_ms));
    }
}

static struct tree *write_report(const struct site *site, const struct usage_report *report)
{
    static const char *const keys[] = {"queues", "namespaces", "users"};
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_bool(json, "simulated", site->simulated);
    site_add_time(site, json, "from_s", report->span.start_ms);
    site_add_time(site, json, "to_s", report->span.end_ms);
    write_row(&report->total, tree_add_map(json, "total"));
    for (enum usage_part part = 0; part < USAGE_PARTS; part++) {
        struct tree *list = tree_add_list(json, keys[part]);
        VEC_EACH (row, &report->rows[part]) {
            struct tree *entry = tree_add_map(list, NULL);
            tree_add_text(entry, "name", (*row)->name);
            write_row(*row, entry);
            if (part == BY_QUEUE)
                write_points(site, report, *row, tree_add_list(entry, "points"));
        }
    }
    return json;
}

static void get_usage(struct call *call, void *context)
{
    const struct site *site = context;
    int64_t span_ms = 0, now_ms = site_now_ms(site);
    struct error err;
    if (!duration_parse_days(text_or(call_parameter(call, "since"), "7d"), &span_ms, &err)) {
        call_fail(call, 400, "since: %s", err.text);
        return;
    }
    SCOPED(usage_report_clear) struct usage_report report;
    shim_report_usage(site->shim,
                      &(struct usage_query){&call->visibility, call_parameter(call, "namespace"),
                                            call_parameter(call, "queue"), now_ms - span_ms,
                                            now_ms},
                      &report);
    call_answer_json(call, write_report(site, &report));
}

void usage_add_routes(struct site *site, struct router *router)
{
    static const struct route routes[] = {
        {"GET", "/api/v1/usage", get_usage, ROUTE_LEADER | ROUTE_SCANS},
    };
    router_add(router, routes, ARRAY_COUNT(routes), site);
}
