#include "base/os/clock.h"

#include <time.h>

static int64_t read_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

int64_t clock_now_ms(void)
{
    static int64_t offset_ns;
    if (!offset_ns)
        offset_ns = read_ns(CLOCK_REALTIME) - read_ns(CLOCK_BOOTTIME);
    return (offset_ns + read_ns(CLOCK_BOOTTIME)) / 1000000;
}

int64_t clock_cpu_ns(void)
{
    return read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

int64_t clock_monotonic_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}
