/* Gives the objects to a scheduler whose writes go nowhere. */
#include "base/k8s/field.h"
#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "cli/doctor.h"
#include "shim/apps/governance.h"
#include "shim/report/view.h"
#include "sim/sim.h"

/* How `monoq snapshot` renames the schedulers that a simulation must not stand in for. */
#define RENAMED "other-"

struct examination {
    struct cluster cluster;
    struct doctor *doctor;
    struct shim *shim;
    struct cluster_listener listener;
    bool governs_all; /* monoq has no webhook yet, and is taken to get one for all namespaces. */
};

void doctor_note_unread(struct doctor *doctor, struct subject subject, const char *resource,
                        int status, const char *problem)
{
    struct findings *findings = &doctor->diagnosis.findings;
    findings_add(findings, SEVERITY_ERROR, "unread", subject,
                 status == 403 ? xstrdup("monoq doctor --kubeconfig ADMINISTRATORS_KUBECONFIG")
                               : findings_command(findings, "kubectl get %s -A", resource),
                 "it could not be read, so it is not examined: %s", problem);
}

static bool is_in(const struct tree *object, enum kind kind, const char *namespace)
{
    /* Files may put monoq's ConfigMaps anywhere, as in a simulation. */
    return kind == KIND_CONFIG_MAP || !namespace ||
           text_equal(tree_text_at(object, "metadata.namespace"), namespace);
}

bool doctor_list(struct doctor *doctor, enum kind kind, const char *namespace,
                 object_receiver *receive, void *context)
{
    if (!doctor->client) {
        TREE_EACH (object, doctor->from_files[kind]) {
            if (is_in(object, kind, namespace))
                receive(kind, tree_add_copy(NULL, NULL, object), context);
        }
        return true;
    }
    struct error err;
    int status = client_try_list(doctor->client, kind, namespace, receive, context, &err);
    if (status == 200 || (status == 404 && kinds[kind].flags & CUSTOM))
        return true;
    const char *api = kinds[kind].api_version;
    SCOPED_TEXT char *resource =
        strchr(api, '/') ? xasprintf("%s.%.*s", kinds[kind].plural, (int)strcspn(api, "/"), api)
                         : xstrdup(kinds[kind].plural);
    doctor_note_unread(doctor, (struct subject){"List", namespace, resource}, resource, status,
                       err.text);
    doctor->is_blind |=
        (kind <= KIND_NODE && kind != KIND_KUEUE_CONFIG_MAP && kind != KIND_CSI_NODE) ||
        kind == KIND_DEPLOYMENT || kind == KIND_WORKLOAD || kind == KIND_POD ||
        kind == KIND_APPLICATION;
    return false;
}

/* No write is ever answered, so the scheduler does not act on the results of its own decisions. */
static void drop_write(struct cluster *cluster, const struct write *write)
{
    struct examination *examination = CONTAINER_OF(cluster, struct examination, cluster);
    if (write->kind == KIND_EVENT)
        diagnose_event(&examination->doctor->diagnosis, examination->shim, write->body);
}

static size_t room(const struct cluster *cluster UNUSED)
{
    return INT32_MAX;
}

static void restore_scheduler_names(struct tree *tree)
{
    const char *name = tree_text(tree_get(tree, "schedulerName"));
    if (name && text_starts(name, RENAMED)) {
        SCOPED_TEXT char *real = xstrdup(name + strlen(RENAMED));
        tree_set_text(tree, "schedulerName", real);
    }
    TREE_EACH (child, tree)
        restore_scheduler_names(child);
}

/* The webhook would give monoq a pod or Job that is yet to be created, and whose `spec` names no
 * scheduler. */
static void admit_manifest(const struct examination *examination, const struct tree *object,
                           struct tree *spec)
{
    const struct policy *policy = shim_policy(examination->shim);
    const char *scheduler = text_or(tree_text_at(spec, "schedulerName"), "default-scheduler");
    if (examination->governs_all && policy && spec && text_equal(scheduler, "default-scheduler") &&
        text_starts(text_or(tree_text_at(object, "metadata.uid"), ""), "sim-") &&
        !tree_get(spec, "nodeName") && !tree_get(spec, "schedulingGates") &&
        !shim_exempts(examination->shim, tree_text_at(object, "metadata.namespace")))
        tree_set_text(spec, "schedulerName", policy->scheduler_names.items[0]);
}

static void put(enum kind kind, struct tree *object, void *context)
{
    struct examination *examination = context;
    SCOPED_TREE struct tree *owned = object;
    if (!examination->doctor->client) {
        restore_scheduler_names(object);
        if (kind == KIND_POD || kind == KIND_JOB)
            admit_manifest(examination, object,
                           tree_at(object, kind == KIND_POD ? "spec" : "spec.template.spec"));
    }
    if (kind == KIND_CONFIG_MAP)
        examination->doctor->diagnosis.has_config_map |=
            text_equal(tree_text_at(object, "metadata.name"), "monoq-configs");
    examination->listener.put(examination->listener.context, kind, owned);
}

static void put_webhooks(struct examination *examination)
{
    const struct doctor *doctor = examination->doctor;
    TREE_EACH (each, doctor->webhooks) {
        /* The switch deletes Kueue's. */
        if (doctor->diagnosis.is_installed || !webhook_is_of_kueue(each))
            put(KIND_WEBHOOK, tree_add_copy(NULL, NULL, each), examination);
    }
    if (examination->governs_all)
        put(KIND_WEBHOOK,
            json_parse_text("{\"metadata\": {\"name\": \"monoq\", \"uid\": \"planned\"}, "
                            "\"webhooks\": [{\"name\": \"" WEBHOOK_NAME "\"}]}"),
            examination);
}

/* Before the switch, YuniKorn's queues are still in its own namespace. */
static const char *namespace_of_queues(const struct doctor *doctor)
{
    bool is_given =
        doctor->diagnosis.is_installed ||
        VEC_ANY(source, &doctor->files,
                source->dialect == DIALECT_YUNIKORN ||
                    (source->dialect == DIALECT_NATIVE && tree_get(source->document, "queues")));
    return text_or(is_given ? NULL : doctor_find_peer(doctor, "yunikorn"),
                   doctor->diagnosis.namespace);
}

static void put_kind(struct examination *examination, enum kind kind)
{
    const struct cluster_listener *listener = &examination->listener;
    const char *namespace = kind == KIND_CONFIG_MAP ? namespace_of_queues(examination->doctor)
                            : kind == KIND_KUEUE_CONFIG_MAP ? KUEUE_NAMESPACE
                                                            : NULL;
    listener->list_begin(listener->context, kind);
    if (kind == KIND_WEBHOOK)
        put_webhooks(examination);
    else if (kind_is_defined(kind))
        doctor_list(examination->doctor, kind, namespace, put, examination);
    listener->list_end(listener->context, kind);
}

static struct tree *native_configuration(struct doctor *doctor)
{
    const struct conf_source *given =
        VEC_FIND(source, &doctor->files, source->dialect == DIALECT_NATIVE);
    struct tree *document = given ? given->document : tree_add_map(NULL, NULL);
    if (!given)
        conf_add(&doctor->files, "monoq.conf", DIALECT_NATIVE, document, ORIGIN_FILE);
    return document;
}

/* Adds the settings by which the guides hand over the peers that run, unless the user has given
 * them. */
static void plan_switch(struct doctor *doctor)
{
    SCOPED_TREE struct tree *names = tree_add_list(NULL, NULL);
    tree_add_text(names, NULL, "monoq");
    VEC_EACH (name, &doctor->diagnosis.running_schedulers) {
        if (scheduler_is_peer(*name))
            tree_add_text(names, NULL, *name);
    }
    if (tree_count(names) == 1 && !doctor->diagnosis.kueue_runs)
        return;
    struct tree *settings = native_configuration(doctor);
    if (!tree_get(settings, "scheduler_names"))
        tree_add_copy(settings, "scheduler_names", names);
    if (doctor_find_peer(doctor, "yunikorn") && !tree_get(settings, "strict_queues"))
        tree_add_bool(settings, "strict_queues", false);
    if (doctor->diagnosis.kueue_runs && !tree_get(settings, "replace_kueue") &&
        !tree_get(settings, "leave_to_kueue"))
        tree_add_bool(settings, "replace_kueue", true);
}

/* The policy comes first, since it may define further kinds of job. */
static void put_objects(struct examination *examination, int64_t now_ms)
{
    const struct cluster_listener *listener = &examination->listener;
    for (enum kind kind = 0; kind <= KIND_LOCAL_QUEUE; kind++)
        put_kind(examination, kind);
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_WATCHED_COUNT; kind++) {
        listener->list_begin(listener->context, kind);
        listener->list_end(listener->context, kind);
    }
    shim_catch_up(examination->shim, now_ms);
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_WATCHED_COUNT; kind++)
        put_kind(examination, kind);
}

void doctor_ask_scheduler(struct doctor *doctor)
{
    struct diagnosis *diagnosis = &doctor->diagnosis;
    struct examination examination = {.cluster = {drop_write, room, .is_dry_run = true},
                                      .doctor = doctor,
                                      .governs_all = !doctor->has_own_webhook &&
                                                     (!diagnosis->is_installed || !doctor->client)};
    if (!diagnosis->is_installed)
        plan_switch(doctor);
    /* What the scheduler would log comes back as findings. */
    enum log_level level = log_set_least(LOG_NOTHING);
    struct shim *shim = examination.shim =
        shim_new(&examination.cluster, &(struct shim_options){.admits = doctor->has_own_webhook ||
                                                                        examination.governs_all,
                                                              .namespace = diagnosis->namespace,
                                                              .instance = "doctor"});
    examination.listener = shim_listener(shim);
    shim_set_files(shim, &doctor->files);
    int64_t now_ms = doctor->client ? clock_now_ms() : SIM_EPOCH_MS;
    put_objects(&examination, now_ms);
    if (!doctor->is_blind) {
        while (shim_step(shim, now_ms) <= now_ms)
            continue;
        diagnose_policy(diagnosis, shim);
    }
    if (!doctor->is_blind && shim_policy(shim))
        diagnose_work(diagnosis, shim);
    doctor_check_peers(doctor, doctor->is_blind ? NULL : shim_policy(shim));
    shim_free(shim);
    log_set_least(level);
}
