/* core/model/time_limit.h: how long work may run. The shim enforces it, so plans may rely on it. */
#pragma once

#include "base/timers.h"

/* All zeros is no limit. Work that has both is stopped at whichever comes first. */
struct time_limit {
    int64_t run_ms;      /* Of work that waits: how long it may run once it starts; or 0. */
    int64_t stops_at_ms; /* When it is told to stop, if its time already counts; or 0. */
    int64_t grace_ms;    /* How long it may keep its room after that. */
};

/* When work that starts at `start_ms` is told to stop, or NEVER. */
static inline int64_t time_limit_stop_ms(const struct time_limit *limit, int64_t start_ms)
{
    int64_t stop_ms = limit->run_ms ? start_ms + limit->run_ms : NEVER;
    return limit->stops_at_ms ? MIN(stop_ms, limit->stops_at_ms) : stop_ms;
}

/* When its room is free at the latest, or NEVER. */
static inline int64_t time_limit_end_ms(const struct time_limit *limit, int64_t start_ms)
{
    int64_t stop_ms = time_limit_stop_ms(limit, start_ms);
    return stop_ms == NEVER ? NEVER : stop_ms + limit->grace_ms;
}

/* Starts the count. After this, the start that the functions above are given does not matter. */
static inline void time_limit_start(struct time_limit *limit, int64_t now_ms)
{
    if (limit->run_ms)
        *limit = (struct time_limit){0, time_limit_stop_ms(limit, now_ms), limit->grace_ms};
}

static inline bool time_limit_equal(const struct time_limit *a, const struct time_limit *b)
{
    return a->run_ms == b->run_ms && a->stops_at_ms == b->stops_at_ms && a->grace_ms == b->grace_ms;
}
