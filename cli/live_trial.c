#include "cli/live_trial.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "cli/existing_workloads.h"
#include "cli/trial.h"
#include "shim/admission/admission.h"

struct overlay {
    struct cluster_listener scheduler;
    const struct visibility *visibility;
    /* Objects are passed on only from now on, since the scheduler knows the earlier ones. */
    bool is_open;
    char *forbidden; /* The first thing that the caller may not submit. */
};

static void on_put(void *context, enum kind kind, const struct tree *object)
{
    struct overlay *overlay = context;
    const char *namespace =
        kinds[kind].flags & NAMESPACED ? tree_text_at(object, "metadata.namespace") : NULL;
    /* Writes to a claim carry its version, so the scheduler needs the embedded cluster's. Skip a
     * new namespace. It was made for an object in it, and the refusal should name that object. */
    if ((!overlay->is_open && kind != KIND_RESOURCE_CLAIM) ||
        (kind == KIND_NAMESPACE && !overlay->visibility->sees_all))
        return;
    /* Volumes are allowed, since they are made for the caller's own PVCs. */
    if (kind == KIND_VOLUME || visibility_includes(overlay->visibility, namespace))
        overlay->scheduler.put(overlay->scheduler.context, kind, object);
    else if (!overlay->forbidden)
        overlay->forbidden =
            xasprintf("a %s %s%.100s", kinds[kind].name,
                      namespace ? "in namespace " : "of the whole cluster", text_or(namespace, ""));
}

static void on_remove(void *context, enum kind kind, const struct tree *object)
{
    const struct overlay *overlay = context;
    if (visibility_includes(overlay->visibility, tree_text_at(object, "metadata.namespace")))
        overlay->scheduler.remove(overlay->scheduler.context, kind, object);
}

static void on_reply(void *context, void *ticket, int status, const char *message)
{
    const struct overlay *overlay = context;
    /* An object that the embedded cluster lacks is a real one, and the real cluster would have
     * taken the write. */
    overlay->scheduler.reply(overlay->scheduler.context, ticket, status == 404 ? 200 : status,
                             message);
}

static void on_list(void *context UNUSED, enum kind kind UNUSED)
{
}

static void mutate(void *shim, enum kind kind, struct tree *object, const struct tree *old,
                   int64_t now_ms UNUSED)
{
    if (kind == KIND_POD)
        shim_mutate_pod(shim, object);
    else
        shim_mutate_job(shim, kind, object, old);
}

static void add_related_object(enum kind kind, struct tree *object, void *sim)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    sim_add(sim, kind, object, shim_check, &ignored);
}

/* Fetches what admission and the controllers read, but the scheduler does not keep. Without the
 * real namespaces, the embedded cluster would make up empty ones. */
static bool fetch_related_objects(struct sim *sim, const struct kubeconfig *config,
                                  const struct call *call, struct error *err)
{
    static const enum kind wanted[] = {KIND_NAMESPACE,     KIND_PRIORITY_CLASS, KIND_STORAGE_CLASS,
                                       KIND_RUNTIME_CLASS, KIND_LIMIT_RANGE,    KIND_NODE};
    const char *manifests = buffer_text(&call->body);
    /* The list of nodes is long, and only the DaemonSet controller reads it. */
    bool with_nodes = strstr(manifests, kinds[KIND_DAEMON_SET].name) != NULL;
    struct loop *loop = loop_new();
    struct client *client = client_new(loop, config);
    bool ok = true;
    for (size_t i = 0; ok && i < ARRAY_COUNT(wanted) - !with_nodes; i++)
        ok = client_list(client, wanted[i], NULL, add_related_object, sim, err);
    if (strstr(manifests, kinds[KIND_TRAIN_JOB].name))
        ok = ok && client_list(client, KIND_TRAINING_RUNTIME, NULL, add_related_object, sim, err) &&
             client_list(client, KIND_CLUSTER_TRAINING_RUNTIME, NULL, add_related_object, sim, err);
    ok = ok && existing_workloads_fetch(client, manifests, call_parameter(call, "namespace"),
                                        &call->visibility, add_related_object, sim, err);
    client_free(client);
    loop_free(loop);
    return ok;
}

/* This frees nothing, since the forked process ends with the answer. */
void live_trial_answer(struct call *call, struct shim *shim, const struct kubeconfig *config)
{
    static struct simulation simulation;
    static struct overlay overlay;
    struct error err;
    simulation_init(&simulation);
    simulation.shim = shim;
    simulation.now_ms = clock_now_ms();
    simulation.visibility = &call->visibility;
    sim_hold_only_a_part(simulation.sim);
    sim_advance(simulation.sim, simulation.now_ms);
    if (!fetch_related_objects(simulation.sim, config, call, &err)) {
        call_fail(call, 503, "%s", err.text);
        return;
    }
    sim_advance(simulation.sim, simulation.now_ms);
    overlay = (struct overlay){shim_listener(shim), &call->visibility};
    sim_connect(simulation.sim, &(struct cluster_listener){&overlay, on_list, on_list, on_put,
                                                           on_remove, on_reply});
    overlay.is_open = true;
    sim_set_webhook(simulation.sim, &(struct sim_webhook){shim, .mutate = mutate});
    shim_divert(shim, sim_cluster(simulation.sim));
    simulation.epoch_ms = 0;
    trial_answer(call, &simulation);
    if (overlay.forbidden) {
        buffer_clear(&call->answer);
        call_fail(call, 403, "you may not try %s, where you may not list pods", overlay.forbidden);
    }
}
