#include "cli/redaction.h"

#include "base/doc/json.h"
#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "conf/common/source.h"
#include "shim/kinds/job_kind.h"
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

static void redact_annotations(struct tree *annotations)
{
    keep_if(annotations, starts_with_one_of,
            WORDS("monoq.dev/", "yunikorn.apache.org/", "kueue.x-k8s.io/", "scheduling.x-k8s.io/",
                  "descheduler.alpha.kubernetes.io/", "cluster-autoscaler.kubernetes.io/",
                  "pv.kubernetes.io/", "volume.kubernetes.io/selected-node",
                  "volume.beta.kubernetes.io/storage-class", "storageclass.kubernetes.io/",
                  "storage.alpha.kubernetes.io/", "deployment.kubernetes.io/",
                  "batch.kubernetes.io/", "controller.kubernetes.io/",
                  "karpenter.sh/do-not-disrupt", "internal.yunikorn.apache.org/",
                  "kubernetes.io/config.mirror", "alpha.jobset.sigs.k8s.io/",
                  "leaderworkerset.sigs.k8s.io/", "scheduling.k8s.io/", "volcano.sh/",
                  "scheduling.volcano.sh/", "autoscaling.x-k8s.io/", "gpu-fraction", "gpu-memory",
                  "resource.kubernetes.io/"));
}

static void redact_metadata(struct tree *metadata)
{
    KEEP(metadata, "name", "namespace", "uid", "labels", "annotations", "ownerReferences",
         "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "generation");
    redact_annotations(tree_get(metadata, "annotations"));
}

/* Keeps only the kind of a volume source, and the fields that tell one disk from another. */
static void redact_volume_source(struct tree *source)
{
    if (tree_is(source, TREE_MAP))
        KEEP(source, "claimName", "driver", "volumeHandle", "volumeID", "pdName", "diskURI",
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

static void redact_volumes(struct tree *volumes)
{
    TREE_EACH (volume, volumes) {
        TREE_EACH (source, volume)
            redact_volume_source(source);
    }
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
    redact_volumes(tree_get(spec, "volumes"));
}

static void redact_pod(struct tree *pod)
{
    struct tree *status = tree_get(pod, "status");
    redact_pod_spec(tree_get(pod, "spec"));
    KEEP(status, "phase", "reason", "conditions", "nominatedNodeName", "startTime", "resize",
         "resources", "allocatedResources", "containerStatuses", "initContainerStatuses",
         "ephemeralContainerStatuses", "resourceClaimStatuses", "extendedResourceClaimStatus");
    TREE_EACH (condition, tree_get(status, "conditions")) {
        const char *type = text_or(tree_text(tree_get(condition, "type")), "");
        if (!text_equal(type, "PodScheduled") && !text_starts(type, "monoq.dev/"))
            tree_unset(condition, "message");
    }
    for (const char *const *key =
             WORDS("containerStatuses", "initContainerStatuses", "ephemeralContainerStatuses");
         *key; key++) {
        TREE_EACH (container, tree_get(status, *key)) {
            KEEP(container, "name", "resources", "allocatedResources", "state", "restartCount");
            TREE_EACH (state, tree_get(container, "state"))
                KEEP(state, "startedAt", "finishedAt", "exitCode", "reason");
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

/* Redacts the pod templates in an object of any kind, such as a Workload. */
static void redact_templates(struct tree *tree)
{
    if (tree_at(tree, "spec.containers")) {
        redact_metadata(tree_get(tree, "metadata"));
        redact_pod_spec(tree_get(tree, "spec"));
        return;
    }
    TREE_EACH (child, tree)
        redact_templates(child);
}

static bool sizes_spark_pods(const char *key, const char *const *endings)
{
    while (*endings && !text_ends(key, *endings))
        endings++;
    /* The name of a variable or secret is the user's, and may end like a setting. */
    if (strcasestr(key, "env") || strcasestr(key, "secret"))
        return false;
    return starts_with_one_of(key, WORDS("spark.dynamicAllocation.", "spark.memory.offHeap.")) ||
           (starts_with_one_of(key,
                               WORDS("spark.driver.", "spark.executor.", "spark.kubernetes.")) &&
            (*endings || strstr(key, ".node.selector.") || strstr(key, ".label.") ||
             strstr(key, ".annotation.kueue.x-k8s.io/") || strstr(key, ".annotation.monoq.dev/")));
}

/* The texts that a kind from `job_kinds` may keep under any key. */
struct job_texts {
    struct job_state state;
    struct job_layout layout;
};

static bool is_read(const struct job_texts *texts, const struct tree *value)
{
    return value->text == texts->state.queue || value->text == texts->state.priority_class ||
           VEC_ANY(set, &texts->layout.pod_sets, !strcasecmp(set->name, value->text));
}

static void redact_job_part(const struct job_texts *texts, struct tree *part);

/* Returns false if the field must go. */
static bool redact_job_field(const struct job_texts *texts, struct tree *field)
{
    const char *key = field->key;
    if (is_one_of(key, WORDS("labels", "nodeSelector", "affinity", "tolerations", "resources",
                             "resourcesPerNode", "clusterSelector", "schedulingGates", "ports",
                             "dependsOn", "targetReplicatedJobs", "selector", "podFailurePolicy",
                             "resourceClaims")))
        return true;
    if (text_starts(key, "env") ||
        is_one_of(key, WORDS("data", "stringData", "binaryData", "hadoopConf", "rayStartParams",
                             "command", "args", "arguments", "secrets")))
        return false;
    if (field->kind == TREE_TEXT)
        return is_read(texts, field) ||
               is_one_of(key, WORDS("apiVersion", "kind", "name", "groupName", "path", "type",
                                    "mode", "submissionMode", "managedBy", "queue", "priorityClass",
                                    "priorityClassName", "schedulerName", "batchScheduler",
                                    "serviceAccount", "restartPolicy", "cleanPodPolicy",
                                    "launcherCreationPolicy", "startupPolicy", "startupPolicyOrder",
                                    "completionMode", "podReplacementPolicy", "podManagementPolicy",
                                    "operator", "event", "action", "coreRequest", "memory",
                                    "memoryOverhead", "memoryOverheadFactor", "status", "state",
                                    "phase", "startTime", "jobDeploymentStatus", "rayClusterName"));
    if (text_equal(key, "metadata")) {
        redact_metadata(field);
    } else if (text_equal(key, "annotations")) {
        redact_annotations(field);
    } else if (text_equal(key, "volumes")) {
        redact_volumes(field);
    } else if (text_equal(key, "sparkConf")) {
        keep_if(field, sizes_spark_pods,
                WORDS(".cores", ".memory", "emoryOverhead", ".memoryOverheadFactor", ".instances",
                      ".scheduler.name", ".gpu.amount", ".gpu.vendor"));
    } else if (is_one_of(key, WORDS("sidecars", "initContainers"))) {
        TREE_EACH (container, field)
            redact_container(container);
    } else if (tree_get(field, "containers")) {
        redact_pod_spec(field);
    } else {
        redact_job_part(texts, field);
    }
    return true;
}

/* Every kind has its own shape, so the shape stays, with its numbers and flags. Of its texts, only
 * those stay that say what the pods are. */
static void redact_job_part(const struct job_texts *texts, struct tree *part)
{
    struct tree *next = NULL;
    for (struct tree *field = tree_first(part); field; field = next) {
        next = field->next;
        if (!redact_job_field(texts, field))
            tree_free(field);
    }
}

static void redact_job(enum kind kind, struct tree *object)
{
    struct job_texts texts = {0};
    SCOPED(faults_clear) struct faults ignored = {0};
    if (kind_is_job(kind)) {
        texts.state = job_state_read(kind, object);
        job_layout_read(kind, object, NULL, &ignored, &texts.layout);
    }
    redact_job_part(&texts, object);
    if (kind_is_job(kind))
        job_write_ending(kind, object, texts.state.ending);
    job_layout_clear(&texts.layout);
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

/* A driver's parameters and reports may hold anything, and none of them bears on allocation. */
static void redact_claim(struct tree *claim)
{
    KEEP(tree_at(claim, "spec.devices"), "requests", "constraints");
    KEEP(tree_at(claim, "status.allocation.devices"), "results");
    TREE_EACH (device, tree_at(claim, "status.devices")) {
        KEEP(device, "driver", "pool", "device", "shareID", "conditions");
        TREE_EACH (condition, tree_get(device, "conditions"))
            KEEP(condition, "type", "status");
    }
}

void redact_settings(struct tree *document)
{
    for (const char *const *key = WORDS("multiKueue", "extenders", "clientConnection"); *key; key++)
        tree_unset(document, *key);
}

static void redact_config_map(struct tree *object)
{
    SCOPED_TREE struct tree *original = tree_add_copy(NULL, NULL, object);
    SCOPED_TEXT char *queues = conf_queues_key(tree_get(object, "data"));
    const char *const *keys = WORDS("monoq.conf", "policy.yaml", queues, "service.policyGroup",
                                    "service.volumeBindTimeout", CHECKPOINT_KEY);
    keep_if(tree_get(object, "data"), starts_with_one_of, keys);
    keep_if(tree_get(object, "binaryData"), starts_with_one_of, keys);
    /* These may be under any key. */
    for (enum dialect dialect = DIALECT_DESCHEDULER; dialect <= DIALECT_KUEUE_SETTINGS; dialect++) {
        const struct tree *entry = conf_configmap_entry(original, dialect);
        if (!entry || conf_configmap_has(object, dialect))
            continue;
        SCOPED(faults_clear) struct faults unwanted = {0};
        SCOPED_TREE struct tree *document = yaml_read_one(entry->text, 1, &unwanted);
        SCOPED_BUFFER struct buffer text = {0};
        if (!document)
            continue;
        redact_settings(document);
        json_write(document, &text);
        tree_set_text(tree_get(object, "data"), entry->key, text.data);
    }
}

void redact(enum kind kind, struct tree *object)
{
    /* Only a claim with its finalizer is freed when its pods are done. */
    SCOPED_TREE struct tree *finalizers = tree_add_copy(
        NULL, NULL, kind == KIND_RESOURCE_CLAIM ? tree_at(object, "metadata.finalizers") : NULL);
    redact_metadata(tree_get(object, "metadata"));
    if (kind == KIND_POD) {
        redact_pod(object);
    } else if (kind == KIND_CRON_JOB || kind == KIND_NAMESPACE) {
        KEEP(object, "apiVersion", "kind", "metadata");
    } else if (kind_is_workload(kind)) {
        redact_workload(object);
    } else if (kind_is_job(kind) || kind == KIND_TRAINING_RUNTIME ||
               kind == KIND_CLUSTER_TRAINING_RUNTIME) {
        redact_job(kind, object);
    } else if (kind == KIND_NODE) {
        redact_node(object);
    } else if (kind == KIND_DEVICE_CLASS) {
        KEEP(tree_get(object, "spec"), "selectors", "extendedResourceName");
    } else if (kind == KIND_RESOURCE_CLAIM) {
        redact_claim(object);
        tree_add_copy(tree_get(object, "metadata"), "finalizers", finalizers);
    } else if (kind == KIND_CLAIM_TEMPLATE) {
        redact_metadata(tree_at(object, "spec.metadata"));
        redact_claim(tree_get(object, "spec"));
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
        redact_config_map(object);
    } else {
        redact_templates(object);
    }
}
