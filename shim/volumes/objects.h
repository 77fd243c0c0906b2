/* shim/volumes/objects.h: the objects that decide where a claim's volume can be. */
#pragma once

#include "base/k8s/volume.h"
#include "shim/store/pod.h"

struct pvc {
    struct object object;
    struct pvc_spec facts;
    /* What we chose for it, until the watch shows it bound; both NULL if we chose nothing. */
    atom_t chosen_node, chosen_volume;
    bool choice_sent, choice_seen; /* The latter once the claim has carried our node. */
    struct volume *borrowed;       /* Only while a plan is being tried. */
    atom_t followed;
};

struct volume {
    struct object object;
    struct volume_spec facts;
    atom_t promised_to; /* The key of the claim that we chose it for. */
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
        bool must_be_installed; /* On a node, before a pod that uses it goes there. */
    } facts;
    bool is_required; /* What pods were last told. */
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

/* Has the object applied again when the claim or volume with this key changes. */
void storage_follow(struct map *followers, const char *key, struct object *object);
void storage_unfollow(struct map *followers, const char *key, struct object *object);
