/* Sets the defaults that the API server and its admission plugins give an object. */
#include "base/k8s/volume.h"
#include "sim/state.h"

enum { SYSTEM_CLUSTER_CRITICAL = 2000000000, SYSTEM_NODE_CRITICAL = 2000001000 };

/* Copies the entries of `from` that the map at `path` in `holder` lacks. */
static void fill_from(struct tree *holder, const char *path, const struct tree *from)
{
    TREE_EACH (entry, from) {
        struct tree *to = tree_ensure(holder, path, TREE_MAP);
        if (!tree_get(to, entry->key))
            tree_set_copy(to, entry->key, entry);
    }
}

static void apply_limit_range(struct tree *container, const struct tree *limit)
{
    if (!text_equal(tree_text(tree_get(limit, "type")), "Container"))
        return;
    fill_from(container, "resources.limits", tree_get(limit, "default"));
    fill_from(container, "resources.limits", tree_get(limit, "max"));
    for (const char *const *key = WORDS("defaultRequest", "default", "max", "min"); *key; key++)
        fill_from(container, "resources.requests", tree_get(limit, *key));
}

static void admit_container(const struct sim *sim, const struct tree *pod, struct tree *container)
{
    fill_from(container, "resources.requests", tree_at(container, "resources.limits"));
    LIST_EACH (range, &sim->stored[KIND_LIMIT_RANGE], struct entry, stored) {
        if (!text_equal(range->namespace, tree_text_at(pod, "metadata.namespace")) ||
            tree_at(pod, "metadata.uid"))
            continue;
        TREE_EACH (limit, tree_at(entry_tree(range), "spec.limits"))
            apply_limit_range(container, limit);
    }
    TREE_EACH (port, flag_at(pod, "spec.hostNetwork") ? tree_get(container, "ports") : NULL) {
        if (!number_at(port, "hostPort", 0))
            tree_set_copy(port, "hostPort", tree_get(port, "containerPort"));
    }
}

static bool containers_request(const struct tree *spec, const char *resource)
{
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key)) {
            if (tree_get(tree_at(container, "resources.requests"), resource))
                return true;
        }
    }
    return false;
}

/* A pod-level limit is the default for the request, unless containers request the resource. The
 * default is then their total, which the scheduler counts anyway when no request is written. */
static void default_pod_level_requests(struct tree *spec)
{
    TREE_EACH (limit, tree_at(spec, "resources.limits")) {
        bool follows_containers =
            !text_starts(limit->key, "hugepages-") && containers_request(spec, limit->key);
        if (!follows_containers && !tree_get(tree_at(spec, "resources.requests"), limit->key))
            tree_set_copy(tree_ensure(spec, "resources.requests", TREE_MAP), limit->key, limit);
    }
}

void add_toleration(struct tree *spec, const char *key, const char *effect, int64_t seconds)
{
    struct tree *tolerations = tree_ensure(spec, "tolerations", TREE_LIST);
    TREE_EACH (other, tolerations) {
        const char *other_key = text_or(tree_text(tree_get(other, "key")), key);
        if (text_equal(other_key, key) &&
            text_equal(text_or(tree_text(tree_get(other, "effect")), effect), effect))
            return;
    }
    struct tree *toleration = tree_add_map(tolerations, NULL);
    tree_add_text(toleration, "key", key);
    tree_add_text(toleration, "operator", "Exists");
    tree_add_text(toleration, "effect", effect);
    if (seconds)
        tree_add_int(toleration, "tolerationSeconds", seconds);
}

bool is_system_priority_class(const char *name)
{
    return words_find(WORDS("system-cluster-critical", "system-node-critical"), name) >= 0;
}

static const struct entry *default_priority_class(const struct sim *sim)
{
    const struct entry *lowest = NULL;
    LIST_EACH (class, &sim->stored[KIND_PRIORITY_CLASS], struct entry, stored) {
        if (flag_at(entry_tree(class), "globalDefault") &&
            (!lowest ||
             number_at(entry_tree(class), "value", 0) < number_at(entry_tree(lowest), "value", 0)))
            lowest = class;
    }
    return lowest;
}

static bool resolve_priority(const struct sim *sim, struct tree *spec)
{
    const char *name = text_or(tree_text(tree_get(spec, "priorityClassName")), NULL);
    const struct entry *class =
        name ? entry_find(sim, KIND_PRIORITY_CLASS, NULL, name) : default_priority_class(sim);
    if (tree_get(spec, "priority"))
        return true;
    if (class) {
        tree_set_text(spec, "priorityClassName", class->name);
        tree_set_copy(spec, "priority", tree_get(entry_tree(class), "value"));
        if (tree_get(entry_tree(class), "preemptionPolicy"))
            tree_set_copy(spec, "preemptionPolicy",
                          tree_get(entry_tree(class), "preemptionPolicy"));
    } else if (is_system_priority_class(name)) {
        tree_set_int(spec, "priority",
                     strstr(name, "node") ? SYSTEM_NODE_CRITICAL : SYSTEM_CLUSTER_CRITICAL);
    }
    return !name || tree_get(spec, "priority");
}

static void apply_runtime_class(const struct sim *sim, struct tree *spec)
{
    const struct entry *class =
        entry_find(sim, KIND_RUNTIME_CLASS, NULL, tree_text(tree_get(spec, "runtimeClassName")));
    if (!class)
        return;
    fill_from(spec, "overhead", tree_at(entry_tree(class), "overhead.podFixed"));
    fill_from(spec, "nodeSelector", tree_at(entry_tree(class), "scheduling.nodeSelector"));
    TREE_EACH (toleration, tree_at(entry_tree(class), "scheduling.tolerations"))
        tree_add_copy(tree_ensure(spec, "tolerations", TREE_LIST), NULL, toleration);
}

bool admit_pod(const struct sim *sim, struct tree *pod)
{
    struct tree *spec = tree_get(pod, "spec");
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key))
            admit_container(sim, pod, container);
    }
    /* The API server's default is Always, under which the pod would never end. */
    if (!tree_get(spec, "restartPolicy") && object_annotation(pod, SIM "run-for"))
        tree_set_text(spec, "restartPolicy", "Never");
    default_pod_level_requests(spec);
    apply_runtime_class(sim, spec);
    add_toleration(spec, NOT_READY_TAINT, "NoExecute", 300);
    add_toleration(spec, UNREACHABLE_TAINT, "NoExecute", 300);
    return resolve_priority(sim, spec);
}

static void default_storage_class(const struct sim *sim, struct tree *pvc)
{
    if (tree_at(pvc, "spec.storageClassName") || tree_at(pvc, "spec.volumeName"))
        return;
    LIST_EACH (class, &sim->stored[KIND_STORAGE_CLASS], struct entry, stored) {
        if (text_equal(
                object_annotation(entry_tree(class), "storageclass.kubernetes.io/is-default-class"),
                "true"))
            tree_set_text(tree_ensure(pvc, "spec", TREE_MAP), "storageClassName", class->name);
    }
}

void admit_other(const struct sim *sim, enum kind kind, struct tree *object)
{
    if (kind == KIND_NAMESPACE)
        tree_set_text(tree_ensure(object, "metadata.labels", TREE_MAP),
                      "kubernetes.io/metadata.name", tree_text_at(object, "metadata.name"));
    else if (kind == KIND_NODE && !tree_at(object, "status.allocatable"))
        fill_from(object, "status.allocatable", tree_at(object, "status.capacity"));
    else if (kind == KIND_PVC)
        default_storage_class(sim, object);
    else if (kind == KIND_VOLUME && !tree_at(object, "status.phase"))
        tree_set_text(tree_ensure(object, "status", TREE_MAP), "phase", "Available");
}
