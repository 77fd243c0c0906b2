/* conf/common/policy.h: the one policy that every dialect yields. It loads whole or not at all. */
#pragma once

#include "conf/common/directory.h"
#include "conf/common/source.h"
#include "placement/placement.h"

struct policy {
    struct core_policy core;
    struct placement placement;
    atoms_t scheduler_names;
    atoms_t system_namespaces; /* monoq's own is one too, though it is not listed. */
    struct directory directory;
    struct map flavor_tolerations; /* By flavor: a tree whose `tolerations` go onto its pods. */
    bool leave_to_kueue;
    bool preemption_off, quota_preemption; /* As a queues.yaml says; its queues already obey. */
    bool trust_user_annotation;
    int64_t application_linger_ms; /* How long one without an object outlives its last pod. */
    int64_t gang_patience_ms;
    int64_t volume_timeout_ms; /* How long a pod keeps its node while its claims are bound. */
};

/* What differs between a real cluster and a simulated one, unless monoq.conf says otherwise. */
struct policy_defaults {
    bool trust_user_annotation;
    bool thorough; /* Even a bad object of the cluster's is an error. */
};

/* NULL if anything is wrong; `faults` then has all of it. With no queues or rules in any source,
 * it is the built-in policy. */
struct policy *policy_load(const conf_sources_t *sources, const struct policy_defaults *defaults,
                           struct faults *faults);
/* Adds, replaces or, with `is_gone`, removes one of the cluster's LocalQueues, to the same effect
 * as loading again. No source but the cluster may have LocalQueues. Its faults are only warnings.
 */
void policy_amend_local_queue(struct policy *policy, const struct tree *document, bool is_gone,
                              struct faults *faults);
void policy_free(struct policy *policy);
/* A namespace's quota annotations, for the queue that placement creates for it. Malformed ones get
 * a warning and are skipped. */
void conf_read_namespace_quota(struct faults *faults, const struct tree *annotations,
                               struct quota *quota);
