/* base/k8s/volume.h: reads PersistentVolumes and PVCs, and says which may be bound to which. */
#pragma once

#include "base/k8s/field_match.h"

enum { ACCESS_MANY_NODES = 1 << 1 | 1 << 2, ACCESS_ONCE_POD = 1 << 3 };

/* What a volume offers, or a PVC asks for. */
struct volume_terms {
    atom_t class; /* The StorageClass, or "" for none. */
    amount_t size;
    unsigned access_modes; /* One bit for each access mode. */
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
    struct selector zones; /* Made from the volume's old-style zone and region labels. */
    atom_t pvc, pvc_uid;   /* The key and uid in the volume's claimRef. */
    bool available;
    bool settled;          /* The volume is bound to its PVC, or once was. */
    atom_t driver, handle; /* NULL unless the volume counts against a node's attach limit. */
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

/* Whether the volume is of the kind that the PVC needs, whoever has it and wherever it is. */
bool volume_is_like(const struct volume_spec *volume, const struct pvc_spec *pvc);
/* Whether the PVC may take a volume that is not reserved for it. */
bool volume_is_free_for(const struct volume_spec *volume, const struct pvc_spec *pvc);
/* Returns the CSI driver that serves a provisioner's volumes. That is the provisioner itself,
 * unless it is a migrated in-tree one. */
const char *volume_driver_of(const char *provisioner);
