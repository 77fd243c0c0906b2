/* sim/packing.h: the simulated autoscaler's own idea of where pods fit, which shares no code with
 * the scheduler's. It knows resources, node selectors, required node affinity, taints, declared
 * features and required pod anti-affinity, but no preferences. Trees are borrowed. */
#pragma once

#include "sim/state.h"

struct packing;

/* Starts with every node, and the pods that are on it or nominated for it. */
struct packing *packing_new(const struct sim *sim);
void packing_free(struct packing *packing);
/* Whether the pod has rules that the packing does not know: pod affinity, spread, host ports or
 * PVCs. */
bool packing_is_opaque(const struct tree *pod);
/* Puts the pod on the first node that takes it. */
bool packing_place(struct packing *packing, const struct tree *pod, bool only_new_nodes);
/* Adds a node with its DaemonSets' pods, if it then has room for the pod too. `pod` may be NULL. */
bool packing_try_new_node(struct packing *packing, const struct tree *node, const struct tree *pod);
