/* core/quota/flavor.h: flavors, which are kinds of node with quota of their own.
 *
 * That quota is kept under names such as cpu@spot. A pod gets one flavor from each resource group.
 * Such an assignment is itself a set of requirements: the flavors' node rules are added, and the
 * request is charged under their names too. So filters and accounts know nothing of flavors. */
#pragma once

#include "core/quota/queue.h"

struct flavors {
    const struct core_policy *policy;
    struct map by_name;
    struct requirements_table assignments;
};

void flavors_set(struct flavors *flavors, const struct core_policy *policy);
void flavors_clear(struct flavors *flavors);
/* The queue's group that covers the resource, or NULL. */
const struct resource_group *flavor_group_of(const struct queue *queue, atom_t resource);
/* Whether a node with these labels is of the flavor. NULL labels are those of an unknown node. */
bool flavor_has_node(const struct flavor *flavor, const labels_t *node);

/* Returns a reference to `base` in the chosen flavors, by resource. `near` is NULL, or the labels
 * of a placed member's node, whose domain a required topology then keeps the pod to. */
struct requirements *assignment_new(struct flavors *flavors, struct requirements *base,
                                    const labels_t *chosen, const labels_t *near,
                                    bool only_preferred);
/* The same for a pod that is on a node: its recorded flavors, and for other resources the first
 * flavor that the node is of. `recorded` and `node` may be NULL. */
struct requirements *assignment_on_node(struct flavors *flavors, const struct queue *queue,
                                        struct requirements *base, const labels_t *recorded,
                                        const labels_t *node);
/* The topology that its request is about, widest level first; NULL if it is that level alone. */
const atoms_t *assignment_levels(const struct flavors *flavors,
                                 const struct requirements *assignment);
/* A pod keeps the tolerations that its flavors gave it, but its replacement will not. Returns
 * whether `to` or the node has a taint that only the flavors of `from` tolerate. */
bool assignment_loses_toleration(const struct flavors *flavors, const struct requirements *to,
                                 const struct requirements *from, const taints_t *node_taints);
