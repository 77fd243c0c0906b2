/* Checks Kueue's objects as a whole: which of them count, and whether what each refers to
 * exists. */
#include "conf/kueue/kueue.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/common/draft.h"

bool conf_is_kueue_object(const struct tree *document)
{
    return text_starts(text_or(tree_text(tree_get(document, "apiVersion")), ""), KUEUE_GROUP "/") &&
           words_find(kueue_kind_names, tree_text(tree_get(document, "kind"))) >= 0;
}

static bool stands_alone(const struct kueue_loading *loading, const struct kueue_object *object)
{
    return loading->lenient && object->origin == ORIGIN_CLUSTER;
}

void kueue_warn(const struct kueue_loading *loading, const struct kueue_object *object,
                const struct tree *at, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    SCOPED_TEXT char *text = xvasprintf(format, args);
    va_end(args);
    loading->faults->file = object->file;
    fault_warn(loading->faults, object->file && object->origin != ORIGIN_DEFAULT ? at : NULL,
               "%s %s %s", kueue_kind_names[object->kind], object->key, text);
}

void kueue_refuse(struct kueue_loading *loading, struct kueue_object *object, const char *format,
                  ...)
{
    va_list args;
    va_start(args, format);
    free(object->fault);
    object->fault = xvasprintf(format, args);
    va_end(args);
    loading->faults->file = object->file;
    if (stands_alone(loading, object))
        kueue_warn(loading, object, object->at, "is inactive: %s", object->fault);
    else
        fault(loading->faults, object->at, "%s %s: %s", kueue_kind_names[object->kind], object->key,
              object->fault);
}

/* An excluded resource is charged to nothing, even where a queue covers it. */
static void drop_excluded(const struct core_policy *policy, resource_groups_t *groups)
{
    VEC_EACH (group, groups) {
        for (size_t i = group->resources.count; i-- > 0;) {
            if (!core_policy_excludes(policy, group->resources.items[i]))
                continue;
            atom_drop(group->resources.items[i]);
            VEC_ERASE(&group->resources, &group->resources.items[i]);
        }
    }
}

static void read_object(struct kueue_loading *loading, struct kueue_object *object)
{
    SCOPED(faults_clear) struct faults own = {.file = object->file};
    object->key = object->kind == KUEUE_LOCAL_QUEUE
                      ? xasprintf("%s/%s", text_or(object->namespace, "default"), object->name)
                      : xstrdup(object->name);
    if (object->spec && !tree_is(object->spec, TREE_MAP))
        object->spec = field_map(&own, object->at, "spec");
    kueue_read(object, &own);
    /* These are for the controller of an AdmissionCheck. */
    field_ignore(object->spec, WORDS("parameters", "retryDelayMinutes"));
    if (!own.errors && object->spec != object->at)
        fault_unread(&own, object->spec);
    /* A WorkloadPriorityClass has no spec. */
    if (tree_get(object->at, "apiVersion") && object->kind != KUEUE_PRIORITY_CLASS)
        field_warn_of_stray_keys(&own, object->at);
    drop_excluded(&loading->policy->core, &object->queue.groups);
    object->fault = xstrdup(faults_first_error(&own));
    VEC_EACH (each, &own.kept) {
        bool is_warning = each->is_warning || stands_alone(loading, object);
        SCOPED_TEXT char *subject = xasprintf("%s %s", kueue_kind_names[object->kind], object->key);
        SCOPED_TEXT char *text = xasprintf(
            "%s%s%s%s", object->file ? "" : subject, object->file ? "" : ": ", each->text,
            is_warning && !each->is_warning ? " (until then the object is inactive)" : "");
        faults_add(loading->faults, is_warning, text);
    }
}

/* A file's object outranks the cluster's, and both outrank a default. */
static void enter(struct kueue_loading *loading, struct kueue_object *object)
{
    struct map *current = &loading->current[object->kind];
    struct kueue_object *other = map_get(current, object->key);
    bool clash = other && object->origin != ORIGIN_DEFAULT && other->origin != ORIGIN_DEFAULT &&
                 (object->origin == ORIGIN_FILE || other->origin == ORIGIN_FILE);
    bool wins = !other || (clash ? other->origin != ORIGIN_FILE : object->origin != ORIGIN_DEFAULT);
    if (clash)
        kueue_refuse(loading, wins ? other : object, "it is also defined in %s; keep one",
                     (wins ? object : other)->file);
    if (wins)
        map_put(current, object->key, object);
}

static bool counts(const struct kueue_loading *loading, const struct kueue_object *object,
                   enum kueue_kind kind)
{
    return object->kind == kind && map_get(&loading->current[kind], object->key) == object;
}

const struct kueue_object *kueue_find_sound(const struct kueue_loading *loading,
                                            enum kueue_kind kind, const char *name)
{
    const struct kueue_object *object = name ? map_get(&loading->current[kind], name) : NULL;
    return object && !object->fault ? object : NULL;
}

static void add_flavor(struct kueue_loading *loading, struct kueue_object *object)
{
    const struct kueue_object *topology = kueue_find_sound(loading, KUEUE_TOPOLOGY, object->parent);
    if (topology)
        atoms_copy(&object->flavor.levels, &topology->flavor.levels);
    if (map_get(&loading->policy->flavor_tolerations, object->name))
        kueue_refuse(loading, object, "monoq.conf has a flavor of that name; rename one");
    else
        policy_add_flavor(loading->policy, &object->flavor, tree_get(object->spec, "tolerations"));
}

static void find_problem(const struct kueue_loading *loading, struct kueue_object *object,
                         struct listing *listing)
{
    VEC_EACH (group, &object->queue.groups) {
        VEC_EACH (name, &group->flavors) {
            const struct kueue_object *flavor = kueue_find_sound(loading, KUEUE_FLAVOR, *name);
            if (!flavor)
                listing_note_problem(listing, "FlavorNotFound",
                                     "there is no usable ResourceFlavor %s; create it", *name);
            else if (flavor->parent && !flavor->flavor.levels.count)
                listing_note_problem(listing, "TopologyNotFound",
                                     "there is no usable Topology %s for its flavor %s; create it",
                                     flavor->parent, *name);
        }
    }
    kueue_list_queue_checks(loading, object, listing);
    if (listing->problem)
        kueue_warn(loading, object, object->at, "is inactive: %s", listing->problem);
}

static void warn_of_no_half_life(const struct kueue_loading *loading,
                                 const struct kueue_object *object)
{
    const struct core_policy *policy = &loading->policy->core;
    if (object->queue.traits.by_local_queue && !policy->usage_half_life_ms &&
        !policy->admission_fair_sharing.half_life_ms)
        kueue_warn(loading, object, tree_get(object->spec, "admissionScope"),
                   "asks for admission fair sharing, which has no effect without a half-life; set "
                   "usage_half_life in monoq.conf");
}

static void list_object(struct kueue_loading *loading, struct kueue_object *object)
{
    struct directory *directory = &loading->policy->directory;
    struct map *sections[KUEUE_KINDS] = {[KUEUE_ADMISSION_CHECK] = &directory->checks,
                                         [KUEUE_PRIORITY_CLASS] = &directory->priority_classes,
                                         [KUEUE_CLUSTER_QUEUE] = &directory->cluster_queues,
                                         [KUEUE_LOCAL_QUEUE] = &directory->local_queues};
    struct listing *listing = directory_add(sections[object->kind], object->key, object->name);
    listing->priority = object->priority;
    listing->weight = object->queue.traits.weight;
    listing->stop = object->queue.traits.stop;
    selector_extend(&listing->namespaces, &object->namespaces);
    if (object->fault) {
        listing_note_problem(listing, "Invalid", "%s", object->fault);
    } else if (object->kind == KUEUE_ADMISSION_CHECK) {
        kueue_list_check(loading, object, listing);
    } else if (object->kind == KUEUE_LOCAL_QUEUE) {
        listing->cluster_queue = atom_hold(object->parent);
        if (!map_get(&directory->cluster_queues, object->parent))
            kueue_warn(loading, object, tree_get(object->spec, "clusterQueue"),
                       "leads to ClusterQueue %s, which does not exist; create it", object->parent);
    } else if (object->kind == KUEUE_CLUSTER_QUEUE) {
        listing->path = atom_new(object->queue.path);
        map_put(&directory->by_path, listing->path, listing);
        find_problem(loading, object, listing);
        warn_of_no_half_life(loading, object);
    }
}

static void warn_of_unreached(const struct kueue_loading *loading)
{
    SCOPED(map_clear) struct map reached = {0};
    VEC_EACH (object, &loading->objects) {
        if (object->kind == KUEUE_LOCAL_QUEUE && object->parent)
            map_put(&reached, object->parent, object);
    }
    VEC_EACH (object, &loading->objects) {
        if (counts(loading, object, KUEUE_CLUSTER_QUEUE) && !object->fault &&
            !map_get(&reached, object->name))
            kueue_warn(
                loading, object, object->at,
                "has no LocalQueue, so no pod can reach it; in each namespace that should use it, "
                "add {apiVersion: " KUEUE_GROUP "/v1beta2, kind: LocalQueue, metadata: {name: "
                "default, namespace: NAMESPACE}, spec: {clusterQueue: %s}}",
                object->name);
    }
}

static void gather(const conf_sources_t *sources, struct kueue_loading *loading)
{
    VEC_EACH (source, sources) {
        const struct tree *at = source->document, *metadata = tree_get(at, "metadata");
        if (source->dialect != DIALECT_KUEUE)
            continue;
        const char *name = tree_text(tree_get(metadata, "name"));
        loading->faults->file = source->file;
        if (name)
            VEC_PUSH(&loading->objects,
                     {words_find(kueue_kind_names, tree_text(tree_get(at, "kind"))), source->file,
                      tree_text(tree_get(metadata, "namespace")), name, at, tree_get(at, "spec"),
                      source->origin});
        else if (source->origin == ORIGIN_FILE)
            fault(loading->faults, at, "has no metadata.name; add one");
    }
}

static void compile(struct kueue_loading *loading)
{
    VEC_EACH (object, &loading->objects) {
        read_object(loading, object);
        enter(loading, object);
    }
    VEC_EACH (object, &loading->objects) {
        if (counts(loading, object, KUEUE_FLAVOR) && !object->fault)
            add_flavor(loading, object);
        if (counts(loading, object, KUEUE_TOPOLOGY) && !object->fault)
            policy_add_topology(loading->policy, &object->flavor.levels);
        if (counts(loading, object, KUEUE_ADMISSION_CHECK))
            list_object(loading, object);
    }
    VEC_EACH (object, &loading->objects)
        kueue_close_flavors(loading, object);
    kueue_build_tree(loading);
    VEC_EACH (object, &loading->objects) {
        if (counts(loading, object, KUEUE_PRIORITY_CLASS) ||
            counts(loading, object, KUEUE_CLUSTER_QUEUE))
            list_object(loading, object);
    }
    VEC_EACH (object, &loading->objects) {
        if (counts(loading, object, KUEUE_LOCAL_QUEUE))
            list_object(loading, object);
    }
    warn_of_unreached(loading);
}

void policy_amend_local_queue(struct policy *policy, const struct tree *document, bool is_gone,
                              struct faults *faults)
{
    struct directory *directory = &policy->directory;
    struct kueue_loading loading = {policy, faults, .lenient = true};
    SCOPED(kueue_object_clear)
    struct kueue_object object = {
        .kind = KUEUE_LOCAL_QUEUE,
        .namespace = text_or(tree_text_at(document, "metadata.namespace"), "default"),
        .name = tree_text_at(document, "metadata.name"),
        .at = document,
        .spec = tree_get(document, "spec"),
        .origin = ORIGIN_CLUSTER};
    read_object(&loading, &object);
    if (is_gone)
        directory_remove(&directory->local_queues, object.key);
    else
        list_object(&loading, &object);
    atoms_add(&directory->amended, object.namespace);
}

void kueue_load(const conf_sources_t *sources, bool lenient, struct policy *policy,
                struct faults *faults)
{
    struct kueue_loading loading = {policy, faults, lenient};
    SCOPED_TREE struct tree *defaults UNUSED = hopsworks_gather(sources, &loading.objects, faults);
    gather(sources, &loading);
    compile(&loading);
    VEC_EACH (object, &loading.objects)
        kueue_object_clear(object);
    VEC_CLEAR(&loading.objects);
    for (enum kueue_kind kind = 0; kind < KUEUE_KINDS; kind++)
        map_clear(&loading.current[kind]);
}
