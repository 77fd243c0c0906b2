/* shim/decode/disruption.h: what a pod's tree says about disrupting it, and what plans have done
 * with it so far. */
#pragma once

#include "core/core.h"
#include "shim/decode/reading.h"

/* The same for its replicas, and compared as bytes. */
struct disruption_facts {
    int64_t undisturbed_ms; /* From its start, in which it is not moved. */
    bool unmovable, wants_moving, never_ends;
};

/* From its status. */
struct disruption_status {
    int64_t started_ms; /* Read only where it matters. */
    bool ready, pending;
    bool is_marked_idle;  /* See RECORD_IDLE. */
    bool is_marked_short; /* With RECORD_SHORT. */
};

void disruption_read(const struct reading *reading, struct disruption_facts *facts,
                     struct disruption_status *status);
