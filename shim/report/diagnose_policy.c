#include "base/text.h"
#include "shim/report/diagnosis.h"
#include "shim/store/state.h"

#define OWN_CONFIG_MAP "monoq-configs"

char *diagnosis_set(const struct diagnosis *diagnosis, const char *setting)
{
    const struct findings *findings = &diagnosis->findings;
    if (diagnosis->has_config_map)
        return findings_kubectl(findings, "edit", KIND_CONFIG_MAP, diagnosis->namespace,
                                OWN_CONFIG_MAP, "");
    if (!diagnosis->is_installed)
        return findings_command(findings, "echo %s >> monoq.conf", setting);
    return findings_command(
        findings, "kubectl -n %s create configmap " OWN_CONFIG_MAP " --from-literal=monoq.conf=%s",
        diagnosis->namespace, setting);
}

static bool admits_nothing(const struct directory *directory, enum kind kind, const char *key)
{
    const struct listing *queue = map_get(
        kind == KIND_LOCAL_QUEUE ? &directory->local_queues : &directory->cluster_queues, key);
    return queue && (kind == KIND_LOCAL_QUEUE || kind == KIND_CLUSTER_QUEUE) &&
           (queue->problem || (kind == KIND_LOCAL_QUEUE &&
                               !map_get(&directory->cluster_queues, queue->cluster_queue)));
}

/* A fault starts with its file or, if it is in the cluster, with its object's kind and key. Returns
 * NULL for a file. */
static const struct object *object_of_fault(const struct shim *shim, const char *text)
{
    for (enum kind kind = KIND_CONFIG_MAP; kind <= KIND_LOCAL_QUEUE; kind++) {
        size_t size = strlen(kinds[kind].name);
        if (!text_starts(text, kinds[kind].name) || text[size] != ' ')
            continue;
        SCOPED_TEXT char *name = xstrndup(text + size + 1, strcspn(text + size + 1, ":,[ "));
        MAP_EACH (object, &shim->store.objects[kind], struct object) {
            if (text_equal(object->key, name) || text_equal(object->name, name))
                return object;
        }
    }
    return NULL;
}

static void add_fault(struct diagnosis *diagnosis, const struct shim *shim, enum severity severity,
                      const char *preface, const char *fault)
{
    struct findings *findings = &diagnosis->findings;
    const char *check = severity == SEVERITY_ERROR ? "configuration" : "ignored";
    SCOPED_TEXT char *text = fault_unmarked(fault);
    const struct object *object = object_of_fault(shim, text);
    SCOPED_TEXT char *file = xstrndup(text, strcspn(text, ":"));
    if (object && shim->policy &&
        admits_nothing(&shim->policy->directory, object->kind, object->key))
        return;
    if (object)
        findings_add(
            findings, severity, check,
            (struct subject){kinds[object->kind].name, object->namespace, object->name},
            findings_kubectl(findings, "edit", object->kind, object->namespace, object->name, ""),
            "%s%s", preface, text);
    else if (VEC_ANY(source, &shim->files, text_starts(text_or(source->file, ""), file)))
        findings_add(findings, severity, check, (struct subject){"File", NULL, file},
                     findings_command(findings, "${EDITOR:-vi} -- %s", file), "%s%s", preface,
                     text);
    else
        findings_add(findings, severity, check, (struct subject){"Configuration"},
                     findings_kubectl(findings, "edit", KIND_CONFIG_MAP, diagnosis->namespace,
                                      OWN_CONFIG_MAP, ""),
                     "%s%s", preface, text);
}

static void diagnose_kueues_queues(struct diagnosis *diagnosis, const struct directory *directory)
{
    struct findings *findings = &diagnosis->findings;
    MAP_EACH (queue, &directory->cluster_queues, struct listing) {
        if (queue->problem)
            findings_add(
                findings, SEVERITY_ERROR, "queue",
                (struct subject){"ClusterQueue", NULL, queue->name},
                findings_kubectl(findings, "edit", KIND_CLUSTER_QUEUE, NULL, queue->name, ""),
                "it would admit nothing: %s", queue->problem);
    }
    MAP_EACH (queue, &directory->local_queues, struct listing) {
        if (!admits_nothing(directory, KIND_LOCAL_QUEUE, queue->key))
            continue;
        SCOPED_TEXT char *namespace = xstrndup(queue->key, strcspn(queue->key, "/"));
        SCOPED_TEXT char *problem =
            queue->problem ? xstrdup(queue->problem)
                           : xasprintf("its ClusterQueue %s does not exist; create that, or create "
                                       "the LocalQueue again with another",
                                       queue->cluster_queue);
        /* Its spec.clusterQueue cannot be edited. */
        findings_add(findings, SEVERITY_ERROR, "queue",
                     (struct subject){"LocalQueue", namespace, queue->name},
                     findings_kubectl(findings, queue->problem ? "edit" : "delete",
                                      KIND_LOCAL_QUEUE, namespace, queue->name, ""),
                     "it would admit nothing: %s", problem);
    }
}

/* What the nodes of one flavor, or all nodes, have. */
struct supply {
    const struct flavor *flavor;
    size_t nodes;
    resources_t allocatable;
};

struct quota_check {
    struct diagnosis *diagnosis;
    const struct shim *shim;
    VEC(struct supply) supplies; /* The last is that of all nodes. */
};

static void add_supply(struct quota_check *check, const struct flavor *flavor)
{
    struct supply supply = {flavor};
    for (size_t i = 0; i < core_node_count(check->shim->core); i++) {
        const struct node_spec *node = core_node_at(check->shim->core, i).spec;
        if (flavor && VEC_ANY(label, &flavor->node_labels,
                              labels_get(&node->labels, label->key) != label->value))
            continue;
        supply.nodes++;
        resources_add(&supply.allocatable, &node->allocatable, 1);
    }
    VEC_PUSH(&check->supplies, supply);
}

static void add_quota_finding(const struct quota_check *check, const struct queue_spec *queue,
                              enum severity severity, const char *message)
{
    struct diagnosis *diagnosis = check->diagnosis;
    struct findings *findings = &diagnosis->findings;
    const struct policy *policy = check->shim->policy;
    const struct listing *listing = map_get(&policy->directory.by_path, queue->path);
    enum kind kind = KIND_CLUSTER_QUEUE;
    for (enum queue_api api = 0; !listing && api < QUEUE_APIS; api++) {
        kind = api == QUEUES_OF_VOLCANO ? KIND_VOLCANO_QUEUE : KIND_KAI_QUEUE;
        listing = map_get(&policy->queue_objects.by_name[api],
                          text_or(strrchr(queue->path, '.'), ".") + 1);
    }
    if (listing)
        findings_add(
            findings, severity, "quota", (struct subject){kinds[kind].name, NULL, listing->name},
            findings_kubectl(findings, "edit", kind, NULL, listing->name, ""), "%s", message);
    else
        findings_add(findings, severity, "quota", (struct subject){"Queue", NULL, queue->path},
                     diagnosis->has_config_map
                         ? diagnosis_set(diagnosis, "")
                         : findings_command(findings, "kubectl describe nodes"),
                     "%s", message);
}

/* Quota for claimed devices may have any name, which no node's allocatable resources need have. */
static bool may_be_claimed(const struct shim *shim, const char *resource)
{
    return VEC_ANY(entry, &shim->policy->device_class_resources,
                   text_equal(entry->value, resource)) ||
           (shim->store.objects[KIND_RESOURCE_SLICE].count && strchr(resource, '/'));
}

static bool is_output(const struct shim *shim, const char *resource)
{
    return VEC_ANY(each, &shim->policy->core.transformations,
                   VEC_ANY(factor, &each->factors, text_equal(factor->name, resource)));
}

static void check_amount(const struct quota_check *check, const struct queue_spec *queue,
                         const struct resource *quota, bool is_guarantee)
{
    const char *flavor = resource_flavor(quota->name);
    const struct supply *supply = VEC_FIND(
        each, &check->supplies, text_equal(each->flavor ? each->flavor->name : NULL, flavor));
    SCOPED_TEXT char *resource = resource_kind(quota->name);
    bool needs_no_supply =
        may_be_claimed(check->shim, resource) || is_output(check->shim, resource);
    if (!supply || quota->amount <= 0 || (supply->nodes && needs_no_supply))
        return;
    const struct resource *has =
        VEC_FIND(each, &supply->allocatable, text_equal(each->name, resource));
    if (has && (!is_guarantee || has->amount >= quota->amount))
        return;
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "it has quota for %s", resource);
    if (flavor)
        buffer_printf(&text, " in flavor %s", flavor);
    if (has) {
        buffer_printf(&text, " of %s, but the nodes have only %s",
                      resource_format(resource, quota->amount).text,
                      resource_format(resource, has->amount).text);
    } else if (supply->nodes || !flavor || !supply->flavor->node_labels.count) {
        buffer_printf(&text, ", but no %snode has any", flavor ? "such " : "");
    } else {
        buffer_add(&text, ", but no node has the flavor's labels:");
        VEC_EACH (label, &supply->flavor->node_labels)
            buffer_printf(&text, " %s=%s", label->key, label->value);
    }
    bool may_come = check->diagnosis->has_autoscaler;
    buffer_add(&text, may_come ? ". That is as it should be if your autoscaler adds such nodes"
                               : ". Add such nodes, or correct the quota");
    add_quota_finding(check, queue, has || may_come ? SEVERITY_WARNING : SEVERITY_ERROR, text.data);
}

static void diagnose_quota(struct diagnosis *diagnosis, const struct shim *shim)
{
    struct quota_check check = {diagnosis, shim};
    VEC_EACH (flavor, &shim->policy->core.flavors)
        add_supply(&check, flavor);
    add_supply(&check, NULL);
    VEC_EACH (queue, &shim->policy->core.queues) {
        VEC_EACH (quota, &queue->quota.guaranteed)
            check_amount(&check, queue, quota, true);
        VEC_EACH (quota, &queue->quota.max) {
            if (!resources_get(&queue->quota.guaranteed, quota->name))
                check_amount(&check, queue, quota, false);
        }
    }
    VEC_EACH (supply, &check.supplies)
        resources_clear(&supply->allocatable);
    VEC_CLEAR(&check.supplies);
}

void diagnose_policy(struct diagnosis *diagnosis, const struct shim *shim)
{
    if (shim->config_fault)
        add_fault(diagnosis, shim, SEVERITY_ERROR,
                  shim->policy ? "it is refused, so the last good configuration is in force: "
                               : "it is refused, so nothing would be scheduled: ",
                  shim->config_fault);
    if (!shim->policy)
        return;
    VEC_EACH (warning, &shim->warnings)
        add_fault(diagnosis, shim, SEVERITY_WARNING, "", *warning);
    diagnose_kueues_queues(diagnosis, &shim->policy->directory);
    diagnose_quota(diagnosis, shim);
}
