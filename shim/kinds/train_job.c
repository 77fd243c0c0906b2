/* Reads a TrainJob by making the JobSet that Kubeflow Trainer makes of it and its runtime. */
#include "shim/kinds/row.h"

#define STEP_LABEL "trainer.kubeflow.org/trainjob-ancestor-step"

enum { PATCHES_MAX = 64 };

static const struct tree *find_runtime(struct layout_reader *reader, const struct tree *reference)
{
    size_t errors_before = reader->faults->errors;
    const char *name = field_required(reader->faults, reference, "name");
    enum kind kind = field_choice(reader->faults, reference, "kind",
                                  WORDS("ClusterTrainingRuntime", "TrainingRuntime"), 0)
                         ? KIND_TRAINING_RUNTIME
                         : KIND_CLUSTER_TRAINING_RUNTIME;
    const struct job_lookup *lookup = reader->lookup;
    if (!lookup || reader->faults->errors > errors_before)
        return NULL;
    reader->layout->uses_runtime = true;
    const struct tree *runtime = lookup->find(
        lookup->context, kind, kind == KIND_TRAINING_RUNTIME ? reader->namespace : NULL, name);
    if (!runtime)
        fault(reader->faults, tree_get(reference, "name"),
              "there is no %s \"%.253s\"; create it, or name another", kinds[kind].name, name);
    return runtime;
}

/* The runtime's lines are those of another file. */
static void set_lines(struct tree *tree, uint32_t line)
{
    tree->line = line;
    TREE_EACH (child, tree)
        set_lines(child, line);
}

static const struct tree *few_maps(struct layout_reader *reader, const struct tree *map,
                                   const char *key)
{
    const struct tree *list = layout_maps(reader, map, key);
    if (tree_count(list) <= PATCHES_MAX)
        return list;
    fault(reader->faults, list, "has more than %d items; use fewer", PATCHES_MAX);
    return NULL;
}

static void merge_template(struct layout_reader *reader, struct tree *to, const struct tree *patch)
{
    for (const char *const *key = WORDS("metadata", "spec"); *key; key++)
        layout_merge(reader, to, *key, layout_map(reader, patch, *key));
}

/* Release 2.1 has `annotations` and `podTemplateOverrides`, and later ones `runtimePatches`. */
static void apply_patches(struct layout_reader *reader, const struct tree *spec,
                          struct tree *job_set)
{
    layout_merge(reader, job_set, "metadata.annotations", layout_map(reader, spec, "annotations"));
    TREE_EACH (patch, few_maps(reader, spec, "runtimePatches"))
        merge_template(reader, job_set, layout_map(reader, patch, "trainingRuntimeSpec.template"));
    TREE_EACH (override, few_maps(reader, spec, "podTemplateOverrides")) {
        const struct tree *targets = few_maps(reader, override, "targetJobs");
        TREE_EACH (item, targets ? tree_at(job_set, "spec.replicatedJobs") : NULL) {
            const char *name = tree_text_at(item, "name");
            if (name && tree_find(targets, "name", name) && tree_at(item, "template.spec.template"))
                merge_template(reader, tree_ensure(item, "template.spec.template", TREE_MAP),
                               override);
        }
    }
}

struct trainer {
    int64_t nodes; /* Or -1. */
    const struct tree *resources, *policy;
};

static void size_replicated_job(struct layout_reader *reader, const struct trainer *trainer,
                                struct tree *item)
{
    const char *step = object_label(tree_get(item, "template"), STEP_LABEL);
    bool trains = text_equal(step, "trainer"),
         is_node = text_equal(tree_text_at(item, "name"), "node");
    bool is_mpi = tree_get(trainer->policy, "mpi");
    bool launcher_is_node = job_flag(trainer->policy, "mpi.runLauncherAsNode");
    int64_t count = trains && trainer->policy
                        ? layout_count(reader, trainer->policy, "numNodes", 1)
                        : layout_count(reader, item, "template.spec.parallelism", 1);
    if (trainer->nodes >= 0 && (is_mpi ? is_node : trains))
        count = launcher_is_node ? MAX(trainer->nodes - 1, 1) : trainer->nodes;
    struct tree *spec = tree_ensure(item, "template.spec", TREE_MAP);
    tree_set_int(spec, "parallelism", count);
    tree_set_int(spec, "completions", count);
    if (words_find(WORDS("trainer", "dataset-initializer", "model-initializer"), step) >= 0)
        tree_set_int(item, "replicas", 1);
    struct tree *container = tree_find(tree_at(spec, "template.spec.containers"), "name", "node");
    if (container && (trains || (is_node && launcher_is_node)))
        layout_merge(reader, container, "resources", trainer->resources);
}

/* Faults from here on are in a tree that nobody wrote, so they are told at the reference. */
static void read_job_set(struct layout_reader *reader, const struct trainer *trainer,
                         struct tree *job_set, const struct tree *reference)
{
    struct faults *faults = reader->faults;
    SCOPED(faults_clear) struct faults own = {0};
    reader->faults = &own;
    TREE_EACH (item, few_maps(reader, job_set, "spec.replicatedJobs"))
        size_replicated_job(reader, trainer, item);
    if (!own.errors)
        job_set_read(reader, job_set);
    reader->faults = faults;
    if (own.errors)
        fault(faults, reference, "in the JobSet that this makes, %s", faults_first_error(&own));
    for (size_t i = reader->first; i < reader->layout->pod_sets.count; i++) {
        struct buffer source = {0};
        tree_describe_path(reference, &source);
        free(reader->layout->pod_sets.items[i].source);
        reader->layout->pod_sets.items[i].source = buffer_take(&source);
        reader->holders[i] = reference;
    }
}

void train_job_read(struct layout_reader *reader, const struct tree *job)
{
    size_t errors_before = reader->faults->errors;
    const struct tree *spec = layout_map(reader, job, "spec");
    const struct tree *reference = layout_map(reader, spec, "runtimeRef");
    if (!reference)
        fault(reader->faults, job, "has no spec.runtimeRef; add one");
    const struct tree *runtime = reference ? find_runtime(reader, reference) : NULL;
    struct trainer trainer = {layout_count(reader, spec, "trainer.numNodes", -1),
                              layout_map(reader, spec, "trainer.resourcesPerNode"),
                              tree_at(runtime, "spec.mlPolicy")};
    if (!runtime)
        return;
    const struct tree *template = tree_at(runtime, "spec.template");
    SCOPED_TREE struct tree *job_set = tree_is(template, TREE_MAP)
                                           ? tree_add_copy(NULL, NULL, template)
                                           : tree_add_map(NULL, NULL);
    set_lines(job_set, reference->line);
    apply_patches(reader, spec, job_set);
    tree_set_text(tree_ensure(job_set, "metadata", TREE_MAP), "name",
                  tree_text_at(job, "metadata.name"));
    if (reader->faults->errors == errors_before)
        read_job_set(reader, &trainer, job_set, reference);
}
