/* core/quota/queue_times.h: the time limits and the min_run_time that hold in a queue.
 *
 * Each is the nearest that is set: the queue's own, one above it, or the policy's. Only the max is
 * the lowest of them all, and the default never exceeds it. */
#pragma once

#include "core/quota/queue.h"

/* In the result, 0 is none. The queue need not exist yet. O(depth). */
struct queue_times queue_times_at(const struct queue_tree *tree, const struct core_policy *policy,
                                  const char *path);
struct queue_times queue_times_of(const struct queue *queue, const struct core_policy *policy);
