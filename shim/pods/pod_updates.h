/* shim/pods/pod_updates.h: what a job's admission checks add to its pods: labels, annotations, a
 * node selector and tolerations. The webhook adds all of it to a new pod. A pod that came without
 * it gets all but the node selector, which is immutable, before it is bound. */
#pragma once

#include "shim/apps/job.h"

/* Adds to a pod or a template. `updates` has the shape of a pod, and may be NULL. */
void pod_updates_merge(struct tree *pod, const struct tree *updates);
/* Returns the updates of the pod's pod set as a new tree, or NULL if there are none. */
struct tree *pod_updates_of(const struct job *job, const struct pod *pod);
/* Whether the pod lacks a label or a toleration, which this then has added. */
bool pod_awaits_updates(struct shim *shim, struct pod *pod);
