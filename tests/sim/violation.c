#include "tests/sim/violation.h"

#include <stdio.h>
#include <unistd.h>

#include "sim/sim.h"

static int64_t time_ms = SIM_EPOCH_MS;

void violation_set_time(int64_t now_ms)
{
    time_ms = now_ms;
}

void violation(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = xvasprintf(format, args);
    va_end(args);
    fflush(stdout);
    fprintf(stderr, "violation at %.3f s: %s\n", (double)(time_ms - SIM_EPOCH_MS) / 1000, text);
    _exit(1);
}
