/* Answers /api/v1/timeline: a page of spans, and the load that all of them add up to. */
#include "base/text.h"
#include "base/times.h"
#include "shim/report/schedule_view.h"
#include "shim/report/workload_kind.h"
#include "web/lists.h"

enum { LOAD_STEPS = 120 };

static const char *const states[] = {"running", "backfill", "reserved", "expected", NULL};

struct load {
    atom_t resource; /* Or NULL. */
    int64_t from_ms, to_ms;
    /* In each step, the change in the mean from the step before. So a span costs O(1). */
    double changes[SPAN_STATES][LOAD_STEPS + 2];
};

static void write_link(const struct work_name *work, struct tree *link)
{
    SCOPED_TEXT char *kind =
        work->kind == KIND_POD ? xstrdup("pod") : workload_kind_spell(work->kind);
    tree_add_text(link, "kind", kind);
    tree_add_text(link, "namespace", work->namespace);
    tree_add_text(link, "name", work->name);
}

static bool is_of_several_pods(const struct span *span)
{
    return span->subject.kind == KIND_POD && span->pods > 1;
}

static void write_span(const struct site *site, const struct span *span, struct tree *row)
{
    struct tree *subject = tree_add_map(row, "subject");
    write_link(&span->subject, subject);
    if (is_of_several_pods(span)) {
        tree_set_text(subject, "kind", "application");
        tree_set_text(subject, "name", span->application);
    }
    tree_add_text(row, "queue", span->queue);
    tree_add_text(row, "state", states[span->state]);
    tree_add_int(row, "pods", span->pods);
    resources_write(&span->request, tree_add_map(row, "request"));
    if (span->start_ms != NEVER)
        site_add_time(site, row, "start_s", span->start_ms);
    if (span->end_ms != NEVER)
        site_add_time(site, row, "end_s", span->end_ms);
    if (span->state == SPAN_RESERVED)
        tree_add_int(row, "reserved_nodes", (int64_t)span->reserved_nodes);
    if (span->passed.name)
        write_link(&span->passed, tree_add_map(row, "passed"));
}

static void add_edge(struct load *load, enum span_state state, int64_t at_ms, double amount)
{
    int64_t within_ms = MIN(MAX(at_ms, load->from_ms), load->to_ms) - load->from_ms;
    double at = (double)within_ms * LOAD_STEPS / (double)(load->to_ms - load->from_ms);
    size_t step = (size_t)at;
    load->changes[state][step] += amount * (1 - (at - (double)step));
    load->changes[state][step + 1] += amount * (at - (double)step);
}

static void add_to_load(struct load *load, const struct span *span)
{
    double amount = amount_to_double(resources_get(&span->request, load->resource)) / 1000;
    add_edge(load, span->state, span->start_ms, amount);
    add_edge(load, span->state, MAX(span->end_ms, span->start_ms), -amount);
}

static void write_load(const struct load *load, struct tree *json)
{
    for (enum span_state state = 0; state < SPAN_STATES; state++) {
        struct tree *means = tree_add_list(json, states[state]);
        double mean = 0, largest = 0;
        for (size_t step = 0; step < LOAD_STEPS; step++) {
            mean += load->changes[state][step];
            largest = MAX(largest, mean);
            /* Rounding leaves a trace of what has ended. */
            tree_add_real(means, NULL, mean > largest * 1e-9 ? mean : 0);
        }
    }
}

/* The latest time that is known of it, or 0. */
static int64_t last_known_ms(const struct span *span)
{
    if (span->end_ms != NEVER)
        return span->end_ms;
    return span->start_ms != NEVER ? span->start_ms : 0;
}

static bool is_found(const struct paging *paging, const struct span *span)
{
    return PAGING_FINDS(paging, span->subject.key, span->application, span->queue);
}

static bool is_listed(const struct paging *paging, const struct span *span)
{
    const char *state = call_parameter(paging->call, "state");
    return (!state || text_equal(state, states[span->state])) && is_found(paging, span);
}

struct reach {
    int64_t load_ms; /* The end of the load. */
    int64_t page_ms; /* When its last span is next; NEVER if the page has room for more. */
};

/* Without `ahead_ms`, the load shows the page's spans, and all but the merely expected ones. */
static struct reach find_reach(const struct paging *paging, const struct schedule_view *view,
                               int64_t ahead_ms)
{
    int64_t latest_ms = 0, page_ms = paging->limit ? NEVER : 0;
    size_t listed = 0, end = paging->offset + paging->limit;
    VEC_EACH (each, &view->spans) {
        const struct span *span = *each;
        bool is_on_page = is_listed(paging, span) && ++listed > paging->offset && listed <= end;
        if (is_on_page && listed == end)
            page_ms = span_next_ms(span);
        if (is_on_page || (span->state != SPAN_EXPECTED && is_found(paging, span)))
            latest_ms = MAX(latest_ms, last_known_ms(span));
    }
    int64_t needed_ms = latest_ms - view->now_ms;
    if (!ahead_ms)
        ahead_ms = needed_ms > 0 ? MAX(needed_ms + needed_ms / 20, 10 * MINUTE_MS) : HOUR_MS;
    return (struct reach){view->now_ms + ahead_ms, page_ms};
}

/* Plays the future as far as the load and the page need it. Returns the end of the load. */
static int64_t fill_view(const struct paging *paging, struct schedule_view *view, int64_t ahead_ms)
{
    const char *state = call_parameter(paging->call, "state");
    bool lists_expected = !state || text_equal(state, states[SPAN_EXPECTED]);
    schedule_view_add_running(view);
    for (int64_t until_ms = find_reach(paging, view, ahead_ms).load_ms;;) {
        schedule_view_add_waiting(view, until_ms);
        struct reach reach = find_reach(paging, view, ahead_ms);
        int64_t needed_ms = MAX(reach.load_ms, lists_expected ? reach.page_ms : 0);
        if (!view->later_starts || needed_ms <= until_ms)
            return reach.load_ms;
        until_ms = needed_ms;
    }
}

static void write_page(struct paging *paging, const struct schedule_view *view)
{
    int64_t counts[SPAN_STATES] = {0};
    VEC_EACH (each, &view->spans) {
        counts[(*each)->state] += is_found(paging, *each);
        struct tree *row = is_listed(paging, *each) ? paging_next(paging) : NULL;
        if (row)
            write_span(paging->call->context, *each, row);
    }
    struct tree *by_state = tree_add_map(paging->answer, "by_state");
    for (enum span_state each = 0; each < SPAN_STATES; each++)
        tree_add_int(by_state, states[each], counts[each]);
    tree_add_int(paging->answer, "unknown_starts", (int64_t)view->unknown_starts);
    tree_add_int(paging->answer, "later_starts", (int64_t)view->later_starts);
}

/* Answers the call and returns false if it is wrong. 0 is for as far as the work reaches. */
static bool read_ahead(struct call *call, int64_t *ahead_ms)
{
    const char *text = call_parameter(call, "ahead");
    struct error err;
    if (text && !duration_parse_days(text, ahead_ms, &err))
        call_fail(call, 400, "ahead: %s", err.text);
    else if (text && (*ahead_ms < MINUTE_MS || *ahead_ms > 400 * DAY_MS))
        call_fail(call, 400, "ahead must be from 1m to 400d");
    return !call->status;
}

void schedule_get(struct call *call, void *context)
{
    const struct site *site = context;
    int64_t now_ms = site_now_ms(site), ahead_ms = 0;
    struct paging paging;
    if (!call_has_one_of(call, "state", states) || !read_ahead(call, &ahead_ms) ||
        !paging_begin(&paging, call, LIMIT_MAX))
        return;
    SCOPED(schedule_view_clear)
    struct schedule_view view = {site->shim, &call->visibility, call_parameter(call, "queue"),
                                 call_parameter(call, "namespace"), now_ms};
    struct load load = {lists_choose_resource(call), now_ms, fill_view(&paging, &view, ahead_ms)};
    write_page(&paging, &view);
    VEC_EACH (span, &view.spans) {
        if (is_found(&paging, *span))
            add_to_load(&load, *span);
    }
    tree_add_text(paging.answer, "resource", load.resource);
    site_add_time(site, paging.answer, "now_s", now_ms);
    site_add_time(site, paging.answer, "to_s", load.to_ms);
    write_load(&load, tree_add_map(paging.answer, "load"));
    paging_end(&paging);
}
