/* shim/apps/countdown.h: starts, pauses and ends the time that work has left.
 *
 * A job's countdown runs while the job is admitted or has a pod on a node, so that its runs add up.
 * Any other runs from its first pod's Binding, and never pauses.
 *
 * Others plan with its stop, so that moves later only if nobody counts on it. A shorter limit of
 * the work's own applies at once. A shorter one of its queue's counts from the moment that it is
 * set, so a new configuration stops nothing without notice. */
#pragma once

#include "shim/store/application.h"

static inline bool time_terms_are_set(const struct time_terms *terms)
{
    return terms->own_ms || terms->deadline_ms || terms->queue_ms;
}

/* `countdown` may be NULL in these three. */
static inline bool countdown_has_started(const struct countdown *countdown)
{
    return countdown && countdown->state.since_ms;
}

static inline bool countdown_is_over(const struct countdown *countdown)
{
    return countdown && countdown->state.is_over;
}

/* What the core may rely on, without the grace period. */
struct time_limit countdown_limit(const struct countdown *countdown);

/* A countdown is freed by the first review that finds it with no job and no member. */
struct countdown *countdown_new(struct shim *shim);
/* Has it reviewed in this step or the next. NULL is allowed. */
void countdown_touch(struct shim *shim, struct countdown *countdown);
/* Moves the pod to another countdown or, with NULL, to none; or notes what has changed in it. */
void countdown_join(struct shim *shim, struct countdown_member *member, struct countdown *countdown,
                    const struct time_terms *terms);
/* Takes what an earlier leader has recorded, if that is less time than the countdown knows of. */
void countdown_restore(struct shim *shim, struct countdown *countdown,
                       const struct time_record *record);
/* Starts it, pauses it or moves its stop, and touches those whom that concerns. */
void countdown_update(struct shim *shim, struct countdown *countdown);
/* Updates the countdowns that were touched, warns of those that are nearly over, and ends those
 * that are. Call it once the pods have joined, and before they are applied. */
void countdowns_review(struct shim *shim);
/* Gives more time to the work that asks for it, if nobody counts on its stop. `promised_ms` is
 * the latest start that any waiter can expect. */
void countdowns_extend(struct shim *shim, int64_t promised_ms);

/* Returns the job's countdown, which is made if it has none. */
struct countdown *job_countdown(struct shim *shim, struct job *job);
/* Such as "its time limit of 2h". The caller frees it. */
char *countdown_describe(const struct countdown *countdown);
/* Has the writes compared with what the object needs. */
void time_writes_queue(struct shim *shim, struct time_writes *writes);
void time_writes_end(struct shim *shim, struct time_writes *writes);
