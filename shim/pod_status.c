/* What monoq writes on a pod: why it waits, and the record of its queue. */
#include "base/text.h"
#include "shim/application.h"
#include "shim/condition.h"
#include "shim/demand.h"
#include "shim/flavors.h"

const char *const reason_names[] = {
    [REASON_UNSCHEDULABLE] = "Unschedulable",
    [REASON_OVER_QUOTA] = "OverQuota",
    [REASON_WAITING_IN_LINE] = "WaitingInLine",
    [REASON_WAITING_FOR_GANG] = "WaitingForGang",
    [REASON_UNSUPPORTED] = "Unsupported",
    [REASON_APPLICATION_NOT_FOUND] = "ApplicationNotFound",
    [REASON_QUEUE_MISMATCH] = "QueueMismatch",
    [REASON_APPLICATION_REJECTED] = "ApplicationRejected",
    [REASON_SCHEDULER_ERROR] = "SchedulerError",
    [REASON_WAITING_FOR_PREFERRED] = "WaitingForPreferred",
    [REASON_WAITING_FOR_VOLUMES] = "WaitingForVolumes",
};

static enum reason reason_of_wait(enum wait_reason wait)
{
    static const enum reason reasons[] = {
        [WAIT_UNSCHEDULABLE] = REASON_UNSCHEDULABLE,
        [WAIT_OVER_QUOTA] = REASON_OVER_QUOTA,
        [WAIT_IN_LINE] = REASON_WAITING_IN_LINE,
        [WAIT_FOR_GANG] = REASON_WAITING_FOR_GANG,
    };
    return reasons[wait];
}

void pod_set_reason(struct shim *shim, struct pod *pod, enum reason reason, const char *message)
{
    pod->reason = reason;
    if (atom_assign(&pod->message, message) && reason)
        outbox_report(shim, &pod->object, 0);
}

enum reason pod_reason_of_wait(const struct pod *pod, enum wait_reason wait)
{
    return pod->bids && wait == WAIT_UNSCHEDULABLE ? REASON_WAITING_FOR_PREFERRED
                                                   : reason_of_wait(wait);
}

char *pod_word_reason(const struct pod *pod, enum wait_reason reason, const char *message)
{
    if (pod_reason_of_wait(pod, reason) == REASON_WAITING_FOR_PREFERRED)
        return xasprintf("until %s only its most preferred nodes will do, and of those %s",
                         timestamp_format(pod->bid_timer.at_ms).text, message);
    bool is_surge = reason == WAIT_OVER_QUOTA && pod->facts.common->owner.name &&
                    pod->facts.common->owner.kind == KIND_REPLICA_SET &&
                    core_app_has_predecessor(pod->application->app);
    return xasprintf("%s%s", message,
                     is_surge ? "; the rollout waits, since its old pods hold the quota that this "
                                "surge pod needs: raise maxUnavailable or the quota"
                              : "");
}

void pod_hear_reason(void *owner, enum wait_reason reason, atom_t message, void *context)
{
    struct pod *pod = owner;
    if (atom_assign(&pod->nominated, core_ask_nomination(pod->ask)))
        outbox_report(context, &pod->object, 0);
    /* Why its own Binding failed says more than that its gang waits for it. */
    if (pod->binding == BINDING_BACKOFF)
        return;
    SCOPED_TEXT char *text = pod_word_reason(pod, reason, message);
    pod_set_reason(context, pod, pod_reason_of_wait(pod, reason), text);
    demands_review(context, pod);
    /* The oldest member stands for the absent ones, who are now one fewer. */
    struct pod *oldest = application_leader(pod->application);
    if (oldest && oldest != pod && pod->application->is_gang &&
        oldest->demands.count > oldest->bids)
        demands_review(context, oldest);
}

void pod_add_record(const struct pod *pod, struct tree *metadata)
{
    struct record record = pod->application->record;
    record.queue = pod->charged_queue;
    SCOPED_TEXT char *text = record_format(&record);
    struct tree *annotations = tree_add_map(metadata, "annotations");
    tree_add_text(annotations, ASSIGNED_QUEUE, record.queue);
    tree_add_text(annotations, ASSIGNMENT, text);
    if (pod->flavors.count) {
        SCOPED_TEXT char *flavors = flavors_format(&pod->flavors);
        tree_add_text(annotations, ASSIGNED_FLAVORS, flavors);
    }
}

static bool carries_record(const struct pod *pod)
{
    const struct record *own = &pod->facts.common->record, *wanted = &pod->application->record;
    return own->queue == wanted->queue && own->application == wanted->application &&
           own->object_uid == wanted->object_uid;
}

/* For a pod that someone else bound, or whose annotation someone changed. */
static struct tree *compose_record(const struct pod *pod)
{
    if (!pod->charged_queue || pod->facts.terminating ||
        (pod->facts.common->record.queue == pod->charged_queue &&
         labels_equal(&pod->facts.common->flavors, &pod->flavors)))
        return NULL;
    struct tree *patch = outbox_new_patch(&pod->object);
    pod_add_record(pod, tree_get(patch, "metadata"));
    return patch;
}

struct tree *pod_compose_status(struct shim *shim, struct object *object)
{
    const struct pod *pod = (struct pod *)object;
    const struct pod_facts *facts = &pod->facts;
    if (facts->is_demand)
        return demand_compose_status(shim, (struct pod *)object);
    if (!pod->application || !pod_is_live(pod))
        return NULL;
    if (facts->node)
        return compose_record(pod);
    if (!pod->reason && !pod->nominated)
        return NULL;
    bool same_reason = text_equal(facts->reason, reason_names[pod->reason]);
    bool told = !pod->reason || (same_reason && facts->message == pod->message);
    bool lacks_record = pod->application->pinned && !pod->bystander.list && !carries_record(pod);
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
    if (lacks_record) {
        SCOPED_TEXT char *record = record_format(&pod->application->record);
        condition_add(tree_ensure(patch, "status", TREE_MAP), NULL, RECORD_CONDITION, true,
                      "ApplicationStarted", record, shim->now_ms);
    }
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
    if (text_equal(reason, reason_names[REASON_WAITING_FOR_VOLUMES]))
        outbox_event(shim, object, EVENT_NORMAL, reason_names[REASON_WAITING_FOR_VOLUMES], "%s",
                     message);
    else if (condition)
        outbox_event(shim, object, EVENT_WARNING, "FailedScheduling", "%s: %s", reason, message);
}
