#include <stdio.h>

#include "base/field.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cluster_options.h"
#include "cli/inputs.h"
#include "cli/redaction.h"
#include "shim/demand.h"
#include "shim/kube/client.h"
#include "shim/shim.h"

struct snapshot {
    struct inputs files;
    struct tree *config_maps; /* A list. */
    struct policy *policy;
    /* A simulation takes more schedulers' pods than a real monoq, and believes more. So there are
     * two texts, and the exact one is printed if monoq runs here. */
    struct buffer as_found, exact;
    bool has_own_pods, has_webhook;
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

static void distrust(const struct snapshot *snapshot, struct tree *object)
{
    if (!snapshot->policy->trust_user_annotation)
        tree_unset(tree_at(object, "metadata.annotations"), "yunikorn.apache.org/user.info");
}

/* For a pod or a template. */
static void make_exact(struct snapshot *snapshot, struct tree *pod)
{
    const char *name = tree_text_at(pod, "spec.schedulerName");
    distrust(snapshot, pod);
    if (!name)
        return;
    atom_t scheduler = atom_new(name);
    if (atoms_have(&snapshot->policy->scheduler_names, scheduler)) {
        snapshot->has_own_pods = true;
    } else {
        SCOPED_TEXT char *other = xasprintf("other-%s", scheduler);
        tree_set_text(tree_get(pod, "spec"), "schedulerName", other);
    }
    atom_drop(scheduler);
}

static int rank_of(const struct tree *config_map)
{
    return shim_config_map_rank(tree_text_at(config_map, "metadata.name"));
}

static void take_object(enum kind kind, struct tree *object, void *context)
{
    struct snapshot *snapshot = context;
    SCOPED_TREE struct tree *owned = object;
    if (text_equal(tree_text_at(object, "spec.schedulerName"), DEMAND_SCHEDULER))
        return;
    redact(kind, object);
    if (kind == KIND_CONFIG_MAP) {
        if (shim_is_config_map_name(tree_text_at(object, "metadata.name")))
            tree_add_copy(snapshot->config_maps, NULL, object);
        return;
    }
    add_document(&snapshot->as_found, object);
    distrust(snapshot, object);
    make_exact(snapshot, kind == KIND_POD ? object : tree_at(object, "spec.template"));
    add_document(&snapshot->exact, owned);
}

/* The file's text, under the key that a ConfigMap has for it. */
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
    struct tree *map = tree_add_map(snapshot->config_maps, NULL);
    tree_add_text(map, "apiVersion", "v1");
    tree_add_text(map, "kind", "ConfigMap");
    tree_add_text(tree_add_map(map, "metadata"), "name", "monoq-files");
    tree_add_text(tree_add_map(map, "data"), "monoq.conf", text);
    return text != NULL;
}

static bool add_policy(struct snapshot *snapshot, struct error *err)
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
    snapshot->policy =
        policy_load(&sources, &(struct policy_defaults){snapshot->has_webhook}, &faults);
    if (!snapshot->policy)
        return error_set(err, "the configuration does not load: %.600s",
                         faults_first_error(&faults));
    VEC_EACH (source, &snapshot->files.sources) {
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
    if (!client_list(client, KIND_CONFIG_MAP, namespace, take_object, snapshot, err) ||
        !add_policy(snapshot, err))
        return false;
    for (enum kind kind = KIND_CONFIG_MAP + 1; kind <= KIND_LIMIT_RANGE; kind++) {
        if (kind != KIND_EVENT && !client_list(client, kind, NULL, take_object, snapshot, err))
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
                                .has_webhook = arguments->webhook};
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
