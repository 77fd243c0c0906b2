#include "shim/seam.h"

#include "base/text.h"

#define KUEUE_KIND(name, plural, flags)                                                            \
    {                                                                                              \
        name, "kueue.x-k8s.io/v1beta2", plural, CUSTOM | (flags), "kueue.x-k8s.io/v1beta1"         \
    }

#define JOB_KIND(name, api_version, plural)                                                        \
    {                                                                                              \
        name, api_version, plural, NAMESPACED | CUSTOM                                             \
    }

struct kind_info kinds[KIND_COUNT] = {
    [KIND_PROVISIONING_CONFIG] =
        KUEUE_KIND("ProvisioningRequestConfig", "provisioningrequestconfigs", 0),
    [KIND_ADMISSION_CHECK] = KUEUE_KIND("AdmissionCheck", "admissionchecks", 0),
    [KIND_TOPOLOGY] = KUEUE_KIND("Topology", "topologies", 0),
    [KIND_FLAVOR] = KUEUE_KIND("ResourceFlavor", "resourceflavors", 0),
    [KIND_WORKLOAD_CLASS] = KUEUE_KIND("WorkloadPriorityClass", "workloadpriorityclasses", 0),
    [KIND_COHORT] = KUEUE_KIND("Cohort", "cohorts", 0),
    [KIND_CLUSTER_QUEUE] = KUEUE_KIND("ClusterQueue", "clusterqueues", 0),
    [KIND_LOCAL_QUEUE] = KUEUE_KIND("LocalQueue", "localqueues", NAMESPACED),
    [KIND_VOLCANO_QUEUE] = {"Queue", "scheduling.volcano.sh/v1beta1", "queues", CUSTOM},
    [KIND_KAI_QUEUE] = {"Queue", "scheduling.run.ai/v2", "queues", CUSTOM},
    [KIND_WORKLOAD] = KUEUE_KIND("Workload", "workloads", NAMESPACED),
    [KIND_PROVISIONING_REQUEST] = {"ProvisioningRequest", "autoscaling.x-k8s.io/v1",
                                   "provisioningrequests", NAMESPACED | CUSTOM,
                                   "autoscaling.x-k8s.io/v1beta1"},
    [KIND_POD_TEMPLATE] = {"PodTemplate", "v1", "podtemplates",
                           NAMESPACED | CUSTOM | METADATA_ONLY},
    [KIND_WEBHOOK] = {"MutatingWebhookConfiguration", "admissionregistration.k8s.io/v1",
                      "mutatingwebhookconfigurations", CUSTOM},
    [KIND_DEVICE_CLASS] = {"DeviceClass", "resource.k8s.io/v1", "deviceclasses", CUSTOM},
    [KIND_RESOURCE_SLICE] = {"ResourceSlice", "resource.k8s.io/v1", "resourceslices", CUSTOM},
    [KIND_DEVICE_TAINT_RULE] = {"DeviceTaintRule", "resource.k8s.io/v1", "devicetaintrules", CUSTOM,
                                "resource.k8s.io/v1beta2"},
    [KIND_CLAIM_TEMPLATE] = {"ResourceClaimTemplate", "resource.k8s.io/v1",
                             "resourceclaimtemplates", NAMESPACED | CUSTOM},
    [KIND_RESOURCE_CLAIM] = {"ResourceClaim", "resource.k8s.io/v1", "resourceclaims",
                             NAMESPACED | CUSTOM},
    [KIND_CONFIG_MAP] = {"ConfigMap", "v1", "configmaps", NAMESPACED},
    [KIND_KUEUE_CONFIG_MAP] = {"ConfigMap", "v1", "configmaps", NAMESPACED | CUSTOM},
    [KIND_NAMESPACE] = {"Namespace", "v1", "namespaces", METADATA_ONLY},
    [KIND_CSI_NODE] = {"CSINode", "storage.k8s.io/v1", "csinodes", 0},
    [KIND_NODE] = {"Node", "v1", "nodes", 0},
    [KIND_STORAGE_CLASS] = {"StorageClass", "storage.k8s.io/v1", "storageclasses", 0},
    [KIND_CSI_DRIVER] = {"CSIDriver", "storage.k8s.io/v1", "csidrivers", 0},
    [KIND_CSI_CAPACITY] = {"CSIStorageCapacity", "storage.k8s.io/v1", "csistoragecapacities",
                           NAMESPACED},
    [KIND_VOLUME] = {"PersistentVolume", "v1", "persistentvolumes", 0},
    [KIND_VOLUME_ATTACHMENT] = {"VolumeAttachment", "storage.k8s.io/v1", "volumeattachments", 0},
    [KIND_PVC] = {"PersistentVolumeClaim", "v1", "persistentvolumeclaims", NAMESPACED},
    [KIND_CRON_JOB] = {"CronJob", "batch/v1", "cronjobs", NAMESPACED | METADATA_ONLY},
    [KIND_DEPLOYMENT] = {"Deployment", "apps/v1", "deployments", NAMESPACED},
    [KIND_REPLICA_SET] = {"ReplicaSet", "apps/v1", "replicasets", NAMESPACED},
    [KIND_STATEFUL_SET] = {"StatefulSet", "apps/v1", "statefulsets", NAMESPACED},
    [KIND_DAEMON_SET] = {"DaemonSet", "apps/v1", "daemonsets", NAMESPACED},
    [KIND_JOB] = {"Job", "batch/v1", "jobs", NAMESPACED},
    [KIND_JOB_SET] = JOB_KIND("JobSet", "jobset.x-k8s.io/v1alpha2", "jobsets"),
    [KIND_RAY_CLUSTER] = JOB_KIND("RayCluster", "ray.io/v1", "rayclusters"),
    [KIND_RAY_JOB] = JOB_KIND("RayJob", "ray.io/v1", "rayjobs"),
    [KIND_RAY_SERVICE] = JOB_KIND("RayService", "ray.io/v1", "rayservices"),
    [KIND_PYTORCH_JOB] = JOB_KIND("PyTorchJob", "kubeflow.org/v1", "pytorchjobs"),
    [KIND_TF_JOB] = JOB_KIND("TFJob", "kubeflow.org/v1", "tfjobs"),
    [KIND_XGBOOST_JOB] = JOB_KIND("XGBoostJob", "kubeflow.org/v1", "xgboostjobs"),
    [KIND_PADDLE_JOB] = JOB_KIND("PaddleJob", "kubeflow.org/v1", "paddlejobs"),
    [KIND_JAX_JOB] = JOB_KIND("JAXJob", "kubeflow.org/v1", "jaxjobs"),
    [KIND_MPI_JOB] = JOB_KIND("MPIJob", "kubeflow.org/v2beta1", "mpijobs"),
    [KIND_TRAIN_JOB] = JOB_KIND("TrainJob", "trainer.kubeflow.org/v1alpha1", "trainjobs"),
    [KIND_SPARK_APPLICATION] =
        JOB_KIND("SparkApplication", "sparkoperator.k8s.io/v1beta2", "sparkapplications"),
    [KIND_LEADER_WORKER_SET] =
        JOB_KIND("LeaderWorkerSet", "leaderworkerset.x-k8s.io/v1", "leaderworkersets"),
    [KIND_APP_WRAPPER] = JOB_KIND("AppWrapper", "workload.codeflare.dev/v1beta2", "appwrappers"),
    [KIND_VOLCANO_JOB] = JOB_KIND("Job", "batch.volcano.sh/v1alpha1", "jobs"),
    [KIND_CLUSTER_TRAINING_RUNTIME] = {"ClusterTrainingRuntime", "trainer.kubeflow.org/v1alpha1",
                                       "clustertrainingruntimes", CUSTOM},
    [KIND_TRAINING_RUNTIME] = {"TrainingRuntime", "trainer.kubeflow.org/v1alpha1",
                               "trainingruntimes", NAMESPACED | CUSTOM},
    [KIND_POD_GROUP] = {"PodGroup", "scheduling.x-k8s.io/v1alpha1", "podgroups",
                        NAMESPACED | CUSTOM},
    [KIND_VOLCANO_POD_GROUP] = {"PodGroup", "scheduling.volcano.sh/v1beta1", "podgroups",
                                NAMESPACED | CUSTOM},
    [KIND_NATIVE_POD_GROUP] = {"PodGroup", "scheduling.k8s.io/v1beta1", "podgroups",
                               NAMESPACED | CUSTOM, "scheduling.k8s.io/v1alpha2"},
    [KIND_NATIVE_WORKLOAD] = {"Workload", "scheduling.k8s.io/v1alpha1", "workloads",
                              NAMESPACED | CUSTOM},
    [KIND_APPLICATION] = {"Application", "monoq.dev/v1alpha1", "applications", NAMESPACED | CUSTOM},
    [KIND_YUNIKORN_APPLICATION] = {"Application", "yunikorn.apache.org/v1alpha1", "applications",
                                   NAMESPACED | CUSTOM},
    [KIND_POD] = {"Pod", "v1", "pods", NAMESPACED},
    [KIND_EVENT] = {"Event", "events.k8s.io/v1", "events", NAMESPACED},
    [KIND_PRIORITY_CLASS] = {"PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", 0},
    [KIND_NODE_POOL] = {"NodePool", "sim.monoq.dev/v1alpha1", "nodepools", 0},
    [KIND_BUDGET] = {"PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", NAMESPACED},
    [KIND_RUNTIME_CLASS] = {"RuntimeClass", "node.k8s.io/v1", "runtimeclasses", CUSTOM},
    [KIND_LIMIT_RANGE] = {"LimitRange", "v1", "limitranges", NAMESPACED | CUSTOM},
};

static size_t group_size(const char *api_version)
{
    const char *slash = strchr(api_version, '/');
    return slash ? (size_t)(slash - api_version) : 0;
}

bool api_group_equal(const char *api_version, const char *other)
{
    size_t size = group_size(api_version);
    return size == group_size(other) && strncmp(api_version, other, size) == 0;
}

enum kind kind_find(const char *api_version, const char *name)
{
    for (enum kind kind = 0; api_version && name && kind < KIND_COUNT; kind++) {
        if (kind_is_defined(kind) && *kinds[kind].name == *name &&
            text_equal(kinds[kind].name, name) &&
            api_group_equal(kinds[kind].api_version, api_version))
            return kind;
    }
    return KIND_COUNT;
}

char *object_key(const char *namespace, const char *name)
{
    if (text_is_empty(namespace))
        return xstrdup(name);
    char *key = xmalloc(strlen(namespace) + strlen(name) + 2);
    stpcpy(stpcpy(stpcpy(key, namespace), "/"), name);
    return key;
}

const char *object_annotation(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.annotations"), key));
}

const char *object_label(const struct tree *object, const char *key)
{
    return tree_text(tree_get(tree_at(object, "metadata.labels"), key));
}

const struct tree *object_controller(const struct tree *object)
{
    const struct tree *reference =
        tree_find(tree_at(object, "metadata.ownerReferences"), "controller", "true");
    /* The webhook sees an object before the API server has checked it. */
    return text_or(tree_text(tree_get(reference, "name")), NULL) ? reference : NULL;
}
