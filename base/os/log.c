#include "base/os/log.h"

#include <stdio.h>

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/times.h"

enum { BURST_LINES = 10, BURST_MS = 10000 };

static const char *const levels[] = {"info", "warning", "error"};

static bool timestamps, as_json;
static enum log_level least_level;
static int64_t burst_start_ms;
static size_t burst_lines;

void log_use_timestamps(void)
{
    timestamps = true;
}

enum log_level log_set_least(enum log_level level)
{
    enum log_level old = least_level;
    least_level = level;
    return old;
}

void log_use_json(void)
{
    as_json = timestamps = true;
}

bool log_level_parse(const char *name, enum log_level *level)
{
    for (*level = LOG_INFO; *level <= LOG_ERROR; (*level)++) {
        if (text_equal(levels[*level], name))
            return true;
    }
    return false;
}

void log_compose(struct buffer *line, enum log_level level, const char *text)
{
    if (as_json) {
        SCOPED_TREE struct tree *object = tree_add_map(NULL, NULL);
        SCOPED_BUFFER struct buffer message = {0};
        buffer_add_printable(&message, text);
        tree_add_text(object, "time", timestamp_format(clock_now_ms()).text);
        tree_add_text(object, "level", levels[level]);
        tree_add_text(object, "message", buffer_text(&message));
        json_write(object, line);
    } else {
        if (timestamps)
            buffer_printf(line, "%s %s: ", timestamp_format(clock_now_ms()).text, levels[level]);
        buffer_add_printable(line, text);
    }
    buffer_add(line, "\n");
}

static void put_line(const char *command_prefix, enum log_level level, const char *text)
{
    if (level < least_level)
        return;
    SCOPED_BUFFER struct buffer line = {0};
    buffer_add(&line, timestamps ? "" : command_prefix);
    log_compose(&line, level, text);
    fputs(line.data, stderr);
}

static void PRINTF(2, 0) say(enum log_level level, const char *format, va_list args)
{
    SCOPED_TEXT char *text = xvasprintf(format, args);
    put_line(level == LOG_WARNING ? "monoq: warning: " : "monoq: ", level, text);
}

void log_say(enum log_level level, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    say(level, format, args);
    va_end(args);
}

void log_limited(enum log_level level, const char *format, ...)
{
    if (timestamps && clock_now_ms() - burst_start_ms >= BURST_MS) {
        if (burst_lines > BURST_LINES)
            log_say(LOG_WARNING, "%zu more lines were left out", burst_lines - BURST_LINES);
        burst_start_ms = clock_now_ms();
        burst_lines = 0;
    }
    if (timestamps && ++burst_lines > BURST_LINES)
        return;
    va_list args;
    va_start(args, format);
    say(level, format, args);
    va_end(args);
}

void log_faults(const struct faults *faults)
{
    VEC_EACH (each, &faults->kept)
        put_line("", each->is_warning ? LOG_WARNING : LOG_ERROR, each->text);
    if (faults->warnings > FAULTS_KEPT_MAX)
        log_say(LOG_INFO, "and %zu more warnings", faults->warnings - FAULTS_KEPT_MAX);
    if (faults->errors > FAULTS_KEPT_MAX)
        log_say(LOG_ERROR, "and %zu more errors", faults->errors - FAULTS_KEPT_MAX);
}
