#include "shim/store/template.h"

#include "base/text.h"
#include "shim/kinds/pod_defaults.h"
#include "shim/store/state.h"

struct template_source {
    struct object object;
    struct template_source_facts facts;
};

/* A cluster may have a LimitRange in each of thousands of namespaces. */
struct namespace_ranges {
    atom_t namespace;
    VEC(const struct template_source *) ranges;
};

/* Keeps only what can bear on a pod, so that other updates touch no job. */
void template_source_read(const struct reading *reading, void *facts)
{
    struct tree *kept = tree_add_map(NULL, NULL);
    TREE_EACH (field, reading->object) {
        if (words_find(WORDS("metadata", "status"), field->key) < 0)
            tree_add_copy(kept, field->key, field);
    }
    tree_add_copy(tree_add_map(kept, "metadata"), "name", tree_get(reading->metadata, "name"));
    ((struct template_source_facts *)facts)->tree = kept;
}

void template_source_clear(void *facts)
{
    tree_free(((struct template_source_facts *)facts)->tree);
}

static void index_range(struct shim *shim, const struct template_source *range)
{
    struct namespace_ranges *of = map_get(&shim->limit_ranges, range->object.namespace);
    if (!of) {
        of = xcalloc(1, sizeof *of);
        of->namespace = atom_new(range->object.namespace);
        map_put(&shim->limit_ranges, of->namespace, of);
    }
    if (range->object.gone)
        VEC_REMOVE(&of->ranges, range);
    else if (!range->object.applied_hash)
        VEC_PUSH(&of->ranges, range);
    if (of->ranges.count)
        return;
    map_remove(&shim->limit_ranges, of->namespace);
    atom_drop(of->namespace);
    VEC_CLEAR(&of->ranges);
    free(of);
    if (!shim->limit_ranges.count)
        map_clear(&shim->limit_ranges);
}

static void touch_jobs(struct shim *shim, enum kind source)
{
    if (!shim->all_reshaped && !shim->reshaped.size)
        return;
    shim->defaults_version++;
    bool is_runtime = source == KIND_TRAINING_RUNTIME || source == KIND_CLUSTER_TRAINING_RUNTIME;
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        if (!is_runtime || kind == KIND_TRAIN_JOB || kind == KIND_APP_WRAPPER)
            store_touch_namespaces(&shim->store, kind, shim->all_reshaped ? NULL : &shim->reshaped);
    }
    for (size_t i = 0; i < shim->reshaped.capacity; i++) {
        if (shim->reshaped.entries[i].value)
            atom_drop(shim->reshaped.entries[i].key);
    }
    counts_clear(&shim->reshaped);
    shim->all_reshaped = false;
}

void template_source_apply(struct shim *shim, struct object *object)
{
    const struct template_source *source = (struct template_source *)object;
    uint64_t hash = object->gone ? 0 : tree_hash(source->facts.tree) | 1;
    if (hash != object->applied_hash) {
        if (object->kind == KIND_LIMIT_RANGE)
            index_range(shim, source);
        if (!object->namespace)
            shim->all_reshaped = true;
        else if (!counts_get(&shim->reshaped, object->namespace))
            counts_add(&shim->reshaped, atom_new(object->namespace), 1);
    }
    object->applied_hash = hash;
    /* Touching looks at every job, so it waits for the last of the objects that came together. */
    if (store_is_last_dirty(&shim->store, object))
        touch_jobs(shim, object->kind);
}

const struct handler template_source_handler = {HANDLER_OF(struct template_source),
                                                template_source_read, template_source_clear,
                                                template_source_apply};

static const struct tree *find_tree(void *context, enum kind kind, const char *namespace,
                                    const char *name)
{
    const struct template_source *source =
        kind >= KIND_PRIORITY_CLASS && kind <= KIND_TRAINING_RUNTIME
            ? store_find(&((const struct shim *)context)->store, kind,
                         kinds[kind].flags & NAMESPACED ? namespace : NULL, name)
            : NULL;
    return source ? source->facts.tree : NULL;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(tree_text_at(*(const struct tree *const *)a, "metadata.name"),
                  tree_text_at(*(const struct tree *const *)b, "metadata.name"));
}

/* Of the PriorityClasses, only those that may be the default are of use. */
static void list_trees(void *context, enum kind kind, const char *namespace, lent_trees_t *found)
{
    const struct shim *shim = context;
    if (kind == KIND_PRIORITY_CLASS) {
        MAP_EACH (class, &shim->store.objects[kind], struct template_source) {
            if (tree_get(class->facts.tree, "globalDefault"))
                VEC_PUSH(found, class->facts.tree);
        }
        VEC_SORT(found, compare_names);
        return;
    }
    const struct namespace_ranges *of = map_get(&shim->limit_ranges, namespace);
    for (size_t i = 0; of && i < of->ranges.count; i++)
        VEC_PUSH(found, of->ranges.items[i]->facts.tree);
}

struct job_lookup job_lookup_of(const struct shim *shim)
{
    return (struct job_lookup){find_tree, (void *)shim, list_trees};
}

const struct tree *template_apply_defaults(const struct shim *shim, atom_t namespace,
                                           struct tree *pod)
{
    struct tree *spec = tree_ensure(pod, "spec", TREE_MAP);
    /* The API server lets a pod have only its class's values. A template that claims others must
     * not preempt with them. The embedded cluster takes them as written. */
    if (!shim->options.simulated) {
        tree_unset(spec, "priority");
        tree_unset(spec, "preemptionPolicy");
    }
    struct job_lookup lookup = job_lookup_of(shim);
    if (!pod_apply_defaults(&lookup, namespace, pod))
        return tree_get(spec, "priorityClassName");
    /* With no RuntimeClass at all, monoq may just not be allowed to read them. */
    const struct tree *runtime = tree_get(spec, "runtimeClassName");
    bool is_missing = shim->store.objects[KIND_RUNTIME_CLASS].count &&
                      !text_is_empty(tree_text(runtime)) &&
                      !store_find(&shim->store, KIND_RUNTIME_CLASS, NULL, runtime->text);
    return is_missing ? runtime : NULL;
}
