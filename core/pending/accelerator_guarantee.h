/* core/pending/accelerator_guarantee.h: a guarantee of CPU or memory gives no right to
 * accelerators.
 *
 * Otherwise two queues would evict each other's GPU jobs in turn, as their use of CPU rises and
 * falls around their guarantees. So between work of two queues that wants the same accelerator,
 * a guarantee counts only if it is of more than CPU and memory. */
#pragma once

#include "core/quota/queue.h"

struct core;

struct accelerator_guarantee {
    atom_t name;  /* The accelerator. NULL if there is none, or the queue has other rules. */
    size_t depth; /* Of the lowest queue on the way up that is guaranteed it, or 0. */
};

/* For work of the queue that is charged this. */
struct accelerator_guarantee accelerator_guarantee_of(const struct core *core,
                                                      const struct queue *queue,
                                                      const resources_t *charge);
/* That `depth`, for a charge that has an accelerator. */
size_t accelerator_guarantee_depth(const struct queue *queue, const resources_t *charge);

/* Whether the other work wants the accelerator too, and ours has no guarantee of it against that.
 * Their queues branch off at `depth`. */
static inline bool accelerator_is_borrowed(struct accelerator_guarantee ours, size_t depth,
                                           const resources_t *theirs)
{
    return ours.name && ours.depth < depth && resources_get(theirs, ours.name) > 0;
}
