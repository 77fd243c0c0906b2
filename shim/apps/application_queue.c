/* Chooses an application's one queue, pins it, and restores it from records. */
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/placement.h"
#include "shim/apps/pod_group.h"
#include "shim/apps/shared_record.h"
#include "shim/apps/takeover.h"
#include "shim/store/namespace_limit.h"

void application_retire_app(struct application *application, struct app **app)
{
    if (*app)
        VEC_PUSH(&application_progress_ensure(application)->retired_apps, *app);
    *app = NULL;
}

static void retire_apps(struct application *application)
{
    application_retire_app(application, &application->app);
    job_gangs_retire_apps(application);
}

struct app *application_new_app(struct shim *shim, const struct application *application,
                                const char *name, int64_t created_ms)
{
    const struct record *record = application->record;
    struct app *app = NULL;
    IN_CORE(shim,
            app = core_app_new(
                shim->core, &(struct app_spec){
                                .name = name,
                                .queue = record->queue,
                                .restored = true,
                                .revision_group = application_progress(application)->revision_group,
                                .user = record->who.user,
                                .groups = &record->who.groups,
                                .created_ms = created_ms}));
    return app;
}

void application_unpin(struct application *application)
{
    application->pinned = application->has_bound_pod = false;
    application->inputs = 0;
    if (application->progress)
        application->progress->started_ms = application->progress->lingers_until_ms = 0;
}

static void set_follows_rules(struct shim *shim, struct application *application, bool follows)
{
    if (application->follows_rules != follows)
        counts_add(&shim->unpinned, application->namespace, follows ? 1 : -1);
    application->follows_rules = follows;
}

static void cancel_timer(struct shim *shim, struct application *application)
{
    if (application->progress)
        timer_cancel(&shim->timers, &application->progress->timer);
}

/* Returns true if that changed it. */
static bool set_refusal(struct application *application, const char *refusal)
{
    return (refusal || application->progress) &&
           text_assign(&application_progress_ensure(application)->refusal, refusal);
}

void application_unplace(struct shim *shim, struct application *application)
{
    retire_apps(application);
    if (application->progress)
        namespace_limit_release(shim, &application->progress->queue_limit_usage);
    application_set_record(application, &no_record);
    application_set_request(application, &no_request);
    set_refusal(application, NULL);
    cancel_timer(shim, application);
    set_follows_rules(shim, application, false);
    application_unpin(application);
}

static void make_app(struct shim *shim, struct application *application, bool restored)
{
    const struct record *record = application->record;
    const struct application_object *object = application_object_of(application);
    const struct pod *leader = application_leader(application);
    SCOPED_TEXT char *name = xasprintf("%s/%s ", application->namespace, application->name);
    const struct job *job = application_leading_job(application);
    int64_t leader_created_ms = leader ? leader->facts.created_ms : shim->now_ms;
    leader_created_ms = job ? job->facts.created_ms : leader_created_ms;
    struct app_spec spec = {
        .name = name,
        .uid = application->owner_uid,
        .queue = record->queue,
        .restored = restored,
        .revision_group = text_or(application_progress(application)->revision_group,
                                  leader ? leader->facts.common->membership.revision_group : NULL),
        .user = record->who.user,
        .groups = &record->who.groups,
        .created_ms = object ? MIN(object->facts.created_ms, leader_created_ms) : leader_created_ms,
    };
    IN_CORE(shim, application->app = core_app_new(shim->core, &spec));
}

void application_share_slot(struct shim *shim, struct application *application)
{
    const struct pod *leader = application_leader(application);
    if (application_progress(application)->revision_group)
        return;
    application_progress_ensure(application)->revision_group = atom_new(
        text_or(leader ? leader->facts.common->membership.revision_group : NULL, application->key));
    if (!application->app)
        return;
    retire_apps(application);
    make_app(shim, application, true);
    application_touch_pods(shim, application);
}

/* Gives the application the record, whose queue may be NULL. Returns true if the queue or the user
 * changed. */
static bool move_to(struct shim *shim, struct application *application, const struct record *record,
                    bool restored)
{
    bool changed = application->record->queue != record->queue ||
                   !identity_equal(&application->record->who, &record->who);
    application_set_record(application, record);
    if (!changed)
        return false;
    retire_apps(application);
    application_touch_pods(shim, application);
    if (application->record->queue)
        make_app(shim, application, restored);
    return changed;
}

static void report_waiting_pods(struct shim *shim, struct application *application)
{
    application->is_marked_idle = false;
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member) {
        if (pod->reason)
            outbox_report(shim, &pod->object, 0);
    }
}

void application_pin(struct shim *shim, struct application *application)
{
    /* What runs although the rules refuse it has no queue to keep, and gets one once they agree. */
    if (application_refusal(application))
        return;
    /* Pods that already wait need the record too. */
    if (!application->pinned || application->is_marked_idle)
        report_waiting_pods(shim, application);
    if (application->pinned)
        return;
    const struct application_object *object = application_object_of(application);
    application->pinned = true;
    application_progress_ensure(application)->started_ms = shim->now_ms;
    struct record record = *application->record;
    record.object_uid = atom_new(object ? object->object.uid : NULL);
    application_set_record(application, &record);
    atom_drop(record.object_uid);
    set_follows_rules(shim, application, false);
    cancel_timer(shim, application);
}

static const struct record *find_record(const struct shim *shim, struct application *application)
{
    const struct application_object *object = application_object_of(application);
    const struct pod *record_source = application_pods(application)->record_source,
                     *leader = application_leader(application);
    if (record_source && pod_is_live(record_source))
        return pod_record(record_source);
    if (object && object->facts.record.queue)
        return &object->facts.record;
    /* A finished pod's record counts only if the application cannot have ended since the pod
     * finished. */
    int64_t ends_ms =
        record_source ? record_source->facts.finished_ms + shim->policy->application_linger_ms : 0;
    if (!record_source || ends_ms <= (leader ? leader->facts.created_ms : shim->now_ms))
        return NULL;
    application_progress_ensure(application)->lingers_until_ms = ends_ms;
    return pod_record(record_source);
}

/* An Application's status has only the queue's path, so the ClusterQueue and LocalQueue are looked
 * up again. */
static void restore_kueue_names(const struct shim *shim, struct application *application,
                                const struct record *record)
{
    const struct listing *queue = map_get(&shim->policy->directory.by_path, record->queue);
    struct queue_request request = application_queue_request(shim, application, &(bool){false});
    atom_t labelled = request.is_local_queue ? request.name : request.outranked_local_queue;
    atom_t asked = queue ? labelled : NULL;
    struct record named = *application->record;
    named.cluster_queue = text_or(record->cluster_queue, queue ? queue->name : NULL);
    named.local_queue = text_or(record->local_queue, asked);
    application_set_record(application, &named);
}

static void restore(struct shim *shim, struct application *application, const struct record *record)
{
    SCOPED(identity_clear) struct identity who = application_identity(shim, application);
    struct record restored = *application->record;
    restored.queue = record->queue;
    restored.who = record->who.user ? record->who : who;
    restored.requested = record->requested;
    restored.peer = record->peer;
    move_to(shim, application, &restored, true);
    restore_kueue_names(shim, application, record);
    set_refusal(application, NULL);
    application_pin(shim, application);
    application_touch_pods(shim, application);
}

static void announce_override(struct shim *shim, const struct application *application,
                              const struct placement_input *input)
{
    const struct application_object *object = application_object_of(application);
    SCOPED_TEXT char *cause =
        application->request->is_local_queue
            ? xstrdup(
                  "there is no such LocalQueue, and a pod that has a node falls to the default one")
            : placement_explain_override(&shim->policy->placement, shim->core, input);
    const struct job *job = application_leading_job(application);
    const struct object *subject = object ? &object->object
                                   : job  ? &job->object
                                          : &application_leader(application)->object;
    outbox_event(shim, subject, EVENT_WARNING, "QueueOverridden",
                 "Application %s asked for queue %.200s, but the placement rules put it in %s: %s",
                 application->name, application->request->name, application->record->queue, cause);
}

static void place_again(struct shim *shim, void *holder)
{
    struct application *application = holder;
    application->inputs = 0;
    application_touch(shim, application);
}

/* A namespace may have only so many queues created for it. */
static bool is_within_limits(struct shim *shim, struct application *application,
                             const struct record *chosen, struct error *err)
{
    struct queue_view view;
    bool is_configured = chosen->queue && core_find_queue(shim->core, chosen->queue, &view) &&
                         view.origin == QUEUE_CONFIGURED;
    atom_t created = is_configured ? NULL : chosen->queue;
    if (!created && !application->progress)
        return true;
    struct limit_usage **usage = &application_progress_ensure(application)->queue_limit_usage;
    return namespace_limit_request(
               shim, usage,
               &(struct limit_request){application->namespace, .created_queue = created,
                                       .call_back = place_again, .holder = application}) ||
           error_set(err, "%s", namespace_limit_refusal(*usage));
}

static void place(struct shim *shim, struct application *application,
                  const struct placement_input *input, const struct queue_request *request)
{
    SCOPED(record_clear) struct record chosen = {0};
    struct error err;
    queue_request_resolve(shim, input, request, application->has_bound_pod, &chosen, &err);
    if (!is_within_limits(shim, application, &chosen, &err))
        record_clear(&chosen);
    atom_t queue = chosen.queue;
    SCOPED_TEXT char *refusal =
        queue ? NULL : application_describe_refusal(application, request, err.text);
    if (!queue && application->has_bound_pod)
        chosen.queue = atom_new(RECOVERY_QUEUE);
    struct record record = chosen;
    record.who = *input->who;
    record.object_uid = application->record->object_uid;
    record.peer = application->record->peer;
    bool moved = move_to(shim, application, &record, !queue);
    bool asks_anew = request->name != application->request->name;
    application_set_request(application, request);
    if (set_refusal(application, refusal) || asks_anew)
        application_touch_pods(shim, application);
    if (chosen.requested && (moved || asks_anew))
        announce_override(shim, application, input);
    if (queue && application->has_bound_pod)
        application_pin(shim, application);
}

static void stop_deferring(struct timer *timer, void *context)
{
    application_touch(context,
                      CONTAINER_OF(timer, struct application_progress, timer)->application);
}

/* Waits briefly for a missing owner or namespace. Watches are not in step with each other, and a
 * queue that was chosen without the owner's label could be pinned for good. */
static bool defer(struct shim *shim, struct application *application, bool incomplete)
{
    const struct pod *leader = application_leader(application);
    const struct job *job = application_leading_job(application);
    int64_t until_ms = leader ? leader->first_seen_ms + shim->cluster->lag_ms : 0;
    until_ms = job ? job->first_seen_ms + shim->cluster->lag_ms : until_ms;
    bool defers = (incomplete || !application_namespace(shim, application)) &&
                  shim->now_ms < until_ms && !application->has_bound_pod;
    if (defers)
        timer_set(&shim->timers, &application_progress_ensure(application)->timer, until_ms,
                  stop_deferring);
    else
        cancel_timer(shim, application);
    return defers;
}

static void choose_queue(struct shim *shim, struct application *application)
{
    bool incomplete = false;
    struct queue_request request = application_queue_request(shim, application, &incomplete);
    SCOPED(identity_clear) struct identity who = application_identity(shim, application);
    const struct pod *leader = application_leader(application);
    if (leader && !application_leading_job(application) &&
        leader->facts.common->membership.group.name)
        incomplete |= !pod_group_of(shim, leader);
    set_follows_rules(shim, application, true);
    if (defer(shim, application, incomplete)) {
        struct record unplaced = *application->record;
        unplaced.queue = NULL;
        unplaced.who = who;
        move_to(shim, application, &unplaced, false);
        application->inputs = 0;
        return;
    }
    struct placement_input input = application_placement_input(shim, application, &who);
    input.requested = request.name;
    uint64_t inputs = placement_input_hash(&input, &request, application->has_bound_pod);
    bool retries = (application_refusal(application) || application->record->local_queue) &&
                   application->policy_version != shim->policy_version;
    if (inputs != application->inputs || retries)
        place(shim, application, &input, &request);
    struct record record = *application->record;
    record.peer = atom_new(takeover_find_peer(shim, application));
    application_set_record(application, &record);
    atom_drop(record.peer);
    application->inputs = inputs;
}

static void follow_cluster_queue(struct shim *shim, struct application *application)
{
    const struct record *record = application->record;
    if (!record->cluster_queue)
        return;
    const struct listing *queue =
        map_get(&shim->policy->directory.cluster_queues, record->cluster_queue);
    if (application->pinned && queue && queue->path && queue->path != record->queue) {
        struct record moved = *record;
        moved.queue = queue->path;
        move_to(shim, application, &moved, true);
    }
}

/* Its pods have all joined afresh; see shim/pods/inherited.h. */
static void drop_provisional_queue(struct shim *shim, struct application *application)
{
    if (!takeover_voids(shim, application->record))
        return;
    application_unplace(shim, application);
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member)
        application->has_bound_pod |= pod->facts.node && !pod->facts.common->is_placeholder;
}

void application_resolve(struct shim *shim, struct application *application)
{
    if (shim->closing)
        return;
    drop_provisional_queue(shim, application);
    const struct record *record = application->pinned ? NULL : find_record(shim, application);
    if (application->pods)
        application->pods->record_source = NULL;
    if (record)
        restore(shim, application, record);
    else if (!application->pinned &&
             (application_has_members(application) || application_has_object(application) ||
              application_job(application)))
        choose_queue(shim, application);
    follow_cluster_queue(shim, application);
    /* A new policy may resolve short names differently, or turn strictness off. */
    if (application->policy_version != shim->policy_version)
        application_touch_pods(shim, application);
    application->policy_version = shim->policy_version;
    gang_apply(shim, application);

    const struct namespace_object *namespace =
        application->app ? application_namespace(shim, application) : NULL;
    if (namespace && !application_refusal(application))
        IN_CORE(shim, core_app_set_queue_quota(shim->core, application->app, application->namespace,
                                               &namespace->facts.quota));
}
