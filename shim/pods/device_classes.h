/* shim/pods/device_classes.h: extended resources that only a DeviceClass supplies. monoq allocates
 * no devices, so pods that request one wait, and must not look like a lack of nodes to an
 * autoscaler. */
#pragma once

#include "shim/pods/pod.h"

/* Returns REASON_UNSUPPORTED if the pod requests such a resource, and otherwise REASON_NONE. */
enum reason device_classes_check(const struct shim *shim, const struct pod_facts *pod,
                                 struct buffer *message);
/* Touches all pods if the set of such resources has changed. Call it after nodes and classes are
 * applied. */
void device_classes_review(struct shim *shim);
