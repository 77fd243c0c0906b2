#include "core/draining.h"

#include "core/pending/state.h"
#include "core/quota/cohort.h"

void core_restore_draining(struct core *core, const struct queue_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        queue_define(&core->queues, &specs[i], QUEUE_DRAINING);
    cohorts_update(core->queues.root);
}

void core_release_draining(struct core *core, const char *path)
{
    struct queue *queue = map_get(&core->queues.by_path, path);
    if (queue)
        queue_release(&core->queues, queue);
}
