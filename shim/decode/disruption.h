/* shim/decode/disruption.h: reads what a pod says about being evicted or moved. */
#pragma once

#include "core/core.h"
#include "shim/decode/health.h"
#include "shim/decode/reading.h"

/* These facts are the same for a pod's replicas, and are compared as bytes. */
struct disruption_facts {
    int64_t undisturbed_ms; /* For how long after its start the pod must not be moved. */
    bool may_go_down;       /* It may be moved even if its service is down meanwhile. */
    bool unmovable, wants_moving, never_ends, has_claims;
};

/* These facts come from the pod's status. */
struct disruption_status {
    int64_t started_ms;       /* Read only if the pod has an `undisturbed_ms`. */
    struct pod_health health; /* Only of a pod on a node. */
    bool ready, pending;
    bool is_marked_idle;  /* See RECORD_IDLE. */
    bool is_marked_short; /* See RECORD_SHORT. */
};

void disruption_read(const struct reading *reading, struct disruption_facts *facts,
                     struct disruption_status *status);
