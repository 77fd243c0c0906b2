/* sim/loads.h: what each node offers and what is on it, kept up as nodes and pods change. Pods are
 * counted only from the first question on, since most inputs never ask. */
#pragma once

#include "base/k8s/taints.h"
#include "sim/state.h"

struct node_facts {
    atom_t name;
    labels_t labels;
    taints_t taints;
    bool is_cordoned;
    atoms_t features;
    resources_t allocatable;
};

/* The pods that are bound to a node or nominated for it. The node need not exist. */
struct load {
    struct list shares;
    resources_t requested;    /* By those that have not finished. */
    resources_t lasting;      /* By those of them that are not expendable. */
    size_t occupants;         /* How many of the latter are no DaemonSet's. */
    struct node_facts *facts; /* NULL until they are asked for, and after each change. */
    char node[];
};

/* One pod's part in a load. */
struct share {
    struct list_link link;
    struct load *load;
    struct entry *pod;
    resources_t request;
    bool is_lasting, is_occupant, has_finished;
};

void loads_begin_counting(struct sim *sim);
/* Counting begins if it has not. The load lasts as long as the simulation. */
struct load *load_of(struct sim *sim, const char *node);
/* Lends the facts of the load's node until that changes, or returns NULL if it does not exist. */
const struct node_facts *load_node_facts(const struct sim *sim, struct load *load);
void loads_note_pod(struct sim *sim, struct entry *pod);
void loads_note_node(struct sim *sim, const struct entry *node);
void loads_clear(struct sim *sim);

struct node_facts *node_facts_read(const struct tree *node);
void node_facts_free(struct node_facts *facts);
/* The caller clears the request. */
resources_t pod_request_of(const struct tree *pod);
