/* base/duration.h: a length of time as text. Unlike base/times.h, the core may use it. */
#pragma once

#include <stdint.h>

#define SECOND_MS INT64_C(1000)
#define MINUTE_MS (60 * SECOND_MS)
#define HOUR_MS (60 * MINUTE_MS)
#define DAY_MS (24 * HOUR_MS)

struct time_text {
    char text[48];
};

/* Such as "1m30s". Hours with seconds get their minutes too, since 2h30s would be misread. */
struct time_text duration_format(int64_t ms);
