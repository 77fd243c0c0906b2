/* shim/decode/detached.h: a pod that a surge has *detached* from its ReplicaSet.
 *
 * One patch takes off its pod-template-hash, records that in an annotation, and makes the
 * ReplicaSet an owner that is not its controller. The ReplicaSet then makes another pod, while
 * Services still select this one. It must keep that owner: otherwise it would outlive its
 * Deployment, and Argo CD would take it for a stray object of the application and prune it. */
#pragma once

#include "shim/decode/naming.h"

#define TEMPLATE_HASH "pod-template-hash"
#define DETACHED MONOQ "detached"

struct detached_facts {
    atom_t hash;      /* NULL if the pod has no such record. */
    atom_t owner_uid; /* NULL unless that ReplicaSet owns it, and it has no controller. */
};

void detached_read(const struct tree *pod, struct detached_facts *facts);
void detached_clear(struct detached_facts *facts);
/* Returns a copy of the pod as it was before it was detached. The caller frees it. */
struct tree *detached_copy_as_before(const struct tree *pod, const struct detached_facts *facts);
/* These fill in the metadata of a strategic merge patch. */
void detached_add_detachment(struct tree *metadata, const char *hash, const char *owner_uid);
void detached_add_return(struct tree *metadata, const struct detached_facts *facts);
