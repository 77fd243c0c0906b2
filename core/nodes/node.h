/* core/nodes/node.h: the nodes and what is on them. A pod may outlive its node or come before it,
 * so a node that is not *present* exists for as long as asks are on it; it has no labels and no
 * slot. */
#pragma once

#include "core/model/pod_info.h"

/* What the planner needs of an ask to bound the cost of clearing its node, side by side with the
 * others so that it need not chase a pointer for each. */
struct tenant {
    int64_t created_ms;
    const struct needs *needs;
    int32_t priority;
};

typedef VEC(struct tenant) tenants_t;

struct node {
    atom_t name;
    bool present;
    bool is_awaited; /* It is idle, and a gang that waits for more nodes could use it. */
    uint32_t slot;   /* Its bit in every bitmap of nodes; reused after it goes. */
    uint32_t name_order;
    struct node_spec spec;
    resources_t used;
    resources_t presumed; /* What the node policy counts for requests that are absent. */
    struct list asks;
    size_t hold_count;
    resources_t held; /* The part of `used` that is holds. */
    tenants_t tenants;
    bool tenants_stale;
    VEC(const struct host_port *) ports;
    struct counts volumes, volumes_per_driver;
    struct list_link freed, reheld;
};

struct fleet {
    struct map by_name;
    atom_t nowhere;           /* The name of a node that is never present. */
    VEC(struct node *) slots; /* NULL where free. */
    VEC(uint32_t) free_slots;
    VEC(struct node *) sorted;      /* The present ones, by name. */
    resources_t capacity, presumed; /* The latter for one pod. */
    struct counts zones;            /* Nodes without one form the zone NULL. */
    struct counts exclusive_claims; /* In use anywhere. */
    struct list freed;      /* Nodes that may have gained room since sleepers last looked. */
    struct list reheld;     /* Whose holds, or `is_awaited`, changed since the shim last asked. */
    uint64_t holds_version; /* Rises whenever a hold comes or goes. */
    uint64_t version;       /* Rises whenever a spec changes. */
};

void fleet_init(struct fleet *fleet);
/* Finds the node, or makes one that is not present. */
struct node *fleet_node(struct fleet *fleet, atom_t name);
/* Frees the node if it is neither present nor in use. */
void fleet_tidy(struct fleet *fleet, struct node *node);
bool node_has_spec(const struct node *node, const struct node_spec *spec);
/* NULL makes it absent, though `slot` still says where it was. */
void fleet_set_spec(struct fleet *fleet, struct node *node, const struct node_spec *spec);
/* Adds or, with -1, removes what `ask` takes of its node. */
void fleet_charge(struct fleet *fleet, struct ask *ask, int sign);
/* These list an ask on its node, or take it off for good; a trial only charges. */
void fleet_add_ask(struct fleet *fleet, struct ask *ask);
void fleet_remove_ask(struct fleet *fleet, struct ask *ask);
/* Youngest first. O(1), unless it is the first time or an ask has left since the last. */
const tenants_t *node_tenants(struct node *node);
void fleet_clear(struct fleet *fleet);

static inline amount_t node_free_amount(const struct node *node, atom_t resource)
{
    return resources_get(&node->spec.allocatable, resource) - resources_get(&node->used, resource);
}
