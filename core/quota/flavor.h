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
    bool has_topologies;
};

void flavors_set(struct flavors *flavors, const struct core_policy *policy);
void flavors_clear(struct flavors *flavors);
/* The queue's group that covers the resource, or NULL. */
const struct resource_group *flavor_group_of(const struct queue *queue, atom_t resource);
/* Whether a node with these labels is of the flavor. NULL labels are those of an unknown node. */
bool flavor_has_node(const struct flavor *flavor, const labels_t *node);

/* Node labels, widest first. A domain is the nodes that agree in the first so many. */
struct levels {
    atom_t items[TOPOLOGY_LEVELS_MAX];
    size_t count;
};

/* Whether the topology has all the levels that the request names, and in that order. */
bool topology_serves(const atoms_t *topology, const struct topology_request *request);
/* The levels that the request is about: those of a chosen flavor, or of the first topology that
 * serves it, or else just those that it names. They are lent. */
struct levels levels_for(const struct flavors *flavors, const labels_t *chosen,
                         const struct topology_request *request);
/* The levels of the first chosen flavor that has any, or NULL. */
const atoms_t *flavors_topology(const struct flavors *flavors, const labels_t *chosen);
/* How many levels there are down to this one; 0 for NULL. */
size_t levels_depth(const struct levels *levels, atom_t level);

/* The domains that a pod must keep to, each as the labels of a node in it; NULL where any will do.
 */
struct anchors {
    const struct topology_request *request;
    const labels_t *pod_set, *slices[SLICE_LAYERS_MAX];
};

/* What the queue charges for `base`, before flavors. The result may be `scratch`, which must be
 * empty. */
const resources_t *flavors_amounts(const struct flavors *flavors, const struct queue *queue,
                                   const struct requirements *base, resources_t *scratch);
/* Returns a reference to `base` with those amounts in the chosen flavors, by resource. */
struct requirements *assignment_new(struct flavors *flavors, struct requirements *base,
                                    const resources_t *amounts, const labels_t *chosen,
                                    const struct anchors *anchors, bool only_preferred);
/* The same for a pod that is on a node: its recorded flavors, and for other resources the first
 * flavor that the node is of. `recorded` and `node` may be NULL. */
struct requirements *assignment_on_node(struct flavors *flavors, const struct queue *queue,
                                        struct requirements *base, const labels_t *recorded,
                                        const labels_t *node);
/* A pod keeps the tolerations that its flavors gave it, but its replacement will not. Returns
 * whether `to` or the node has a taint that only the flavors of `from` tolerate. */
bool assignment_loses_toleration(const struct flavors *flavors, const struct requirements *to,
                                 const struct requirements *from, const taints_t *node_taints);
