#include "base/timers.h"

static struct alarm *alarm_at(const struct timers *timers, size_t position)
{
    return &timers->heap.items[position - 1];
}

static bool due_before(const struct alarm *a, const struct alarm *b)
{
    return a->at_ms != b->at_ms ? a->at_ms < b->at_ms : a->number < b->number;
}

static void put(struct timers *timers, size_t position, struct alarm alarm)
{
    *alarm_at(timers, position) = alarm;
    alarm.timer->position = position;
}

/* Fills a hole in the heap, moving it up or down to where the alarm belongs. */
static void settle(struct timers *timers, size_t hole, struct alarm alarm)
{
    for (; hole > 1 && due_before(&alarm, alarm_at(timers, hole / 2)); hole /= 2)
        put(timers, hole, *alarm_at(timers, hole / 2));
    for (size_t child; (child = 2 * hole) <= timers->heap.count; hole = child) {
        child += child < timers->heap.count &&
                 due_before(alarm_at(timers, child + 1), alarm_at(timers, child));
        if (!due_before(alarm_at(timers, child), &alarm))
            break;
        put(timers, hole, *alarm_at(timers, child));
    }
    put(timers, hole, alarm);
}

void timer_set(struct timers *timers, struct timer *timer, int64_t at_ms, timer_fire *fire)
{
    struct alarm alarm = {timer, fire, at_ms, ++timers->last_number};
    timer->at_ms = at_ms;
    if (!timer->position)
        VEC_PUSH(&timers->heap, alarm);
    settle(timers, timer->position ? timer->position : timers->heap.count, alarm);
}

void timer_cancel(struct timers *timers, struct timer *timer)
{
    if (!timer->position)
        return;
    struct alarm last = *alarm_at(timers, timers->heap.count--);
    if (last.timer != timer)
        settle(timers, timer->position, last);
    timer->position = 0;
}

bool timer_is_set(const struct timer *timer)
{
    return timer->position != 0;
}

int64_t timers_next_ms(const struct timers *timers)
{
    return timers->heap.count ? alarm_at(timers, 1)->at_ms : NEVER;
}

void timers_fire(struct timers *timers, int64_t now_ms, void *context)
{
    while (timers->heap.count && timers_next_ms(timers) <= now_ms) {
        struct alarm due = *alarm_at(timers, 1);
        timer_cancel(timers, due.timer);
        due.fire(due.timer, context);
    }
}

void timers_clear(struct timers *timers)
{
    VEC_CLEAR(&timers->heap);
}

int64_t backoff_ms(unsigned earlier_failures, int64_t first_ms, int64_t most_ms)
{
    return MIN(first_ms << MIN(earlier_failures, 20), most_ms);
}
