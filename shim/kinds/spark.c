/* Builds the driver's and the executors' pods of a SparkApplication, as Spark and the operator's
 * webhook do. A field of the spec wins over the same setting in `sparkConf`. */
#include <ctype.h>
#include <strings.h>

#include "shim/kinds/row.h"

enum { MIB_SHIFT = 20, OVERHEAD_MIB_MIN = 384 };

/* Sums of a few such sizes stay exact, in an integer and in a double. */
#define MIB_MAX (INT64_C(1) << 40)
#define FACTOR_MAX 1000.0

struct role {
    struct layout_reader *reader;
    const struct tree *spec, *conf;
    const struct tree *own; /* `spec.driver` or `spec.executor`, or NULL. */
    const char *name;
};

/* Returns the setting whose name is `before`, the role and `after`. */
static const struct tree *conf_of_role(const struct role *role, const char *before,
                                       const char *after)
{
    SCOPED_TEXT char *key = xasprintf("%s.%s.%s", before, role->name, after);
    return tree_get(role->conf, key);
}

static const struct tree *either(const struct tree *first, const struct tree *second)
{
    return first && !text_equal(tree_text(first), "") ? first : second;
}

static const struct tree *setting(const struct role *role, const char *key)
{
    return either(tree_get(role->own, key), conf_of_role(role, "spark", key));
}

static int64_t count_of(const struct role *role, const struct tree *value, int64_t fallback)
{
    return value
               ? field_int(role->reader->faults, value->parent, value->key, 0, INT32_MAX, fallback)
               : fallback;
}

static bool conf_is_true(const struct role *role, const char *key)
{
    return strcasecmp(text_or(tree_text(tree_get(role->conf, key)), ""), "true") == 0;
}

/* Returns the power of two that a suffix such as "g", "gb" or "Gi" stands for, or -1. */
static int shift_of(const char *suffix, int bare_shift)
{
    static const char units[] = "bkmgtp";
    if (!*suffix)
        return bare_shift;
    SCOPED_TEXT char *lower = text_lower(xstrdup(suffix));
    const char *unit = strchr(units, *lower);
    int rest = words_find(WORDS("", "b", "i", "ib"), lower + 1);
    return unit && rest >= 0 && (unit > units || !rest) ? 10 * (int)(unit - units) : -1;
}

/* Reads a size as the JVM writes it, in whole MiB. */
static int64_t mib_of(const struct role *role, const struct tree *value, int bare_shift,
                      int64_t fallback)
{
    const char *text = value_text(role->reader->faults, value);
    if (!text)
        return fallback;
    char *suffix = NULL;
    unsigned long long number = strtoull(text, &suffix, 10);
    int shift = isdigit((unsigned char)*text) ? shift_of(suffix, bare_shift) : -1;
    amount_t mib = shift < 0 ? 0 : ((amount_t)number << shift) >> MIB_SHIFT;
    if (shift < 0)
        fault(role->reader->faults, value, "\"%.64s\" is not a size; write it like 512m or 4g",
              text);
    else if (mib > MIB_MAX)
        fault(role->reader->faults, value, "%.64s is out of range; use at most 1024p", text);
    else
        return (int64_t)mib;
    return fallback;
}

static double overhead_factor(const struct role *role)
{
    const struct tree *value =
        either(conf_of_role(role, "spark", "memoryOverheadFactor"),
               either(tree_get(role->spec, "memoryOverheadFactor"),
                      tree_get(role->conf, "spark.kubernetes.memoryOverheadFactor")));
    const char *text = value_text(role->reader->faults, value);
    if (!text)
        return words_find(WORDS("Python", "R"), tree_text_at(role->spec, "type")) >= 0 ? 0.4 : 0.1;
    char *end = NULL;
    double factor = strtod(text, &end);
    if (end != text && !*end && factor >= 0 && factor <= FACTOR_MAX)
        return factor;
    fault(role->reader->faults, value, "\"%.64s\" is not a factor from 0 to %g; write it like 0.1",
          text, FACTOR_MAX);
    return 0;
}

static int64_t memory_mib(const struct role *role)
{
    int64_t heap = mib_of(role, setting(role, "memory"), MIB_SHIFT, 1024);
    int64_t least =
        mib_of(role, conf_of_role(role, "spark", "minMemoryOverhead"), MIB_SHIFT, OVERHEAD_MIB_MIN);
    int64_t share = (int64_t)(overhead_factor(role) * (double)heap);
    int64_t mib =
        heap + mib_of(role, setting(role, "memoryOverhead"), MIB_SHIFT, MAX(least, share));
    if (!text_equal(role->name, "executor"))
        return mib;
    if (text_equal(tree_text_at(role->spec, "type"), "Python"))
        mib += mib_of(role, tree_get(role->conf, "spark.executor.pyspark.memory"), MIB_SHIFT, 0);
    if (conf_is_true(role, "spark.memory.offHeap.enabled"))
        mib += mib_of(role, tree_get(role->conf, "spark.memory.offHeap.size"), 0, 0);
    return mib;
}

static void set_gpus(const struct role *role, struct tree *container)
{
    const char *name = layout_text(role->reader, role->own, "gpu.name");
    int64_t count = layout_count(role->reader, role->own, "gpu.quantity", 0);
    struct tree *limits = tree_ensure(container, "resources.limits", TREE_MAP);
    const char *vendor = tree_text(conf_of_role(role, "spark", "resource.gpu.vendor"));
    int64_t amount = count_of(role, conf_of_role(role, "spark", "resource.gpu.amount"), 0);
    if (vendor && amount) {
        SCOPED_TEXT char *resource = xasprintf("%s/gpu", vendor);
        tree_set_int(limits, resource, amount);
    }
    if (name && count)
        tree_set_int(limits, name, count);
}

static void size_container(const struct role *role, struct tree *container)
{
    const struct tree *cores =
        either(either(tree_get(role->own, "coreRequest"),
                      conf_of_role(role, "spark.kubernetes", "request.cores")),
               setting(role, "cores"));
    value_quantity(role->reader->faults, cores);
    SCOPED_TEXT char *memory = xasprintf("%lldMi", (long long)memory_mib(role));
    struct tree *requests = tree_ensure(container, "resources.requests", TREE_MAP);
    tree_set_text(requests, "cpu", text_or(tree_text(cores), "1"));
    tree_set_text(requests, "memory", memory);
    tree_set_text(tree_ensure(container, "resources.limits", TREE_MAP), "memory", memory);
    set_gpus(role, container);
    TREE_EACH (port, layout_maps(role->reader, role->own, "ports"))
        tree_add_copy(tree_ensure(container, "ports", TREE_LIST), NULL, port);
}

/* Spark takes over the template's container of this name, or else its first. */
static struct tree *main_container(const struct role *role, struct job_pod_set *set)
{
    SCOPED_TEXT char *name = xasprintf("spark-kubernetes-%s", role->name);
    struct tree *containers = tree_ensure(set->pod, "spec.containers", TREE_LIST);
    struct tree *container = tree_find(containers, "name", name);
    if (!container && tree_is(containers->first, TREE_MAP))
        container = containers->first;
    if (!container)
        container = tree_add_map(containers, NULL);
    tree_set_text(container, "name", name);
    return container;
}

/* Merges the settings whose names start with `prefix` into a map of the pod. */
static void merge_settings(const struct role *role, struct job_pod_set *set, const char *path,
                           const char *prefix)
{
    SCOPED_TREE struct tree *found = tree_add_map(NULL, NULL);
    TREE_EACH (entry, role->conf) {
        if (text_starts(entry->key, prefix) && entry->key[strlen(prefix)])
            tree_add_copy(found, entry->key + strlen(prefix), entry);
    }
    layout_merge(role->reader, set->pod, path, found);
}

static void merge_role_map(const struct role *role, struct job_pod_set *set, const char *path,
                           const char *conf_word)
{
    SCOPED_TEXT char *prefix = xasprintf("spark.kubernetes.%s.%s.", role->name, conf_word);
    merge_settings(role, set, path, prefix);
    layout_merge(role->reader, set->pod, path,
                 layout_map(role->reader, role->own, strchr(path, '.') + 1));
}

/* Claims among the volumes bear on the choice of a node. A pod gets only those that it mounts. */
static void add_volumes(const struct role *role, struct job_pod_set *set)
{
    const struct tree *mounts = layout_maps(role->reader, role->own, "volumeMounts");
    if (tree_count(mounts) > FIELD_LABELS_MAX) {
        fault(role->reader->faults, mounts, "has more than %d items; use fewer", FIELD_LABELS_MAX);
        return;
    }
    TREE_EACH (volume, layout_maps(role->reader, role->spec, "volumes")) {
        const char *name = tree_text_at(volume, "name");
        if (name && tree_find(mounts, "name", name))
            tree_add_copy(tree_ensure(set->pod, "spec.volumes", TREE_LIST), NULL, volume);
    }
}

static void place(const struct role *role, struct job_pod_set *set)
{
    struct layout_reader *reader = role->reader;
    merge_settings(role, set, "spec.nodeSelector", "spark.kubernetes.node.selector.");
    layout_merge(reader, set->pod, "spec.nodeSelector",
                 layout_map(reader, role->spec, "nodeSelector"));
    merge_role_map(role, set, "spec.nodeSelector", "node.selector");
    for (const char *const *key = WORDS("affinity", "hostNetwork", "terminationGracePeriodSeconds");
         *key; key++) {
        if (tree_get(role->own, *key))
            tree_set_copy(tree_get(set->pod, "spec"), *key, tree_get(role->own, *key));
    }
    pod_set_append(set, "tolerations", layout_maps(reader, role->own, "tolerations"));
    pod_set_field(set, "priorityClassName", layout_text(reader, role->own, "priorityClassName"));
    pod_set_field(set, "serviceAccountName", layout_text(reader, role->own, "serviceAccount"));
    /* Each of these overrides the one before. */
    pod_set_field(set, "schedulerName",
                  tree_text(tree_get(role->conf, "spark.kubernetes.scheduler.name")));
    pod_set_field(set, "schedulerName",
                  tree_text(conf_of_role(role, "spark.kubernetes", "scheduler.name")));
    pod_set_field(set, "schedulerName", layout_text(reader, role->own, "schedulerName"));
    pod_set_field(set, "schedulerName", layout_text(reader, role->spec, "batchScheduler"));
    add_volumes(role, set);
}

static struct job_pod_set *add_role(const struct role *role, const struct tree *job, int64_t count)
{
    struct layout_reader *reader = role->reader;
    struct job_pod_set *set = layout_add(reader, role->own ? role->own : role->spec, role->name,
                                         layout_map(reader, role->own, "template"), count);
    if (!set)
        return NULL;
    size_container(role, main_container(role, set));
    pod_set_append(set, "containers", layout_maps(reader, role->own, "sidecars"));
    pod_set_append(set, "initContainers", layout_maps(reader, role->own, "initContainers"));
    pod_set_field(set, "restartPolicy", "Never");
    place(role, set);
    merge_role_map(role, set, "metadata.labels", "label");
    merge_role_map(role, set, "metadata.annotations", "annotation");
    pod_set_label(set, SPARK_ROLE_LABEL, role->name);
    pod_set_label(set, "sparkoperator.k8s.io/app-name", tree_text_at(job, "metadata.name"));
    return set;
}

static int64_t count_executors(const struct role *role)
{
    const struct tree *dynamic = layout_map(role->reader, role->spec, "dynamicAllocation");
    bool has_fields = layout_flag(role->reader, dynamic, "enabled");
    bool is_dynamic = has_fields || conf_is_true(role, "spark.dynamicAllocation.enabled");
    int64_t count = count_of(role, setting(role, "instances"), !is_dynamic);
    for (const char *const *key = WORDS("initialExecutors", "minExecutors"); is_dynamic && *key;
         key++) {
        SCOPED_TEXT char *name = xasprintf("spark.dynamicAllocation.%s", *key);
        int64_t least = count_of(
            role, either(has_fields ? tree_get(dynamic, *key) : NULL, tree_get(role->conf, name)),
            0);
        count = MAX(count, least);
    }
    role->reader->layout->is_elastic |= is_dynamic;
    return count;
}

void spark_application_read(struct layout_reader *reader, const struct tree *job)
{
    const struct tree *spec = layout_map(reader, job, "spec");
    if (!spec) {
        fault(reader->faults, job, "has no spec; add one");
        return;
    }
    const struct tree *conf = layout_map(reader, spec, "sparkConf");
    struct role driver = {reader, spec, conf, layout_map(reader, spec, "driver"), "driver"};
    struct role executor = {reader, spec, conf, layout_map(reader, spec, "executor"), "executor"};
    /* In the other modes the driver runs where the job is submitted. */
    bool has_driver = text_equal(text_or(layout_text(reader, spec, "mode"), "cluster"), "cluster");
    if (has_driver)
        add_role(&driver, job, 1);
    struct job_pod_set *executors = add_role(&executor, job, count_executors(&executor));
    if (executors)
        executors->comes_later = has_driver;
}
