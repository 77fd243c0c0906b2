/* shim/pods/termination.h: what becomes of a pod's quota and room as it goes. */
#pragma once

#include "shim/pods/pod.h"

/* Call it before a dirty pod is applied or retired. */
void termination_review(struct shim *shim, struct pod *pod);
/* The node can no longer be reached, or can be again. */
void terminations_note_node(struct shim *shim, atom_t node);
/* What names its Deployment, StatefulSet or DaemonSet within its namespace; else NULL. */
atom_t pod_service(const struct shim *shim, const struct pod *pod);
/* How many pods its service should have; 0 if it is going too. */
int64_t pod_replicas_wanted(const struct shim *shim, const struct pod *pod);
