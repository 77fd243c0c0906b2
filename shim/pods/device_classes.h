/* shim/pods/device_classes.h: extended resources that only a DeviceClass supplies. monoq allocates
 * no devices, so their pods wait, and must not look like a lack of nodes to an autoscaler. */
#pragma once

#include "shim/pods/pod.h"

/* REASON_UNSUPPORTED if the pod requests such a resource, else REASON_NONE. */
enum reason device_classes_check_pod(const struct shim *shim, const struct pod *pod,
                                     struct buffer *message);
/* Once nodes and classes are applied. Has pods judged again if that could now differ. */
void device_classes_review(struct shim *shim);
