/* The part of an explanation that says when work will start, and when it will be stopped. */
#include "base/text.h"
#include "shim/apps/countdown.h"
#include "shim/report/explanation.h"
#include "shim/report/time_view.h"

static struct time_text time_until(const struct explain_query *query, int64_t at_ms)
{
    return duration_format((MAX(at_ms - query->now_ms, 0) + SECOND_MS - 1) / SECOND_MS * SECOND_MS);
}

void explanation_add_limit(struct explanation *explanation, const struct countdown *countdown)
{
    struct time_limit limit = countdown_limit(countdown);
    if (!limit.run_ms && !limit.stops_at_ms && !countdown_is_over(countdown))
        return;
    SCOPED_TEXT char *cause = countdown_describe(countdown);
    if (countdown_is_over(countdown))
        explanation_add(explanation, TIME_TITLE, NO_LINK, "It has reached %s.", cause);
    else if (limit.stops_at_ms)
        explanation_add(explanation, TIME_TITLE, NO_LINK,
                        "It will be stopped in %s, at %s, when it reaches %s.",
                        time_until(explanation->query, limit.stops_at_ms).text,
                        timestamp_format(limit.stops_at_ms).text, cause);
    else
        explanation_add(explanation, TIME_TITLE, NO_LINK,
                        "Once it starts, it will be stopped when it reaches %s.", cause);
}

static void add_awaited(struct explanation *explanation, const struct time_view *view)
{
    const char *fact = view->start_ms ? "must end first" : "has no time limit, and is in its way";
    SCOPED_TEXT char *text = xasprintf("%s.", fact);
    for (size_t i = 0; i < view->awaited_listed; i++) {
        const struct awaited_view *each = &view->awaited[i];
        explanation_add_about(explanation, TIME_TITLE,
                              link_to(each->kind, each->namespace, each->name), text);
    }
    if (view->awaited_others)
        explanation_add(explanation, TIME_TITLE, NO_LINK, "%zu other application%s %s.",
                        view->awaited_others, plural(view->awaited_others),
                        view->start_ms || view->awaited_others == 1
                            ? fact
                            : "have no time limit, and are in its way");
}

void explanation_add_start(struct explanation *explanation, const struct object *waiter)
{
    const struct explain_query *query = explanation->query;
    SCOPED(time_views_drop)
    struct time_views *views = time_views_new(query->shim, query->visibility, query->now_ms);
    struct time_subject subject = as_job(waiter)
                                      ? (struct time_subject){.job = waiter}
                                      : (struct time_subject){(const struct pod *)waiter};
    time_views_ask_about(views, subject);
    struct time_view view = time_view_of(views, subject);
    if (!view.is_in_line || view.outlook == START_NOT_BY_WAITING)
        return;
    if (view.start_ms)
        explanation_add(explanation, TIME_TITLE, NO_LINK,
                        "It is expected to start in %s, at %s, if nothing new arrives and all work "
                        "takes its whole time limit.",
                        time_until(query, view.start_ms).text,
                        timestamp_format(view.start_ms).text);
    else
        explanation_add(explanation, TIME_TITLE, NO_LINK, "Its start is unknown, since %s.",
                        view.outlook == START_TOO_FAR ? "it is too far back in line to work out"
                                                      : "it waits for work whose end is unknown");
    add_awaited(explanation, &view);
}

void explanation_add_queue_times(struct explanation *explanation, const char *path)
{
    struct queue_times times = core_queue_times(explanation->query->shim->core, path);
    if (times.default_ms)
        explanation_add(explanation, TIME_TITLE, NO_LINK,
                        "Work that sets no time limit gets one of %s.",
                        duration_format(times.default_ms).text);
    if (times.max_ms)
        explanation_add(explanation, TIME_TITLE, NO_LINK, "A time limit above %s is rejected.",
                        duration_format(times.max_ms).text);
    if (times.min_run_ms)
        explanation_add(explanation, TIME_TITLE, NO_LINK,
                        "Its pods are not preempted until they have run for %s.",
                        duration_format(times.min_run_ms).text);
}
