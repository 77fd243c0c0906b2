/* base/timers.h: things to do later, on whatever clock the owner keeps. Timers that are due
 * together fire in the order in which they were set. */
#pragma once

#include "base/vec.h"

#define NEVER INT64_MAX

struct timer;
typedef void timer_fire(struct timer *timer, void *context);

/* A timer is kept small, since each pod has several and few are ever set. */
struct timer {
    int64_t at_ms;
    size_t position; /* The position in the heap, from 1, or 0 while the timer is not set. */
};

struct alarm {
    struct timer *timer;
    timer_fire *fire;
    int64_t at_ms;
    uint64_t number;
};

struct timers {
    VEC(struct alarm) heap;
    uint64_t last_number;
};

/* Moves the timer if it is already set. */
void timer_set(struct timers *timers, struct timer *timer, int64_t at_ms, timer_fire *fire);
void timer_cancel(struct timers *timers, struct timer *timer);
bool timer_is_set(const struct timer *timer);
/* Returns when the first timer is due, or NEVER. */
int64_t timers_next_ms(const struct timers *timers);
void timers_fire(struct timers *timers, int64_t now_ms, void *context);
void timers_clear(struct timers *timers);

/* Returns `first_ms`, doubled for each earlier failure, up to `most_ms`. */
int64_t backoff_ms(unsigned earlier_failures, int64_t first_ms, int64_t most_ms);
