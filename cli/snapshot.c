#include <stdio.h>

#include "base/k8s/field.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/cluster_options.h"
#include "cli/inputs.h"
#include "cli/redaction.h"
#include "shim/apps/governance.h"
#include "shim/decode/pod.h"
#include "shim/decode/stamp.h"
#include "shim/kinds/configured.h"
#include "shim/kube/client.h"
#include "shim/shim.h"
#include "shim/store/checkpoint.h"

struct snapshot {
    struct inputs files;
    struct tree *config_maps; /* A list. */
    struct tree *last_good;   /* The record of the last configuration that loaded, or NULL. */
    struct map stale_stamps;  /* The uids of the workloads whose stamp is not trusted. */
    struct policy *policy;
    int64_t taken_ms;
    /* A simulation takes more schedulers' pods than a real monoq, and trusts more annotations.
     * `exact` is adjusted to undo that, and is printed if monoq runs in this cluster. Otherwise
     * `as_found` is. */
    struct buffer as_found, exact;
    bool has_own_pods, has_webhook, governs;
};

static void add_document(struct buffer *out, const struct tree *document)
{
    buffer_add(out, "---\n");
    json_write(document, out);
    buffer_add(out, "\n");
}

static void add_to_both(struct snapshot *snapshot, const struct tree *document)
{
    add_document(&snapshot->as_found, document);
    add_document(&snapshot->exact, document);
}

static struct tree *new_object(enum kind kind, const char *name)
{
    struct tree *object = tree_add_map(NULL, NULL);
    tree_add_text(object, "apiVersion", kinds[kind].api_version);
    tree_add_text(object, "kind", kinds[kind].name);
    tree_add_text(tree_add_map(object, "metadata"), "name", name);
    return object;
}

static void distrust(const struct snapshot *snapshot, struct tree *object)
{
    if (!snapshot->policy->trust_user_annotation)
        tree_unset(tree_at(object, "metadata.annotations"), STAMP);
}

/* Renames a scheduler that is not the real monoq, so that a simulation does not take its pods. */
static void rename_scheduler(struct snapshot *snapshot, struct tree *holder, const char *key)
{
    const char *name = tree_text(tree_get(holder, key));
    if (!name)
        return;
    atom_t scheduler = atom_new(name);
    if (atoms_have(&snapshot->policy->scheduler_names, scheduler)) {
        snapshot->has_own_pods = true;
    } else {
        SCOPED_TEXT char *other = xasprintf("other-%s", scheduler);
        tree_set_text(holder, key, other);
    }
    atom_drop(scheduler);
}

/* Adjusts a pod or a template, so that a simulation treats it as the real monoq does. */
static void make_exact(struct snapshot *snapshot, struct tree *pod)
{
    distrust(snapshot, pod);
    rename_scheduler(snapshot, tree_get(pod, "spec"), "schedulerName");
}

/* The webhook leaves an operator's templates alone, and gives their pods to monoq as they come. */
static void make_job_exact(struct snapshot *snapshot, struct tree *part)
{
    distrust(snapshot, part);
    for (const char *const *key = WORDS("schedulerName", "batchScheduler"); *key; key++) {
        if (!snapshot->governs || !text_equal(tree_text(tree_get(part, *key)), "default-scheduler"))
            rename_scheduler(snapshot, part, *key);
    }
    TREE_EACH (child, part)
        make_job_exact(snapshot, child);
}

static bool is_an_operators(enum kind kind, const struct tree *object)
{
    const struct tree *owner = object_controller(object);
    if (kind_is_workload(kind))
        kind = kind_find(tree_text_at(owner, "apiVersion"), tree_text_at(owner, "kind"));
    return kind_is_job(kind) || kind == KIND_TRAINING_RUNTIME ||
           kind == KIND_CLUSTER_TRAINING_RUNTIME;
}

static int rank_of(const struct tree *config_map)
{
    return shim_config_map_rank(tree_text_at(config_map, "metadata.name"));
}

static void keep_config_map(struct snapshot *snapshot, const struct tree *object)
{
    redact(KIND_CONFIG_MAP, tree_add_copy(snapshot->config_maps, NULL, object));
}

/* Past usage orders the queues, so it is kept, with its times moved to the simulation's clock. The
 * history beside it decides nothing. */
static void add_past_usage(struct snapshot *snapshot, const struct tree *config_map)
{
    SCOPED_TREE struct tree *stored = checkpoint_decode(config_map, CHECKPOINT_KEY);
    if (!tree_first(tree_get(stored, "past")))
        return;
    SCOPED_TREE struct tree *record = checkpoint_new_record();
    tree_add_int(record, "start", SIM_EPOCH_MS);
    tree_add_int(record, "end", SIM_EPOCH_MS);
    TREE_EACH (entry, tree_add_copy(record, "past", tree_get(stored, "past"))) {
        int64_t at_ms = 0;
        if (text_to_int(text_or(tree_text_at(entry, "at"), ""), &at_ms) && at_ms > 0)
            tree_set_int(entry, "at", SIM_EPOCH_MS - MAX(snapshot->taken_ms - at_ms, 0));
    }
    SCOPED_BUFFER struct buffer text = {0};
    json_write(record, &text);
    SCOPED_TREE struct tree *object =
        new_object(KIND_CONFIG_MAP, checkpoint_config_map(CHECKPOINT_USAGE));
    tree_add_text(tree_get(object, "metadata"), "namespace", SIM_NAMESPACE);
    tree_add_text(tree_add_map(object, "data"), CHECKPOINT_KEY, text.data);
    add_to_both(snapshot, object);
}

static void take_config_map(enum kind kind, struct tree *object, void *context)
{
    struct snapshot *snapshot = context;
    SCOPED_TREE struct tree *owned = object;
    const char *name = tree_text_at(object, "metadata.name");
    if (shim_is_config_map_name(name)) {
        keep_config_map(snapshot, object);
    } else if (text_equal(name, checkpoint_config_map(CHECKPOINT_CONFIG))) {
        tree_free(snapshot->last_good);
        snapshot->last_good = checkpoint_decode(object, CHECKPOINT_KEY);
    } else if (text_equal(name, checkpoint_config_map(CHECKPOINT_QUEUES))) {
        redact(kind, object);
        tree_set_text(tree_get(object, "metadata"), "namespace", SIM_NAMESPACE);
        add_to_both(snapshot, owned);
    } else if (text_equal(name, checkpoint_config_map(CHECKPOINT_USAGE))) {
        add_past_usage(snapshot, object);
    }
}

/* Only its Configuration counts, and only if monoq's namespace has none. */
static void take_kueue_config_map(enum kind kind UNUSED, struct tree *object, void *context)
{
    struct snapshot *snapshot = context;
    SCOPED_TREE struct tree *owned = object;
    const struct tree *entry = conf_configmap_entry(owned, DIALECT_KUEUE_SETTINGS);
    TREE_EACH (other, snapshot->config_maps)
        entry = conf_configmap_has(other, DIALECT_KUEUE_SETTINGS) ? NULL : entry;
    SCOPED_TREE struct tree *copy = new_object(KIND_CONFIG_MAP, KUEUE_CONFIG_MAP);
    tree_add_text(tree_get(copy, "metadata"), "namespace", KUEUE_NAMESPACE);
    tree_add_copy(tree_add_map(copy, "data"), "controller_manager_config.yaml", entry);
    redact(KIND_CONFIG_MAP, copy);
    if (entry)
        add_to_both(snapshot, copy);
}

static void take_webhook(enum kind kind, struct tree *object, void *context)
{
    struct snapshot *snapshot = context;
    SCOPED_TREE struct tree *owned = object;
    if (!tree_find(tree_get(object, "webhooks"), "name", WEBHOOK_NAME))
        return;
    redact(kind, object);
    add_to_both(snapshot, owned);
    snapshot->governs = true;
}

/* Adds a webhook that selects nothing. Without a webhook a simulation would govern every namespace,
 * and a real monoq governs none. */
static void govern_nothing(struct snapshot *snapshot)
{
    SCOPED_TREE struct tree *object = new_object(KIND_WEBHOOK, "monoq-absent");
    struct tree *webhook = tree_add_map(tree_add_list(object, "webhooks"), NULL);
    tree_add_text(webhook, "name", WEBHOOK_NAME);
    struct tree *nameless =
        tree_add_map(tree_ensure(webhook, "namespaceSelector.matchExpressions", TREE_LIST), NULL);
    tree_add_text(nameless, "key", "kubernetes.io/metadata.name");
    tree_add_text(nameless, "operator", "DoesNotExist");
    add_document(&snapshot->exact, object);
}

/* A simulation trusts every stamp, and a seal cannot be checked once its template is redacted, so
 * stale stamps are dropped here. Owners are listed before their pods. */
static void drop_stale_stamp(struct snapshot *snapshot, enum kind kind, struct tree *object)
{
    const char *uid = tree_text_at(object, "metadata.uid"),
               *owner = tree_text(tree_get(object_controller(object), "uid"));
    if (kind_is_workload(kind) && stamp_is_stale(kind, object)) {
        tree_unset(tree_at(object, "spec.template.metadata.annotations"), STAMP);
        char *copy = uid && !map_get(&snapshot->stale_stamps, uid) ? xstrdup(uid) : NULL;
        if (copy)
            map_put(&snapshot->stale_stamps, copy, copy);
    } else if (kind == KIND_POD && owner && map_get(&snapshot->stale_stamps, owner)) {
        tree_unset(tree_at(object, "metadata.annotations"), STAMP);
    }
}

static void take_object(enum kind kind, struct tree *object, void *context)
{
    struct snapshot *snapshot = context;
    SCOPED_TREE struct tree *owned = object;
    if (text_equal(tree_text_at(object, "spec.schedulerName"), DEMAND_SCHEDULER))
        return;
    drop_stale_stamp(snapshot, kind, object);
    redact(kind, object);
    if (kind == KIND_NODE || kind == KIND_POD)
        tree_set_text(tree_ensure(object, "metadata.annotations", TREE_MAP), SIM_DUMPED_AT,
                      timestamp_format(snapshot->taken_ms).text);
    add_document(&snapshot->as_found, object);
    /* A simulation heeds every Queue, and the real monoq only those that were handed over. */
    if ((kind == KIND_VOLCANO_QUEUE && !snapshot->policy->queue_objects.heeds[QUEUES_OF_VOLCANO]) ||
        (kind == KIND_KAI_QUEUE && !snapshot->policy->queue_objects.heeds[QUEUES_OF_KAI]))
        return;
    distrust(snapshot, object);
    if (is_an_operators(kind, object))
        make_job_exact(snapshot, object);
    else
        make_exact(snapshot, kind == KIND_POD ? object : tree_at(object, "spec.template"));
    add_document(&snapshot->exact, owned);
}

/* Adds the file's text as a ConfigMap, under the key monoq.conf. */
static bool add_native_file(struct snapshot *snapshot, const char *path, struct error *err)
{
    SCOPED_TEXT char *text = file_read_text(path, CONF_SIZE_MAX, err);
    TREE_EACH (other, snapshot->config_maps) {
        if (conf_configmap_has(other, DIALECT_NATIVE))
            return error_set(err,
                             "%s is a second monoq.conf, and a snapshot holds one; leave it "
                             "out, and give it to `simulate`",
                             path);
    }
    SCOPED_TREE struct tree *map = new_object(KIND_CONFIG_MAP, "monoq-files");
    tree_add_text(tree_add_map(map, "data"), "monoq.conf", text);
    tree_add_copy(snapshot->config_maps, NULL, map);
    return text != NULL;
}

static bool load_policy(struct snapshot *snapshot, struct error *err)
{
    SCOPED(faults_clear) struct faults faults = {0};
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    conf_sources_extend(&sources, &snapshot->files.sources);
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        const struct tree *best = NULL;
        TREE_EACH (map, snapshot->config_maps) {
            if (conf_configmap_has(map, dialect) && (!best || rank_of(map) > rank_of(best)))
                best = map;
        }
        if (best)
            conf_add_configmap(&sources, best, dialect, &faults);
    }
    snapshot->policy = policy_load(
        &sources, &(struct policy_defaults){snapshot->has_webhook, .is_live = true}, &faults);
    if (!faults.errors)
        return true;
    policy_free(snapshot->policy);
    snapshot->policy = NULL;
    return error_set(err, "the configuration does not load: %.600s", faults_first_error(&faults));
}

/* If the current configuration is bad, the last good one is the one in force. */
static bool load_last_good_policy(struct snapshot *snapshot, const struct error *cause)
{
    const struct tree *list = tree_get(snapshot->last_good, "configMaps");
    if (!tree_is(list, TREE_LIST))
        return false;
    tree_free(snapshot->config_maps);
    snapshot->config_maps = tree_add_list(NULL, NULL);
    TREE_EACH (config_map, list) {
        tree_set_text(config_map, "apiVersion", kinds[KIND_CONFIG_MAP].api_version);
        tree_set_text(config_map, "kind", kinds[KIND_CONFIG_MAP].name);
        keep_config_map(snapshot, config_map);
    }
    if (!load_policy(snapshot, &(struct error){0}))
        return false;
    log_say(LOG_WARNING, "%s. The snapshot has the last good one", cause->text);
    return true;
}

static bool add_policy(struct snapshot *snapshot, struct error *err)
{
    if (!load_policy(snapshot, err) && !load_last_good_policy(snapshot, err))
        return false;
    VEC_EACH (source, &snapshot->files.sources) {
        redact_settings(source->document);
        if (source->dialect != DIALECT_NATIVE)
            add_to_both(snapshot, source->document);
        else if (!add_native_file(snapshot, source->file, err))
            return false;
    }
    TREE_EACH (map, snapshot->config_maps)
        add_to_both(snapshot, map);
    return true;
}

static bool take(struct snapshot *snapshot, struct client *client, const char *namespace,
                 struct error *err)
{
    if (!client_list(client, KIND_CONFIG_MAP, namespace, take_config_map, snapshot, err) ||
        !add_policy(snapshot, err) ||
        !client_list(client, KIND_KUEUE_CONFIG_MAP, KUEUE_NAMESPACE, take_kueue_config_map,
                     snapshot, err))
        return false;
    if (!client_list(client, KIND_WEBHOOK, NULL, take_webhook, snapshot, err))
        log_say(LOG_WARNING, "%s. The snapshot will govern every namespace", err->text);
    else if (!snapshot->governs)
        govern_nothing(snapshot);
    job_kinds_define(snapshot->policy->job_kinds);
    for (enum kind kind = KIND_KUEUE_CONFIG_MAP + 1; kind < KIND_WATCHED_COUNT; kind++) {
        if (kind_is_defined(kind) && !client_list(client, kind, NULL, take_object, snapshot, err))
            return false;
    }
    return true;
}

static enum exit_status snapshot_cluster(const struct arguments *arguments)
{
    SCOPED(kubeconfig_clear) struct kubeconfig config = {0};
    if (!cluster_options_load(arguments, &config))
        return EXIT_FAILED;
    struct snapshot snapshot = {.config_maps = tree_add_list(NULL, NULL),
                                .has_webhook = arguments->webhook,
                                .taken_ms = clock_now_ms()};
    struct loop *loop = loop_new();
    struct client *client = client_new(loop, &config);
    struct error err;
    inputs_read(&snapshot.files, &arguments->configs);
    bool ok = inputs_report(&snapshot.files);
    if (ok &&
        !(ok = take(&snapshot, client, text_or(arguments->namespace, config.namespace), &err)))
        log_say(LOG_ERROR, "%s", err.text);
    if (ok)
        fputs(buffer_text(snapshot.has_own_pods ? &snapshot.exact : &snapshot.as_found), stdout);
    client_free(client);
    loop_free(loop);
    inputs_clear(&snapshot.files);
    tree_free(snapshot.config_maps);
    tree_free(snapshot.last_good);
    MAP_EACH (uid, &snapshot.stale_stamps, char)
        free(uid);
    map_clear(&snapshot.stale_stamps);
    policy_free(snapshot.policy);
    buffer_clear(&snapshot.as_found);
    buffer_clear(&snapshot.exact);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command snapshot_command = {
    .name = "snapshot",
    .synopsis = "[--kubeconfig FILE] [--context NAME] [--config PATH]... [-n NAMESPACE]\n"
                "                      [--webhook]",
    .summary = "print a real cluster as input for simulate",
    .details =
        "Prints the objects and the policy that scheduling depends on, without environment,\n"
        "commands or secrets. Give it the options that `monoq run` has.\n\n" KUBECONFIG_HELP
        "  --config PATH       configuration files to include; may be repeated\n"
        "  -n NAMESPACE        where to find the monoq-configs or yunikorn-configs ConfigMap\n"
        "  --webhook           monoq serves the webhook, as in the chart, so stamped users count\n",
    .options = OPTION_CLUSTER | OPTION_NAMESPACE | OPTION_WEBHOOK,
    .run = snapshot_cluster,
};
