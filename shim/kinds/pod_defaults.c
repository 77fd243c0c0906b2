#include "shim/kinds/pod_defaults.h"

#include "shim/kinds/row.h"

enum { SYSTEM_CLUSTER_CRITICAL = 2000000000, SYSTEM_NODE_CRITICAL = 2000001000 };

/* Stops once the map has more than `most` entries, which is enough for a reader to refuse it. */
static void fill_up_to(struct tree *holder, const char *path, const struct tree *from, size_t most)
{
    if (!tree_is(from, TREE_MAP) || !from->first)
        return;
    struct tree *to = tree_ensure(holder, path, TREE_MAP);
    size_t count = tree_count(to);
    for (const struct tree *entry = from->first; entry && count <= most; entry = entry->next) {
        if (!tree_get(to, entry->key)) {
            tree_set_copy(to, entry->key, entry);
            count++;
        }
    }
}

void fill_from(struct tree *holder, const char *path, const struct tree *from)
{
    fill_up_to(holder, path, from, FIELD_LABELS_MAX);
}

static void fill_resources(struct tree *holder, const char *path, const struct tree *from)
{
    fill_up_to(holder, path, from, FIELD_RESOURCES_MAX);
}

/* Returns the `limits` and `requests` that the LimitRanges give a container. The first one wins. */
static struct tree *container_defaults(const struct job_lookup *lookup, const char *namespace)
{
    struct tree *defaults = tree_add_map(NULL, NULL);
    lent_trees_t ranges = {0};
    if (namespace)
        lookup->list(lookup->context, KIND_LIMIT_RANGE, namespace, &ranges);
    VEC_EACH (range, &ranges) {
        const struct tree *limit = tree_find(tree_at(*range, "spec.limits"), "type", "Container");
        fill_resources(defaults, "limits", tree_get(limit, "default"));
        fill_resources(defaults, "limits", tree_get(limit, "max"));
        for (const char *const *key = WORDS("defaultRequest", "default", "max", "min"); *key; key++)
            fill_resources(defaults, "requests", tree_get(limit, *key));
    }
    VEC_CLEAR(&ranges);
    return defaults;
}

static void default_container(const struct tree *defaults, bool has_host_network,
                              struct tree *container)
{
    if (!tree_is(container, TREE_MAP))
        return;
    fill_resources(container, "resources.requests", tree_at(container, "resources.limits"));
    fill_resources(container, "resources.limits", tree_get(defaults, "limits"));
    fill_resources(container, "resources.requests", tree_get(defaults, "requests"));
    TREE_EACH (port, has_host_network ? tree_get(container, "ports") : NULL) {
        if (tree_is(port, TREE_MAP) &&
            text_equal(text_or(tree_text_at(port, "hostPort"), "0"), "0"))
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
    const struct tree *limits = tree_at(spec, "resources.limits");
    TREE_EACH (limit, tree_is(limits, TREE_MAP) && tree_count(limits) <= FIELD_RESOURCES_MAX
                          ? limits
                          : NULL) {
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

static int64_t value_of(const struct tree *class)
{
    SCOPED(faults_clear) struct faults checked_elsewhere = {0};
    return field_int(&checked_elsewhere, class, "value", INT32_MIN, INT32_MAX, 0);
}

int64_t priority_of_class(const struct job_lookup *lookup, const char *name)
{
    return lookup && name ? value_of(lookup->find(lookup->context, KIND_PRIORITY_CLASS, NULL, name))
                          : 0;
}

static const struct tree *default_priority_class(const struct job_lookup *lookup)
{
    const struct tree *lowest = NULL;
    lent_trees_t classes = {0};
    lookup->list(lookup->context, KIND_PRIORITY_CLASS, NULL, &classes);
    VEC_EACH (class, &classes) {
        if (job_flag(*class, "globalDefault") && (!lowest || value_of(*class) < value_of(lowest)))
            lowest = *class;
    }
    VEC_CLEAR(&classes);
    return lowest;
}

static bool resolve_priority(const struct job_lookup *lookup, struct tree *spec)
{
    if (tree_get(spec, "priority"))
        return true;
    const char *name = text_or(tree_text(tree_get(spec, "priorityClassName")), NULL);
    const struct tree *class = name ? lookup->find(lookup->context, KIND_PRIORITY_CLASS, NULL, name)
                                    : default_priority_class(lookup);
    if (class) {
        tree_set_text(spec, "priorityClassName", tree_text_at(class, "metadata.name"));
        tree_set_int(spec, "priority", value_of(class));
        if (tree_get(class, "preemptionPolicy"))
            tree_set_copy(spec, "preemptionPolicy", tree_get(class, "preemptionPolicy"));
    } else if (is_system_priority_class(name)) {
        tree_set_int(spec, "priority",
                     strstr(name, "node") ? SYSTEM_NODE_CRITICAL : SYSTEM_CLUSTER_CRITICAL);
    }
    return !name || tree_get(spec, "priority");
}

static void apply_runtime_class(const struct job_lookup *lookup, struct tree *spec)
{
    const char *name = tree_text(tree_get(spec, "runtimeClassName"));
    const struct tree *class =
        name ? lookup->find(lookup->context, KIND_RUNTIME_CLASS, NULL, name) : NULL;
    fill_from(spec, "overhead", tree_at(class, "overhead.podFixed"));
    fill_from(spec, "nodeSelector", tree_at(class, "scheduling.nodeSelector"));
    TREE_EACH (toleration, tree_at(class, "scheduling.tolerations"))
        tree_add_copy(tree_ensure(spec, "tolerations", TREE_LIST), NULL, toleration);
}

bool pod_apply_defaults(const struct job_lookup *lookup, const char *namespace, struct tree *pod)
{
    struct tree *spec = tree_ensure(pod, "spec", TREE_MAP);
    SCOPED_TREE struct tree *defaults = container_defaults(lookup, namespace);
    bool has_host_network = job_flag(spec, "hostNetwork");
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key))
            default_container(defaults, has_host_network, container);
    }
    default_pod_level_requests(spec);
    apply_runtime_class(lookup, spec);
    add_toleration(spec, NOT_READY_TAINT, "NoExecute", 300);
    add_toleration(spec, UNREACHABLE_TAINT, "NoExecute", 300);
    return resolve_priority(lookup, spec);
}
