/* Holding an application's pods, and a late object, to its one queue. */
#include "base/text.h"
#include "shim/applicant.h"
#include "shim/kueue.h"

bool application_answers_to(const struct shim *shim, const struct application *application,
                            const struct queue_request *request)
{
    const struct record *record = &application->record;
    if (!kueue_heeds(shim, request) ||
        request->name == (request->is_local_queue ? record->local_queue : record->queue))
        return true;
    if (request->is_local_queue) {
        const struct listing *queue =
            kueue_resolve(shim, application->namespace, request->name, &(struct error){0});
        return queue && queue->name == record->cluster_queue;
    }
    SCOPED_TEXT char *named = queue_path_of(request->name);
    SCOPED_TEXT char *requested = record->requested ? queue_path_of(record->requested) : NULL;
    struct applicant applicant = applicant_of(shim, application, &record->who);
    return text_equal(named, requested) ||
           placement_means(&shim->policy->placement, shim->core, &applicant, request->name,
                           record->queue);
}

void application_describe_mismatch(const struct application *application,
                                   const struct queue_request *request, struct buffer *message)
{
    const struct record *record = &application->record;
    const char *right = request->is_local_queue ? record->local_queue : record->queue;
    buffer_printf(message,
                  "the pod names queue %.200s, but its application %s is in queue %s, and an "
                  "application has only one queue. Remove the pod's %s%s%s",
                  request->name, application->name, record->queue, request->spelling,
                  right ? ", or set it to " : "", text_or(right, ""));
}

enum reason application_judge(struct shim *shim, struct pod *pod, struct buffer *message)
{
    const struct application *application = pod->application;
    const struct declaration *object = application_object(application);
    const struct queue_request *request = &pod->facts.common->request;
    const char *queue = application->record.queue;
    if (pod->facts.common->membership.needs_object && !object) {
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
    if (application->refusal) {
        buffer_add(message, application->refusal);
        return REASON_APPLICATION_REJECTED;
    }
    if (application->gang_failed) {
        buffer_printf(message,
                      "the gang of application %s did not start within its timeout, and its style "
                      "is Hard; delete its pods and submit it again",
                      application->name);
        return REASON_APPLICATION_REJECTED;
    }
    if (!queue || application_answers_to(shim, application, request))
        return REASON_NONE;
    if (shim->policy->placement.strict) {
        application_describe_mismatch(application, request, message);
        return REASON_QUEUE_MISMATCH;
    }
    if (!pod->warned)
        outbox_event(shim, &pod->object, EVENT_WARNING, "QueueIgnored",
                     "The pod names queue %.200s, but runs in %s, the queue of its application %s",
                     request->name, queue, application->name);
    pod->warned = true;
    return REASON_NONE;
}

char *application_disagreement(const struct shim *shim, const struct application *application)
{
    const struct declaration *object = application_object(application);
    if (!object || !application->pinned ||
        application_answers_to(shim, application,
                               &(struct queue_request){.name = object->facts.queue}))
        return NULL;
    return xasprintf(
        "spec.queue is %.200s, but pods of this application were already running in %s, where it "
        "stays. To move it, let them finish, then create the Application again",
        object->facts.queue, application->record.queue);
}
