/* shim/nodes/node.h: a node, and what autoscalers are told of the reservations on it.
 *
 * Reserved room looks free to autoscalers, so they would remove the node or count on it for other
 * pods. A node that has had reservations for a few seconds is therefore *reserved*: it gets the
 * autoscalers' annotations against removal, and a demand pod that is nominated for that room. */
#pragma once

#include "shim/store/state.h"

struct node_object {
    struct object object;
    struct node_facts {
        struct node_spec spec;
        /* These have a bit for each autoscaler's annotation: those that the node has, and those
         * that monoq set. */
        unsigned annotated, ours;
        bool is_marked; /* The node has the annotation that lists those that monoq set. */
    } facts;
    bool is_reserved, was_seen;
    struct timer timer;
    struct demand_pod *demand;
};

/* shim/nodes/reserved_node.c */

void reserved_node_read(const struct reading *reading, struct node_facts *facts);
void reserved_node_apply(struct shim *shim, struct node_object *node);
struct tree *reserved_node_compose(struct shim *shim, struct object *object);
/* Call it after the core may have made or ended reservations. */
void reserved_nodes_review(struct shim *shim);
