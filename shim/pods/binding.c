#include "shim/pods/binding.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/devices/claim_writes.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/inherited.h"
#include "shim/pods/pod_updates.h"
#include "shim/pods/preference.h"
#include "shim/pods/time_limit.h"
#include "shim/pods/tolerations.h"
#include "shim/volumes/pod_volumes.h"

enum {
    DOUBTS_MAX = 5,
    /* The API server works on a request for up to a minute. */
    REQUEST_LIFETIME_MS = 65 * SECOND_MS,
    DEVICES_TIMEOUT_MS = 10 * MINUTE_MS, /* As in kube-scheduler. */
};

static struct pod *pod_of(struct timer *timer)
{
    return CONTAINER_OF(timer, struct pod_rare, binding_timer)->pod;
}

static void set_timer(struct shim *shim, struct pod *pod, int64_t delay_ms, timer_fire *fire)
{
    timer_set(&shim->timers, &pod_ensure_rare(pod)->binding_timer, shim->now_ms + delay_ms, fire);
}

static void cancel_timer(struct shim *shim, struct pod *pod)
{
    if (pod->rare)
        timer_cancel(&shim->timers, &pod->rare->binding_timer);
}

static void queue_binding(struct shim *shim, struct pod *pod)
{
    cancel_timer(shim, pod);
    pod->binding = BINDING_UNDER_WAY;
    pod_set_reason(shim, pod, REASON_NONE, NULL);
    list_append(&shim->ready_to_bind, &pod->in_binding);
}

static void reset(struct shim *shim, struct pod *pod)
{
    if (pod->binding == BINDING_VOLUMES)
        pod_volumes_unreserve(shim, pod);
    pod_claims_unassume(shim, pod);
    cancel_timer(shim, pod);
    if (pod->in_binding.list == &shim->ready_to_bind)
        list_remove(&pod->in_binding);
    if (pod->facts.node != pod->chosen_node)
        labels_clear(&pod->flavors);
    atom_assign(&pod->chosen_node, NULL);
    atom_assign(&pod->nominated, NULL);
    pod->has_tolerations = false;
    pod->binding = BINDING_NONE;
    if (pod->rare)
        pod->rare->binding_doubts = 0;
    pod->binding_uncertain = false;
}

static void end_backoff(struct timer *timer, void *context)
{
    struct shim *shim = context;
    pod_of(timer)->binding = BINDING_NONE;
    store_touch(&shim->store, &pod_of(timer)->object);
}

/* Gives up the chosen node. The pod backs off, and is then placed afresh. */
PRINTF(3, 4)
static void binding_abandon(struct shim *shim, struct pod *pod, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *cause = xvasprintf(format, args);
    va_end(args);
    SCOPED_TEXT char *message = xasprintf("binding to node %s failed, and will be tried again: %s",
                                          pod->chosen_node, cause);
    log_limited(LOG_WARNING, "pod %s: %s", pod->object.key, message);
    reset(shim, pod);
    atom_assign(&pod->charged_queue, NULL);
    pod->binding = BINDING_BACKOFF;
    pod_set_reason(shim, pod, REASON_SCHEDULER_ERROR, message);
    set_timer(shim, pod,
              backoff_ms(pod_ensure_rare(pod)->binding_failures++, SECOND_MS, 5 * MINUTE_MS),
              end_backoff);
    store_touch(&shim->store, &pod->object);
}

static void give_up_on_volumes(struct timer *timer, void *context)
{
    const struct shim *shim = context;
    binding_abandon(context, pod_of(timer),
                    "its claims were not bound within %s; check their provisioner",
                    duration_format(shim->policy->volume_timeout_ms).text);
}

void binding_begin(struct shim *shim, struct pod *pod, atom_t node)
{
    pod->chosen_node = atom_hold(node);
    labels_copy(&pod->flavors, core_pod_flavors(pod->info));
    atom_assign(&pod->nominated, NULL);
    if (pod->rare)
        list_remove(&pod->rare->ready_to_evict);
    if (pod->in_prefer_wait)
        preference_note_success(shim, pod);
    preference_end(shim, pod);
    pod_set_reason(shim, pod, REASON_NONE, NULL);
    demand_pods_review(shim, pod);
    application_pin(shim, pod->application);
    atom_assign(&pod->charged_queue, pod->application->record->queue);
    application_count(shim, pod);
    pod_time_start(shim, pod);
    pod_claims_assume(shim, pod);
    if (!pod_volumes_reserve(shim, pod)) {
        queue_binding(shim, pod);
        return;
    }
    pod->binding = BINDING_VOLUMES;
    /* Nominate the pod, or an autoscaler may remove the node while its volumes are provisioned. */
    atom_assign(&pod->nominated, node);
    list_append(&shim->ready_to_bind, &pod->in_binding);
    SCOPED_TEXT char *message =
        xasprintf("the pod has room on node %s, and waits for its claims to be bound there", node);
    pod_set_reason(shim, pod, REASON_WAITING_FOR_VOLUMES, message);
    set_timer(shim, pod, shim->policy->volume_timeout_ms, give_up_on_volumes);
}

void binding_review(struct shim *shim, struct pod *pod)
{
    if (pod->binding == BINDING_DEVICES)
        list_append(&shim->ready_to_bind, &pod->in_binding);
    if (pod->binding != BINDING_VOLUMES)
        return;
    struct error err;
    enum volume_progress progress = pod_volumes_progress(shim, pod, &err);
    if (progress == VOLUMES_FAILED) {
        binding_abandon(shim, pod, "%s", err.text);
        pod_volumes_refresh(shim, pod);
    } else if (progress == VOLUMES_BOUND) {
        pod_volumes_unreserve(shim, pod);
        queue_binding(shim, pod);
    }
}

/* Only notes that the Scheduled Event is due. During a backlog the Events wait for all Bindings,
 * and a list link takes less memory than an Event. */
static void announce(struct shim *shim, struct pod *pod)
{
    journal_note_binding(shim, pod);
    outbox_note_binding(shim);
    pod->announced_ms = shim->now_ms;
    list_append(&shim->unannounced, &pod->in_binding);
}

static void make_event(struct shim *shim, struct pod *pod)
{
    list_remove(&pod->in_binding);
    SCOPED_TEXT char *note = xasprintf("Successfully assigned %s to %s, in queue %s",
                                       pod->object.key, pod_node(pod), pod->charged_queue);
    outbox_event_at(shim, pod->announced_ms, &pod->object, EVENT_NORMAL, "Scheduled", note);
}

void bindings_announce_next(struct shim *shim)
{
    struct pod *pod = LIST_FIRST(&shim->unannounced, struct pod, in_binding);
    if (pod && outbox_has_spare_room(shim) && outbox_is_event_due(shim, pod->announced_ms))
        make_event(shim, pod);
}

void binding_end(struct shim *shim, struct pod *pod)
{
    /* The watch may show the pod as bound before the Binding's reply arrives. */
    if (pod->binding == BINDING_UNDER_WAY && pod->facts.node == pod->chosen_node)
        announce(shim, pod);
    if (pod->in_binding.list == &shim->unannounced && !pod_is_live(pod))
        make_event(shim, pod);
    if (pod->binding)
        reset(shim, pod);
}

static void give_up(struct timer *timer, void *context)
{
    struct shim *shim = context;
    /* While the watch is behind, the pod may be bound without our seeing it. Giving up would hand
     * out its room twice. */
    if (shim->cluster->may_miss_pods && shim->cluster->may_miss_pods(shim->cluster)) {
        set_timer(shim, pod_of(timer), shim->cluster->lag_ms, give_up);
        return;
    }
    binding_abandon(shim, pod_of(timer),
                    "the API server did not carry it out; monoq's log has its answers");
}

static void send_again(struct timer *timer, void *context)
{
    queue_binding(context, pod_of(timer));
}

static bool is_settled_elsewhere(const struct reply *reply)
{
    bool conflict = reply->status == 409 && (strstr(reply->message, "already assigned") ||
                                             strstr(reply->message, "is being deleted") ||
                                             strstr(reply->message, "Precondition failed"));
    return conflict || (reply->status == 404 && strstr(reply->message, "not found"));
}

/* The API server reports any error of etcd as a conflict on the subresource, even if the write may
 * have been stored. */
static bool may_be_stored(const struct reply *reply)
{
    return reply->status == 0 || reply->status >= 500 ||
           (reply->status == 409 && strstr(reply->message, "pods/binding"));
}

static void on_binding_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    if (pod->binding != BINDING_UNDER_WAY)
        return;
    if (reply_ok(reply)) {
        announce(shim, pod);
        pod->binding = BINDING_DONE;
        return;
    }
    /* The pod is already bound or being deleted, and the watch will say which. */
    if (is_settled_elsewhere(reply))
        return;
    pod->binding_uncertain |= may_be_stored(reply);
    if (!pod->binding_uncertain) {
        binding_abandon(shim, pod, "%s", reply->message);
        return;
    }
    log_limited(LOG_WARNING, "pod %s: binding to node %s is in doubt: %s", object->key,
                pod->chosen_node, reply->message);
    /* A try without an answer does not count, since the watch is blind too while the server is out
     * of reach. */
    struct pod_rare *rare = pod_ensure_rare(pod);
    rare->binding_doubts += reply->status != 0;
    if (rare->binding_doubts < DOUBTS_MAX)
        set_timer(shim, pod, backoff_ms(rare->binding_doubts, SECOND_MS / 4, 5 * SECOND_MS),
                  send_again);
    else
        set_timer(shim, pod, REQUEST_LIFETIME_MS, give_up);
}

static void on_tolerations_reply(struct shim *shim, struct object *object,
                                 const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    if (pod->binding != BINDING_UNDER_WAY)
        return;
    pod->has_tolerations = reply_ok(reply);
    if (pod->has_tolerations)
        queue_binding(shim, pod);
    else
        binding_abandon(shim, pod, "its flavor's tolerations cannot be added: %s", reply->message);
}

static void on_gates_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    pod->has_lifted_gates = reply_ok(reply);
    if (pod->binding != BINDING_UNDER_WAY)
        return;
    if (pod->has_lifted_gates)
        queue_binding(shim, pod);
    else
        binding_abandon(shim, pod, "its scheduling gates cannot be removed: %s", reply->message);
}

static void on_volume_request_reply(struct shim *shim, struct object *object,
                                    const struct reply *reply)
{
    struct pod *pod = (struct pod *)object;
    if (!reply_ok(reply) && pod->binding == BINDING_VOLUMES)
        binding_abandon(shim, pod, "a volume could not be reserved: %s", reply->message);
}

static void give_up_on_devices(struct timer *timer, void *context)
{
    pod_claims_give_up(context, pod_of(timer));
    binding_abandon(context, pod_of(timer),
                    "its devices were not ready within %s; check their driver",
                    duration_format(DEVICES_TIMEOUT_MS).text);
}

static void await_devices(struct shim *shim, struct pod *pod, const char *awaited)
{
    SCOPED_TEXT char *message =
        xasprintf("the pod has devices on node %s, and waits for %s", pod->chosen_node, awaited);
    /* Nominate the pod, or an autoscaler may remove the node meanwhile. */
    atom_assign(&pod->nominated, pod->chosen_node);
    pod_set_reason(shim, pod, REASON_WAITING_FOR_DEVICES, message);
}

/* Whether the Binding can go. Where writes are only pretended, the watch would never show them. */
static bool has_devices(struct shim *shim, struct pod *pod)
{
    if (!pod->claims || pod->binding_uncertain || shim->cluster->is_dry_run)
        return true;
    struct error why;
    enum claims_progress progress = pod_claims_advance(shim, pod, &why);
    if (progress == CLAIMS_FAILED) {
        binding_abandon(shim, pod, "%s", why.text);
    } else if (progress == CLAIMS_READY) {
        cancel_timer(shim, pod);
        pod->binding = BINDING_UNDER_WAY;
        pod_set_reason(shim, pod, REASON_NONE, NULL);
    } else if (pod->binding != BINDING_DEVICES) {
        pod->binding = BINDING_DEVICES;
        set_timer(shim, pod, DEVICES_TIMEOUT_MS, give_up_on_devices);
    }
    if (progress == CLAIMS_AWAITED)
        await_devices(shim, pod, why.text);
    return progress == CLAIMS_READY;
}

/* Sends the next patch that the pod needs before its Binding. Returns false if there is none. */
static bool send_preparation(struct shim *shim, struct pod *pod)
{
    SCOPED_TREE struct tree *patch =
        pod->has_tolerations ? NULL : flavors_toleration_patch(shim, pod);
    if (patch) {
        outbox_send(shim, VERB_AMEND, &pod->object, NULL, patch, &pod->object,
                    on_tolerations_reply);
        return true;
    }
    pod->has_tolerations = true;
    patch = inherited_gate_patch(shim, pod);
    if (patch)
        outbox_send(shim, VERB_PATCH, &pod->object, NULL, patch, &pod->object, on_gates_reply);
    return patch != NULL;
}

static void send_binding(struct shim *shim, struct pod *pod)
{
    /* The API server would bind to a missing node without complaint. */
    if (!store_find(&shim->store, KIND_NODE, NULL, pod->chosen_node) || !pod->application) {
        if (pod->binding_uncertain)
            set_timer(shim, pod, REQUEST_LIFETIME_MS, give_up);
        else
            binding_abandon(shim, pod, "the node is gone");
        return;
    }
    if (!has_devices(shim, pod))
        return;
    if (send_preparation(shim, pod))
        return;
    SCOPED_TREE struct tree *body = tree_add_map(NULL, NULL);
    tree_add_text(body, "apiVersion", "v1");
    tree_add_text(body, "kind", "Binding");
    struct tree *metadata = tree_add_map(body, "metadata"), *target = tree_add_map(body, "target");
    tree_add_text(metadata, "name", pod->object.name);
    tree_add_text(metadata, "uid", pod->object.uid);
    pod_add_record(pod, metadata);
    SCOPED_TEXT char *time_record = pod_time_record(pod);
    if (time_record)
        tree_add_text(tree_get(metadata, "annotations"), TIME_RECORD, time_record);
    SCOPED_TREE struct tree *updates = pod_updates_of(job_of(shim, pod), pod);
    TREE_EACH (each, tree_at(updates, "metadata.annotations")) {
        if (!text_starts(each->key, MONOQ))
            tree_set_copy(tree_get(metadata, "annotations"), each->key, each);
    }
    tree_add_text(target, "kind", "Node");
    tree_add_text(target, "name", pod->chosen_node);
    outbox_send(shim, VERB_CREATE, &pod->object, "binding", body, &pod->object, on_binding_reply);
}

void bindings_send(struct shim *shim)
{
    LIST_EACH (pod, &shim->ready_to_bind, struct pod, in_binding) {
        if (!shim->cluster->room(shim->cluster))
            return;
        list_remove(&pod->in_binding);
        if (pod->binding == BINDING_VOLUMES)
            pod_volumes_request(shim, pod, on_volume_request_reply);
        else
            send_binding(shim, pod);
    }
}
