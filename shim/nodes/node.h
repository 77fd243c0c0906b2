/* shim/nodes/node.h: a node, and what autoscalers are told of the room that is held on it.
 *
 * Held room looks free to them, so they would remove the node, or count on it for other pods. A
 * node that has had holds for a few seconds is therefore *reserved*: it gets their annotations
 * against removal, and a demand pod that is nominated for that room. */
#pragma once

#include "shim/store/state.h"

struct node_object {
    struct object object;
    struct node_facts {
        struct node_spec spec;
        /* A bit for each autoscaler's annotation: those that it has, and those that monoq set. */
        unsigned annotated, ours;
        bool is_marked; /* By the annotation that lists the latter. */
    } facts;
    bool is_reserved, was_seen;
    struct timer timer;
    struct demand_pod *demand;
};

/* shim/nodes/reserved_node.c */

void reserved_node_read(const struct reading *reading, struct node_facts *facts);
void reserved_node_apply(struct shim *shim, struct node_object *node);
struct tree *reserved_node_compose(struct shim *shim, struct object *object);
/* After the core may have made or ended holds. */
void reserved_nodes_review(struct shim *shim);
