/* conf/kueue/kueue.h: maps Kueue's objects, in v1beta1 or v1beta2, onto the one queue tree. For
 * conf/ only.
 *
 * A cohort is a parent, and a ClusterQueue is a leaf. For each resource in each flavor,
 * `guaranteed` is the nominal quota of the subtree, `max` is that plus the borrowing limit, and
 * `kept` is that minus the lending limit. */
#pragma once

#include "conf/common/policy.h"

/* These are in the order of kueue_kind_names. */
enum kueue_kind {
    KUEUE_PROVISIONING_CONFIG,
    KUEUE_ADMISSION_CHECK,
    KUEUE_TOPOLOGY,
    KUEUE_FLAVOR,
    KUEUE_PRIORITY_CLASS,
    KUEUE_COHORT,
    KUEUE_CLUSTER_QUEUE,
    KUEUE_LOCAL_QUEUE,
    KUEUE_KINDS
};
extern const char *const kueue_kind_names[];

/* One of Kueue's objects, wherever it was written. The strings and trees are borrowed. */
struct kueue_object {
    enum kueue_kind kind;
    const char *file, *namespace, *name;
    const struct tree *at, *spec;
    enum origin origin;

    /* conf/kueue/read.c */
    char *key, *fault;
    /* A queue's or cohort's cohort, a flavor's topology, a LocalQueue's ClusterQueue, or a check's
     * ProvisioningRequestConfig. */
    atom_t parent;
    struct queue_spec queue; /* Its `guaranteed` is the nominal quota. */
    resources_t borrowing, lending;
    struct selector namespaces;
    queue_checks_t checks;
    struct provisioning_config provisioning;
    struct flavor flavor; /* A Topology uses only the levels of this. */
    int32_t priority;
};
typedef VEC(struct kueue_object) kueue_objects_t;

void kueue_read(struct kueue_object *object, struct faults *faults);
void kueue_object_clear(struct kueue_object *object);
/* Only a file's keys are checked. The API server has checked a live object's, and a newer Kueue may
 * have more. */
void kueue_check_keys(struct faults *faults, const struct tree *map, const char *const *known);
const struct tree *kueue_read_section(struct faults *faults, const struct tree *map,
                                      const char *key, const char *const *known);

/* Adds the objects of the Hopsworks values files among the sources, and the chart's defaults for
 * the lists that they leave out. The objects borrow from the returned tree, which the caller
 * frees. */
struct tree *hopsworks_gather(const conf_sources_t *sources, kueue_objects_t *objects,
                              struct faults *faults);

/* Reads Kueue's Configuration into the policy, but for what `native`, which is monoq.conf or NULL,
 * sets too. Call it before kueue_load. */
void kueue_read_settings(const struct tree *document, const struct tree *native,
                         struct policy *policy, struct faults *faults);

/* Adds the sources' Kueue objects to a policy that already has all its other queues and flavors. */
void kueue_load(const conf_sources_t *sources, bool lenient, struct policy *policy,
                struct faults *faults);

struct kueue_loading {
    struct policy *policy;
    struct faults *faults;
    bool lenient;
    kueue_objects_t objects;
    struct map current[KUEUE_KINDS]; /* For each key, the object that counts. */
};

/* Reports why the object cannot be used. That is an error, unless the object only deactivates
 * itself. */
void kueue_refuse(struct kueue_loading *loading, struct kueue_object *object, const char *format,
                  ...) PRINTF(3, 4);
void kueue_warn(const struct kueue_loading *loading, const struct kueue_object *object,
                const struct tree *at, const char *format, ...) PRINTF(4, 5);
/* Returns the object that counts for this name, unless it has a fault. `name` may be NULL. */
const struct kueue_object *kueue_find_sound(const struct kueue_loading *loading,
                                            enum kueue_kind kind, const char *name);

/* conf/kueue/transformations.c */
bool kueue_check_resource_name(struct faults *faults, const struct tree *at, const char *name);
/* Call it once the policy has its excluded prefixes. */
void kueue_read_transformations(struct faults *faults, const struct tree *resources,
                                struct core_policy *policy);

/* conf/kueue/checks.c */
/* Reads the back-off of a ProvisioningRequestConfig or of waitForPodsReady. */
struct retry_policy kueue_read_retries(struct faults *faults, const struct tree *map,
                                       int64_t default_limit, int64_t default_max_s);
void kueue_read_admission_check(struct kueue_object *object, struct faults *faults);
void kueue_read_provisioning_config(struct kueue_object *object, struct faults *faults);
/* Call it after the ClusterQueue's resource groups are read. */
void kueue_read_queue_checks(struct kueue_object *queue, struct faults *faults);
void kueue_list_check(const struct kueue_loading *loading, const struct kueue_object *object,
                      struct listing *listing);
/* Fills in a ClusterQueue's checked and closed flavors, once all checks are listed. */
void kueue_close_flavors(const struct kueue_loading *loading, struct kueue_object *object);
/* Moves a ClusterQueue's checks to its listing, which is inactive if they close every flavor. */
void kueue_list_queue_checks(const struct kueue_loading *loading, struct kueue_object *object,
                             struct listing *listing);

/* conf/kueue/tree.c: gives every valid cohort and ClusterQueue its path and quota. */
void kueue_build_tree(struct kueue_loading *loading);
