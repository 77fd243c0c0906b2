#include "core/quota/queue_times.h"

#include "base/text.h"

static void inherit(struct queue_times *times, const struct queue_times *above)
{
    times->default_ms = times->default_ms ? times->default_ms : above->default_ms;
    times->min_run_ms = times->min_run_ms ? times->min_run_ms : above->min_run_ms;
    if (above->max_ms > 0 && (times->max_ms <= 0 || above->max_ms < times->max_ms))
        times->max_ms = above->max_ms;
}

static struct queue_times resolve(struct queue_times times, const struct queue *queue,
                                  const struct core_policy *policy)
{
    for (; queue; queue = queue->parent)
        inherit(&times, &queue->spec.traits.times);
    if (policy)
        inherit(&times, &policy->times);
    times.max_ms = MAX(times.max_ms, 0);
    times.min_run_ms = MAX(times.min_run_ms, 0);
    if (times.default_ms <= 0 || (times.max_ms && times.max_ms < times.default_ms))
        times.default_ms = times.max_ms;
    return times;
}

struct queue_times queue_times_of(const struct queue *queue, const struct core_policy *policy)
{
    return resolve((struct queue_times){0}, queue, policy);
}

struct queue_times queue_times_at(const struct queue_tree *tree, const struct core_policy *policy,
                                  const char *path)
{
    const struct queue *queue = map_get(&tree->by_path, path);
    if (queue)
        return queue_times_of(queue, policy);
    SCOPED_TEXT char *above = xstrdup(path);
    for (char *dot = NULL; !queue && (dot = strrchr(above, '.'));) {
        *dot = '\0';
        queue = map_get(&tree->by_path, above);
    }
    const struct queue *source = queue;
    while (source && !source->spec.has_template)
        source = source->parent;
    return resolve(source ? source->spec.template_traits.times : (struct queue_times){0}, queue,
                   policy);
}
