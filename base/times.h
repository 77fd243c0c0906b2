/* base/times.h: durations and timestamps as text. Nothing here reads a clock. */
#pragma once

#include "base/duration.h"
#include "base/error.h"

/* Parses Go's syntax (90s, 1h30m, 1.5h). The duration must be from 0 to 100 years. */
bool duration_parse(const char *text, int64_t *ms, struct error *err);
/* The same, but it may begin with days, as in 7d or 1d12h. */
bool duration_parse_days(const char *text, int64_t *ms, struct error *err);
/* Parses RFC 3339 into milliseconds since 1970. */
bool timestamp_parse(const char *text, int64_t *ms);

struct time_text timestamp_format(int64_t ms);
/* Formats with the six decimals that an Event's time must have. */
struct time_text timestamp_format_micro(int64_t ms);
