#include "tests/sim/violation.h"

#include <stdio.h>
#include <unistd.h>

#include "sim/sim.h"

static int64_t time_ms = SIM_EPOCH_MS;
static struct {
    void (*hook)(void *context);
    void *context;
} last_words;

void violation_set_time(int64_t now_ms)
{
    time_ms = now_ms;
}

void violation_set_hook(void (*hook)(void *context), void *context)
{
    last_words.hook = hook;
    last_words.context = context;
}

void violation(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = xvasprintf(format, args);
    va_end(args);
    if (last_words.hook)
        last_words.hook(last_words.context);
    fflush(stdout);
    fprintf(stderr, "violation at %.3f s: %s\n", (double)(time_ms - SIM_EPOCH_MS) / 1000, text);
    _exit(1);
}

void skip(const char *what_and_why)
{
    fprintf(stderr, "skipped: %s\n", what_and_why);
}
