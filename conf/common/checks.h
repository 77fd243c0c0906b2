/* conf/common/checks.h: what the policy knows of admission checks, and of the wait for a job's pods
 * to turn Ready. */
#pragma once

#include "base/k8s/labels.h"

/* The nth retry waits `base_ms` doubled n - 1 times, up to `max_ms`. */
struct retry_policy {
    int64_t limit, base_ms, max_ms;
};

/* Kueue's waitForPodsReady. */
struct pods_ready_policy {
    int64_t timeout_ms;          /* 0 turns all of it off. */
    int64_t recovery_timeout_ms; /* 0 is for ever. */
    struct retry_policy retries;
    bool blocks_admission;
    bool keeps_age; /* A job that timed out queues by its creation, not by its eviction. */
};

/* An admission check as a ClusterQueue names it. */
struct queue_check {
    atom_t name;
    atoms_t flavors; /* Empty for all of the queue's flavors. */
    char *problem;   /* Why it closes its flavors, as a clause that names it; or NULL. */
};

typedef VEC(struct queue_check) queue_checks_t;

static inline bool queue_check_covers(const struct queue_check *check, atom_t flavor)
{
    return !check->flavors.count || atoms_have(&check->flavors, flavor);
}

void queue_checks_clear(queue_checks_t *checks);

/* A ProvisioningRequestConfig. */
struct provisioning_config {
    atom_t class_name;
    labels_t parameters;
    atoms_t resources;  /* Only pod sets that use one of these are asked for. Empty is all. */
    labels_t selectors; /* For each node label, the detail of a request that gives its value. */
    struct retry_policy retries;
    enum { MERGES_NOTHING, MERGES_SAME_TEMPLATES, MERGES_SAME_REQUIREMENTS } merges;
};

/* The caller clears and frees the copy. */
struct provisioning_config *provisioning_config_copy(const struct provisioning_config *from);
void provisioning_config_clear(struct provisioning_config *config);
