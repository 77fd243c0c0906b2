#include "shim/pods/unreadable.h"

#include "base/text.h"
#include "shim/apps/placement.h"

enum { ASK_AGAIN_MS = 30 * SECOND_MS };

/* Whether a namespace has a default LocalQueue. One object can be fetched by name even when the
 * list fails. Only the answer "not found" releases the namespace's pods. */
struct default_queue {
    atom_t namespace;
    bool is_absent;
    struct timer timer;
};

static void touch_pods(struct shim *shim, atom_t namespace)
{
    SCOPED(counts_clear) struct counts namespaces = {0};
    counts_add(&namespaces, namespace, 1);
    store_touch_namespaces(&shim->store, KIND_POD, &namespaces);
    applications_reconsider(shim, namespace);
}

static void on_default_queue_reply(struct shim *shim, struct object *namespace,
                                   const struct reply *reply)
{
    struct default_queue *queue = map_get(&shim->default_queues, namespace->name);
    bool is_answer = reply->status && reply->status != 429;
    if (queue && is_answer && queue->is_absent != (reply->status == 404)) {
        queue->is_absent = reply->status == 404;
        touch_pods(shim, queue->namespace);
    }
}

static void fetch_default_queue(struct timer *timer, void *context)
{
    struct shim *shim = context;
    struct default_queue *queue = CONTAINER_OF(timer, struct default_queue, timer);
    const struct object *namespace =
        store_find(&shim->store, KIND_NAMESPACE, NULL, queue->namespace);
    struct object wanted = {KIND_LOCAL_QUEUE, .namespace = queue->namespace, .name = "default"};
    if (namespace)
        outbox_send(shim, VERB_GET, &wanted, NULL, NULL, namespace, on_default_queue_reply);
    timer_set(&shim->timers, timer, shim->now_ms + ASK_AGAIN_MS, fetch_default_queue);
}

static bool may_have_default_queue(struct shim *shim, atom_t namespace)
{
    struct default_queue *queue = map_get(&shim->default_queues, namespace);
    if (!queue) {
        queue = xmalloc(sizeof *queue);
        *queue = (struct default_queue){atom_hold(namespace)};
        map_put(&shim->default_queues, queue->namespace, queue);
        fetch_default_queue(&queue->timer, shim);
    }
    return !queue->is_absent;
}

void unreadable_clear(struct shim *shim)
{
    MAP_EACH (queue, &shim->default_queues, struct default_queue) {
        timer_cancel(&shim->timers, &queue->timer);
        atom_drop(queue->namespace);
        free(queue);
    }
    map_clear(&shim->default_queues);
}

void unreadable_note(struct shim *shim, enum kind kind, bool is_unreadable)
{
    if (shim->store.unreadable[kind] == is_unreadable)
        return;
    shim->store.unreadable[kind] = is_unreadable;
    shim->store.complete[kind] = true;
    store_touch_all(&shim->store, KIND_POD);
    for (enum kind job = KIND_JOB; job <= KIND_LAST_JOB; job++)
        store_touch_all(&shim->store, job);
    if (kind == KIND_LOCAL_QUEUE)
        unreadable_clear(shim);
}

static bool may_belong_to_kueue(struct shim *shim, const struct application *application)
{
    if (shim->policy->leave_to_kueue)
        return false;
    if (application->record->cluster_queue || application->request->is_local_queue)
        return true;
    return !application->pinned && shim->store.unreadable[KIND_LOCAL_QUEUE] &&
           may_have_default_queue(shim, application->namespace);
}

static bool depends_on(struct shim *shim, const struct application *application,
                       const struct pod_facts *pod, enum kind kind)
{
    if (kind >= KIND_TOPOLOGY && kind <= KIND_LOCAL_QUEUE)
        return may_belong_to_kueue(shim, application);
    if (kind >= KIND_DEVICE_CLASS && kind <= KIND_RESOURCE_CLAIM)
        return pod->claims && pod->claims->entries.count;
    if (kind_is_job(kind)) {
        struct inheritance owners =
            owners_find(&shim->store, application->namespace, &pod->common->owner);
        return owners.incomplete && owners.missing_kind == kind;
    }
    if (kind == KIND_VOLCANO_QUEUE || kind == KIND_KAI_QUEUE)
        return application->request->api ==
               &queue_apis[kind == KIND_KAI_QUEUE ? QUEUES_OF_KAI : QUEUES_OF_VOLCANO];
    if (pod->common->membership.group.name && kind == pod->common->membership.group.kind)
        return true;
    return (kind == KIND_APPLICATION || kind == KIND_YUNIKORN_APPLICATION) &&
           pod->common->membership.is_named;
}

enum reason unreadable_check(struct shim *shim, const struct application *application,
                             const struct pod_facts *pod, struct buffer *message)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (shim->store.unreadable[kind] && depends_on(shim, application, pod, kind)) {
            buffer_printf(message,
                          "the API server cannot list the %s of %s, which may bear on this pod; "
                          "monoq's log has its answer",
                          kinds[kind].plural, kinds[kind].api_version);
            return REASON_WAITING_FOR_ADMISSION;
        }
    }
    return REASON_NONE;
}
