/* Composes what monoq writes on a pod: why it waits, and the record of its queue. */
#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/apps/shared_record.h"
#include "shim/decode/flavors.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/inherited.h"
#include "shim/store/condition.h"

/* NULL if the rules have never been asked about it. */
static atom_t recorded_name(const struct application *application)
{
    return application->record == &no_record ? NULL : application->name;
}

/* The caller frees it. */
static char *format_record(const struct pod *pod)
{
    struct record record = *pod->application->record;
    record.application = recorded_name(pod->application);
    record.queue = text_or(pod->charged_queue, record.queue);
    record.owner_uid = pod->app_ref.owner_uid;
    record.follows_owner = pod->follows_owner;
    return record_format(&record);
}

static bool is_idle(const struct pod *pod)
{
    return !pod_node(pod) && pod->info && core_app_is_idle(pod_app(pod));
}

static bool leads_gang_with_lost_members(const struct shim *shim, const struct pod *pod)
{
    /* A pod may run in a queue of its own while its application has none. */
    return pod->facts.node && pod->info && pod_app(pod) &&
           pod == application_leader(pod->application) &&
           core_app_has_lost_members(shim->core, pod_app(pod));
}

static const char *record_reason(const struct shim *shim, const struct pod *pod)
{
    if (pod->facts.status.is_marked_short || leads_gang_with_lost_members(shim, pod))
        return RECORD_SHORT;
    return is_idle(pod) ? RECORD_IDLE : "ApplicationStarted";
}

static void add_record_condition(const struct shim *shim, const struct pod *pod, struct tree *patch)
{
    SCOPED_TEXT char *record = format_record(pod);
    condition_add(tree_ensure(patch, "status", TREE_MAP), NULL, RECORD_CONDITION, true,
                  record_reason(shim, pod), record, shim->now_ms);
}

void pod_add_record(const struct pod *pod, struct tree *metadata)
{
    SCOPED_TEXT char *text = format_record(pod);
    struct tree *annotations = tree_add_map(metadata, "annotations");
    tree_add_text(annotations, ASSIGNED_QUEUE, pod->charged_queue);
    tree_add_text(annotations, ASSIGNMENT, text);
    if (pod->flavors.count) {
        SCOPED_TEXT char *flavors = flavors_format(&pod->flavors);
        tree_add_text(annotations, ASSIGNED_FLAVORS, flavors);
    }
}

static bool carries_record(const struct pod *pod)
{
    const struct record *own = &pod->facts.common->record, *wanted = pod->application->record;
    return own->queue == wanted->queue && own->application == recorded_name(pod->application) &&
           own->object_uid == wanted->object_uid &&
           pod->facts.status.is_marked_idle == is_idle(pod);
}

static bool carries_charge(const struct pod *pod)
{
    return pod_record(pod)->queue == pod->charged_queue &&
           labels_equal(&pod->facts.common->flavors, &pod->flavors);
}

/* Returns a patch for a bound pod whose record is missing or was changed, or whose gang has lost
 * members. Otherwise returns NULL. */
static struct tree *compose_record(const struct shim *shim, const struct pod *pod)
{
    if (!pod->charged_queue || pod->facts.terminating ||
        (carries_charge(pod) &&
         (pod->facts.status.is_marked_short || !leads_gang_with_lost_members(shim, pod))))
        return NULL;
    struct tree *patch = outbox_new_patch(&pod->object);
    pod_add_record(pod, tree_get(patch, "metadata"));
    if (!pod->flavors.count)
        tree_set_text(tree_at(patch, "metadata.annotations"), ASSIGNED_FLAVORS, NULL);
    add_record_condition(shim, pod, patch);
    return patch;
}

/* Sets the phase to Failed, since that is what the pod's submitter watches. */
static struct tree *compose_failure(const struct pod *pod)
{
    struct tree *patch = outbox_new_patch(&pod->object), *status = tree_add_map(patch, "status");
    SCOPED_TEXT char *message = gang_describe_failure(pod->application);
    tree_add_text(status, "phase", "Failed");
    tree_add_text(status, "reason", TIMED_OUT_REASON);
    tree_add_text(status, "message", message);
    return patch;
}

static void on_deletion_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    if (reply_ok(reply) || reply->status == 404 || reply->status == 409)
        return;
    log_limited(LOG_WARNING, "pod %s cannot be deleted: %s", object->key, reply->message);
    object->reporting = false;
    outbox_report_after_failure(shim, object);
}

void pod_send_deletion(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *options = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(options, "preconditions"), "uid", pod->object.uid);
    pod->object.reporting = true;
    outbox_send(shim, VERB_DELETE, &pod->object, NULL, options, &pod->object, on_deletion_reply);
}

/* Nothing but YuniKorn would delete its placeholders, and monoq reserves room without them. */
static void delete_placeholder(struct shim *shim, struct pod *pod)
{
    if (pod->facts.terminating)
        return;
    if (!pod->object.report_failures)
        outbox_event(shim, &pod->object, EVENT_NORMAL, "PlaceholderDeleted",
                     "The pod is one of YuniKorn's placeholders, which monoq has no use for");
    pod_send_deletion(shim, pod);
}

bool pod_may_need_status(const struct pod *pod)
{
    const struct pod_common *common = pod->facts.common;
    if (common->leftovers || common->is_placeholder || pod->facts.is_demand ||
        pod == application_leader(pod->application))
        return true;
    return pod->facts.node ? !carries_charge(pod) : pod->reason || pod->nominated || pod->must_fail;
}

struct tree *pod_compose_status(struct shim *shim, struct object *object)
{
    const struct pod *pod = (struct pod *)object;
    const struct pod_facts *facts = &pod->facts;
    if (facts->is_demand)
        return demand_pod_compose_status(shim, (struct pod *)object);
    struct tree *release = inherited_finalizer_patch(shim, pod);
    if (release || !pod->application || !pod_is_live(pod))
        return release;
    if (facts->common->is_placeholder && !pod->is_foreign) {
        delete_placeholder(shim, (struct pod *)object);
        return NULL;
    }
    if (facts->node)
        return compose_record(shim, pod);
    if (pod->must_fail)
        return compose_failure(pod);
    pod->application->is_marked_idle |= pod->application->pinned && is_idle(pod);
    if (!pod->reason && !pod->nominated)
        return NULL;
    bool same_reason = text_equal(facts->reason, reason_names[pod->reason]);
    bool told = !pod->reason || (same_reason && facts->message == pod->message);
    bool lacks_record = pod->application->pinned && !pod_is_inactive(pod) && !carries_record(pod);
    if (told && !lacks_record && pod->nominated == facts->nominated)
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    if (pod->nominated != facts->nominated)
        tree_add_text(tree_ensure(patch, "status", TREE_MAP), "nominatedNodeName", pod->nominated);
    if (!told)
        condition_add(tree_ensure(patch, "status", TREE_MAP), NULL, "PodScheduled", false,
                      reason_names[pod->reason], pod->message,
                      same_reason && facts->reason_since_ms ? facts->reason_since_ms
                                                            : shim->now_ms);
    if (lacks_record)
        add_record_condition(shim, pod, patch);
    return patch;
}

void pod_status_written(struct shim *shim, struct object *object, const struct tree *patch)
{
    if (((struct pod *)object)->facts.is_demand)
        return;
    const struct tree *condition =
        tree_find(tree_at(patch, "status.conditions"), "type", "PodScheduled");
    const char *reason = tree_text(tree_get(condition, "reason")),
               *message = tree_text(tree_get(condition, "message"));
    const char *volumes = reason_names[REASON_WAITING_FOR_VOLUMES],
               *devices = reason_names[REASON_WAITING_FOR_DEVICES];
    if (text_equal(reason, volumes) || text_equal(reason, devices))
        outbox_event(shim, object, EVENT_NORMAL, text_equal(reason, volumes) ? volumes : devices,
                     "%s", message);
    else if (condition)
        outbox_event(shim, object, EVENT_WARNING, "FailedScheduling", "%s: %s", reason, message);
}
