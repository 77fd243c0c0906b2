/* shim/apps/related_objects.h: the objects that bear on a pod's application: its Namespace and
 * its owners. */
#pragma once

#include "shim/apps/gang.h"
#include "shim/apps/queue_request.h"
#include "shim/decode/time_limit.h"
#include "shim/store/dependents.h"

#define GROUP_MIN_MEMBER "scheduling.volcano.sh/group-min-member"

struct pod;

struct namespace_object {
    struct object object;
    struct namespace_facts {
        labels_t labels;
        atom_t parent_queue;
        struct quota quota;
        uint64_t hash; /* A hash of the labels and annotations. */
    } facts;
};

/* The jobs of a sweep share one copy, as do the old ReplicaSets of a Deployment. */
struct owner_facts {
    const struct queue_labels *queues;
    struct owner_reference owner;
    atom_t workload_class, admission_gate;
    struct declared_limit limit;
    int64_t replicas; /* 0 while the owner is being deleted. */
    int64_t min_ready_ms;
    bool forbids_surge; /* Its strategy is Recreate, or has a maxSurge of 0. */
    bool has_stale_stamp;
    bool asks_for_pod_group; /* It has the annotation GROUP_MIN_MEMBER. */
};

/* `struct job` starts with the same fields. */
struct owner {
    struct object object;
    struct dependency *on_owner;
    const struct owner_facts *facts;
};

/* For `volcano_queue`, see queue_labels_share. */
const struct owner_facts *owner_facts_read(const struct reading *reading,
                                           const char *volcano_queue);
/* NULL is allowed. */
void owner_facts_drop(const struct owner_facts *facts);
/* See owner_reference_refresh. */
void owner_refresh_reference(struct owner *owner);
void owner_apply(struct shim *shim, struct object *object);

/* Returns the object that the reference names, or NULL if it is absent or has another uid. */
void *owner_find(const struct store *store, atom_t namespace,
                 const struct owner_reference *reference);
/* Whether the pod's controller is of this kind, and exists with the uid that the pod gives. The pod
 * is applied again when that owner comes or goes. */
bool pod_is_owned_by(const struct shim *shim, const struct pod *pod, enum kind kind);

/* The chain of owners is cut here, since users write owner references and these may form a loop. */
enum { OWNERS_MAX = 8 };

/* An object's owners, nearest first. It is valid until the store changes. */
struct inheritance {
    atom_t namespace;
    struct {
        const struct object *object;
        const struct queue_labels *queues;
    } chain[OWNERS_MAX];
    size_t count;
    /* Each is from the nearest owner that has one, or NULL. */
    atom_t workload_class, admission_gate;
    const struct object *gated;
    const struct object *group; /* A pod's PodGroup, if that names a queue. */
    atom_t group_queue;
    bool incomplete;        /* The chain ends at an owner that has not been delivered. */
    enum kind missing_kind; /* That owner's. */
};

struct inheritance owners_find(const struct store *store, atom_t namespace,
                               const struct owner_reference *first);
struct inheritance pod_owners(const struct shim *shim, const struct pod *pod);
/* Returns the queue that the pod's or its owners' labels ask for. The pod need not be in the
 * store. */
struct queue_request pod_queue_request(const struct shim *shim, const struct pod *pod);
