/* shim/decode/health.h: what the status of a pod on a node says of its health, in a form that is
 * small enough to keep for every pod, whatever the policy. */
#pragma once

#include "base/doc/tree.h"
#include "core/model/policy.h"

enum { HEALTH_TIMES_MAX = 8 };

struct pod_health {
    /* A line for each state, exit code and condition, so that pods in the same state share it. */
    atom_t lines;
    /* When each condition last changed, in seconds since 1970. The last stands for all the rest. */
    uint32_t changed_s[HEALTH_TIMES_MAX];
    int32_t restarts, init_restarts;
};

void health_read(const struct tree *status, struct pod_health *health);
void health_clear(struct pod_health *health);
/* From when the filter picks the pod if nothing changes, or NEVER. */
int64_t health_picked_ms(const struct pod_health *health, int64_t created_ms,
                         const struct health_filter *filter);
