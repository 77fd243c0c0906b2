/* core/nodes/node.h: one node and what is on it. A pod may outlive its node or come before it, so a
 * node that is not `present` exists while footprints are on it. It has no labels and no slot. */
#pragma once

#include "core/core.h"
#include "core/model/footprint.h"
#include "core/model/spare.h"

struct nodes;

/* What the victim search needs of a footprint to bound the cost of clearing its node. These lie
 * side by side, so that it need not chase a pointer for each. */
struct node_pod {
    int64_t created_ms;
    const struct requirements *requirements;
    const struct queue *queue; /* NULL for another scheduler's pod. */
    int32_t priority;
    bool is_running; /* It is no reservation, and is not stopping. */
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
    resources_t presumed; /* What scoring counts for pods that request no cpu or memory. */
    struct list footprints;
    size_t reservation_count;
    resources_t reserved; /* The part of `used` that is reservations. */
    spares_t spares;
    node_pods_t node_pods;
    uint64_t changed_at; /* By the nodes' `change_clock`. */
    /* A hash of what is charged to it. Trials change most nodes only in ways that they did before.
     */
    uint64_t contents, node_pods_contents;
    VEC(const struct host_port *) ports;
    struct counts volumes, volumes_per_driver;
    resources_t extended; /* What its pods ask of the extended resources that classes supply. */
    struct list_link changed, freed, reservations_changed;
    struct node_class *class; /* These three are for core/nodes/packing.h. */
    uint64_t pools;
    struct list_link repack;
};

static inline amount_t node_free_amount(const struct node *node, atom_t resource)
{
    return resources_get(&node->spec.allocatable, resource) - resources_get(&node->used, resource);
}

/* Sets how much of each resource the node lacks for the request. */
void node_find_shortage(const struct node *node, const resources_t *request, resources_t *short_of);
/* Raises each amount to what the node has free. */
void node_raise_to_free(const struct node *node, resources_t *most);
/* How many such requests the node has room for, beside `taken`, which may be NULL. */
int64_t node_room_for(const struct node *node, const resources_t *request,
                      const resources_t *taken);
/* Those that no trial has removed, youngest first. O(1) if the node is as at the last call. */
const node_pods_t *node_pods_by_age(struct node *node);
bool node_has_spec(const struct node *node, const struct node_spec *spec);
/* These keep the node's own sums and lists. core/nodes/nodes.h keeps the rest in step. */
void node_set_spec(struct node *node, const struct node_spec *spec);
void node_free(struct node *node);
