
#include "base/text.h"
#include "shim/application.h"
#include "shim/binding.h"
#include "shim/demand.h"
#include "shim/eviction.h"
#include "shim/preference.h"

const struct handler *handler_of(enum kind kind)
{
    static const struct handler *const handlers[KIND_WATCHED_COUNT] = {
        [KIND_CONFIG_MAP] = &config_map_handler,
        [KIND_NAMESPACE] = &namespace_handler,
        [KIND_CSI_NODE] = &csi_node_handler,
        [KIND_NODE] = &node_handler,
        [KIND_STORAGE_CLASS] = &storage_class_handler,
        [KIND_CSI_DRIVER] = &csi_driver_handler,
        [KIND_CSI_CAPACITY] = &csi_capacity_handler,
        [KIND_VOLUME] = &volume_handler,
        [KIND_VOLUME_ATTACHMENT] = &volume_attachment_handler,
        [KIND_CLAIM] = &claim_handler,
        [KIND_CRON_JOB] = &owner_handler,
        [KIND_DEPLOYMENT] = &owner_handler,
        [KIND_REPLICA_SET] = &owner_handler,
        [KIND_STATEFUL_SET] = &owner_handler,
        [KIND_DAEMON_SET] = &owner_handler,
        [KIND_JOB] = &job_handler,
        [KIND_TOPOLOGY] = &kueue_handler,
        [KIND_FLAVOR] = &kueue_handler,
        [KIND_WORKLOAD_CLASS] = &kueue_handler,
        [KIND_COHORT] = &kueue_handler,
        [KIND_CLUSTER_QUEUE] = &kueue_handler,
        [KIND_LOCAL_QUEUE] = &kueue_handler,
        [KIND_PRIORITY_CLASS] = &priority_class_handler,
        [KIND_BUDGET] = &budget_handler,
        [KIND_POD_GROUP] = &pod_group_handler,
        [KIND_APPLICATION] = &declaration_handler,
        [KIND_YUNIKORN_APPLICATION] = &declaration_handler,
        [KIND_POD] = &pod_handler,
    };
    return handlers[kind];
}

struct shim *shim_new(struct cluster *cluster, const struct shim_options *options)
{
    struct shim *shim = xmalloc(sizeof *shim);
    *shim = (struct shim){.cluster = cluster,
                          .options = *options,
                          .core = core_new(),
                          .store.timers = &shim->timers,
                          .core_meter.is_on = options->simulated,
                          .config_changed = true};
    return shim;
}

static void apply_kind(struct shim *shim, enum kind kind)
{
    for (struct object *object;
         (object = LIST_FIRST(&shim->store.dirty[kind], struct object, dirty));) {
        if (handler_of(kind)->apply)
            handler_of(kind)->apply(shim, object);
        store_settle(&shim->store, object);
    }
}

/* Pods and applications depend on each other, so they take turns. Pods that leave go last, so that
 * an application whose pod is replaced at once does not lose its place. */
static void apply_pods(struct shim *shim)
{
    struct list *dirty = &shim->store.dirty[KIND_POD];
    /* Joining may dirty more pods, which must have their turn too. */
    for (struct list_link *link = dirty->first; link; link = link->next)
        pod_join(shim, CONTAINER_OF(link, struct pod, object.dirty));
    LIST_EACH (application, &shim->dirty_applications, struct application, dirty)
        application_resolve(shim, application);
    for (struct list_link *link = dirty->first; link; link = link->next) {
        struct pod *pod = CONTAINER_OF(link, struct pod, object.dirty);
        if (pod_is_live(pod))
            pod_apply(shim, pod);
    }
    LIST_EACH (pod, dirty, struct pod, object.dirty) {
        if (pod->facts.is_demand)
            demand_observe(shim, pod);
        if (!pod_is_live(pod))
            pod_retire(shim, pod);
        store_settle(&shim->store, &pod->object);
    }
    LIST_EACH (application, &shim->dirty_applications, struct application, dirty)
        application_settle(shim, application);
}

/* With no policy yet, nothing has been applied, so what is gone leaves no trace. */
static void forget_gone(struct shim *shim)
{
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_WATCHED_COUNT; kind++) {
        LIST_EACH (object, &shim->store.dirty[kind], struct object, dirty) {
            if (object->gone)
                store_settle(&shim->store, object);
        }
    }
}

static void apply_changes(struct shim *shim)
{
    for (enum kind kind = 0; kind <= KIND_LOCAL_QUEUE; kind++)
        apply_kind(shim, kind);
    if (!shim->closing)
        config_reload(shim);
    if (!shim->policy && !shim->closing) {
        forget_gone(shim);
        return;
    }
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_POD; kind++)
        apply_kind(shim, kind);
    apply_pods(shim);
}

void shim_free(struct shim *shim)
{
    if (!shim)
        return;
    shim->closing = true;
    shim->options.observer = NULL;
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        store_drop_all(&shim->store, kind);
    applications_touch_all(shim);
    apply_changes(shim);
    outbox_clear(&shim->outbox);
    preferences_clear(shim);
    map_clear(&shim->demands);
    core_free(shim->core);
    store_clear(&shim->store);
    map_clear(&shim->applications);
    map_clear(&shim->claim_users);
    map_clear(&shim->volume_users);
    atoms_clear(&shim->foreign_schedulers);
    conf_sources_clear(&shim->files);
    conf_sources_clear(&shim->in_force);
    atoms_clear(&shim->warnings);
    policy_free(shim->policy);
    timers_clear(&shim->timers);
    free(shim);
}

static void pass_time(struct shim *shim, int64_t now_ms)
{
    shim->now_ms = now_ms;
    outbox_hear_replies(shim);
    timers_fire(&shim->timers, now_ms, shim);
}

void shim_catch_up(struct shim *shim, int64_t now_ms)
{
    pass_time(shim, now_ms);
    if (store_is_complete(&shim->store))
        apply_changes(shim);
}

void shim_report(struct shim *shim)
{
    do
        bindings_announce_next(shim);
    while (outbox_send_next(shim));
}

static void act(const struct action *action, void *context)
{
    struct shim *shim = context;
    meter_leave(&shim->core_meter);
    if (action->kind == ACTION_BIND)
        binding_begin(shim, action->owner, action->node);
    else if (action->kind == ACTION_NOMINATE)
        eviction_nominate(shim, action->owner, action->node);
    else
        eviction_begin(shim, action);
    meter_enter(&shim->core_meter);
}

static void hear_reason(void *pod, enum wait_reason reason, atom_t message, void *context)
{
    struct shim *shim = context;
    meter_leave(&shim->core_meter);
    pod_hear_reason(pod, reason, message, shim);
    meter_enter(&shim->core_meter);
}

/* True if the core has nothing more to decide. */
static bool decide(struct shim *shim)
{
    size_t room = shim->cluster->room(shim->cluster);
    while (shim->ready_to_bind.count + shim->ready_to_nominate.count + shim->ready_to_evict.count <
           room) {
        if (!core_schedule(shim->core, shim->now_ms, act, shim))
            return true;
    }
    return false;
}

static bool has_changes(const struct shim *shim)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (shim->store.dirty[kind].count)
            return true;
    }
    return shim->dirty_applications.count > 0;
}

int64_t shim_step(struct shim *shim, int64_t now_ms)
{
    meter_begin(&shim->core_meter);
    shim_catch_up(shim, now_ms);
    if (shim->options.standby)
        return shim_is_ready(shim) && has_changes(shim) ? now_ms : timers_next_ms(&shim->timers);
    bool ready = shim_is_ready(shim) && !shim->stopping, idle = true;
    if (ready)
        IN_CORE(shim, idle = decide(shim));
    int64_t explain_ms = idle ? core_deadline_ms(shim->core) : NEVER;
    if (ready && explain_ms <= now_ms && shim->explain_after_ms <= now_ms) {
        IN_CORE(shim, core_explain(shim->core, now_ms, hear_reason, shim));
        shim->explain_after_ms = now_ms + shim->cluster->pace_ms;
        explain_ms = core_deadline_ms(shim->core);
    }
    meter_end(&shim->core_meter);

    bindings_send(shim);
    evictions_send(shim);
    if (idle && !shim->stopping) {
        demands_send(shim);
        shim_report(shim);
    }
    if (ready && has_changes(shim))
        return now_ms;
    int64_t timer_ms = timers_next_ms(&shim->timers);
    if (ready && idle)
        timer_ms = MIN(timer_ms, core_wake_ms(shim->core));
    return ready ? MIN(timer_ms, MAX(explain_ms, shim->explain_after_ms)) : timer_ms;
}

void shim_stop_deciding(struct shim *shim)
{
    shim->stopping = true;
}

void shim_divert(struct shim *shim, struct cluster *cluster)
{
    shim->cluster = cluster;
    shim->explain_after_ms = 0;
}

bool shim_is_ready(const struct shim *shim)
{
    return shim->policy && store_is_complete(&shim->store);
}

int64_t shim_core_cpu_ns(const struct shim *shim)
{
    return shim->core_meter.cpu_ns;
}

static void on_list_begin(void *context, enum kind kind)
{
    store_list_begin(&((struct shim *)context)->store, kind);
}

static void on_list_end(void *context, enum kind kind)
{
    store_list_end(&((struct shim *)context)->store, kind);
}

static void on_put(void *context, enum kind kind, const struct tree *object)
{
    struct shim *shim = context;
    if (kind != KIND_CONFIG_MAP || shim->options.simulated ||
        shim_is_config_map_name(tree_text_at(object, "metadata.name")))
        store_put(&shim->store, kind, object);
}

static void on_remove(void *context, enum kind kind, const struct tree *object)
{
    store_remove(&((struct shim *)context)->store, kind, object);
}

static void on_reply(void *context, void *ticket, int status, const char *message)
{
    journal_note_status(context, status);
    outbox_note_reply(&((struct shim *)context)->outbox, ticket, status, message);
}

static void on_read_failure(void *context, int status)
{
    journal_note_status(context, status);
}

struct cluster_listener shim_listener(struct shim *shim)
{
    return (struct cluster_listener){shim,      on_list_begin, on_list_end,    on_put,
                                     on_remove, on_reply,      on_read_failure};
}
