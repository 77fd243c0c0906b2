#include "web/time_fields.h"

#include "base/text.h"
#include "base/times.h"
#include "shim/report/workload_kind.h"

static void add_seconds(struct tree *row, const char *key, int64_t ms)
{
    tree_add_int(row, key, (MAX(ms, 0) + SECOND_MS - 1) / SECOND_MS);
}

static void add_awaited(const struct time_view *view, struct tree *row)
{
    struct tree *list = tree_add_list(row, "waits_for");
    for (size_t i = 0; i < view->awaited_listed; i++) {
        const struct awaited_view *each = &view->awaited[i];
        SCOPED_TEXT char *kind =
            each->kind == KIND_POD ? xstrdup("pod") : workload_kind_spell(each->kind);
        struct tree *link = tree_add_map(list, NULL);
        tree_add_text(link, "kind", kind);
        tree_add_text(link, "namespace", each->namespace);
        tree_add_text(link, "name", each->name);
    }
    tree_add_int(row, "waits_for_others", (int64_t)view->awaited_others);
}

void time_fields_write(const struct site *site, struct time_view view, struct tree *row)
{
    static const char *const outlooks[] = {[START_KNOWN] = "known",
                                           [START_AFTER_UNLIMITED] = "after_unlimited",
                                           [START_NOT_BY_WAITING] = "not_by_waiting",
                                           [START_TOO_FAR] = "too_far",
                                           [START_NOT_ASKED] = "too_far"};
    if (view.limit_ms)
        add_seconds(row, "time_limit_s", view.limit_ms);
    if (view.stops_at_ms) {
        site_add_time(site, row, "stops_at_s", view.stops_at_ms);
        add_seconds(row, "time_left_s", view.stops_at_ms - site_now_ms(site));
    }
    if (!view.is_in_line)
        return;
    tree_add_text(row, "start_outlook", outlooks[view.outlook]);
    if (view.start_ms) {
        site_add_time(site, row, "expected_start_s", view.start_ms);
        add_seconds(row, "expected_wait_s", view.start_ms - site_now_ms(site));
    }
    add_awaited(&view, row);
}
