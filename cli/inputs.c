#include "cli/inputs.h"

#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "conf/packaging/packaging.h"
#include "shim/kinds/configured.h"
#include "shim/shim.h"
#include "shim/store/checkpoint.h"

struct custom_object {
    atom_t file;
    struct packed_tree object;
};

/* Returns false if the ConfigMap has neither configuration nor one of monoq's records that a
 * snapshot keeps, and so is of no interest. */
static bool read_config_map(struct inputs *inputs, const struct tree *object)
{
    struct config_map_input input = {
        .comes_later =
            tree_get(tree_at(object, "metadata.annotations"), "sim.monoq.dev/at") != NULL};
    SCOPED(faults_clear) struct faults postponed = {.file = inputs->faults.file};
    const char *name = tree_text_at(object, "metadata.name");
    bool has_any = shim_is_config_map_name(name) ||
                   text_equal(name, checkpoint_config_map(CHECKPOINT_QUEUES)) ||
                   text_equal(name, checkpoint_config_map(CHECKPOINT_USAGE));
    for (enum dialect dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        has_any |= conf_configmap_has(object, dialect);
        conf_add_configmap(inputs->sim ? &input.sources : &inputs->sources, object, dialect,
                           input.comes_later && !inputs->thorough ? &postponed : &inputs->faults);
    }
    others_note_config_map(object, &inputs->faults);
    if (input.sources.count)
        VEC_PUSH(&inputs->config_maps, input);
    return has_any;
}

static void add_to_cluster(struct inputs *inputs, enum kind kind, struct tree *object)
{
    struct tree *metadata = tree_get(object, "metadata");
    if (inputs->default_namespace && tree_is(metadata, TREE_MAP) &&
        !tree_get(metadata, "namespace"))
        tree_set_text(metadata, "namespace", inputs->default_namespace);
    inputs->object_count += kind != KIND_COUNT;
    sim_add(inputs->sim, kind, object, shim_check, &inputs->faults);
}

static void keep_custom_object(struct inputs *inputs, struct tree *object)
{
    struct custom_object *kept = xcalloc(1, sizeof *kept);
    kept->file = atom_new(inputs->faults.file);
    packed_tree_put(&kept->object, &inputs->packed_store, object);
    packed_store_compact(&inputs->packed_store);
    VEC_PUSH(&inputs->custom_objects, kept);
}

static void add_custom_objects(struct inputs *inputs)
{
    VEC_EACH (kept, &inputs->custom_objects) {
        struct tree *object = packed_tree_take(&(*kept)->object);
        enum kind kind =
            kind_find(tree_text_at(object, "apiVersion"), tree_text_at(object, "kind"));
        inputs->faults.file = (*kept)->file;
        if (kind == KIND_COUNT)
            inputs_note_unknown_job(inputs, object);
        add_to_cluster(inputs, kind, object);
    }
    inputs->faults.file = NULL;
}

static void read_object(struct inputs *inputs, struct tree *object)
{
    struct faults *faults = &inputs->faults;
    const char *api_version = field_required(faults, object, "apiVersion"),
               *name = field_required(faults, object, "kind");
    enum kind kind = kind_find(api_version, name);
    if (kind == KIND_COUNT && *api_version && *name)
        inputs_note_skipped(inputs, object, api_version, name);
    if (kind == KIND_COUNT && inputs->sim && *name && api_group_is_custom(api_version)) {
        keep_custom_object(inputs, object);
        return;
    }
    if (kind == KIND_EVENT || (kind == KIND_CONFIG_MAP && !read_config_map(inputs, object)))
        kind = KIND_COUNT;
    bool is_queueing = conf_is_kueue_object(object) || conf_is_queue_object(object);
    enum dialect dialect = conf_is_queue_object(object) ? DIALECT_QUEUE : DIALECT_KUEUE;
    if (is_queueing && inputs->sim)
        conf_add(&inputs->policy_objects, faults->file, dialect, tree_add_copy(NULL, NULL, object),
                 ORIGIN_CLUSTER);
    if (!inputs->sim) {
        if (is_queueing)
            conf_add(&inputs->sources, faults->file, dialect, object, ORIGIN_FILE);
        else
            tree_free(object);
        return;
    }
    add_to_cluster(inputs, kind, object);
}

static yaml_receiver read_document;

/* The items of a typed list, such as a PodList, do not name their kind. */
static void read_list(struct inputs *inputs, struct tree *list, const char *list_kind)
{
    SCOPED_TEXT char *kind = xstrndup(list_kind, strlen(list_kind) - strlen("List"));
    struct tree *items = field_maps(&inputs->faults, list, "items");
    for (struct tree *item; (item = tree_first(items));) {
        tree_detach(item);
        if (*kind && item->kind == TREE_MAP && !tree_get(item, "kind")) {
            tree_set_text(item, "kind", kind);
            tree_set_copy(item, "apiVersion", tree_get(list, "apiVersion"));
        }
        read_document(item, inputs);
    }
}

static void refuse_document(struct inputs *inputs, const struct tree *document)
{
    struct faults *faults = &inputs->faults;
    struct suggestion suggestion = {.word = "partitions"};
    TREE_EACH (entry, document)
        suggestion_offer(&suggestion, entry->key);
    const char *first = document->first ? document->first->key : tree_text(document);
    if (first && strstr(first, "\xc2\xa0"))
        fault(faults, document, "there is a no-break space here; retype it as a plain space");
    else if (suggestion.best)
        fault(faults, tree_get_or(document, suggestion.best),
              "unknown key; did you mean partitions?");
    else if (inputs->file_has_queues)
        fault_warn(faults, document,
                   "only the first document of a queues.yaml is read; remove this one");
    else
        fault(faults, document,
              "this is neither a Kubernetes object, which has apiVersion and kind, nor a "
              "queues.yaml, which has partitions, nor the values of a chart that monoq knows; "
              "correct or remove it. "
              "A libconfig file's name must end in .conf");
}

/* Returns false unless the document only deploys something. */
static bool read_packaging(struct inputs *inputs, const struct tree *document)
{
    struct faults *faults = &inputs->faults;
    const char *path = text_or(faults->file, "");
    if (kustomization_is(document, path)) {
        kustomization_read(&inputs->sources, document, faults);
        return true;
    }
    if (tree_get(document, "kind") &&
        (tree_get(document, "apiVersion") || tree_get(document, "metadata")))
        return helm_add_release(&inputs->sources, document, faults);
    if (conf_is_queues_yaml(document) || conf_is_hopsworks_values(document))
        return false;
    return helm_add_values(&inputs->sources, document, NULL, faults) ||
           others_pass_over(document, path, faults);
}

static void read_document(struct tree *document, void *context)
{
    struct inputs *inputs = context;
    const char *kind = tree_text(tree_get(document, "kind"));

    if (kind && text_ends(kind, "List") &&
        (tree_get(document, "items") || text_equal(kind, "List"))) {
        read_list(inputs, document, kind);
    } else if (conf_dialect_of(document) != DIALECT_COUNT) {
        conf_add(&inputs->sources, inputs->faults.file, conf_dialect_of(document), document,
                 ORIGIN_FILE);
        return;
    } else if (read_packaging(inputs, document)) {
        /* It has copied what it needs. */
    } else if (tree_get(document, "kind") || tree_get(document, "apiVersion")) {
        read_object(inputs, document);
        return;
    } else if (conf_is_queues_yaml(document) && !inputs->file_has_queues) {
        inputs->file_has_queues = true;
        conf_add(&inputs->sources, inputs->faults.file, DIALECT_YUNIKORN, document, ORIGIN_FILE);
        return;
    } else if (conf_is_hopsworks_values(document)) {
        conf_add(&inputs->sources, inputs->faults.file, DIALECT_HOPSWORKS, document, ORIGIN_FILE);
        return;
    } else if (conf_is_queues_yaml(document)) {
        fault_warn(&inputs->faults, document,
                   "only the first document of a queues.yaml is read; remove this one");
    } else if ((document->kind < TREE_LIST || document->first) && !inputs->file_is_data) {
        refuse_document(inputs, document);
    }
    tree_free(document);
}

static void read_file(struct inputs *inputs, const char *path)
{
    struct faults *faults = &inputs->faults;
    SCOPED_TEXT char *lower = text_lower(xstrdup(path));
    bool is_native = text_ends(lower, ".conf");
    struct error err;
    SCOPED_TEXT char *text = file_read_text(
        path, is_native || !inputs->sim ? CONF_SIZE_MAX : MANIFEST_FILE_SIZE_MAX, &err);
    faults->file = text_equal(path, "-") ? "standard input" : path;
    inputs->file_has_queues = false;
    if (!text)
        fault_on_line(faults, 0, "%s", err.text);
    /* A file that is being rewritten is empty for a moment, and that must not remove every
     * limit. */
    else if (!inputs->sim && !*text)
        fault_on_line(faults, 0, "is empty; write the configuration, or remove the file");
    else if (!*text)
        fault_warn(faults, NULL, "is empty, so it has no effect");
    /* Volcano's scheduler has a .conf file too, which is YAML. */
    else if (is_native && !strstr(text, "\ntiers:"))
        conf_add_native(&inputs->sources, text, 1, faults);
    else
        yaml_read(text, 1, read_document, inputs, faults);
}

void inputs_read(struct inputs *inputs, const atoms_t *paths)
{
    VEC_EACH (path, paths) {
        SCOPED(atoms_clear) atoms_t files = {0};
        struct error err;
        inputs->faults.file = *path;
        if (!file_list(*path, &files, &err))
            fault_on_line(&inputs->faults, 0, "%s", err.text);
        else if (!files.count && inputs->sim)
            fault_on_line(&inputs->faults, 0,
                          "holds no .yaml, .yml, .json or .conf file; name another folder");
        SCOPED(kustomized_files_clear) struct kustomized_files kustomized = {0};
        kustomized_files_find(&kustomized, &files);
        VEC_EACH (file, &files) {
            inputs->file_is_data = kustomized_files_have(&kustomized.data, *file);
            if (!kustomized_files_have(&kustomized.patches, *file))
                read_file(inputs, *file);
        }
        inputs->faults.file = NULL;
    }
}

/* A simulation knows from its start every kind of job that any of its policies defines. */
static void check_policy(struct inputs *inputs, const conf_sources_t *extra, struct faults *faults)
{
    SCOPED(conf_sources_clear) conf_sources_t sources = {0};
    conf_sources_extend(&sources, &inputs->sources);
    conf_sources_extend(&sources, extra);
    conf_sources_extend(&sources, &inputs->policy_objects);
    struct policy *policy =
        policy_load(&sources, &(struct policy_defaults){.thorough = inputs->thorough}, faults);
    if (policy && inputs->sim)
        job_kinds_define(policy->job_kinds);
    policy_free(policy);
}

void inputs_check(struct inputs *inputs)
{
    bool has_first = false;
    VEC_EACH (input, &inputs->config_maps) {
        has_first |= !input->comes_later;
        SCOPED(faults_clear) struct faults postponed = {0};
        if (!input->comes_later || inputs->thorough)
            check_policy(inputs, &input->sources, &inputs->faults);
        else if (inputs->custom_objects.count)
            check_policy(inputs, &input->sources, &postponed);
    }
    if (!has_first)
        check_policy(inputs, &(conf_sources_t){0}, &inputs->faults);
    add_custom_objects(inputs);
    if (inputs->sim && !inputs->faults.errors)
        sim_check_references(inputs->sim, &inputs->faults);
}

bool inputs_report(struct inputs *inputs)
{
    bool ok = !inputs->faults.errors;
    log_faults(&inputs->faults);
    faults_clear(&inputs->faults);
    return ok;
}

void inputs_clear(struct inputs *inputs)
{
    conf_sources_clear(&inputs->sources);
    conf_sources_clear(&inputs->policy_objects);
    VEC_EACH (input, &inputs->config_maps)
        conf_sources_clear(&input->sources);
    VEC_CLEAR(&inputs->config_maps);
    VEC_EACH (kept, &inputs->custom_objects) {
        packed_tree_clear(&(*kept)->object);
        atom_drop((*kept)->file);
        free(*kept);
    }
    VEC_CLEAR(&inputs->custom_objects);
    packed_store_clear(&inputs->packed_store);
    atoms_clear(&inputs->skipped_kinds);
    faults_clear(&inputs->faults);
}
