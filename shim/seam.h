/* shim/seam.h: the one seam. A cluster delivers objects and accepts writes. shim/kube and sim are
 * its two implementations, and everything above is the same code, so a simulation predicts the
 * real run. */
#pragma once

#include "base/doc/tree.h"

/* Changes that arrive together are applied in this order, pods last. */
enum kind {
    KIND_WEBHOOK,
    KIND_CONFIG_MAP, /* Up to the LocalQueues, these make the policy. */
    KIND_TOPOLOGY,
    KIND_FLAVOR,
    KIND_WORKLOAD_CLASS,
    KIND_COHORT,
    KIND_CLUSTER_QUEUE,
    KIND_LOCAL_QUEUE,
    KIND_NAMESPACE,
    KIND_CSI_NODE,
    KIND_NODE,
    KIND_DEVICE_CLASS,
    KIND_STORAGE_CLASS,
    KIND_CSI_DRIVER,
    KIND_CSI_CAPACITY,
    KIND_VOLUME,
    KIND_VOLUME_ATTACHMENT,
    KIND_PVC,
    KIND_CRON_JOB,
    KIND_DEPLOYMENT,
    KIND_REPLICA_SET,
    KIND_STATEFUL_SET,
    KIND_DAEMON_SET,
    KIND_JOB,
    KIND_PRIORITY_CLASS,
    KIND_BUDGET,
    KIND_POD_GROUP,
    KIND_APPLICATION,
    KIND_YUNIKORN_APPLICATION,
    KIND_POD,
    KIND_WATCHED_COUNT,

    KIND_EVENT = KIND_WATCHED_COUNT, /* Only written. */
    KIND_RUNTIME_CLASS,              /* These act through the API server's admission. */
    KIND_LIMIT_RANGE,
    KIND_NODE_POOL, /* Only in a simulation. */
    KIND_COUNT,
};

enum kind_flag {
    NAMESPACED = 1,
    CUSTOM = 2,        /* The server may not have it, or not yet. */
    METADATA_ONLY = 4, /* The scheduler reads nothing else. */
};

struct kind_info {
    const char *name, *api_version, *plural;
    unsigned flags;
    const char *older_api_version; /* Is tried if the other is not served; or NULL. */
};

extern const struct kind_info kinds[KIND_COUNT];

#define MIRROR_ANNOTATION "kubernetes.io/config.mirror"

/* It makes pods from its `spec.template`. */
static inline bool kind_is_workload(enum kind kind)
{
    return kind >= KIND_DEPLOYMENT && kind <= KIND_JOB;
}

/* Goes by the API group, whatever the version. KIND_COUNT if it is none of ours. */
enum kind kind_find(const char *api_version, const char *name);
/* "namespace/name", or just the name. The caller frees it. */
char *object_key(const char *namespace, const char *name);
/* NULL if it is absent. */
const char *object_annotation(const struct tree *object, const char *key);
const char *object_label(const struct tree *object, const char *key);
/* The owner reference that is marked as the controller, or NULL. */
const struct tree *object_controller(const struct tree *object);

/* How a cluster talks to the scheduler. Trees are lent, and no call is made from inside a write. */
struct cluster_listener {
    void *context;
    /* An object that is not put between these two is gone. */
    void (*list_begin)(void *context, enum kind kind);
    void (*list_end)(void *context, enum kind kind);
    void (*put)(void *context, enum kind kind, const struct tree *object);
    void (*remove)(void *context, enum kind kind, const struct tree *object);
    /* `status` is HTTP's, or 0 if there was no answer, when the write may have happened or not. */
    void (*reply)(void *context, void *ticket, int status, const char *message);
    /* A list or watch failed, and will be tried again. May be NULL. */
    void (*read_failed)(void *context, int status);
    /* An optional kind's first list keeps failing. It is still tried, and may yet end. */
    void (*list_failed)(void *context, enum kind kind);
};

enum verb {
    VERB_CREATE,
    VERB_PATCH, /* A merge; a pod's conditions merge by type. */
    VERB_DELETE,
    VERB_AMEND, /* A JSON patch that tests values and adds to lists. */
    VERB_GET,   /* Only to learn whether the object exists. It has no body. */
};

struct write {
    enum verb verb;
    enum kind kind;
    const char *namespace, *name, *subresource; /* Each may be NULL. */
    const struct tree *body;
    void *ticket; /* Comes back with the one reply. */
};

struct cluster {
    void (*write)(struct cluster *cluster, const struct write *write);
    /* How many more writes it can take now. */
    size_t (*room)(const struct cluster *cluster);
    int64_t lag_ms;  /* How much later than a pod its owner or namespace may be delivered. */
    int64_t pace_ms; /* The least time between two rounds of reasons. */
    /* Whether news of pods may be held up, so that silence proves nothing. May be NULL. */
    bool (*may_miss_pods)(const struct cluster *cluster);
    bool lacks_autoscaler; /* Is known only of a simulation. */
};
