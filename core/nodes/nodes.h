/* core/nodes/nodes.h: all the nodes, with the counts and caches that follow what is on them. */
#pragma once

#include "core/nodes/layout.h"
#include "core/nodes/node_index.h"
#include "core/nodes/shape.h"

/* What more than a glance at a node or pod costs of a pass's budget. */
enum { WORK_TO_JUDGE = 4, WORK_TO_CHARGE = 16, WORK_TO_TRY = 64 };

struct nodes {
    struct map by_name;
    atom_t nowhere; /* Names a node that is never present. A reservation there keeps only quota. */
    VEC(struct node *) slots; /* NULL where free. */
    VEC(uint32_t) free_slots;
    VEC(struct node *) sorted; /* The present ones, by name. */
    resources_t capacity;
    resources_t presumed;         /* What scoring counts for one pod that requests nothing. */
    struct counts zones;          /* Nodes without one form the zone NULL. */
    struct counts exclusive_pvcs; /* Those that are in use anywhere. */
    struct map replicas;          /* By controller. */
    struct node_index index;
    struct packing packing;
    struct topology_counts topology;
    struct shapes shapes;
    struct layouts layouts;

    /* The advance reservations that the filters must respect for now, and those that have turned a
     * pod away since the scheduling cycle last looked. */
    uint64_t binding, refused_by;
    spares_t remote_spares; /* Those whose holders may want devices that other nodes reach too. */

    struct list changed; /* Nodes, by when what is on them last changed, also in a trial. */
    uint64_t change_clock;
    struct list freed;    /* Nodes that may have gained room since blocked pods last looked. */
    uint64_t freed_clock; /* Rises whenever one does. */
    struct list reservations_changed; /* Since the shim last asked; `is_awaited` counts too. */
    uint64_t version;                 /* Rises whenever a node's spec changes. */
    uint64_t reservations_version;    /* Rises whenever a reservation comes or goes. */
    uint64_t devices_version;         /* Rises whenever devices are taken or given back. */
    uint64_t work;                    /* Nodes and pods that were looked at; see PASS_BUDGET. */
};

void nodes_init(struct nodes *nodes);
/* These give NULL for a node that is not present. */
struct node *nodes_find(const struct nodes *nodes, const char *name);
const labels_t *nodes_labels(const struct nodes *nodes, const char *name);
/* Finds the node, or makes one that is not present. */
struct node *nodes_ensure(struct nodes *nodes, atom_t name);
/* Frees the node if it is neither present nor in use. */
void nodes_tidy(struct nodes *nodes, struct node *node);
/* A NULL spec makes the node absent, though `slot` still says where it was. */
void nodes_set_spec(struct nodes *nodes, struct node *node, const struct node_spec *spec);
void nodes_clear(struct nodes *nodes);

static inline void nodes_note_change(struct nodes *nodes, struct node *node)
{
    list_remove(&node->changed);
    list_append(&nodes->changed, &node->changed);
    node->changed_at = ++nodes->change_clock;
}

static inline void nodes_note_freed(struct nodes *nodes, struct node *node)
{
    list_append(&nodes->freed, &node->freed);
    nodes->freed_clock++;
}

/* Every footprint is enrolled for as long as it exists, so that selectors find it. */
void nodes_enrol(struct nodes *nodes, struct footprint *footprint, atom_t controller);
void nodes_withdraw(struct nodes *nodes, struct footprint *footprint);
/* Adds or, with -1, removes all that the footprint takes of its node and counts for there. */
void nodes_charge(struct nodes *nodes, const struct footprint *footprint, int sign);
/* The same for room alone, which belongs to no footprint. */
void nodes_charge_room(struct nodes *nodes, struct node *node, const resources_t *amount, int sign);
/* Lists a footprint on its node or, with -1, takes it off the list. A trial only charges. */
void nodes_list(struct nodes *nodes, struct footprint *footprint, int sign);
