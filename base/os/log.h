/* base/os/log.h: writes log lines to standard error, with control characters escaped. */
#pragma once

#include "base/doc/faults.h"

enum log_level { LOG_INFO, LOG_WARNING, LOG_ERROR, LOG_NOTHING };

/* Makes lines start with the time, as a server's should, instead of with "monoq:". */
void log_use_timestamps(void);
/* Makes every line a JSON object with `time`, `level` and `message`. */
void log_use_json(void);
/* Returns false if the name is none of info, warning and error. */
bool log_level_parse(const char *name, enum log_level *level);
/* Appends the line that log_say would write, for a caller that must prepare it in advance. */
void log_compose(struct buffer *line, enum log_level level, const char *text);
/* Lines below this level are dropped. Returns the level that was set before. */
enum log_level log_set_least(enum log_level level);
void log_say(enum log_level level, const char *format, ...) PRINTF(2, 3);
/* Use this for messages that a peer can cause repeatedly. A server logs at most ten of them in ten
 * seconds, and counts the rest. */
void log_limited(enum log_level level, const char *format, ...) PRINTF(2, 3);
void log_faults(const struct faults *faults);
