/* core/nodes/node.h: the nodes and what is on them. A pod may outlive its node or come before it,
 * so a node that is not *present* exists for as long as asks are on it; it has no labels and no
 * slot. */
#pragma once

#include "core/model/pod_info.h"

/* What the planner needs of an ask to bound the cost of clearing its node, side by side with the
 * others so that it need not chase a pointer for each. */
struct node_pod {
    int64_t created_ms;
    const struct requirements *requirements;
    int32_t priority;
};

typedef VEC(struct node_pod) node_pods_t;

struct node {
    atom_t name;
    bool present;
    bool is_awaited; /* It is idle, and a gang that waits for more nodes could use it. */
    uint32_t slot;   /* Its bit in every bitmap of nodes; reused after it goes. */
    uint32_t name_order;
    struct node_spec spec;
    resources_t used;
    resources_t presumed; /* What the node policy counts for requests that are absent. */
    struct list pods;
    size_t reservation_count;
    resources_t reserved; /* The part of `used` that is holds. */
    node_pods_t node_pods;
    bool node_pods_stale;
    VEC(const struct host_port *) ports;
    struct counts volumes, volumes_per_driver;
    struct list_link freed, reservations_changed;
};

struct nodes {
    struct map by_name;
    atom_t nowhere;           /* The name of a node that is never present. */
    VEC(struct node *) slots; /* NULL where free. */
    VEC(uint32_t) free_slots;
    VEC(struct node *) sorted;      /* The present ones, by name. */
    resources_t capacity, presumed; /* The latter for one pod. */
    struct counts zones;            /* Nodes without one form the zone NULL. */
    struct counts exclusive_pvcs;   /* In use anywhere. */
    struct list freed; /* Nodes that may have gained room since sleepers last looked. */
    struct list
        reservations_changed; /* Whose holds, or `is_awaited`, changed since the shim last asked. */
    uint64_t reservations_version; /* Rises whenever a hold comes or goes. */
    uint64_t version;              /* Rises whenever a spec changes. */
};

void nodes_init(struct nodes *nodes);
/* Finds the node, or makes one that is not present. */
struct node *nodes_node(struct nodes *nodes, atom_t name);
/* Frees the node if it is neither present nor in use. */
void nodes_tidy(struct nodes *nodes, struct node *node);
bool node_has_spec(const struct node *node, const struct node_spec *spec);
/* NULL makes it absent, though `slot` still says where it was. */
void nodes_set_spec(struct nodes *nodes, struct node *node, const struct node_spec *spec);
/* Adds or, with -1, removes what `ask` takes of its node. */
void nodes_charge(struct nodes *nodes, struct pod_info *pod, int sign);
/* These list an ask on its node, or take it off for good; a trial only charges. */
void nodes_add_pod(struct nodes *nodes, struct pod_info *pod);
void nodes_remove_pod(struct nodes *nodes, struct pod_info *pod);
/* Youngest first. O(1), unless it is the first time or an ask has left since the last. */
const node_pods_t *node_pods_by_age(struct node *node);
void nodes_clear(struct nodes *nodes);

static inline amount_t node_free_amount(const struct node *node, atom_t resource)
{
    return resources_get(&node->spec.allocatable, resource) - resources_get(&node->used, resource);
}
