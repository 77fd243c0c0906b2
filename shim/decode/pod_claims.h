/* shim/decode/pod_claims.h: what a pod says of its devices. */
#pragma once

#include "shim/decode/reading.h"

/* An entry of spec.resourceClaims. */
struct pod_claim {
    atom_t name;
    atom_t claim;    /* NULL while the template's claim has yet to be made. */
    atom_t template; /* Or NULL. */
};

/* One container's amount of one extended resource. */
struct container_resource {
    atom_t container, resource;
    atom_t request; /* Its name in the claim that a scheduler makes for such resources. */
    int64_t count;
    bool is_init; /* The container ends before the others start. */
};

struct pod_claims {
    VEC(struct pod_claim) entries;
    VEC(struct container_resource) extended; /* Only while the pod has no node. */
    atom_t extended_claim;                   /* As its status names it, or NULL. */
};

/* Returns NULL if the pod has none of these. `request` is the pod's. */
struct pod_claims *pod_claims_read(const struct reading *reading, const resources_t *request);
/* NULL is allowed. */
void pod_claims_free(struct pod_claims *claims);

/* Whether a DeviceClass could supply the resource. */
static inline bool resource_is_extended(const char *name)
{
    return strchr(name, '/') != NULL;
}
