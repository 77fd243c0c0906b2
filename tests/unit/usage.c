/* The bounds of the usage history and of its record. */
#include <math.h>

#include "base/doc/json.h"
#include "shim/usage/meters.h"
#include "shim/usage/record.h"
#include "tests/unit/unit.h"

#define START_MS (20000 * DAY_MS)

static struct usage_cell sum_of(const struct usage_history *history, const char *user)
{
    struct usage_cell sum = {0};
    MAP_EACH (series, &history->series, struct usage_series) {
        VEC_EACH (cell, &series->cells) {
            if (!user || text_equal(user, series->key.of[BY_USER]))
                usage_cell_add(&sum, cell);
        }
    }
    return sum;
}

static bool has_hours(const struct usage_history *history, const char *user, double hours)
{
    SCOPED(usage_cell_clear) struct usage_cell sum = sum_of(history, user);
    return sum.hours.count == 1 && fabs(sum.hours.items->value / hours - 1) < 1e-8;
}

static void add_hour(struct usage_history *history, int64_t hour, const char *name, double cpu)
{
    SCOPED(usage_cell_clear) struct usage_cell cell = {.started = 1};
    totals_add_one(&cell.hours, "cpu", cpu);
    history->end_ms = START_MS + (hour + 1) * HOUR_MS;
    usage_history_add(history, (struct period){history->end_ms - HOUR_MS, history->end_ms},
                      &(struct usage_key){{name, name, name}}, &cell);
}

static void ever_new_names_cost_detail_but_no_total(void)
{
    enum { HOURS = 30 * 24, NEWCOMER_AT = HOURS - 5 };
    const struct usage_bounds bounds = {20, 60, 200};
    SCOPED(usage_history_clear) struct usage_history history = {START_MS};
    for (int64_t hour = 0; hour < HOURS; hour++) {
        SCOPED_TEXT char *name = xasprintf("passer-%lld", (long long)hour);
        add_hour(&history, hour, name, 1);
        add_hour(&history, hour, "steady", 2);
        if (hour >= NEWCOMER_AT)
            add_hour(&history, hour, "newcomer", 0.5);
        usage_history_trim(&history, bounds);
    }
    size_t cells = 0;
    MAP_EACH (series, &history.series, struct usage_series)
        cells += series->cells.count;
    CHECK(history.series.count == bounds.series && cells <= bounds.cells);
    CHECK(history.periods.count <= bounds.periods);
    CHECK(has_hours(&history, NULL, 3 * HOURS + 2.5));
    CHECK(has_hours(&history, "steady", 2 * HOURS));
    CHECK(has_hours(&history, "newcomer", 2.5));
    VEC_EACH (period, &history.periods) {
        bool is_in_a_day = period->start_ms / DAY_MS == (period->end_ms - 1) / DAY_MS;
        CHECK(is_in_a_day || (period->start_ms % DAY_MS == 0 && period->end_ms % DAY_MS == 0));
    }
    CHECK(history.periods.items[history.periods.count - 3].start_ms ==
          history.end_ms - 3 * HOUR_MS);
}

static void long_names_cannot_overfill_the_record(void)
{
    enum { SERIES = 1000 };
    SCOPED(usage_history_clear) struct usage_history history = {START_MS}, read = {0};
    struct core *core = core_new();
    for (int i = 0; i < SERIES; i++) {
        char name[2000] = "";
        memset(name, '"', sizeof name - 1);
        SCOPED_TEXT char *own = xasprintf("%d%s", i, name);
        add_hour(&history, 0, own, 1);
        SCOPED(totals_clear) totals_t average = {0};
        totals_add_one(&average, "cpu", 1);
        core_restore_past_usage(core, &(struct past_usage_view){own, NULL, &average, 1});
    }
    SCOPED_TREE struct tree *record = usage_record_write(&history, core);
    SCOPED_BUFFER struct buffer text = {0};
    json_write(record, &text);
    CHECK(text.size <= USAGE_RECORD_SIZE_MAX && text.size > USAGE_RECORD_SIZE_MAX / 2);
    CHECK(usage_record_read(record, history.end_ms, &read, core, &(struct error){0}));
    CHECK(has_hours(&read, NULL, SERIES));
    core_free(core);
}

static void what_is_too_old_is_forgotten(void)
{
    SCOPED(meters_clear) struct usage_meters meters = {{START_MS, START_MS}};
    SCOPED(resources_clear) resources_t capacity = {0}, charge = {0};
    resources_set(&capacity, "cpu", AMOUNT_ONE);
    resources_set(&charge, "cpu", AMOUNT_ONE);
    resources_set(&charge, "example.com/made-up", AMOUNT_ONE);
    meters_start(&meters, &(struct usage_key){0}, &charge, &capacity, START_MS);
    meters_collect(&meters, START_MS + 36500 * DAY_MS);
    int64_t kept_ms = meters.history.end_ms - meters.history.start_ms;
    CHECK(kept_ms >= USAGE_KEPT_MS && kept_ms <= USAGE_KEPT_MS + DAY_MS);
    CHECK(has_hours(&meters.history, NULL, (double)kept_ms / HOUR_MS));
}

CU_TestInfo usage_tests[] = {
    TEST(ever_new_names_cost_detail_but_no_total),
    TEST(long_names_cannot_overfill_the_record),
    TEST(what_is_too_old_is_forgotten),
    CU_TEST_INFO_NULL,
};
