/* An application's one queue: choosing it, pinning it, and holding its pods to it. */
#include "base/text.h"
#include "shim/application.h"
#include "shim/kueue.h"
#include "shim/surroundings.h"

static const labels_t no_labels;

static struct pod *leader_of(const struct application *application)
{
    return ORDERED_FIRST(&application->members, struct pod, member);
}

static const struct namespace_object *namespace_of(const struct shim *shim,
                                                   const struct application *application)
{
    return store_find(&shim->store, KIND_NAMESPACE, NULL, application->namespace);
}

/* The caller clears it. */
static struct identity identity_of(const struct shim *shim, const struct application *application)
{
    const struct declaration *object = application_object(application);
    const struct pod *leader = leader_of(application);
    struct identity who = {0};
    if (shim->policy->trust_user_annotation && object && object->facts.claimed.user)
        identity_copy(&who, &object->facts.claimed);
    else if (shim->policy->trust_user_annotation && leader && leader->facts.claimed.user)
        identity_copy(&who, &leader->facts.claimed);
    else
        who.user = atom_new(NOBODY);
    return who;
}

static struct applicant applicant_of(const struct shim *shim, const struct application *application,
                                     const struct identity *who)
{
    const struct namespace_object *namespace = namespace_of(shim, application);
    const struct declaration *object = application_object(application);
    const struct pod *leader = leader_of(application);
    const labels_t *object_labels = object ? &object->facts.labels : &no_labels;
    return (struct applicant){
        .who = who,
        .namespace = application->namespace,
        .service_account = leader ? leader->facts.service_account : NULL,
        .labels = leader ? &leader->facts.labels : object_labels,
        .namespace_labels = namespace ? &namespace->facts.labels : &no_labels,
        .parent_queue = namespace ? namespace->facts.parent_queue : NULL,
    };
}

static struct queue_request request_of(const struct shim *shim,
                                       const struct application *application, bool *incomplete)
{
    const struct declaration *object = application_object(application);
    const struct pod *leader = leader_of(application);
    if (object && object->facts.queue)
        return (struct queue_request){object->facts.queue, "spec.queue"};
    if (!leader)
        return (struct queue_request){0};
    bool has_own = kueue_heeds(shim, &leader->facts.request);
    if (has_own && !leader->facts.request.is_local_queue)
        return leader->facts.request;
    /* Even a pod that names its LocalQueue gets its priority and its gang from its owners. */
    struct inheritance owners =
        owners_find(&shim->store, application->namespace, &leader->facts.owner);
    bool inherits = owners.request && kueue_heeds(shim, owners.request);
    *incomplete = owners.incomplete && (has_own || !inherits);
    if (has_own || inherits)
        return has_own ? leader->facts.request : *owners.request;
    return kueue_default_request(shim, application->namespace);
}

static void hash_text(uint64_t *hash, const char *text)
{
    uint64_t pair[] = {*hash, text ? hash_bytes(text, strlen(text)) : 0};
    *hash = hash_bytes(pair, sizeof pair);
}

static void hash_labels(uint64_t *hash, const labels_t *labels)
{
    VEC_EACH (label, labels) {
        hash_text(hash, label->key);
        hash_text(hash, label->value);
    }
}

static uint64_t hash_inputs(const struct applicant *applicant, const struct queue_request *request,
                            bool has_bound_pod)
{
    uint64_t hash = request->is_local_queue + 2U * has_bound_pod;
    hash_text(&hash, applicant->requested);
    hash_text(&hash, applicant->parent_queue);
    hash_text(&hash, applicant->service_account);
    hash_text(&hash, applicant->who->user);
    VEC_EACH (group, &applicant->who->groups)
        hash_text(&hash, *group);
    hash_labels(&hash, applicant->labels);
    hash_labels(&hash, applicant->namespace_labels);
    return hash;
}

static void retire_app(struct application *application)
{
    if (application->app)
        VEC_PUSH(&application->retired_apps, application->app);
    application->app = NULL;
}

void application_unplace(struct shim *shim, struct application *application)
{
    retire_app(application);
    record_clear(&application->record);
    queue_request_copy(&application->request, &(struct queue_request){0});
    text_assign(&application->refusal, NULL);
    timer_cancel(&shim->timers, &application->timer);
    list_remove(&application->unpinned);
    list_remove(&application->deferred);
    application->pinned = application->has_bound_pod = false;
    application->inputs = 0;
    application->started_ms = application->lingers_until_ms = 0;
}

/* A NULL queue is none. True if the queue or the user changed. */
static bool move_to(struct shim *shim, struct application *application, const char *queue,
                    const struct identity *who, bool restored)
{
    struct record *record = &application->record;
    const struct declaration *object = application_object(application);
    const struct pod *leader = leader_of(application);
    bool replicas = leader && leader->facts.controlled;
    bool changed = !text_equal(record->queue, queue) || !identity_equal(&record->who, who);
    if (!changed && replicas == application->replicas)
        return false;
    atom_assign(&record->queue, queue);
    atom_assign(&record->application, application->name);
    identity_copy(&record->who, who);
    application->replicas = replicas;
    retire_app(application);
    application_touch_pods(shim, application);
    if (!queue)
        return changed;
    int64_t leader_created_ms = leader ? leader->facts.created_ms : shim->now_ms;
    struct app_spec spec = {
        .name = application->key,
        .queue = queue,
        .restored = restored,
        .replicas = replicas,
        .workload = leader ? leader->facts.membership.workload : NULL,
        .user = who->user,
        .groups = &who->groups,
        .created_ms = object ? MIN(object->facts.created_ms, leader_created_ms) : leader_created_ms,
    };
    application->app = core_app_new(shim->core, &spec);
    return changed;
}

void application_pin(struct shim *shim, struct application *application)
{
    if (application->pinned)
        return;
    const struct declaration *object = application_object(application);
    application->pinned = true;
    application->started_ms = shim->now_ms;
    atom_assign(&application->record.object_uid, object ? object->object.uid : NULL);
    list_remove(&application->unpinned);
    list_remove(&application->deferred);
    timer_cancel(&shim->timers, &application->timer);
    /* Pods that already wait need the record too. */
    ORDERED_EACH (pod, &application->members, struct pod, member) {
        if (pod->reason)
            outbox_report(shim, &pod->object, 0);
    }
}

static const struct record *find_record(const struct shim *shim, struct application *application)
{
    const struct declaration *object = application_object(application);
    const struct pod *witness = application->witness, *leader = leader_of(application);
    if (witness && pod_is_live(witness))
        return &witness->facts.record;
    if (object && object->facts.record.queue)
        return &object->facts.record;
    /* A finished pod speaks only if the application cannot have ended since. */
    int64_t ends_ms =
        witness ? witness->facts.finished_ms + shim->policy->application_linger_ms : 0;
    if (!witness || ends_ms <= (leader ? leader->facts.created_ms : shim->now_ms))
        return NULL;
    application->lingers_until_ms = ends_ms;
    return &witness->facts.record;
}

/* An Application's status has only the path. */
static void restore_kueue_names(const struct shim *shim, struct application *application,
                                const struct record *record)
{
    const struct listing *queue = map_get(&shim->policy->directory.by_path, record->queue);
    struct queue_request request = request_of(shim, application, &(bool){false});
    atom_t asked = queue && request.is_local_queue ? request.name : NULL;
    atom_assign(&application->record.cluster_queue,
                text_or(record->cluster_queue, queue ? queue->name : NULL));
    atom_assign(&application->record.local_queue, text_or(record->local_queue, asked));
}

static void restore(struct shim *shim, struct application *application, const struct record *record)
{
    SCOPED(identity_clear) struct identity who = identity_of(shim, application);
    move_to(shim, application, record->queue, record->who.user ? &record->who : &who, true);
    atom_assign(&application->record.requested, record->requested);
    restore_kueue_names(shim, application, record);
    text_assign(&application->refusal, NULL);
    application_pin(shim, application);
    application_touch_pods(shim, application);
}

static char *describe_refusal(const struct application *application,
                              const struct queue_request *request, const char *findings)
{
    if (!request->name)
        return xasprintf("application %s names no queue, and no rule places it: %s. Name one with "
                         "the label " MONOQ "queue",
                         application->name, findings);
    if (request->is_local_queue)
        return xasprintf("application %s cannot have the queue of its %s: %s", application->name,
                         request->spelling, findings);
    bool from_object = text_equal(request->spelling, "spec.queue");
    return xasprintf(
        "application %s cannot have queue %.200s: %s. %s %s, or have the queue configured",
        application->name, request->name, findings,
        from_object ? "Create the Application again with another" : "Correct the",
        request->spelling);
}

static void announce_override(struct shim *shim, const struct application *application)
{
    const struct declaration *object = application_object(application);
    outbox_event(shim, object ? &object->object : &leader_of(application)->object, EVENT_WARNING,
                 "QueueOverridden",
                 "Application %s asked for queue %.200s, but the placement rules put it in %s",
                 application->name, application->request.name, application->record.queue);
}

static void place(struct shim *shim, struct application *application,
                  const struct applicant *applicant, const struct queue_request *request)
{
    const struct placement *placement = &shim->policy->placement;
    struct error err;
    const struct listing *listing =
        request->is_local_queue ? kueue_resolve(shim, application->namespace, request->name, &err)
                                : NULL;
    SCOPED_TEXT char *queue = request->is_local_queue
                                  ? xstrdup(listing ? listing->path : NULL)
                                  : placement_choose(placement, shim->core, applicant, &err);
    atom_assign(&application->record.cluster_queue, listing ? listing->name : NULL);
    atom_assign(&application->record.local_queue, listing ? request->name : NULL);
    SCOPED_TEXT char *refusal = queue ? NULL : describe_refusal(application, request, err.text);
    const char *fallback = application->has_bound_pod ? RECOVERY_QUEUE : NULL;
    bool moved = move_to(shim, application, text_or(queue, fallback), applicant->who, !queue);
    bool asks_anew = request->name != application->request.name;
    queue_request_copy(&application->request, request);
    bool overridden = queue && request->name && !listing &&
                      !placement_means(placement, shim->core, applicant, request->name, queue);
    atom_assign(&application->record.requested, overridden ? request->name : NULL);
    if (text_assign(&application->refusal, refusal) || asks_anew)
        application_touch_pods(shim, application);
    if (overridden && (moved || asks_anew))
        announce_override(shim, application);
    if (queue && application->has_bound_pod)
        application_pin(shim, application);
}

static void stop_deferring(struct timer *timer, void *context)
{
    application_touch(context, CONTAINER_OF(timer, struct application, timer));
}

/* Watches are not in step, and a queue chosen without the owner's label could be pinned for good.
 */
static bool defer(struct shim *shim, struct application *application, bool incomplete)
{
    const struct pod *leader = leader_of(application);
    int64_t until_ms = leader ? leader->first_seen_ms + shim->cluster->lag_ms : 0;
    bool defers = (incomplete || !namespace_of(shim, application)) && shim->now_ms < until_ms &&
                  !application->has_bound_pod;
    if (defers) {
        list_append(&shim->deferred, &application->deferred);
        timer_set(&shim->timers, &application->timer, until_ms, stop_deferring);
    } else {
        list_remove(&application->deferred);
        timer_cancel(&shim->timers, &application->timer);
    }
    return defers;
}

static void choose_queue(struct shim *shim, struct application *application)
{
    bool incomplete = false;
    struct queue_request request = request_of(shim, application, &incomplete);
    SCOPED(identity_clear) struct identity who = identity_of(shim, application);
    const struct pod *leader = leader_of(application);
    if (leader && labels_lookup(&leader->facts.labels, POD_GROUP_LABEL))
        incomplete |=
            !store_find(&shim->store, KIND_POD_GROUP, application->namespace, application->name);
    list_append(&shim->unpinned, &application->unpinned);
    if (defer(shim, application, incomplete)) {
        move_to(shim, application, NULL, &who, false);
        application->inputs = 0;
        return;
    }
    struct applicant applicant = applicant_of(shim, application, &who);
    applicant.requested = request.name;
    uint64_t inputs = hash_inputs(&applicant, &request, application->has_bound_pod);
    bool retries = (application->refusal || request.is_local_queue) &&
                   application->policy_version != shim->policy_version;
    if (inputs != application->inputs || retries)
        place(shim, application, &applicant, &request);
    application->inputs = inputs;
}

void application_trace_placement(const struct shim *shim, const struct application *application,
                                 rule_observer *observe, void *context)
{
    SCOPED(identity_clear) struct identity who = identity_of(shim, application);
    struct applicant applicant = applicant_of(shim, application, &who);
    applicant.requested = request_of(shim, application, &(bool){false}).name;
    placement_trace(&shim->policy->placement, shim->core, &applicant, observe, context);
}

static void follow_cluster_queue(struct shim *shim, struct application *application)
{
    const struct record *record = &application->record;
    const struct pod *leader = leader_of(application);
    if (!record->cluster_queue)
        return;
    const struct listing *queue =
        map_get(&shim->policy->directory.cluster_queues, record->cluster_queue);
    if (application->pinned && queue && queue->path && queue->path != record->queue) {
        SCOPED(identity_clear) struct identity who = {0};
        identity_copy(&who, &record->who);
        move_to(shim, application, queue->path, &who, true);
    }
    if (leader &&
        atom_assign(
            &application->workload_class,
            owners_find(&shim->store, application->namespace, &leader->facts.owner).workload_class))
        application_touch_pods(shim, application);
}

void application_resolve(struct shim *shim, struct application *application)
{
    if (shim->closing)
        return;
    const struct record *record = application->pinned ? NULL : find_record(shim, application);
    application->witness = NULL;
    if (record)
        restore(shim, application, record);
    else if (!application->pinned &&
             (application->members.count || application->declarations.count))
        choose_queue(shim, application);
    follow_cluster_queue(shim, application);
    /* A new policy may resolve short names differently, or turn strictness off. */
    if (application->policy_version != shim->policy_version)
        application_touch_pods(shim, application);
    application->policy_version = shim->policy_version;
    gang_apply(shim, application);

    const struct namespace_object *namespace =
        application->app ? namespace_of(shim, application) : NULL;
    if (namespace && !application->refusal)
        core_app_set_queue_quota(shim->core, application->app, application->namespace,
                                 &namespace->facts.quota);
}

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

char *application_foresee(const struct shim *shim, atom_t namespace, const char *name,
                          const struct declaration *object, bool *is_final)
{
    const struct placement *placement = &shim->policy->placement;
    struct application application = {.namespace = namespace, .name = name};
    struct queue_request request = {object->facts.queue, "spec.queue"};
    SCOPED(identity_clear) struct identity nobody = identity_of(shim, &application);
    struct applicant applicant = applicant_of(
        shim, &application, shim->policy->trust_user_annotation ? &object->facts.claimed : &nobody);
    applicant.labels = &object->facts.labels;
    applicant.requested = request.name;
    struct error err;
    SCOPED_TEXT char *queue = placement_choose(placement, shim->core, &applicant, &err);
    *is_final = namespace_of(shim, &application) &&
                (request.name || !placement_reads(placement, FROM_REQUEST)) &&
                !placement_reads(placement, FROM_LABEL) &&
                !placement_reads(placement, FROM_SERVICE_ACCOUNT);
    return queue ? NULL : describe_refusal(&application, &request, err.text);
}

enum reason application_judge(struct shim *shim, struct pod *pod, struct buffer *message)
{
    const struct application *application = pod->application;
    const struct declaration *object = application_object(application);
    const struct queue_request *request = &pod->facts.request;
    const char *queue = application->record.queue;
    if (pod->facts.membership.needs_object && !object) {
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
