/* base/k8s/volume.h: PersistentVolumes and their claims, and which may be bound to which. */
#pragma once

#include "base/k8s/field_match.h"

enum { ACCESS_ONCE_POD = 1 << 3 };

/* What a volume offers, or a claim asks. */
struct volume_terms {
    atom_t class; /* "" is none. */
    amount_t size;
    unsigned access_modes; /* A bit for each. */
    bool block;
    atom_t attributes_class;
    bool terminating;
};

struct pvc_spec {
    struct volume_terms terms;
    struct selector selector;
    atom_t volume;
    bool bound, lost;
    atom_t selected_node, owner_uid;
};

struct volume_spec {
    struct volume_terms terms;
    labels_t labels;
    node_terms_t nodes;
    struct selector zones; /* From its old-style zone and region labels. */
    atom_t pvc, pvc_uid;   /* The key and uid in its claimRef. */
    bool available;
    bool settled;          /* Its claim is bound to it, or was. */
    atom_t driver, handle; /* NULL unless it counts against a node's attach limit. */
};

#define ZONE_LABELS                                                                                \
    WORDS("topology.kubernetes.io/zone", "topology.kubernetes.io/region",                          \
          "failure-domain.beta.kubernetes.io/zone", "failure-domain.beta.kubernetes.io/region")
#define SELECTED_NODE "volume.kubernetes.io/selected-node"
#define BIND_COMPLETED "pv.kubernetes.io/bind-completed"
#define NO_PROVISIONER "kubernetes.io/no-provisioner"

void pvc_spec_read(struct faults *faults, const struct tree *object, struct pvc_spec *pvc);
void pvc_spec_clear(struct pvc_spec *pvc);
void volume_spec_read(struct faults *faults, const struct tree *object, struct volume_spec *volume);
void volume_spec_clear(struct volume_spec *volume);

/* Whether the volume is of the kind that the claim needs, whoever has it and wherever it is. */
bool volume_is_like(const struct volume_spec *volume, const struct pvc_spec *pvc);
/* And whether a claim that it is not reserved for may take it. */
bool volume_is_free_for(const struct volume_spec *volume, const struct pvc_spec *pvc);
/* The CSI driver that serves a provisioner's volumes: itself, unless it is a migrated built-in. */
const char *volume_driver_of(const char *provisioner);
