#include "shim/config/removed_queues.h"

#include "base/os/log.h"
#include "shim/apps/application.h"
#include "shim/config/queue_record.h"

static bool is_draining(const struct shim *shim, const char *path)
{
    struct queue_view view;
    return core_find_queue(shim->core, path, &view) && view.origin == QUEUE_DRAINING;
}

/* A rule may create a queue again once the removed one of that name is gone, so rejected
 * applications get another try. */
static void release_empty(struct timer *timer UNUSED, void *context)
{
    struct shim *shim = context;
    VEC_EACH (path, &shim->removed_queues.paths)
        IN_CORE(shim, core_release_draining(shim->core, *path));
    shim->policy_version++;
    applications_touch_all(shim);
}

void removed_queues_restore(struct shim *shim)
{
    SCOPED_TREE struct tree *record = checkpoint_read(shim, CHECKPOINT_QUEUES, CHECKPOINT_KEY);
    SCOPED(core_policy_clear) struct core_policy removed = {0};
    TREE_EACH (entry, tree_get(record, "queues")) {
        SCOPED(faults_clear) struct faults faults = {0};
        struct queue_spec spec = {0};
        queue_record_read(&faults, entry, &spec);
        if (faults.errors)
            log_limited(LOG_WARNING,
                        "the stored limits of a queue are damaged, and are ignored: %s",
                        faults_first_error(&faults));
        if (faults.errors || core_find_queue(shim->core, spec.path, &(struct queue_view){0}))
            queue_spec_clear(&spec);
        else
            VEC_PUSH(&removed.queues, spec);
    }
    if (!removed.queues.count)
        return;
    IN_CORE(shim, core_restore_draining(shim->core, removed.queues.items, removed.queues.count));
    timer_set(&shim->timers, &shim->removed_queues.timer, shim->now_ms, release_empty);
}

struct storing {
    struct tree *list;
    atoms_t *removed;
};

static void store_queue(const struct queue_view *queue, void *context)
{
    struct storing *storing = context;
    if (queue->origin == QUEUE_DRAINING)
        atoms_add(storing->removed, queue->spec->path);
    if (queue->depth && (queue->origin == QUEUE_CONFIGURED || queue->origin == QUEUE_DRAINING))
        queue_record_write(queue->spec, tree_add_map(storing->list, NULL));
}

void removed_queues_store(struct shim *shim)
{
    SCOPED_TREE struct tree *record = checkpoint_new_record();
    struct storing storing = {tree_add_list(record, "queues"), &shim->removed_queues.paths};
    atoms_clear(storing.removed);
    core_visit_queues(shim->core, store_queue, &storing);
    checkpoint_write(shim, CHECKPOINT_QUEUES, CHECKPOINT_KEY, record, NULL);
}

void removed_queues_review(struct shim *shim)
{
    VEC_EACH (path, &shim->removed_queues.paths) {
        if (!is_draining(shim, *path)) {
            removed_queues_store(shim);
            return;
        }
    }
}
