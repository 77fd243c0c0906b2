#include "base/text.h"
#include "shim/admission/promises.h"
#include "shim/apps/application.h"
#include "shim/config/config.h"
#include "shim/devices/devices.h"
#include "shim/pods/preference.h"
#include "shim/pods/unreadable.h"
#include "shim/step.h"
#include "shim/store/template.h"
#include "shim/usage/usage.h"

static const struct handler *const handlers[KIND_WATCHED_COUNT] = {
    [KIND_WEBHOOK] = &webhook_handler,
    [KIND_CONFIG_MAP] = &config_map_handler,
    [KIND_KUEUE_CONFIG_MAP] = &config_map_handler,
    [KIND_NAMESPACE] = &namespace_handler,
    [KIND_CSI_NODE] = &csi_node_handler,
    [KIND_NODE] = &node_handler,
    [KIND_DEVICE_CLASS] = &device_class_handler,
    [KIND_RESOURCE_SLICE] = &slice_handler,
    [KIND_DEVICE_TAINT_RULE] = &taint_rule_handler,
    [KIND_CLAIM_TEMPLATE] = &claim_template_handler,
    [KIND_RESOURCE_CLAIM] = &claim_handler,
    [KIND_STORAGE_CLASS] = &storage_class_handler,
    [KIND_CSI_DRIVER] = &csi_driver_handler,
    [KIND_CSI_CAPACITY] = &csi_capacity_handler,
    [KIND_VOLUME] = &volume_handler,
    [KIND_VOLUME_ATTACHMENT] = &volume_attachment_handler,
    [KIND_PVC] = &pvc_handler,
    [KIND_CRON_JOB] = &owner_handler,
    [KIND_DEPLOYMENT] = &owner_handler,
    [KIND_REPLICA_SET] = &owner_handler,
    [KIND_STATEFUL_SET] = &owner_handler,
    [KIND_DAEMON_SET] = &owner_handler,
    [KIND_JOB... KIND_LAST_JOB] = &job_handler,
    [KIND_RUNTIME_CLASS... KIND_TRAINING_RUNTIME] = &template_source_handler,
    [KIND_VOLCANO_QUEUE] = &queue_object_handler,
    [KIND_KAI_QUEUE] = &queue_object_handler,
    [KIND_PROVISIONING_CONFIG] = &kueue_handler,
    [KIND_ADMISSION_CHECK] = &kueue_handler,
    [KIND_WORKLOAD] = &workload_handler,
    [KIND_PROVISIONING_REQUEST] = &provisioning_handler,
    [KIND_POD_TEMPLATE] = &provisioning_handler,
    [KIND_TOPOLOGY] = &kueue_handler,
    [KIND_FLAVOR] = &kueue_handler,
    [KIND_WORKLOAD_CLASS] = &kueue_handler,
    [KIND_COHORT] = &kueue_handler,
    [KIND_CLUSTER_QUEUE] = &kueue_handler,
    [KIND_LOCAL_QUEUE] = &kueue_handler,
    [KIND_PRIORITY_CLASS] = &priority_class_handler,
    [KIND_BUDGET] = &budget_handler,
    [KIND_POD_GROUP] = &pod_group_handler,
    [KIND_VOLCANO_POD_GROUP] = &volcano_group_handler,
    [KIND_NATIVE_POD_GROUP] = &native_group_handler,
    [KIND_NATIVE_WORKLOAD] = &pod_group_handler,
    [KIND_APPLICATION] = &application_object_handler,
    [KIND_YUNIKORN_APPLICATION] = &application_object_handler,
    [KIND_POD] = &pod_handler,
};

struct shim *shim_new(struct cluster *cluster, const struct shim_options *options)
{
    struct shim *shim = xmalloc(sizeof *shim);
    *shim = (struct shim){.cluster = cluster,
                          .options = *options,
                          .core = core_new(),
                          .devices = devices_new(),
                          .store = {.handlers = handlers, .timers = &shim->timers},
                          .core_meter.is_on = options->simulated,
                          .config_changed = true};
    return shim;
}

void shim_free(struct shim *shim)
{
    if (!shim)
        return;
    shim->closing = true;
    promises_clear(shim);
    timer_cancel(&shim->timers, &shim->removed_queues.timer);
    timer_cancel(&shim->timers, &shim->queue_objects_timer);
    timer_cancel(&shim->timers, &shim->countdowns.review_timer);
    timer_cancel(&shim->timers, &shim->move_record.timer);
    shim->options.observer = NULL;
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++)
        store_drop_all(&shim->store, kind);
    applications_touch_all(shim);
    shim_apply_changes(shim);
    usage_clear(shim);
    outbox_clear(&shim->outbox);
    preferences_clear(shim);
    unreadable_clear(shim);
    counts_clear(&shim->governed);
    map_clear(&shim->demand_pods);
    core_free(shim->core);
    devices_free(shim->devices);
    store_clear(&shim->store);
    map_clear(&shim->applications);
    worklist_clear(&shim->dirty_applications);
    worklist_clear(&shim->workloads.urgent);
    worklist_clear(&shim->workloads.unsent);
    counts_clear(&shim->unpinned);
    map_clear(&shim->pvc_users);
    map_clear(&shim->volume_users);
    atoms_clear(&shim->foreign_schedulers);
    config_clear(shim);
    checkpoints_clear(shim);
    refusals_clear(shim);
    timers_clear(&shim->timers);
    free(shim);
}

void shim_stop_deciding(struct shim *shim)
{
    shim->stopping = true;
}

void shim_store_usage(struct shim *shim, int64_t now_ms)
{
    shim->now_ms = now_ms;
    if (shim->usage)
        usage_write(shim);
}

void shim_divert(struct shim *shim, struct cluster *cluster)
{
    shim->cluster = cluster;
    shim->is_diverted = true;
    shim->explain_after_ms = 0;
}

bool shim_has_listed(const struct shim *shim)
{
    return store_is_complete(&shim->store) && (shim->policy || shim->config_fault);
}

bool shim_is_ready(const struct shim *shim)
{
    return shim->policy && store_is_complete(&shim->store);
}

size_t shim_evictions_decided(const struct shim *shim)
{
    return shim->evictions_decided;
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
    unreadable_note(context, kind, false);
}

static void on_list_failure(void *context, enum kind kind)
{
    unreadable_note(context, kind, true);
}

static bool bears_on_us(const struct shim *shim, const struct tree *config_map)
{
    const char *name = tree_text_at(config_map, "metadata.name");
    return shim->options.simulated || shim_is_config_map_name(name) ||
           checkpoint_find(shim, shim->options.namespace, name) != CHECKPOINT_COUNT;
}

static void on_put(void *context, enum kind kind, const struct tree *object)
{
    struct shim *shim = context;
    if (kind == KIND_POD)
        promises_observe(shim, object, false);
    if (kind != KIND_CONFIG_MAP || bears_on_us(shim, object))
        store_put(&shim->store, kind, object);
}

static void on_remove(void *context, enum kind kind, const struct tree *object)
{
    if (kind == KIND_POD)
        promises_observe(context, object, true);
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
    return (struct cluster_listener){shim,      on_list_begin, on_list_end,     on_put,
                                     on_remove, on_reply,      on_read_failure, on_list_failure};
}

void shim_check(enum kind kind, const struct tree *object, struct faults *faults)
{
    if (kind >= KIND_WATCHED_COUNT)
        return;
    SCOPED(store_clear) struct store store = {.handlers = handlers};
    void *facts = xcalloc(1, handlers[kind]->facts_size);
    store_read_facts(&store, kind, object, faults, facts);
    handlers[kind]->clear(facts);
    free(facts);
    /* A batch Job need not be queued whole, and its template is checked like a Deployment's. */
    if (kind_is_job(kind) && kind != KIND_JOB)
        job_layout_check(kind, object, faults);
}
