/* shim/decode/pod_common.h: the facts that a pod usually has in common with its replicas, which
 * then share one copy. */
#pragma once

#include "shim/decode/disruption.h"
#include "shim/decode/gang.h"
#include "shim/decode/queue_labels.h"
#include "shim/decode/record.h"

struct pod_common {
    /* Up to `gang` these are compared as bytes, so none may own a list. */
    struct requirements *requirements;
    const char *unsupported; /* Finishes "monoq cannot honour", or NULL. */
    atom_t excess;           /* The limit that it is over, or NULL. Its needs are then not whole. */
    atom_t scheduler, service_account, priority_class, pod_set, controller, controller_uid;
    atom_t failure; /* Why it has failed, as its status says; or NULL. */
    int32_t priority;
    enum { OPT_UNSAID, OPT_IN, OPT_OUT } opt_out; /* Of being a victim. */
    bool controlled, never_preempts, has_local_storage, is_mirror;
    bool is_disrupted;   /* It is being evicted, or has lost its node. */
    bool is_placeholder; /* Of YuniKorn's. */
    struct disruption_facts disruption;
    bool lingers; /* Its grace period is longer than monoq waits, which is all that this says: */
    int64_t grace_ms;
    int64_t prefer_wait_ms; /* -1 if it does not say. */

    atom_t workload_class, admission_gate;
    const char *ignored, *unsupported_of_kueue; /* Of what Kueue would do for it. */
    bool gated_by_kueue, gated_by_kueue_topology;

    struct membership membership;
    struct queue_labels queues;
    struct owner_reference owner;
    bool has_record; /* Keeps bound and waiting replicas from taking turns in the table. */
    bool has_confirmed_record;

    struct gang_facts gang;
    labels_t flavors; /* As recorded. */
    struct identity claimed;
    struct record record;

    struct map *table;
    size_t references;
};

struct pod_common *pod_common_new(void);
/* Takes over the draft, and gives it or its equal. Neither may change from then on. */
struct pod_common *pod_common_share(struct map *table, struct pod_common *draft);
void pod_common_drop(struct pod_common *common);
