#include "web/tally.h"

#include "base/text.h"

static struct queue_tally *tally_for(struct tally_of_queues *tally, const char *path, size_t size)
{
    struct queue_tally *queue = map_get_bytes(&tally->by_path, path, size);
    if (queue)
        return queue;
    const char *dot = memrchr(path, '.', size);
    queue = xmalloc(sizeof *queue);
    *queue = (struct queue_tally){.path = xstrndup(path, size),
                                  .parent = dot ? tally_for(tally, path, (size_t)(dot - path))
                                                : &tally->all};
    map_put(&tally->by_path, queue->path, queue);
    return queue;
}

static struct queue_tally *leaf_for(struct tally_of_queues *tally, const char *path)
{
    return path ? tally_for(tally, path, strlen(path)) : &tally->all;
}

/* Tenants can invent any number of names, so past a few only those count that nodes have. */
static void add_request(const struct tally_of_queues *tally, resources_t *sum,
                        const resources_t *request)
{
    enum { INVENTED_MAX = 256 };
    VEC_EACH (entry, request) {
        if (sum->count < INVENTED_MAX || resources_find(tally->capacity, entry->name) ||
            resources_find(sum, entry->name))
            resources_add(sum, &(resources_t){entry, 1}, 1);
    }
}

static void count_pod(const struct pod_view *pod, void *context)
{
    static const char untried[] = UNTRIED;
    if (!pod->application)
        return;
    for (struct queue_tally *queue = leaf_for(context, pod->queue); queue; queue = queue->parent) {
        queue->running += pod->node != NULL;
        if (pod->is_being_evicted)
            add_request(context, &queue->preempting, pod->request);
        if (pod->node)
            continue;
        queue->waiting++;
        counts_add(&queue->reasons, pod->reason ? pod->reason : untried, 1);
        add_request(context, &queue->pending, pod->request);
    }
}

static void count_application(const struct application_view *application, void *context)
{
    for (struct queue_tally *queue = leaf_for(context, application->queue); queue;
         queue = queue->parent) {
        queue->applications++;
        if (!queue->namespace || strcmp(application->namespace, queue->namespace) < 0)
            queue->namespace = application->namespace;
        queue->started_applications += application->running > 0;
        queue->waiting_applications += !application->running && application->waiting;
    }
}

void tally_take(struct tally_of_queues *tally, const struct shim *shim,
                const struct audience *audience)
{
    *tally = (struct tally_of_queues){.capacity = core_capacity(shim_core(shim))};
    shim_each_pod(shim, audience, count_pod, tally);
    shim_each_application(shim, audience, count_application, tally);
}

const struct queue_tally *tally_of(const struct tally_of_queues *tally, const char *path)
{
    static const struct queue_tally none;
    const struct queue_tally *queue = map_get(&tally->by_path, path);
    return queue ? queue : &none;
}

static int compare_reasons(const void *a, const void *b)
{
    return strcmp(((const struct count *)a)->key, ((const struct count *)b)->key);
}

void tally_visit_reasons(const struct queue_tally *tally,
                         void (*visit)(const char *reason, int64_t pods, void *context),
                         void *context)
{
    VEC(struct count) reasons = {0};
    for (size_t i = 0; i < tally->reasons.capacity; i++) {
        if (tally->reasons.entries[i].value)
            VEC_PUSH(&reasons, tally->reasons.entries[i]);
    }
    VEC_SORT(&reasons, compare_reasons);
    VEC_EACH (reason, &reasons)
        visit(reason->key, reason->value, context);
    VEC_CLEAR(&reasons);
}

static void queue_tally_clear(struct queue_tally *queue)
{
    free(queue->path);
    counts_clear(&queue->reasons);
    resources_clear(&queue->pending);
    resources_clear(&queue->preempting);
}

void tally_clear(struct tally_of_queues *tally)
{
    MAP_EACH (queue, &tally->by_path, struct queue_tally) {
        queue_tally_clear(queue);
        free(queue);
    }
    map_clear(&tally->by_path);
    queue_tally_clear(&tally->all);
}
