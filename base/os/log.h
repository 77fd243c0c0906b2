/* base/os/log.h: lines on standard error. Control characters are spelt out. */
#pragma once

#include "base/doc/faults.h"

enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR };

/* A server's lines start with the time; a command's start with "monoq:". */
void log_use_timestamps(void);
/* Every line is then an object with `time`, `level` and `message`. */
void log_use_json(void);
/* False if it is none of info, warning and error. */
bool log_level_parse(const char *name, enum log_level *level);
/* Appends the line that would be written, for a caller that cannot make it when the time comes. */
void log_compose(struct buffer *line, enum log_level level, const char *text);
/* Lines below this level are dropped. */
void log_set_least(enum log_level level);
void log_say(enum log_level level, const char *format, ...) PRINTF(2, 3);
/* For what a peer can repeat: a server says at most ten of these in ten seconds, then counts. */
void log_limited(enum log_level level, const char *format, ...) PRINTF(2, 3);
void log_faults(const struct faults *faults);
