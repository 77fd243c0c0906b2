#include "base/timers.h"

static bool due_before(const struct ordered_link *a, const struct ordered_link *b)
{
    return CONTAINER_OF(a, struct timer, link)->at_ms < CONTAINER_OF(b, struct timer, link)->at_ms;
}

void timer_set(struct timers *timers, struct timer *timer, int64_t at_ms, timer_fire *fire)
{
    timer_cancel(timers, timer);
    timer->at_ms = at_ms;
    timer->fire = fire;
    ordered_insert(&timers->pending, &timer->link, due_before);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
    ordered_remove(&timers->pending, &timer->link);
}

bool timer_is_set(const struct timer *timer)
{
    return ordered_linked(&timer->link);
}

int64_t timers_next_ms(const struct timers *timers)
{
    const struct timer *first = ORDERED_FIRST(&timers->pending, struct timer, link);
    return first ? first->at_ms : NEVER;
}

void timers_fire(struct timers *timers, int64_t now_ms, void *context)
{
    for (struct timer *timer;
         (timer = ORDERED_FIRST(&timers->pending, struct timer, link)) && timer->at_ms <= now_ms;) {
        timer_cancel(timers, timer);
        timer->fire(timer, context);
    }
}

int64_t backoff_ms(unsigned earlier_failures, int64_t first_ms, int64_t most_ms)
{
    return MIN(first_ms << MIN(earlier_failures, 20), most_ms);
}
