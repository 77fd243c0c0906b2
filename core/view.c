#include "core/view.h"

#include "core/cohort.h"
#include "core/state.h"

static struct queue_view view_of(const struct queue *queue)
{
    return (struct queue_view){
        .spec = &queue->spec,
        .name = queue_name(queue),
        .depth = queue->depth,
        .is_last_child = !ORDERED_NEXT(queue, struct queue, sibling),
        .has_children = queue->children.count > 0,
        .origin = queue->origin,
        .usage = &queue->account.usage,
        .ceiling = &queue->ceiling,
        .kept_below = &queue->account.idle_below,
        .borrowed_share = queue_is_in_cohort(queue) ? cohort_share(queue, queue, NULL, 0) : 0,
        .running_applications = (size_t)queue->account.running,
    };
}

bool core_find_queue(const struct core *core, const char *path, struct queue_view *view)
{
    const struct queue *queue = map_get(&core->queues.by_path, path);
    if (queue)
        *view = view_of(queue);
    return queue != NULL;
}

static void visit_subtree(const struct queue *queue,
                          void (*visit)(const struct queue_view *queue, void *context),
                          void *context)
{
    struct queue_view view = view_of(queue);
    visit(&view, context);
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        visit_subtree(child, visit, context);
}

void core_visit_queues(const struct core *core,
                       void (*visit)(const struct queue_view *queue, void *context), void *context)
{
    visit_subtree(core->queues.root, visit, context);
}

const resources_t *core_capacity(const struct core *core)
{
    return &core->fleet.capacity;
}

const resources_t *core_node_usage(const struct core *core, const char *name)
{
    const struct node *node = map_get(&core->fleet.by_name, name);
    return node && node->present ? &node->used : NULL;
}

const labels_t *core_node_labels(const struct core *core, const char *name)
{
    const struct node *node = map_get(&core->fleet.by_name, name);
    return node && node->present ? &node->spec.labels : NULL;
}

void core_visit_nodes(const struct core *core,
                      void (*visit)(atom_t name, const labels_t *labels, void *context),
                      void *context)
{
    VEC_EACH (node, &core->fleet.sorted)
        visit((*node)->name, &(*node)->spec.labels, context);
}
