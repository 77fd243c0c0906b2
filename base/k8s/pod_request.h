/* base/k8s/pod_request.h: computes the resources that a pod requests. */
#pragma once

#include "base/k8s/field.h"

struct pod_parts {
    struct faults *faults;
    const struct tree *spec, *status;
};

/* Whether every node has this resource. */
bool resource_is_basic(const char *name);
/* Reads the effective request, as kube-scheduler counts it. Returns false if it names more than
 * FIELD_RESOURCES_MAX resources. Some that are not basic are then left out. */
bool pod_read_request(const struct pod_parts *reading, resources_t *request);
