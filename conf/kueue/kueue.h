/* conf/kueue/kueue.h: Kueue's objects, in v1beta1 or v1beta2, onto the one queue tree. For conf/
 * only.
 *
 * A cohort is a parent, and a ClusterQueue a leaf. For each resource in each flavor, `guaranteed`
 * is the nominal quota of the subtree, `max` adds the borrowing limit, and `kept` takes away the
 * lending limit. */
#pragma once

#include "conf/common/policy.h"

/* In the order of kueue_kind_names. */
enum kueue_kind {
    KUEUE_TOPOLOGY,
    KUEUE_FLAVOR,
    KUEUE_PRIORITY_CLASS,
    KUEUE_COHORT,
    KUEUE_CLUSTER_QUEUE,
    KUEUE_LOCAL_QUEUE,
    KUEUE_KINDS
};
extern const char *const kueue_kind_names[];

/* An object, wherever it was written. The texts and trees are borrowed. */
struct kueue_object {
    enum kueue_kind kind;
    const char *file, *namespace, *name;
    const struct tree *at, *spec;
    enum origin origin;

    /* conf/kueue/read.c */
    char *key, *fault;
    atom_t parent;           /* Its cohort; a flavor's topology; a LocalQueue's ClusterQueue. */
    struct queue_spec queue; /* With the nominal quota as its guarantee. */
    resources_t borrowing, lending;
    struct selector namespaces;
    const struct tree *admission_checks;
    struct flavor flavor; /* A topology has only levels. */
    int32_t priority;
};
typedef VEC(struct kueue_object) kueue_objects_t;

void kueue_read(struct kueue_object *object, struct faults *faults);
void kueue_object_clear(struct kueue_object *object);

/* Adds the objects of the values files among the sources, and the chart's defaults for the lists
 * that they leave out. The caller frees the returned tree, which those borrow from. */
struct tree *hopsworks_gather(const conf_sources_t *sources, kueue_objects_t *objects,
                              struct faults *faults);

/* Adds the sources' objects to a policy that has all its other queues and flavors. */
void kueue_load(const conf_sources_t *sources, bool lenient, struct policy *policy,
                struct faults *faults);

struct kueue_loading {
    struct policy *policy;
    struct faults *faults;
    bool lenient;
    kueue_objects_t objects;
    struct map current[KUEUE_KINDS]; /* The one that counts, by key. */
};

/* Reports why the object cannot be used: an error, unless it only deactivates itself. */
void kueue_refuse(struct kueue_loading *loading, struct kueue_object *object, const char *format,
                  ...) PRINTF(3, 4);
/* conf/kueue/tree.c: gives every cohort and ClusterQueue that is sound its path and quota. */
void kueue_build_tree(struct kueue_loading *loading);
