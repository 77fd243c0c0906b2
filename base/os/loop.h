/* base/os/loop.h: the event loop, and the only place that sleeps. Its timers run on clock_now_ms.
 */
#pragma once

#include "base/timers.h"

enum { LOOP_READ = 1, LOOP_WRITE = 2 };

struct loop;
/* `events` is LOOP_READ, LOOP_WRITE or both; an error or hang-up counts as readable. */
typedef void loop_handler(int fd, unsigned events, void *context);

struct loop *loop_new(void);
void loop_free(struct loop *loop);
/* Replaces any earlier watch of `fd`. */
void loop_watch(struct loop *loop, int fd, unsigned events, loop_handler *handler, void *context);
void loop_forget(struct loop *loop, int fd);
/* `fire` gets no context. */
void loop_after(struct loop *loop, struct timer *timer, int64_t delay_ms, timer_fire *fire);
void loop_cancel(struct loop *loop, struct timer *timer);
/* Sleeps without watching anything, so that the next turn finds more to do at once. */
void loop_gather(int64_t ms);
/* Sleeps until something happens or `deadline_ms` comes, then runs what is due. */
void loop_turn(struct loop *loop, int64_t deadline_ms);
