/* shim/decode/disruption.h: what a pod's tree says about disrupting it, and what plans have done
 * with it so far. */
#pragma once

#include "core/core.h"
#include "shim/store/store.h"

/* The same for its replicas, and compared as bytes. */
struct conduct_facts {
    int64_t undisturbed_ms; /* From its start, in which it is not moved. */
    bool unmovable, wants_moving, never_ends;
};

/* From its status. */
struct conduct_status {
    int64_t started_ms; /* Read only where it matters. */
    bool ready, pending;
    bool is_marked_idle;  /* See RECORD_IDLE. */
    bool is_marked_short; /* With RECORD_SHORT. */
};

struct pod_plans {
    bool told_no_demand;
    bool overrides_budget; /* It is deleted if a disruption budget refuses its eviction. */
    int64_t grace_ms;      /* Of its eviction, if that is not its own. */
    struct ask *nominee;   /* See shim/pods/nominated.h. */
    /* While it stops: until its grace period is over, and after. */
    struct timer grace_timer;
    struct list_link overdue;
};

void conduct_read(const struct reading *reading, struct conduct_facts *facts,
                  struct conduct_status *status);
