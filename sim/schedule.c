#include "sim/schedule.h"

#include <time.h>

#include "base/k8s/field.h"
#include "base/text.h"
#include "base/timers.h"
#include "base/times.h"

#define DAY_MS (24 * HOUR_MS)

/* The 29th of February can be eight years away. */
enum { DAYS_AHEAD_MAX = 8 * 366, FIELD_COUNT = 5 };

static const struct field {
    const char *name;
    int64_t least, most;
    const char *const *words; /* The names of the values from `least` on, or NULL. */
} fields[FIELD_COUNT] = {
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of the month", 1, 31},
    {"month", 1, 12,
     WORDS("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")},
    {"day of the week", 0, 6, WORDS("sun", "mon", "tue", "wed", "thu", "fri", "sat")},
};

static bool parse_value(const struct field *field, const char *text, int64_t *value)
{
    int word = field->words ? words_find(field->words, text) : -1;
    *value = field->least + word;
    return word >= 0 ||
           (text_to_int(text, value) && *value >= field->least && *value <= field->most);
}

/* Parses one of `*`, `5` and `1-5`, with or without a step such as `/2`. */
static bool parse_range(const struct field *field, char *text, uint64_t *bits, bool *is_any)
{
    char *step_text = text, *last_text = strsep(&step_text, "/"),
         *first_text = strsep(&last_text, "-");
    int64_t first = field->least, last = field->most, step = 1;
    bool is_star = !last_text && words_find(WORDS("*", "?"), first_text) >= 0;
    if ((step_text && (!text_to_int(step_text, &step) || step < 1)) ||
        (!is_star && !parse_value(field, first_text, &first)) ||
        (last_text && !parse_value(field, last_text, &last)) || last < first)
        return false;
    if (!is_star && !last_text && !step_text)
        last = first;
    for (int64_t value = first; value <= last; value += MIN(step, 64))
        *bits |= UINT64_C(1) << value;
    *is_any |= is_star && step == 1;
    return true;
}

static const char *expand(const char *text)
{
    static const char *const names[][2] = {{"@yearly", "0 0 1 1 *"},  {"@annually", "0 0 1 1 *"},
                                           {"@monthly", "0 0 1 * *"}, {"@weekly", "0 0 * * 0"},
                                           {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
                                           {"@hourly", "0 * * * *"}};
    for (size_t i = 0; i < ARRAY_COUNT(names); i++) {
        if (text_equal(names[i][0], text))
            return names[i][1];
    }
    return text;
}

bool schedule_parse(const char *text, struct schedule *schedule, struct error *err)
{
    if (text_starts(text, "@every ")) {
        int64_t every_ms = 0;
        if (!duration_parse(text + strlen("@every "), &every_ms, err))
            return false;
        *schedule = (struct schedule){.every_ms = MAX(every_ms / SECOND_MS, 1) * SECOND_MS};
        return true;
    }
    SCOPED_TEXT char *copy = text_lower(xstrdup(expand(text)));
    uint64_t bits[FIELD_COUNT] = {0};
    bool is_any[FIELD_COUNT] = {0};
    char *rest = NULL, *list = strtok_r(copy, " \t\n", &rest);
    size_t count = 0;
    for (; list && count < FIELD_COUNT; count++, list = strtok_r(NULL, " \t\n", &rest)) {
        const struct field *field = &fields[count];
        for (char *range; (range = strsep(&list, ","));) {
            if (!parse_range(field, range, &bits[count], &is_any[count]))
                return error_set(err, "\"%.64s\" has a bad %s; use *, or values from %d to %d",
                                 text, field->name, (int)field->least, (int)field->most);
        }
    }
    if (list || count < FIELD_COUNT)
        return error_set(err, "\"%.64s\" does not have five fields; write it like 0 3 * * *", text);
    *schedule =
        (struct schedule){bits[0], bits[1], bits[2], bits[3], bits[4], !is_any[2] && !is_any[4]};
    return true;
}

static bool matches_day(const struct schedule *schedule, int64_t day_ms)
{
    time_t seconds = day_ms / SECOND_MS;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    bool day = schedule->days >> parts.tm_mday & 1,
         weekday = schedule->weekdays >> parts.tm_wday & 1;
    return schedule->months >> (parts.tm_mon + 1) & 1 &&
           (schedule->either_day ? day || weekday : day && weekday);
}

int64_t schedule_next_ms(const struct schedule *schedule, int64_t after_ms)
{
    if (schedule->every_ms)
        return after_ms + schedule->every_ms;
    int64_t day_ms = after_ms - after_ms % DAY_MS, minute = after_ms % DAY_MS / MINUTE_MS + 1;
    for (int days = 0; days < DAYS_AHEAD_MAX; days++, day_ms += DAY_MS, minute = 0) {
        for (bool matches = matches_day(schedule, day_ms); matches && minute < DAY_MS / MINUTE_MS;
             minute++) {
            if (schedule->hours >> minute / 60 & 1 && schedule->minutes >> minute % 60 & 1)
                return day_ms + minute * MINUTE_MS;
        }
    }
    return NEVER;
}
