#include "base/duration.h"

#include <stdio.h>

struct time_text duration_format(int64_t ms)
{
    struct time_text result = {""};
    char *at = result.text, *end = at + sizeof result.text;
    if (ms >= HOUR_MS)
        at += snprintf(at, (size_t)(end - at), "%lldh", (long long)(ms / HOUR_MS));
    if (ms % HOUR_MS >= MINUTE_MS || (ms >= HOUR_MS && ms % MINUTE_MS))
        at += snprintf(at, (size_t)(end - at), "%dm", (int)(ms % HOUR_MS / MINUTE_MS));
    if (ms % MINUTE_MS || !ms)
        snprintf(at, (size_t)(end - at), "%gs", (double)(ms % MINUTE_MS) / SECOND_MS);
    return result;
}
