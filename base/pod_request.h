/* base/pod_request.h: what a pod costs. */
#pragma once

#include "base/field.h"

struct pod_parts {
    struct faults *faults;
    const struct tree *spec, *status;
};

/* The effective request, as kube-scheduler counts it. */
void pod_read_request(const struct pod_parts *reading, resources_t *request);
