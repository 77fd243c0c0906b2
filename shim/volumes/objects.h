/* shim/volumes/objects.h: the PVCs, volumes, StorageClasses and CSI objects that decide where a
 * pod's volumes can be. */
#pragma once

#include "base/k8s/volume.h"
#include "shim/store/pod.h"

struct pvc {
    struct object object;
    struct pvc_spec facts;
    /* What we chose for the PVC, until the watch shows it bound. Both are NULL if we chose
     * nothing. */
    atom_t chosen_node, chosen_volume;
    /* `choice_seen` is set once the watch has shown our node on the PVC. */
    bool choice_sent, choice_seen;
    struct volume *borrowed; /* Set only while the core tries a plan. */
    atom_t followed;
};

struct volume {
    struct object object;
    struct volume_spec facts;
    atom_t promised_to; /* The key of the PVC that we chose this volume for. */
    /* Until it is bound, it is filed in `claimed_volumes` under the key of the PVC that it names,
     * or else in `free_volumes` under its class and a label that its nodes must have. */
    struct list_link free;
};

struct storage_class {
    struct object object;
    struct storage_class_facts {
        atom_t provisioner;
        bool waits_for_consumer;
        node_terms_t topologies;
    } facts;
};

struct csi_driver {
    struct object object;
    struct csi_driver_facts {
        bool publishes_capacity;
        /* The driver must be on a node before a pod that uses it goes there. */
        bool must_be_installed;
    } facts;
    bool is_required; /* The value of `must_be_installed` that pods last saw. */
};

struct csi_capacity {
    struct object object;
    struct csi_capacity_facts {
        atom_t class;
        amount_t largest_volume;
        struct selector nodes;
    } facts;
};

void pvc_forget_choice(struct shim *shim, struct pvc *pvc);

/* Has the object applied again when the PVC or volume with this key changes. */
void storage_follow(struct map *followers, const char *key, struct object *object);
void storage_unfollow(struct map *followers, const char *key, struct object *object);
