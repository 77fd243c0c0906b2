/* conf/common/policy.h: the one policy that every dialect yields. It loads whole or not at all. */
#pragma once

#include "conf/common/queue_directory.h"
#include "conf/common/source.h"
#include "placement/placement.h"

/* Which work Kueue's Configuration has it manage. Empty selectors match everything. */
struct kueue_scope {
    struct selector namespaces;
    bool limits_labels; /* Outside `namespaces`, even the queue label does not count. */
    bool needs_label;   /* Work of `kinds` does not run without a LocalQueue. */
    atoms_t kinds;
    struct selector pod_namespaces, pods; /* These narrow the kind Pod. */
};

struct policy {
    struct core_policy core;
    struct placement placement;
    atoms_t scheduler_names;
    /* monoq's own namespace counts as one too, though it is not listed. */
    atoms_t system_namespaces;
    struct directory directory;
    struct queue_directory queue_objects;
    /* For each flavor, a tree whose `tolerations` go onto its pods. */
    struct map flavor_tolerations;
    struct tree *job_kinds;          /* For shim/kinds/configured.h, or NULL. */
    labels_t device_class_resources; /* The quota resource of each DeviceClass that has one. */
    /* At most one is true. While Kueue runs, `replace_kueue` gives the first and `awaits_kueue`. */
    bool leave_to_kueue, replaces_kueue;
    bool awaits_kueue;
    struct kueue_scope kueue_scope;
    uint64_t kueue_settings_hash; /* Of Kueue's Configuration, or 0 without one. */
    struct pods_ready_policy pods_ready;
    /* These repeat what a queues.yaml says. Its queues' traits already reflect them. */
    bool preemption_off, quota_preemption;
    bool trust_user_annotation;
    /* How long an application without an object outlives its last pod. */
    int64_t application_linger_ms;
    int64_t gang_patience_ms;
    int64_t volume_timeout_ms; /* How long a pod keeps its node while it waits for its PVCs. */
};

/* The defaults that differ between a real cluster and a simulated one. monoq.conf can override
 * them. */
struct policy_defaults {
    bool trust_user_annotation;
    bool thorough; /* Even a bad object in the cluster is an error, not just a warning. */
    /* Volcano's and KAI's Queues in the cluster count only if `scheduler_names` has their
     * scheduler. */
    bool is_live;
    bool kueue_runs; /* The cluster has Kueue's webhooks. */
};

/* Returns NULL if anything is wrong, and `faults` then lists all of it. If no source has queues or
 * rules, the result is the built-in policy. */
struct policy *policy_load(const conf_sources_t *sources, const struct policy_defaults *defaults,
                           struct faults *faults);
/* Adds, replaces or, with `is_gone`, removes one of the cluster's LocalQueues, with the same effect
 * as loading again. No other source may have LocalQueues. All faults are warnings. */
void policy_amend_local_queue(struct policy *policy, const struct tree *document, bool is_gone,
                              struct faults *faults);
void policy_free(struct policy *policy);
/* Reads a namespace's quota annotations, for the queue that a rule creates for it. Malformed ones
 * get a warning and are skipped. */
void conf_read_namespace_quota(struct faults *faults, const struct tree *annotations,
                               struct quota *quota);
