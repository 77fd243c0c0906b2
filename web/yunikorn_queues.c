#include "base/text.h"
#include "base/times.h"
#include "web/queue_counts.h"
#include "web/yunikorn.h"

struct nesting {
    const char *top;
    bool nests;
    size_t top_depth;
    const resources_t *capacity;
    struct queue_count_table counts;
    VEC(struct tree *) open; /* The path from root down to the queue that was last written. */
};

static void write_traits(const struct queue_traits *traits, bool is_parent, struct tree *json)
{
    tree_add_text(json, "sortingPolicy",
                  is_parent || traits->order == ORDER_FAIR ? "fair" : "fifo");
    tree_add_bool(json, "prioritySorting", !traits->priority_last);
    tree_add_bool(json, "preemptionEnabled", !traits->preemption.exempt);
    tree_add_bool(json, "isPreemptionFence", traits->preemption.fence);
    tree_add_text(json, "preemptionDelay", duration_format(traits->preemption.delay_ms).text);
    tree_add_bool(json, "isPriorityFence", traits->priority_fence);
    tree_add_int(json, "priorityOffset", traits->priority_offset);
}

static void add_delay(struct tree *properties, const char *key, int64_t ms)
{
    if (ms)
        tree_add_text(properties, key, duration_format(ms).text);
}

/* Writes the settings in force as queues.yaml would say them, whichever dialect or ancestor they
 * came from. */
static void write_properties(const struct queue_traits *traits, bool is_parent, struct tree *json)
{
    const struct preemption *preemption = &traits->preemption;
    const char *fencing = preemption->fence ? "fence" : "default";
    SCOPED_TEXT char *offset = xasprintf("%d", traits->priority_offset);
    struct tree *properties = tree_add_map(json, "properties");
    if (!is_parent)
        tree_add_text(properties, "application.sort.policy",
                      traits->order == ORDER_FAIR ? "fair" : "fifo");
    tree_add_text(properties, "application.sort.priority",
                  traits->priority_last ? "disabled" : "enabled");
    tree_add_text(properties, "priority.policy", traits->priority_fence ? "fence" : "default");
    tree_add_text(properties, "priority.offset", offset);
    tree_add_text(properties, "preemption.policy", preemption->exempt ? "disabled" : fencing);
    add_delay(properties, "preemption.delay", preemption->delay_ms);
    add_delay(properties, "quota.preemption.delay", preemption->trim_delay_ms);
    add_delay(properties, "monoq.dev/prefer-wait", traits->prefer_wait_ms);
}

static void write_amounts(const struct nesting *nesting, const struct queue_view *queue,
                          struct tree *json)
{
    const struct quota *quota = &queue->spec->quota;
    const struct queue_counts *counts = queue_counts_of(&nesting->counts, queue->spec->path);
    const resources_t *max = queue->depth ? &quota->max : nesting->capacity;
    SCOPED(resources_clear) resources_t headroom = {0};
    resources_copy(&headroom, max);
    VEC_EACH (entry, &headroom)
        entry->amount -= resources_get(queue->usage, entry->name);
    yunikorn_add_resources(json, "pendingResource", &counts->pending);
    yunikorn_add_resources(json, "maxResource", max);
    yunikorn_add_resources(json, "guaranteedResource", &quota->guaranteed);
    yunikorn_add_resources(json, "allocatedResource", queue->usage);
    yunikorn_add_resources(json, "preemptingResource", &counts->preempting);
    yunikorn_add_resources(json, "headroom", &headroom);
    yunikorn_add_percentages(json, "absUsedCapacity", queue->usage, max);
    if (quota->max_applications)
        tree_add_int(json, "maxRunningApps", quota->max_applications);
    tree_add_int(json, "runningApps", (int64_t)queue->running_applications);
}

static void write_queue(const struct nesting *nesting, const struct queue_view *queue,
                        struct tree *json)
{
    const struct queue_spec *spec = queue->spec;
    const char *status = spec->traits.stop ? "Stopped" : "Active";
    tree_add_text(json, "queuename", spec->path);
    tree_add_text(json, "status", queue->origin == QUEUE_DRAINING ? "Draining" : status);
    tree_add_text(json, "partition", PARTITION);
    if (queue->depth) {
        SCOPED_TEXT char *parent = xstrndup(spec->path, (size_t)(queue->name - spec->path - 1));
        tree_add_text(json, "parent", parent);
    }
    tree_add_bool(json, "isLeaf", !spec->is_parent);
    tree_add_bool(json, "isManaged", queue->origin == QUEUE_CONFIGURED);
    write_amounts(nesting, queue, json);
    write_traits(&spec->traits, spec->is_parent, json);
    write_properties(&spec->traits, spec->is_parent, json);
    if (!spec->has_template)
        return;
    struct tree *template = tree_add_map(json, "template");
    tree_add_int(template, "maxApplications", spec->template_quota.max_applications);
    yunikorn_add_resources(template, "maxResource", &spec->template_quota.max);
    yunikorn_add_resources(template, "guaranteedResource", &spec->template_quota.guaranteed);
    write_properties(&spec->template_traits, false, template);
}

static void nest_queue(const struct queue_view *queue, void *context)
{
    struct nesting *nesting = context;
    if (!queue_path_is_within(queue->spec->path, nesting->top))
        return;
    if (!nesting->open.count)
        nesting->top_depth = queue->depth;
    size_t level = queue->depth - nesting->top_depth;
    struct tree *parent =
        level && level <= nesting->open.count ? nesting->open.items[level - 1] : NULL;
    if (parent)
        tree_add_text(tree_ensure(parent, "childNames", TREE_LIST), NULL, queue->spec->path);
    if (level && (!parent || !nesting->nests))
        return;
    struct tree *json =
        tree_add_map(parent ? tree_ensure(parent, "children", TREE_LIST) : NULL, NULL);
    nesting->open.count = level;
    VEC_PUSH(&nesting->open, json);
    write_queue(nesting, queue, json);
}

static void answer_with(struct call *call, const char *top, bool nests)
{
    const struct site *site = call->context;
    struct nesting nesting = {top, nests, .capacity = core_capacity(shim_core(site->shim))};
    queue_count_table_fill(&nesting.counts, site->shim, &call->visibility);
    shim_each_queue(site->shim, &call->visibility, nest_queue, &nesting);
    assert(nesting.open.count);
    call_answer_json(call, nesting.open.items[0]);
    VEC_CLEAR(&nesting.open);
    queue_count_table_clear(&nesting.counts);
}

char *yunikorn_find_queue(struct call *call, const char *name)
{
    const struct site *site = call->context;
    char *path = text_lower(xstrdup(name));
    if (shim_find_queue(site->shim, &call->visibility, path, &(struct queue_view){0}))
        return path;
    call_fail(call, 404, "queue not found");
    free(path);
    return NULL;
}

void yunikorn_get_queues(struct call *call, void *context UNUSED)
{
    if (yunikorn_has_partition(call))
        answer_with(call, ROOT_QUEUE, true);
}

void yunikorn_get_queue(struct call *call, void *context UNUSED)
{
    SCOPED_TEXT char *path =
        yunikorn_has_partition(call) ? yunikorn_find_queue(call, call->captures[1]) : NULL;
    if (path)
        answer_with(call, path, labels_lookup(&call->query, "subtree") != NULL);
}
