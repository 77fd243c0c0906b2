#include "web/queue_counts.h"

#include "base/text.h"

static const char untried[] = UNTRIED;

static struct queue_counts *find_or_add(struct queue_count_table *counts, const char *path,
                                        size_t size)
{
    struct queue_counts *queue = map_get_bytes(&counts->by_path, path, size);
    if (queue)
        return queue;
    const char *dot = memrchr(path, '.', size);
    queue = xmalloc(sizeof *queue);
    *queue = (struct queue_counts){.path = xstrndup(path, size),
                                   .parent = dot ? find_or_add(counts, path, (size_t)(dot - path))
                                                 : &counts->all};
    map_put(&counts->by_path, queue->path, queue);
    return queue;
}

static struct queue_counts *leaf_for(struct queue_count_table *counts, const char *path)
{
    return path ? find_or_add(counts, path, strlen(path)) : &counts->all;
}

/* Tenants can invent any number of resource names, so beyond a limit only those that nodes have are
 * counted. */
static void add_request(const struct queue_count_table *counts, resources_t *sum,
                        const resources_t *request)
{
    enum { INVENTED_MAX = 256 };
    VEC_EACH (entry, request) {
        if (sum->count < INVENTED_MAX || resources_find(counts->capacity, entry->name) ||
            resources_find(sum, entry->name))
            resources_add(sum, &(resources_t){entry, 1}, 1);
    }
}

static void count_pod(const struct pod_view *pod, void *context)
{
    if (!pod->application)
        return;
    for (struct queue_counts *queue = leaf_for(context, pod->queue); queue; queue = queue->parent) {
        queue->running += pod->node != NULL;
        if (pod->is_being_evicted)
            add_request(context, &queue->preempting, pod->request);
        if (pod->node)
            continue;
        queue->waiting++;
        if (!text_equal(pod->reason, GATED_REASON) &&
            (!queue->oldest_pod_ms || pod->created_ms < queue->oldest_pod_ms))
            queue->oldest_pod_ms = pod->created_ms;
        counts_add(&queue->reasons, pod->reason ? pod->reason : untried, 1);
        add_request(context, &queue->pending, pod->request);
    }
}

static void count_job(const struct job_view *job, void *context)
{
    SCOPED(resources_clear) resources_t request = {0};
    if (job->is_podless)
        job_view_add_request(job, &request);
    for (struct queue_counts *queue = leaf_for(context, job->queue); queue; queue = queue->parent) {
        queue->admitted_jobs += job->is_admitted;
        if (job->is_admitted)
            continue;
        queue->waiting_jobs++;
        counts_add(&queue->job_reasons, job->reason ? job->reason : untried, 1);
        add_request(context, &queue->pending, &request);
        if (!job->is_held &&
            (!queue->waiting_since_ms || job->waiting_since_ms < queue->waiting_since_ms))
            queue->waiting_since_ms = job->waiting_since_ms;
    }
}

static void count_application(const struct application_view *application, void *context)
{
    for (struct queue_counts *queue = leaf_for(context, application->queue); queue;
         queue = queue->parent) {
        queue->applications++;
        if (!queue->namespace || strcmp(application->namespace, queue->namespace) < 0)
            queue->namespace = application->namespace;
        queue->started_applications += application->running > 0;
        queue->waiting_applications +=
            !application->running && (application->waiting || application->has_waiting_job);
    }
}

void queue_count_table_fill(struct queue_count_table *counts, const struct shim *shim,
                            const struct visibility *visibility)
{
    *counts = (struct queue_count_table){.capacity = core_capacity(shim_core(shim))};
    shim_each_pod(shim, visibility, count_pod, counts);
    shim_each_job(shim, visibility, count_job, counts);
    shim_each_application(shim, visibility, count_application, counts);
}

const struct queue_counts *queue_counts_of(const struct queue_count_table *counts, const char *path)
{
    static const struct queue_counts none;
    const struct queue_counts *queue = map_get(&counts->by_path, path);
    return queue ? queue : &none;
}

static int compare_reasons(const void *a, const void *b)
{
    return strcmp(((const struct count *)a)->key, ((const struct count *)b)->key);
}

void queue_counts_visit_reasons(const struct counts *counts,
                                void (*visit)(const char *reason, int64_t count, void *context),
                                void *context)
{
    VEC(struct count) reasons = {0};
    for (size_t i = 0; i < counts->capacity; i++) {
        if (counts->entries[i].value)
            VEC_PUSH(&reasons, counts->entries[i]);
    }
    VEC_SORT(&reasons, compare_reasons);
    VEC_EACH (reason, &reasons)
        visit(reason->key, reason->value, context);
    VEC_CLEAR(&reasons);
}

static void queue_counts_free(struct queue_counts *queue)
{
    free(queue->path);
    counts_clear(&queue->reasons);
    counts_clear(&queue->job_reasons);
    resources_clear(&queue->pending);
    resources_clear(&queue->preempting);
}

void queue_count_table_clear(struct queue_count_table *counts)
{
    MAP_EACH (queue, &counts->by_path, struct queue_counts) {
        queue_counts_free(queue);
        free(queue);
    }
    map_clear(&counts->by_path);
    queue_counts_free(&counts->all);
}
