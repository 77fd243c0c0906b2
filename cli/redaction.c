#include "cli/redaction.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/store/checkpoint.h"

#define REVISION "deployment.kubernetes.io/revision"

static void keep_if(struct tree *map, bool (*wanted)(const char *key, const char *const *words),
                    const char *const *words)
{
    struct tree *next = NULL;
    for (struct tree *entry = tree_first(map); entry; entry = next) {
        next = entry->next;
        if (!wanted(entry->key, words))
            tree_free(tree_detach(entry));
    }
}

static bool is_one_of(const char *key, const char *const *words)
{
    return words_find(words, key) >= 0;
}

static bool starts_with_one_of(const char *key, const char *const *words)
{
    while (*words && !text_starts(key, *words))
        words++;
    return *words != NULL;
}

#define KEEP(map, ...) keep_if(map, is_one_of, WORDS(__VA_ARGS__))

static void redact_metadata(struct tree *metadata)
{
    KEEP(metadata, "name", "namespace", "uid", "labels", "annotations", "ownerReferences",
         "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation");
    keep_if(tree_get(metadata, "annotations"), starts_with_one_of,
            WORDS("monoq.dev/", "yunikorn.apache.org/", "kueue.x-k8s.io/", "scheduling.x-k8s.io/",
                  "descheduler.alpha.kubernetes.io/", "cluster-autoscaler.kubernetes.io/",
                  "pv.kubernetes.io/", "volume.kubernetes.io/selected-node",
                  "volume.beta.kubernetes.io/storage-class", "storageclass.kubernetes.io/",
                  "storage.alpha.kubernetes.io/", "deployment.kubernetes.io/",
                  "batch.kubernetes.io/", "controller.kubernetes.io/",
                  "karpenter.sh/do-not-disrupt", "internal.yunikorn.apache.org/",
                  "kubernetes.io/config.mirror"));
}

/* Keeps only the kind of a volume source, and the fields that tell one disk from another. */
static void redact_volume_source(struct tree *source)
{
    if (tree_is(source, TREE_MAP))
        KEEP(source, "claimName", "driver", "volumeHandle", "volumeID", "pdName", "diskName",
             "readOnly", "medium", "volumeClaimTemplate");
    redact_metadata(tree_at(source, "volumeClaimTemplate.metadata"));
}

/* A mount matters only if it has options, which the node must support. */
static void redact_container(struct tree *container)
{
    KEEP(container, "name", "image", "resources", "ports", "restartPolicy", "restartPolicyRules",
         "volumeMounts");
    struct tree *mounts = tree_get(container, "volumeMounts"), *next = NULL;
    for (struct tree *mount = tree_first(mounts); mount; mount = next) {
        next = mount->next;
        KEEP(mount, "name", "bindMountOptions");
        if (!tree_get(mount, "bindMountOptions"))
            tree_free(mount);
    }
    if (!tree_first(mounts))
        tree_free(mounts);
}

static void redact_pod_spec(struct tree *spec)
{
    KEEP(spec, "containers", "initContainers", "volumes", "resources", "overhead", "nodeName",
         "nodeSelector", "affinity", "tolerations", "topologySpreadConstraints", "schedulerName",
         "schedulingGates", "priority", "priorityClassName", "preemptionPolicy", "runtimeClassName",
         "serviceAccountName", "restartPolicy", "terminationGracePeriodSeconds", "hostNetwork",
         "hostUsers", "activeDeadlineSeconds", "resourceClaims", "workloadRef", "schedulingGroup");
    for (const char *const *key = WORDS("containers", "initContainers"); *key; key++) {
        TREE_EACH (container, tree_get(spec, *key))
            redact_container(container);
    }
    TREE_EACH (volume, tree_get(spec, "volumes")) {
        TREE_EACH (source, volume)
            redact_volume_source(source);
    }
}

static void redact_pod(struct tree *pod)
{
    struct tree *status = tree_get(pod, "status");
    redact_pod_spec(tree_get(pod, "spec"));
    KEEP(status, "phase", "reason", "conditions", "nominatedNodeName", "startTime", "resize",
         "resources", "allocatedResources", "containerStatuses", "initContainerStatuses");
    TREE_EACH (condition, tree_get(status, "conditions")) {
        const char *type = text_or(tree_text(tree_get(condition, "type")), "");
        if (!text_equal(type, "PodScheduled") && !text_starts(type, "monoq.dev/"))
            tree_unset(condition, "message");
    }
    for (const char *const *key = WORDS("containerStatuses", "initContainerStatuses"); *key;
         key++) {
        TREE_EACH (container, tree_get(status, *key)) {
            KEEP(container, "name", "resources", "allocatedResources", "state");
            TREE_EACH (state, tree_get(container, "state"))
                KEEP(state, "startedAt", "finishedAt", "exitCode");
        }
    }
}

static void redact_workload(struct tree *object)
{
    struct tree *spec = tree_get(object, "spec");
    redact_metadata(tree_at(spec, "template.metadata"));
    redact_pod_spec(tree_at(spec, "template.spec"));
    /* Copy the revision into the template, so that two revisions that differed only in redacted
     * fields still differ. */
    const struct tree *revision = tree_get(tree_at(object, "metadata.annotations"), REVISION);
    if (revision && tree_get(spec, "template"))
        tree_set_copy(tree_ensure(spec, "template.metadata.annotations", TREE_MAP), REVISION,
                      revision);
    TREE_EACH (pvc, tree_get(spec, "volumeClaimTemplates"))
        redact_metadata(tree_get(pvc, "metadata"));
    TREE_EACH (condition, tree_at(object, "status.conditions"))
        tree_unset(condition, "message");
}

static void redact_node(struct tree *node)
{
    struct tree *status = tree_get(node, "status");
    SCOPED_TREE struct tree *ready =
        tree_add_copy(NULL, NULL, tree_find(tree_get(status, "conditions"), "type", "Ready"));
    KEEP(tree_get(node, "spec"), "taints", "unschedulable");
    KEEP(status, "allocatable", "capacity", "declaredFeatures");
    KEEP(ready, "type", "status");
    if (ready)
        tree_add_copy(tree_add_list(status, "conditions"), NULL, ready);
}

static void redact_volume(struct tree *volume)
{
    tree_unset(tree_get(volume, "spec"), "mountOptions");
    TREE_EACH (field, tree_get(volume, "spec")) {
        if (!is_one_of(field->key, WORDS("capacity", "claimRef", "nodeAffinity")))
            redact_volume_source(field);
    }
}

void redact(enum kind kind, struct tree *object)
{
    redact_metadata(tree_get(object, "metadata"));
    if (kind == KIND_POD) {
        redact_pod(object);
    } else if (kind == KIND_CRON_JOB || kind == KIND_NAMESPACE) {
        KEEP(object, "apiVersion", "kind", "metadata");
    } else if (kind_is_workload(kind)) {
        redact_workload(object);
    } else if (kind == KIND_NODE) {
        redact_node(object);
    } else if (kind == KIND_DEVICE_CLASS) {
        KEEP(tree_get(object, "spec"), "extendedResourceName");
    } else if (kind == KIND_WEBHOOK) {
        TREE_EACH (webhook, tree_get(object, "webhooks"))
            KEEP(webhook, "name", "namespaceSelector");
    } else if (kind == KIND_VOLUME) {
        redact_volume(object);
    } else if (kind == KIND_VOLUME_ATTACHMENT) {
        tree_unset(object, "status");
        KEEP(tree_at(object, "spec.source"), "persistentVolumeName");
    } else if (kind == KIND_STORAGE_CLASS) {
        tree_unset(object, "parameters");
        tree_unset(object, "mountOptions");
    } else if (kind == KIND_CONFIG_MAP) {
        SCOPED_TEXT char *queues = xasprintf(
            "%s.yaml", text_or(tree_text(tree_get(tree_get(object, "data"), "service.policyGroup")),
                               "queues"));
        const char *const *keys =
            WORDS("monoq.conf", "policy.yaml", queues, "service.policyGroup", CHECKPOINT_KEY);
        keep_if(tree_get(object, "data"), starts_with_one_of, keys);
        keep_if(tree_get(object, "binaryData"), starts_with_one_of, keys);
    }
}
