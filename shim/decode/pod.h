/* shim/decode/pod.h: the facts of a pod, which are all that the shim keeps of its tree. */
#pragma once

#include "shim/decode/pod_claims.h"
#include "shim/decode/pod_common.h"

#define DEMAND_LABEL MONOQ "demand"
#define DEMAND_SCHEDULER "monoq-demand"
/* YuniKorn's reason in the status of a pod whose Hard gang timed out. */
#define TIMED_OUT_REASON "ResourceReservationTimeout"

/* The start of the message of a pod that is Unsupported because of its size. */
#define OVER_LIMIT "the pod is over a limit: "

enum pod_phase { PHASE_LIVE, PHASE_SUCCEEDED, PHASE_FAILED };

struct pod_pvc {
    atom_t name;
    bool ephemeral;      /* The PVC is of a generic ephemeral volume, so the pod must own it. */
    bool may_be_missing; /* It is a template's, and the job's operator may yet create it. */
};

typedef VEC(struct pod_pvc) pod_pvcs_t;

struct pod_facts {
    const labels_t *labels; /* Pods with equal labels share one copy. */
    pod_pvcs_t pvcs;
    struct pod_claims *claims; /* Or NULL. */
    struct pod_common *common;
    atom_t node, nominated;
    atom_t time_record; /* See shim/decode/time_record.h. */
    enum pod_phase phase : 8;
    bool terminating, gated, is_demand;
    bool timed_out; /* monoq failed the pod because its Hard gang timed out. */
    /* The pod was already bound, and had a record, when it was first seen. */
    bool came_with_record;
    struct disruption_status status;
    int64_t created_ms, bound_ms, finished_ms;
    /* The deletionTimestamp, with the grace period capped at what monoq waits for. */
    int64_t deleted_ms;

    /* These come from the PodScheduled condition, if that is False. */
    atom_t reason, message;
    int64_t reason_since_ms;
};

void pod_read(const struct reading *reading, void *facts);
void pod_clear(void *facts);
/* Reads the requirements of `reading->spec`. If `request` is NULL, the request is that of the
 * containers. */
struct requirements *pod_read_requirements(const struct reading *reading, const labels_t *labels,
                                           const resources_t *request);
