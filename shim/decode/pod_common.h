/* shim/decode/pod_common.h: the facts that a pod usually has in common with its replicas, which
 * then share one copy. */
#pragma once

#include "shim/decode/detached.h"
#include "shim/decode/disruption.h"
#include "shim/decode/gang.h"
#include "shim/decode/leftovers.h"
#include "shim/decode/queue_labels.h"
#include "shim/decode/record.h"
#include "shim/decode/time_limit.h"
#include "shim/decode/topology.h"

struct pod_common {
    /* The fields before `gang` are compared as bytes, so none of them may own a list. */
    struct requirements *requirements;
    const char *unsupported; /* Text that completes "monoq cannot honour", or NULL. */
    /* The size limit that the pod exceeds, or NULL. Its requirements are then incomplete. */
    atom_t excess;
    atom_t scheduler, service_account, priority_class, pod_set, controller, controller_uid;
    atom_t failure; /* Why the pod failed, according to its status, or NULL. */
    int32_t priority;
    enum { OPT_UNSAID, OPT_IN, OPT_OUT } opt_out; /* Whether the pod opts out of being preempted. */
    bool controlled, never_preempts, has_local_storage, is_mirror;
    bool is_disrupted;   /* The pod is being evicted, or has lost its node. */
    bool is_placeholder; /* The pod is a placeholder that YuniKorn made. */
    struct disruption_facts disruption;
    bool lingers; /* The pod's grace period is longer than monoq waits, so `grace_ms` is capped. */
    int64_t grace_ms;
    struct declared_limit limit;
    int64_t prefer_wait_ms; /* -1 if the pod does not set it. */

    atom_t workload_class, admission_gate;
    /* Features of Kueue's that the pod asks for and monoq lacks: one that it can run without, and
     * one that it cannot. */
    const char *ignored, *unsupported_of_kueue;
    bool is_held;
    unsigned leftovers; /* A set of `enum leftover`. */
    struct numbering numbering;

    struct membership membership;
    struct queue_labels queues;
    struct owner_reference owner;
    struct detached_facts detached;
    /* This is part of the key, so that bound and waiting replicas do not keep replacing each other
     * in the table. */
    bool has_record;
    bool has_confirmed_record;

    struct gang_facts gang;
    labels_t flavors; /* The flavors that are recorded on the pod. */
    struct identity claimed;
    struct record record;

    struct map *table;
    size_t references;
};

struct pod_common *pod_common_new(void);
/* Takes over the draft, and returns it or an equal one from the table. The result must not be
 * changed. */
struct pod_common *pod_common_share(struct map *table, struct pod_common *draft);
void pod_common_drop(struct pod_common *common);
