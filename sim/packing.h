/* sim/packing.h: the simulated autoscaler's own idea of where pods fit, which shares no code with
 * the scheduler's. It knows resources, node selectors, required node affinity, taints, declared
 * features and required pod anti-affinity, but no preferences. Pods and nodes are borrowed.
 *
 * Nodes only get fuller, so a search for a pod goes on where the last for an equal one ended. */
#pragma once

#include "sim/wants.h"

struct packing;

/* Starts with every node, and the pods that are on it or nominated for it. O(nodes). */
struct packing *packing_new(struct sim *sim);
void packing_free(struct packing *packing);
/* Reads a template into a pod that lasts as long as the packing. */
const struct packable_pod *packing_read_pod(struct packing *packing, const struct tree *template);
/* Puts the pod on the first node that takes it. Returns that node's name, or NULL. */
atom_t packing_place(struct packing *packing, const struct packable_pod *pod, bool only_new_nodes);
/* Adds a node with its DaemonSets' pods, if it then has room for the pod too. `pod` may be NULL. */
bool packing_try_new_node(struct packing *packing, const struct node_facts *node,
                          const struct packable_pod *pod);
/* Makes every further search start afresh. No result depends on that. */
void packing_forget_searches(struct packing *packing);
