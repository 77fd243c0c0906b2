/* shim/decode/time_record.h: the annotation in which the time that work has left outlasts a
 * restart.
 *
 * It has the uid of its job or pod, so a copy brings none. It is only ever read as an upper bound,
 * since the work's own limit and its queue's still apply. Later releases must keep reading it. */
#pragma once

#include "shim/decode/naming.h"

#define TIME_RECORD MONOQ "run-time"

struct time_record {
    int64_t used_ms;       /* By a job's earlier runs, which preemptions ended. */
    int64_t since_ms;      /* The start of the present run, or 0 between runs. */
    int64_t stops_at_ms;   /* Of the present run; NEVER if it has lost its limit. */
    int64_t gang_limit_ms; /* A gang's own limit, which outlasts the member that declared it. */
    bool is_over;          /* The work has reached its limit, and must never run again. */
};

/* Returns false if `text` is NULL, cannot be read or is another object's. */
bool time_record_parse(const char *text, const char *uid, struct time_record *record);
/* The caller frees it. */
char *time_record_format(const struct time_record *record, const char *uid);
