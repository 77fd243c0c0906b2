/* shim/decode/time_limit.h: reads how long a pod or a job says that it may run. */
#pragma once

#include "shim/decode/naming.h"

#define TIME_LIMIT MONOQ "time-limit"

/* It is compared as bytes. */
struct declared_limit {
    int64_t ms, kueue_ms; /* By monoq's annotation and by Kueue's label, or 0. */
    int64_t deadline_ms;  /* Its activeDeadlineSeconds, or 0. */
    atom_t fault;         /* Why one of them cannot be read, and what to write; or NULL. */
};

/* Reads the object in `reading`. A limit that cannot be read is also a warning. */
void declared_limit_read(const struct reading *reading, struct declared_limit *limit);
