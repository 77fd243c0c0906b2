/* core/quota/queue.h: the queue tree. A queue's usage includes its children's. A reload may turn a
 * leaf that has applications into a parent, so nothing here assumes that only leaves have them. */
#pragma once

#include "base/ordered.h"
#include "core/quota/account.h"
#include "core/quota/holdings.h"

struct queue {
    struct queue_spec spec;
    enum queue_origin origin;
    struct quota overlay; /* Laid over the template, for a leaf that is not configured. */
    atom_t overlay_source;
    struct queue *parent;
    size_t depth;
    struct list apps;
    struct list_link trimmed;
    int64_t over_max_since_ms; /* Kept only if it is trimmed. */
    struct ordered children;   /* By name. */
    struct ordered_link sibling;
    struct account account;
    struct holdings holdings;
    struct map bounds; /* For core/quota/quota_bounds.h. */

    /* For core/quota/cohort.c. */
    struct queue *top;    /* Of its cohort, or the queue itself. */
    resources_t ceiling;  /* The most that it could be given. */
    resources_t lendable; /* The same, summed over each resource's flavors. */

    /* For core/pending/order.c: what is ready to be tried inside, and its rank among siblings. */
    struct ordered ready_eclasses, ready_children;
    struct ordered_link ready;
    struct list_link unranked; /* It has lost that rank, and so have its ancestors. */
    int64_t priority;
    double share;
    double past_share;        /* In the same measure; see core/quota/past_usage.h. */
    bool is_within_guarantee; /* With its head. It is set only if the past counts. */
    const struct pod_info *head;
    const resources_t *head_charge;
    int height; /* The lowest goes first: how far up its head would have to borrow. */

    struct subtree *subtree; /* For core/pending/outdated.h, if it is the top of one. */

    /* For core/pending/strict.c. */
    struct equivalence_class *stalled;
    struct list behind;

    /* How long disruption budgets have delayed its reclaim, and when they last did. */
    int64_t delayed_for_ms, delayed_at_ms;
};

static inline bool queue_is_in_cohort(const struct queue *queue)
{
    return queue->parent && queue->parent->spec.traits.cohort;
}

/* A queue inherits `stop`, so the one to resume is the highest that has it. */
static inline const char *queue_stopped_path(const struct queue *queue)
{
    while (queue->parent && queue->parent->spec.traits.stop)
        queue = queue->parent;
    return queue->spec.path;
}

/* The priority that its parent sees for a pod of this priority inside it. */
static inline int64_t queue_seen_priority(const struct queue *queue, int64_t priority)
{
    return (queue->spec.traits.priority_fence ? 0 : priority) + queue->spec.traits.priority_offset;
}

struct queue_tree {
    struct queue *root;
    struct map by_path;
    struct list trimmed; /* The queues that are evicted down to their max. */
};

void queue_tree_init(struct queue_tree *tree);
void queue_tree_clear(struct queue_tree *tree);
/* No pod may be pending in a queue meanwhile, and no account may be open. */
void queue_tree_apply(struct queue_tree *tree, const struct core_policy *policy);
/* Gives the queue at the spec's path, which is created if need be, a copy of the spec. */
void queue_define(struct queue_tree *tree, const struct queue_spec *spec, enum queue_origin origin);
/* Finds or creates the queue for an application, which must then join its `apps`. */
struct queue *queue_acquire(struct queue_tree *tree, const char *path, bool restored);
/* Frees the queue, and then its ancestors, as far as they are empty and not configured. */
void queue_release(struct queue_tree *tree, struct queue *queue);
/* Whether setting the overlay would change anything. */
bool queue_takes_overlay(const struct queue *queue, atom_t source, const struct quota *overlay);
void queue_set_overlay(struct queue *queue, atom_t source, const struct quota *overlay);

/* The child of the two queues' common ancestor that holds `own`, which must differ from `other`. */
const struct queue *queue_facing(const struct queue *own, const struct queue *other);
/* Whether the queue or an ancestor has a guarantee. */
bool queue_has_guarantee(const struct queue *queue);
/* Whether its usage stands above its guarantee in something that `loss` has, or it has none. */
bool queue_can_spare(const struct queue *queue, const resources_t *loss);

enum guarantee_fit { GUARANTEE_NONE, GUARANTEE_HOLDS, GUARANTEE_EXCEEDED };

/* Compares the queue's guarantee with `used` plus `times` the request, in the requested resources.
 * NULL stands for no usage. */
enum guarantee_fit queue_guarantee_fit(const struct queue *queue, const resources_t *used,
                                       const resources_t *request, int times);
/* A bit for the depth of the leaf and of each ancestor that the request has a guarantee in, up to
 * the first whose guarantee it would exceed. If `optimistic`, present usage does not count. */
uint64_t queue_reclaimable_depths(const struct queue *leaf, const resources_t *request,
                                  bool optimistic);
