/* base/k8s/pod_request.h: what a pod costs. */
#pragma once

#include "base/k8s/field.h"

struct pod_parts {
    struct faults *faults;
    const struct tree *spec, *status;
};

/* Every node has it. */
bool resource_is_basic(const char *name);
/* The effective request, as kube-scheduler counts it. False if that names more resources than
 * FIELD_RESOURCES_MAX, of which it then lacks some that are not basic. */
bool pod_read_request(const struct pod_parts *reading, resources_t *request);
