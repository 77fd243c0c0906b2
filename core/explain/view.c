#include "core/view.h"

#include "core/pending/state.h"
#include "core/quota/cohort.h"
#include "core/quota/queue_times.h"

static struct queue_view view_of(const struct queue *queue)
{
    const char *dot = strrchr(queue->spec.path, '.');
    return (struct queue_view){
        .spec = &queue->spec,
        .name = dot ? dot + 1 : queue->spec.path,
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

static void visit_subtree(const struct queue *queue, bool only_configured, queue_visitor *visit,
                          void *context)
{
    struct queue_view view = view_of(queue);
    visit(&view, context);
    ORDERED_EACH (child, &queue->children, struct queue, sibling) {
        if (!only_configured || child->origin == QUEUE_CONFIGURED)
            visit_subtree(child, only_configured, visit, context);
    }
}

void core_visit_queues(const struct core *core, queue_visitor *visit, void *context)
{
    visit_subtree(core->queues.root, false, visit, context);
}

void core_visit_configured_queues(const struct core *core, queue_visitor *visit, void *context)
{
    visit_subtree(core->queues.root, true, visit, context);
}

struct queue_times core_queue_times(const struct core *core, const char *path)
{
    return queue_times_at(&core->queues, core->policy, path);
}

bool core_has_waiters(const struct core *core)
{
    return core->eclasses.count || core->incoming.count;
}

atom_t core_group_charged(const struct core *core, const char *path, const atoms_t *groups)
{
    return account_group_of(map_get(&core->queues.by_path, path), groups);
}

const struct quota *core_limit_of(const struct core *core, const char *path, const char *name,
                                  bool is_group)
{
    const struct queue *queue = map_get(&core->queues.by_path, path);
    const struct limit *limit =
        queue ? account_limit_of(queue, is_group ? ACCOUNT_GROUP : ACCOUNT_USER, name) : NULL;
    return limit ? &limit->quota : NULL;
}

static struct node_view view_of_node(const struct node *node)
{
    return (struct node_view){node->name, &node->spec, &node->used,
                              node->footprints.count - node->reservation_count,
                              node->reservation_count};
}

bool core_find_node(const struct core *core, const char *name, struct node_view *view)
{
    const struct node *node = nodes_find(&core->nodes, name);
    if (node)
        *view = view_of_node(node);
    return node != NULL;
}

size_t core_node_count(const struct core *core)
{
    return core->nodes.sorted.count;
}

struct node_view core_node_at(const struct core *core, size_t index)
{
    return view_of_node(core->nodes.sorted.items[index]);
}

const resources_t *core_capacity(const struct core *core)
{
    return &core->nodes.capacity;
}

const labels_t *core_node_labels(const struct core *core, const char *name)
{
    return nodes_labels(&core->nodes, name);
}

bool core_node_is_unreachable(const struct core *core, const char *name)
{
    const struct node *node = nodes_find(&core->nodes, name);
    return node && node->spec.is_unreachable;
}
