#include "base/times.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/text.h"

#define DURATION_MAX_MS (HOUR_MS * 24 * 365 * 100)

static const struct unit {
    const char *text;
    double ms;
} units[] = {{"ns", 1e-6}, {"us", 1e-3}, {"µs", 1e-3}, {"ms", 1},
             {"s", 1e3},   {"m", 6e4},   {"h", 36e5}};

static const char *read_span(const char *at, double *total_ms)
{
    char *end = NULL;
    double number = strtod(at, &end);
    if (end == at || end != at + strspn(at, "0123456789."))
        return NULL;
    for (size_t i = 0; i < ARRAY_COUNT(units); i++) {
        if (text_starts(end, units[i].text)) {
            *total_ms += number * units[i].ms;
            return end + strlen(units[i].text);
        }
    }
    return NULL;
}

bool duration_parse(const char *text, int64_t *ms, struct error *err)
{
    double total_ms = 0;
    const char *at = text_equal(text, "0") ? "0s" : text;
    do {
        at = read_span(at, &total_ms);
    } while (at && *at);
    if (!at)
        return error_set(err, "\"%.64s\" is not a duration; write it like 90s, 5m or 1h30m", text);
    if (total_ms > (double)DURATION_MAX_MS)
        return error_set(err, "%.64s is over 100 years; use a shorter time", text);
    *ms = (int64_t)(total_ms * 1000) / 1000 + ((int64_t)(total_ms * 1000) % 1000 >= 500);
    return true;
}

bool duration_parse_days(const char *text, int64_t *ms, struct error *err)
{
    char *end = NULL;
    double days = strtod(text, &end);
    bool has_days = end != text && end == text + strspn(text, "0123456789.") && *end == 'd';
    SCOPED_TEXT char *in_hours = has_days ? xasprintf("%fh%s", days * 24, end + 1) : NULL;
    return duration_parse(has_days ? in_hours : text, ms, err) ||
           error_set(err, "\"%.64s\" is not a duration of up to 100 years; write it like 12h or 7d",
                     text);
}

bool timestamp_parse(const char *text, int64_t *ms)
{
    struct tm parts = {0}, zone = {0};
    const char *at = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    int64_t fraction_ms = 0;
    if (at && *at == '.') {
        for (int64_t scale = 100; isdigit((unsigned char)*++at); scale /= 10)
            fraction_ms += (*at - '0') * scale;
    }
    if (at)
        at = *at == 'Z' ? at + 1 : strptime(at, "%z", &zone);
    if (!at || *at)
        return false;
    *ms = (timegm(&parts) - zone.tm_gmtoff) * SECOND_MS + fraction_ms;
    return true;
}

struct time_text timestamp_format(int64_t ms)
{
    struct time_text result = {""};
    time_t seconds = ms / SECOND_MS;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    strftime(result.text, sizeof result.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return result;
}

struct time_text timestamp_format_micro(int64_t ms)
{
    struct time_text result = timestamp_format(ms);
    size_t zone = strlen(result.text) - 1;
    snprintf(result.text + zone, sizeof result.text - zone, ".%03d000Z", (int)(ms % SECOND_MS));
    return result;
}
