/* core/quota/queue.h: the queue tree. A queue's usage includes its children's. A reload may turn a
 * leaf that has applications into a parent, so nothing here assumes that only leaves have them. */
#pragma once

#include "core/quota/account.h"
#include "core/view.h"

struct queue {
    struct queue_spec spec;
    enum queue_origin origin;
    struct quota overlay; /* Over the template, for a leaf that is not configured. */
    atom_t overlay_source;
    struct queue *parent;
    size_t depth;
    struct list apps;
    struct list_link trimmed;
    int64_t over_max_since_ms; /* Kept only if it is trimmed. */
    struct ordered children;   /* By name. */
    struct ordered_link sibling;
    struct account account;

    /* For core/pending/order.c: what is ready to be tried inside, and this queue's place among
     * siblings. */
    struct ordered ready_eclasses, ready_children;
    struct ordered_link ready;
    struct list_link unranked; /* It has lost that place, and so have its ancestors. */
    int64_t priority;
    double share;
    const struct pod_info *head;
    const resources_t *head_charge; /* These two only in a cohort. */
    int height;

    /* For core/quota/cohort.c. */
    struct queue *top;    /* Of its cohort, or itself. */
    resources_t ceiling;  /* The most that it could be given. */
    resources_t lendable; /* The same, summed over each resource's flavors. */

    /* For core/plan/preemption_rules.c: how long disruption budgets have delayed its reclaim, up to
     * when. */
    int64_t delayed_for_ms, delayed_at_ms;

    /* For core/pending/strict.c. */
    struct equivalence_class *stalled;
    struct list behind, claimants;
    const struct pod_info *claimant;
    resources_t claim;
    struct list_link claiming;
};

static inline bool queue_is_in_cohort(const struct queue *queue)
{
    return queue->parent && queue->parent->spec.traits.cohort;
}

struct queue_tree {
    struct queue *root;
    struct map by_path;
    struct list trimmed; /* Those that are evicted down to their max. */
};

void queue_tree_init(struct queue_tree *tree);
void queue_tree_clear(struct queue_tree *tree);
/* No queue may be ready, and no payer exist. */
void queue_tree_apply(struct queue_tree *tree, const struct core_policy *policy);

/* Finds or creates the queue for an application, which must then join its `apps`. */
struct queue *queue_acquire(struct queue_tree *tree, const char *path, bool restored);
/* The queue goes, and its ancestors with it, once it is empty and not configured. */
void queue_release(struct queue_tree *tree, struct queue *queue);
/* Whether setting it would change anything. */
bool queue_takes_overlay(const struct queue *queue, atom_t source, const struct quota *overlay);
void queue_set_overlay(struct queue *queue, atom_t source, const struct quota *overlay);
const char *queue_name(const struct queue *queue);
/* Gives the queue at the spec's path, which is created if need be, a copy of the spec. */
void queue_define(struct queue_tree *tree, const struct queue_spec *spec, enum queue_origin origin);
