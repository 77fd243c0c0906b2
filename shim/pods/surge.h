/* shim/pods/surge.h: detaches the pod of a surge from its ReplicaSet, and gives it back.
 *
 * A pod is detached exactly while the core says that it surges. So one that a crash has left
 * detached is given back like one whose move has failed, and its ReplicaSet then deletes the pod
 * that it has too many, one that is not Ready first. */
#pragma once

#include "shim/pods/pod.h"

/* Returns what keeps a second pod from running beside this one, or STAY_NONE. */
enum stay_reason surge_obstacle_of(const struct shim *shim, const struct pod *pod);
/* Whether a move may stop the pod first, even if no other replica is Ready. */
bool surge_is_waived(const struct pod *pod);
/* Its ReplicaSet's minReadySeconds. */
int64_t surge_min_ready_ms(const struct shim *shim, const struct pod *pod);
/* For ACTION_SURGE and ACTION_WITHDRAW. */
void surge_act(struct shim *shim, const struct action *action);
/* Call it once the core has the pod's latest facts, or has lost the pod. */
void surge_review(struct shim *shim, struct pod *pod);
