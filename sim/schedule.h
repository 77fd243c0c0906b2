/* sim/schedule.h: a CronJob's schedule, in the syntax that Kubernetes takes. All times are UTC. */
#pragma once

#include "base/error.h"

struct schedule {
    uint64_t minutes, hours, days, months, weekdays; /* A bit for each value that matches. */
    bool either_day;  /* Both days and weekdays are restricted, and one match is enough. */
    int64_t every_ms; /* If this is set, it is all that counts. */
};

/* Parses five fields, a name such as @daily, or @every and a duration. */
bool schedule_parse(const char *text, struct schedule *schedule, struct error *err);
/* Returns the first time after `after_ms` that matches, or NEVER. */
int64_t schedule_next_ms(const struct schedule *schedule, int64_t after_ms);
