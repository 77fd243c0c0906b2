#include "base/os/loop.h"

#include <poll.h>

#include "base/os/clock.h"
#include "base/times.h"
#include "base/vec.h"

struct interest {
    int fd;
    unsigned events;
    loop_handler *handler;
    void *context;
};

/* HTTP/2 keeps the descriptors to a handful, so poll does as well as epoll. */
struct loop {
    VEC(struct interest) interests;
    VEC(struct pollfd) polled;
    struct timers timers;
};

struct loop *loop_new(void)
{
    return xcalloc(1, sizeof(struct loop));
}

void loop_free(struct loop *loop)
{
    VEC_CLEAR(&loop->interests);
    VEC_CLEAR(&loop->polled);
    timers_clear(&loop->timers);
    free(loop);
}

static struct interest *find(const struct loop *loop, int fd)
{
    VEC_EACH (interest, &loop->interests) {
        if (interest->fd == fd)
            return interest;
    }
    return NULL;
}

void loop_watch(struct loop *loop, int fd, unsigned events, loop_handler *handler, void *context)
{
    loop_forget(loop, fd);
    VEC_PUSH(&loop->interests, {fd, events, handler, context});
}

void loop_forget(struct loop *loop, int fd)
{
    struct interest *interest = find(loop, fd);
    if (interest)
        VEC_ERASE(&loop->interests, interest);
}

void loop_after(struct loop *loop, struct timer *timer, int64_t delay_ms, timer_fire *fire)
{
    timer_set(&loop->timers, timer, clock_now_ms() + delay_ms, fire);
}

void loop_cancel(struct loop *loop, struct timer *timer)
{
    timer_cancel(&loop->timers, timer);
}

void loop_gather(int64_t ms)
{
    if (ms > 0)
        poll(NULL, 0, (int)ms);
}

void loop_turn(struct loop *loop, int64_t deadline_ms)
{
    loop->polled.count = 0;
    VEC_EACH (interest, &loop->interests) {
        int events = (interest->events & LOOP_READ ? POLLIN : 0) |
                     (interest->events & LOOP_WRITE ? POLLOUT : 0);
        VEC_PUSH(&loop->polled, {.fd = interest->fd, .events = (short)events});
    }
    int64_t timer_ms = timers_next_ms(&loop->timers);
    int64_t wait_ms = MIN(deadline_ms, timer_ms) - clock_now_ms();
    if (poll(loop->polled.items, loop->polled.count, (int)MIN(MAX(wait_ms, 0), HOUR_MS)) > 0) {
        VEC_EACH (polled, &loop->polled) {
            /* Look the descriptor up again, since an earlier handler may have removed it. */
            const struct interest *interest = polled->revents ? find(loop, polled->fd) : NULL;
            unsigned events = (polled->revents & ~POLLOUT ? LOOP_READ : 0) |
                              (polled->revents & POLLOUT ? LOOP_WRITE : 0);
            if (interest)
                interest->handler(interest->fd, events, interest->context);
        }
    }
    timers_fire(&loop->timers, clock_now_ms(), NULL);
}
