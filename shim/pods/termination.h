/* shim/pods/termination.h: what happens to a pod's quota and room as it terminates. */
#pragma once

#include "shim/pods/pod.h"

/* Call it before a dirty pod is applied or retired. */
void termination_review(struct shim *shim, struct pod *pod);
/* Call it when the node has become unreachable, or reachable again. */
void terminations_note_node(struct shim *shim, atom_t node);
/* Returns a name for the pod's Deployment, StatefulSet or DaemonSet that is unique in its
 * namespace, or NULL. */
atom_t pod_service(const struct shim *shim, const struct pod *pod);
/* Returns how many pods that workload should have, or 0 if it is being deleted too. */
int64_t pod_replicas_wanted(const struct shim *shim, const struct pod *pod);
