#include "shim/simulated_webhook.h"

#include "base/os/log.h"
#include "shim/admission/admission.h"

static void drop_write(struct cluster *cluster UNUSED, const struct write *write UNUSED)
{
}

static size_t no_room(const struct cluster *cluster UNUSED)
{
    return 0;
}

static bool bears_on_jobs(enum kind kind)
{
    return kind <= KIND_NAMESPACE || (kind >= KIND_PRIORITY_CLASS && kind <= KIND_CRON_JOB);
}

void simulated_webhook_observe(void *context, enum kind kind, const struct tree *object,
                               bool is_removed)
{
    struct cluster_listener listener = shim_listener(((struct simulated_webhook *)context)->shim);
    if (bears_on_jobs(kind))
        (is_removed ? listener.remove : listener.put)(listener.context, kind, object);
}

void simulated_webhook_mutate(void *context, enum kind kind, struct tree *object,
                              const struct tree *old, int64_t now_ms)
{
    const struct simulated_webhook *webhook = context;
    if (webhook->is_down && kind != KIND_POD)
        return;
    /* The scheduler says whatever there is to say about the same objects. */
    enum log_level level = log_set_least(LOG_NOTHING);
    shim_catch_up(webhook->shim, now_ms);
    if (kind == KIND_POD)
        shim_mutate_pod(webhook->shim, object);
    else
        shim_mutate_job(webhook->shim, kind, object, old);
    log_set_least(level);
}

void simulated_webhook_init(struct simulated_webhook *webhook, const char *namespace,
                            const conf_sources_t *files)
{
    *webhook = (struct simulated_webhook){.cluster = {drop_write, no_room}};
    webhook->shim = shim_new(&webhook->cluster, &(struct shim_options){.simulated = true,
                                                                       .standby = true,
                                                                       .namespace = namespace,
                                                                       .instance = "webhook"});
    shim_set_files(webhook->shim, files);
    struct cluster_listener listener = shim_listener(webhook->shim);
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        listener.list_begin(listener.context, kind);
        listener.list_end(listener.context, kind);
    }
}

void simulated_webhook_clear(struct simulated_webhook *webhook)
{
    shim_free(webhook->shim);
}
