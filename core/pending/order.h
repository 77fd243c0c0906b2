/* core/pending/order.h: who goes next.
 *
 * Waiting asks stand in *lanes*. All in one lane have the same shape, payer and priority, so if the
 * first cannot go, none can, and the whole lane is *parked* on the shape or account that stopped
 * it. The other lanes are *ready*: each queue keeps them, and its children that have some, in
 * order. Finding the next ask is a walk down the tree, however many asks wait. */
#pragma once

#include "core/nodes/shape.h"
#include "core/quota/queue.h"

enum obstacle {
    OBSTACLE_NODES,
    OBSTACLE_QUOTA,
    OBSTACLE_FLAVOR, /* Its queue has none that suits it. */
    OBSTACLE_ORDER,  /* An earlier lane of a strict queue. */
    OBSTACLE_OTHERS, /* Missing members, or victims. */
};

/* A lane's entry in a list of those that wait for something. */
struct wait_entry {
    struct list_link link;
    struct equivalence_class *eclass;
};

/* One variant that the lane's asks may wear. Each is parked on what stopped it. */
struct choice {
    struct shape *shape;
    struct wait_entry wait_entry;
    struct refusal refusal; /* With no account, it lacked a node. */
};

struct equivalence_class {
    struct shared shared; /* One reference for each ask. */
    struct list_link link;
    struct queue *queue;
    struct account_chain *chain;
    struct shape *shape;
    struct app *app; /* If its asks cannot share a lane with other apps'. */
    struct ordered pods;
    struct pod_info *head; /* The next to be tried; NULL unless the lane is ready. */
    struct ordered_link ready;
    VEC(struct choice) choices;
    atom_t why_no_choice;
    bool blocked;
    struct wait_entry wait_entry; /* If it is parked as a whole. */
    enum obstacle obstacle;       /* When it was last tried. */
    uint64_t searched_version;    /* Of the prospects, when moves were last sought for it. */
    int64_t searched_ms;
    uint64_t blocked_after; /* That many placements. */

    /* From this ask on, quota is in the way; NULL if it is not. */
    struct pod_info *first_refused;
    struct refusal refusal;
    /* Since when others that wait for nodes have had its headroom, and where; see
     * core/cycle/demand.h. */
    int64_t hidden_ms;
    const struct account *hidden_in;
    bool is_exposed;
    /* Evictions would give it the quota for this choice, but it has no node to use that on. */
    bool would_evict;
    uint32_t evicting_choice;
};

static inline struct pod_info *eclass_first(const struct equivalence_class *eclass)
{
    return ORDERED_FIRST(&eclass->pods, struct pod_info, in_eclass);
}

static inline const resources_t *choice_charge(const struct choice *choice)
{
    return requirements_charge(choice->shape->requirements);
}

/* Puts a waiting ask in its lane, taking it out of any other. */
void pending_add(struct core *core, struct pod_info *pod);
/* Does nothing to an ask that is in no lane. */
void pending_remove(struct core *core, struct pod_info *pod);
/* The lane whose head goes next, or NULL. */
struct equivalence_class *pending_next(struct core *core);
/* Whether it is known that there is no next lane. */
bool pending_stands_still(const struct core *core);
/* Changes the head, and makes the lane ready or, if `head` is NULL, not. */
void pending_set_head(struct core *core, struct equivalence_class *eclass, struct pod_info *head);
/* With no list, each choice is parked on its own obstacle. */
void pending_block(struct core *core, struct equivalence_class *eclass, struct list *blocked);
void pending_unblock(struct core *core, struct equivalence_class *eclass);
void pending_unblock_all(struct core *core, struct list *blocked);
/* After the app's usage, and so its own and its queues' shares, changed. */
void pending_reorder(struct core *core, struct app *app);
/* Whether an app's asks change lanes when it starts to run. */
bool pending_minds_running(const struct app *app);
/* Usage over the guarantee, or over the cluster where none is listed, in the dominant resource. */
double dominant_share(const resources_t *usage, const resources_t *guaranteed,
                      const resources_t *capacity);
/* For qsort, over pointers to asks: by queue, then by the order within it. */
int pending_compare_pods(const void *left, const void *right);
int pending_compare_age(const struct pod_info *a, const struct pod_info *b);
/* The order within a leaf. */
bool pending_pod_before(const struct pod_info *a, const struct pod_info *b);
