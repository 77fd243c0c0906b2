/* sim/wants.h: what the simulated autoscaler reads of a pod. */
#pragma once

#include "base/shared.h"
#include "sim/loads.h"

/* A term of required pod anti-affinity. */
struct repulsion {
    atom_t topology_key;
    struct selector selector;
};

/* What a pod asks of a node. Pods that ask the same share one. */
struct wants {
    struct shared shared;
    resources_t request;
    struct selector selector;
    node_terms_t terms;
    taints_t tolerations;
    atoms_t features;
    VEC(struct repulsion) repulsions;
    atom_t namespace; /* Set only if it has repulsions. */
    bool tolerates_cordon, has_claims;
    /* It has rules that are not read here: pod affinity, spread, host ports, PVCs or claims. */
    bool is_opaque;
};

/* A zeroed one is empty. */
struct packable_pod {
    struct wants *wants;
    atom_t namespace;
    labels_t labels;
};

/* `pod` may be a template. */
struct packable_pod packable_pod_read(struct sim *sim, const struct tree *pod);
void packable_pod_clear(struct packable_pod *pod);
/* Whether the node's labels, taints and declared features suit the pod. */
bool wants_suit(const struct wants *wants, const struct node_facts *node);
