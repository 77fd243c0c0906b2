/* Checks that an application's pods, and an Application object that comes late, agree with its one
 * queue. */
#include "base/text.h"
#include "shim/apps/kueue.h"
#include "shim/apps/placement.h"

bool application_matches_request(const struct shim *shim, const struct application *application,
                                 const struct queue_request *request)
{
    const struct record *record = application->record;
    /* The plain `queue` label never contradicts a LocalQueue, which another pod of the application
     * may have named. */
    if (!request->name || (request->is_bare && record->local_queue) ||
        request->name == (request->is_local_queue ? record->local_queue : record->queue))
        return true;
    if (request->is_local_queue) {
        const struct listing *queue =
            kueue_resolve(shim, application->namespace, request->name, &(struct error){0});
        return queue ? queue->name == record->cluster_queue
                     : record->local_queue && request->name == record->requested;
    }
    if (record->cluster_queue &&
        kueue_is_meant(shim,
                       map_get(&shim->policy->directory.cluster_queues, record->cluster_queue),
                       request->name))
        return true;
    SCOPED_TEXT char *named = queue_path_of(request->name);
    /* A Queue is the same one under a new parent, and a default one yields to any other. */
    if (request->api && (request->is_default || text_ends(record->queue, strrchr(named, '.'))))
        return true;
    SCOPED_TEXT char *requested = record->requested ? queue_path_of(record->requested) : NULL;
    struct placement_input input = application_placement_input(shim, application, &record->who);
    return text_equal(named, requested) || placement_means(&shim->policy->placement, shim->core,
                                                           &input, request->name, record->queue);
}

void application_describe_mismatch(const struct application *application,
                                   const struct queue_request *request, struct buffer *message)
{
    const struct record *record = application->record;
    const char *right = request->is_local_queue ? record->local_queue : record->queue;
    buffer_printf(message,
                  "the pod names queue %.200s, but its application %s is in queue %s, and an "
                  "application has only one queue. Remove the pod's %s%s%s",
                  request->name, application->name, record->queue, request->spelling,
                  right ? ", or set it to " : "", text_or(right, ""));
}

char *application_describe_conflict(const struct shim *shim, const struct application *application,
                                    const struct pod *pod, const struct inheritance *owners)
{
    const struct queue_labels *own = &pod->facts.common->queues;
    size_t cursor = 0;
    struct queue_request first = queue_request_next(shim, own, owners, &cursor), other;
    do
        other = queue_request_next(shim, own, owners, &cursor);
    while (other.name &&
           ((other.name == first.name && other.is_local_queue == first.is_local_queue) ||
            (application && application->record->queue &&
             application_matches_request(shim, application, &other))));
    if (!other.name)
        return NULL;
    struct buffer text = {0};
    buffer_add(&text, "Two queue labels disagree, and the first counts: ");
    queue_request_describe(&first, &text);
    buffer_add(&text, ", but ");
    queue_request_describe(&other, &text);
    return buffer_take(&text);
}

/* Replicas have the same labels, and one Event will do for them all. */
static void warn_of_conflict(struct shim *shim, const struct pod *pod,
                             const struct inheritance *owners)
{
    struct application *application = pod->application;
    SCOPED_TEXT char *conflict = application->record->queue || application_refusal(application)
                                     ? application_describe_conflict(shim, application, pod, owners)
                                     : NULL;
    uint64_t hash = conflict ? hash_bytes(conflict, strlen(conflict))
                             : application_progress(application)->told_conflict;
    if (hash != application_progress(application)->told_conflict)
        outbox_event(shim, &pod->object, EVENT_WARNING, "QueueLabelsDisagree", "%s", conflict);
    application->progress->told_conflict = hash;
}

enum reason application_check(const struct application *application,
                              const struct membership *membership, struct buffer *message)
{
    const struct application_object *object = application_object_of(application);
    if (membership->needs_object && !object) {
        buffer_printf(
            message,
            "there is no Application %s in namespace %s; create it, or correct the label " MONOQ
            "application",
            application->name, application->namespace);
        return REASON_APPLICATION_NOT_FOUND;
    }
    if (object && object->object.fault) {
        buffer_printf(message, "Application %s cannot be read: %s", object->object.name,
                      object->object.fault);
        return REASON_APPLICATION_REJECTED;
    }
    if (application_refusal(application))
        buffer_add(message, application_refusal(application));
    return application_refusal(application) ? REASON_APPLICATION_REJECTED : REASON_NONE;
}

enum reason application_check_pod(struct shim *shim, struct pod *pod,
                                  const struct inheritance *owners, struct buffer *message)
{
    const struct application *application = pod->application;
    const char *queue = application->record->queue;
    warn_of_conflict(shim, pod, owners);
    enum reason reason = application_check(application, &pod->facts.common->membership, message);
    if (reason)
        return reason;
    if (gang_state_of(pod)->failed) {
        SCOPED_TEXT char *failure = gang_describe_failure(application);
        buffer_add(message, failure);
        return REASON_APPLICATION_REJECTED;
    }
    struct queue_request request = queue_request_choose(shim, &pod->facts.common->queues, owners);
    if (!queue || request.owner || application_matches_request(shim, application, &request))
        return REASON_NONE;
    if (shim->policy->placement.strict) {
        application_describe_mismatch(application, &request, message);
        return REASON_QUEUE_MISMATCH;
    }
    if (!pod->warned)
        outbox_event(shim, &pod->object, EVENT_WARNING, "QueueIgnored",
                     "The pod names queue %.200s, but runs in %s, the queue of its application %s",
                     request.name, queue, application->name);
    pod->warned = true;
    return REASON_NONE;
}

char *application_disagreement(const struct shim *shim, const struct application *application)
{
    const struct application_object *object = application_object_of(application);
    if (!object || !application->pinned ||
        application_matches_request(shim, application,
                                    &(struct queue_request){.name = object->facts.queue}))
        return NULL;
    return xasprintf(
        "spec.queue is %.200s, but pods of this application were already running in %s, where it "
        "stays. To move it, let them finish, then create the Application again",
        object->facts.queue, application->record->queue);
}
