/* core/nodes/packing.h: how many accelerators a pod would strand on each node.
 *
 * This is Fragmentation Gradient Descent (Weng et al., USENIX ATC 2023), with scarcity added. A
 * node's free accelerators are usable by each share of the mix (core/nodes/mix.h) that fits there,
 * except for those that no size could reach, however many of its pods came.
 * A share weighs as much as its demand, divided by what is free in its pool. A pod's loss on a node
 * is how much the weighted sum falls. So a pod that can run anywhere keeps off a scarce model.
 *
 * Nodes in the same pools with the same room free form a class, which is judged once. A search is
 * O(classes). Weights change only in packing_learn, so a trial gives the same answer each time.
 * While no node has an accelerator, nothing is counted. */
#pragma once

#include "base/bitmap.h"
#include "core/nodes/mix.h"

/* Lower is better, and the second only breaks the ties of the first. A node with no accelerator
 * free has zeros, which none beats. */
struct stranding {
    double loss;
    int64_t free; /* Accelerators, before the pod comes. */
};

static inline int stranding_compare(struct stranding a, struct stranding b)
{
    return FIRST_DIFFERENCE(COMPARE(a.loss, b.loss), COMPARE(a.free, b.free));
}

struct packing {
    struct mix mix;
    uint64_t nodes_version;
    resources_t capacity; /* Among whose names the accelerators were last sought. */
    struct map by_key;
    struct list classes;
    struct bitmap plain; /* The nodes that have no accelerator free, and so no class. */
    struct list changed; /* Nodes that may belong in another class. */
    double supply[MIX_POOLS], weighed_supply[MIX_POOLS]; /* What is free in each pool. */
    uint64_t weights_version, question;
    VEC(int64_t) asked, scratch;         /* By column. */
    VEC(struct node_class *) candidates; /* Those that packing_next has yet to give. */
};

static inline bool packing_is_on(const struct packing *packing)
{
    return packing->mix.accelerators > 0;
}

/* Call it after a node's usage changed. */
static inline void packing_touch(struct packing *packing, struct node *node)
{
    if (packing_is_on(packing) && node->present)
        list_append(&packing->changed, &node->repack);
}

/* Call these before and after a node's spec changes. */
void packing_remove_node(struct packing *packing, struct node *node);
void packing_add_node(struct packing *packing, struct node *node);
/* Catches up with the nodes and the mix, if they have changed enough. Call it between decisions. */
void packing_learn(struct nodes *nodes);
void packing_clear(struct nodes *nodes);

/* A trial of several decisions learns between them, as the cycle does. It saves the weights first,
 * and restores them once the nodes and the mix are as they were. */
struct packing_weights {
    uint64_t version;
    struct pool pools[MIX_POOLS]; /* They are only compared. */
    double supply[MIX_POOLS];
};

void packing_save(struct nodes *nodes, struct packing_weights *saved);
void packing_restore(struct nodes *nodes, const struct packing_weights *saved);

/* Sets the request that the rest are about. Call it again after any node changed. */
void packing_ask(struct nodes *nodes, const resources_t *request);
struct stranding packing_judge(struct packing *packing, const struct node *node);
/* Whether it asks for no accelerator, and so may fit the plain nodes. */
bool packing_allows_plain(const struct packing *packing);
/* Lists the other nodes of `among` that may have room. `within` narrows them, and may be NULL. */
void packing_list(struct nodes *nodes, const struct bitmap *among, const struct bitmap *within);
/* Takes the best of those off the list, with all that are as good. False if none is left. */
bool packing_next(struct packing *packing, struct bitmap *best, struct stranding *stranding);
