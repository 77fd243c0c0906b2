/* shim/pods/foreign.h: pods that monoq does not bind. In a governed namespace they are still
 * charged to a queue, from when they have a node. */
#pragma once

#include "shim/pods/pod.h"

/* Decides whether the pod is another scheduler's, and whether its record can be trusted. */
void foreign_assess(struct shim *shim, struct pod *pod);
/* Whether the pod belongs in an application. */
bool pod_is_charged_to_queue(const struct shim *shim, const struct pod *pod);
/* Warns if the waiting pod's own scheduler shows no sign of life. */
void foreign_watch_waiting(struct shim *shim, struct pod *pod);
