/* core/model/health_filter.h: which pods a policy wants replaced or removed, by their age and
 * status. The shim judges pods by it, since only it knows their status. */
#pragma once

#include "base/atom.h"

/* Each filter has one bit in `struct disruption`. */
enum { HEALTH_FILTERS_MAX = 32 };

/* A NULL field matches anything. */
struct condition_filter {
    atom_t type, status, reason;
    int64_t least_ms; /* Since its last transition; -1 if that does not matter. */
};

/* A pod must pass every part that is set, and one item of each list. */
struct health_filter {
    uint32_t bit; /* 0 if the rule has no filter. */
    int64_t least_age_ms, least_restarts;
    atoms_t states; /* A phase, the pod's reason, or why a container waits or has ended. */
    atoms_t exit_codes;
    VEC(struct condition_filter) conditions;
    bool with_phase;
    bool with_init, with_ephemeral; /* Whether those containers count. */
};
