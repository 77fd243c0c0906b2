/* shim/pods/cleanup.h: applies the policy's health filters. The core replaces the running pods that
 * they pick. Pods that have ended take no room and get no replacement, so they are removed here. */
#pragma once

#include "shim/store/pod.h"

/* The bits of the filters that pick a running pod now. */
uint32_t cleanup_filters_of(const struct shim *shim, const struct pod *pod);
/* Call it whenever a pod on a node has changed. It sees to what time alone will change. */
void cleanup_review(struct shim *shim, struct pod *pod);
/* Call it once the policy has been replaced, or a standby leads. */
void cleanup_reconsider(struct shim *shim);

/* An ended pod that a filter picks, and why it is spared, or STAY_NONE. */
struct ended_pod {
    struct pod *pod;
    enum move_kind kind;
    enum stay_reason reason;
};

typedef VEC(struct ended_pod) ended_pods_t;

/* Lists them, oldest first, and returns when time alone adds another. O(pods). */
int64_t cleanup_find_ended(const struct shim *shim, ended_pods_t *found);
