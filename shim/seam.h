/* shim/seam.h: the interface between the scheduler and a cluster. A cluster delivers objects and
 * accepts writes. shim/kube implements it for an API server and sim for a simulation. Everything
 * above it is the same code, so a simulation predicts the real run. */
#pragma once

#include "base/doc/tree.h"

enum { CONFIGURED_KINDS_MAX = 16 };

#define KUEUE_NAMESPACE "kueue-system"
#define KUEUE_CONFIG_MAP "kueue-manager-config"
/* The chart grants the right to this one name only, so a request must select it. */
#define KUEUE_CONFIG_MAP_QUERY "&fieldSelector=metadata.name%3D" KUEUE_CONFIG_MAP

/* Changes that arrive together are applied in this order, pods last. */
enum kind {
    KIND_WEBHOOK,
    KIND_CONFIG_MAP,       /* The kinds from here to KIND_LOCAL_QUEUE make up the policy. */
    KIND_KUEUE_CONFIG_MAP, /* It is one ConfigMap in Kueue's namespace, watched by itself. */
    KIND_VOLCANO_QUEUE,
    KIND_KAI_QUEUE,
    KIND_PROVISIONING_CONFIG, /* The kinds from here to KIND_LOCAL_QUEUE are Kueue's. */
    KIND_ADMISSION_CHECK,
    KIND_TOPOLOGY,
    KIND_FLAVOR,
    KIND_WORKLOAD_CLASS,
    KIND_COHORT,
    KIND_CLUSTER_QUEUE,
    KIND_LOCAL_QUEUE,
    KIND_NAMESPACE,
    KIND_CSI_NODE,
    KIND_NODE,
    KIND_DEVICE_CLASS, /* The kinds from here to KIND_RESOURCE_CLAIM are those of devices. */
    KIND_RESOURCE_SLICE,
    KIND_DEVICE_TAINT_RULE,
    KIND_CLAIM_TEMPLATE,
    KIND_RESOURCE_CLAIM,
    KIND_STORAGE_CLASS,
    KIND_CSI_DRIVER,
    KIND_CSI_CAPACITY,
    KIND_VOLUME,
    KIND_VOLUME_ATTACHMENT,
    KIND_PVC,
    KIND_POD_TEMPLATE,
    KIND_PROVISIONING_REQUEST,
    KIND_WORKLOAD, /* Kueue's. It comes before the jobs, so none is reviewed without its own. */
    KIND_PRIORITY_CLASS, /* The kinds from here to KIND_TRAINING_RUNTIME shape a job's pods. */
    KIND_RUNTIME_CLASS,
    KIND_LIMIT_RANGE,
    KIND_CLUSTER_TRAINING_RUNTIME,
    KIND_TRAINING_RUNTIME,
    KIND_CRON_JOB,
    KIND_DEPLOYMENT,
    KIND_REPLICA_SET,
    KIND_STATEFUL_SET,
    KIND_DAEMON_SET,
    KIND_JOB, /* The kinds from here to KIND_LAST_JOB are jobs; see shim/kinds/job_kind.h. */
    KIND_JOB_SET,
    KIND_RAY_CLUSTER,
    KIND_RAY_JOB,
    KIND_RAY_SERVICE,
    KIND_PYTORCH_JOB,
    KIND_TF_JOB,
    KIND_XGBOOST_JOB,
    KIND_PADDLE_JOB,
    KIND_JAX_JOB,
    KIND_MPI_JOB,
    KIND_TRAIN_JOB,
    KIND_SPARK_APPLICATION,
    KIND_LEADER_WORKER_SET,
    KIND_APP_WRAPPER,
    KIND_VOLCANO_JOB,
    KIND_CONFIGURED_JOB, /* The first of the slots for the setting `job_kinds`. */
    KIND_LAST_JOB = KIND_CONFIGURED_JOB + CONFIGURED_KINDS_MAX - 1,
    KIND_BUDGET,
    KIND_POD_GROUP, /* The kinds from here to KIND_NATIVE_WORKLOAD group pods. */
    KIND_VOLCANO_POD_GROUP,
    KIND_NATIVE_POD_GROUP,
    KIND_NATIVE_WORKLOAD, /* Only Kubernetes 1.35, which has no PodGroup, needs it. */
    KIND_APPLICATION,
    KIND_YUNIKORN_APPLICATION,
    KIND_POD,
    KIND_WATCHED_COUNT,

    KIND_EVENT = KIND_WATCHED_COUNT, /* The kinds from here on are not watched. */
    KIND_NODE_POOL,                  /* This exists only in a simulation. */
    KIND_COUNT,
};

enum kind_flag {
    NAMESPACED = 1,
    CUSTOM = 2,        /* The kind may not be installed, or monoq may not be allowed to read it. */
    METADATA_ONLY = 4, /* The scheduler reads only the object's metadata. */
    RETIRED = 8,       /* The kind was in `job_kinds`, and no longer is. */
};

struct kind_info {
    const char *name, *api_version, *plural;
    unsigned flags;
    const char *older_api_version; /* The version to try if `api_version` is not served, or NULL. */
};

/* Only the slots for `job_kinds` ever change. One that was never used has no texts. */
extern struct kind_info kinds[KIND_COUNT];

static inline bool kind_is_defined(enum kind kind)
{
    return kinds[kind].name && !(kinds[kind].flags & RETIRED);
}

#define MIRROR_ANNOTATION "kubernetes.io/config.mirror"

/* Whether objects of this kind make pods from their `spec.template`. */
static inline bool kind_is_workload(enum kind kind)
{
    return kind >= KIND_DEPLOYMENT && kind <= KIND_JOB;
}

static inline bool kind_is_job(enum kind kind)
{
    return kind >= KIND_JOB && kind <= KIND_LAST_JOB;
}

bool api_group_equal(const char *api_version, const char *other);
/* Finds a kind by API group and name, whatever the version. Returns KIND_COUNT for an unknown
 * one. */
enum kind kind_find(const char *api_version, const char *name);
/* Returns "namespace/name", or just the name if there is no namespace. The caller frees it. */
char *object_key(const char *namespace, const char *name);
/* These return NULL if the key is absent. */
const char *object_annotation(const struct tree *object, const char *key);
const char *object_label(const struct tree *object, const char *key);
/* The owner reference that is marked as the controller, or NULL. */
const struct tree *object_controller(const struct tree *object);

/* The calls that a cluster makes to the scheduler. Trees are only lent. A cluster never calls the
 * listener from inside `write`. */
struct cluster_listener {
    void *context;
    /* An object that is not put between `list_begin` and `list_end` counts as deleted. */
    void (*list_begin)(void *context, enum kind kind);
    void (*list_end)(void *context, enum kind kind);
    void (*put)(void *context, enum kind kind, const struct tree *object);
    void (*remove)(void *context, enum kind kind, const struct tree *object);
    /* `status` is the HTTP status. It is 0 if there was no answer, in which case the write may or
     * may not have happened. */
    void (*reply)(void *context, void *ticket, int status, const char *message);
    /* A list or watch failed, and will be tried again. May be NULL. */
    void (*read_failed)(void *context, int status);
    /* The first list of an optional kind keeps failing. The cluster goes on trying, so `list_end`
     * may still follow. */
    void (*list_failed)(void *context, enum kind kind);
};

enum verb {
    VERB_CREATE,
    VERB_PATCH, /* A merge patch, in which a pod's conditions merge by type. */
    VERB_DELETE,
    VERB_AMEND, /* A JSON patch that tests values and adds to lists. */
    VERB_GET,   /* A read without a body, only to learn whether the object exists. */
};

struct write {
    enum verb verb;
    enum kind kind;
    const char *namespace, *name, *subresource; /* Each may be NULL. */
    const struct tree *body;
    void *ticket; /* The cluster hands this back in the write's one reply. */
};

struct cluster {
    void (*write)(struct cluster *cluster, const struct write *write);
    /* Returns how many more writes the cluster can take now. */
    size_t (*room)(const struct cluster *cluster);
    int64_t lag_ms;  /* How much later than a pod its owner or namespace may be delivered. */
    int64_t pace_ms; /* The least time between two updates of the reasons why pods wait. */
    /* Whether the watch of pods may be behind, so that a missing pod may exist after all. May be
     * NULL. */
    bool (*may_miss_pods)(const struct cluster *cluster);
    /* Whether that watch is known to be broken, so that pods may have gone unseen. May be NULL. */
    bool (*has_lost_pods)(const struct cluster *cluster);
    bool lacks_autoscaler; /* Only a simulation can know this. */
    bool is_dry_run;       /* Writes are answered, but change nothing. */
    /* Lists a kind afresh, since its definition has changed. May be NULL. */
    void (*list_again)(struct cluster *cluster, enum kind kind);
    /* Returns the API version in which a kind was last listed, or NULL if it is absent. May be NULL
     * if all kinds are there in their usual versions. */
    const char *(*served_version)(const struct cluster *cluster, enum kind kind);
};
