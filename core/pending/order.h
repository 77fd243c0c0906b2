/* core/pending/order.h: which waiting pod goes next.
 *
 * Each queue keeps its ready equivalence classes in order, and its children that have some. So
 * finding the next pod is one walk down the tree, however many pods wait. */
#pragma once

#include "core/pending/equivalence_class.h"

/* The class whose head goes next, or NULL. */
struct equivalence_class *pending_next(struct core *core);
/* Whether it is known that there is no next class. */
bool pending_stands_still(const struct core *core);
/* Changes the class's head, and makes it ready or, if `head` is NULL, not ready. */
void pending_set_head(struct core *core, struct equivalence_class *eclass, struct pod_info *head);
/* Call it after the app's usage has changed, and with that its own and its queues' shares. */
void pending_reorder(struct core *core, struct app *app);
/* Gives a local queue its place in its queue's line. */
void pending_rank_local_queue(struct core *core, struct past_usage *local_queue, double rank);

/* The order within a leaf. */
bool pending_before(const struct pod_info *a, const struct pod_info *b);
/* The higher is greater, by the priorities that the queues' common ancestor sees. */
int pending_compare_priority(const struct pod_info *a, const struct pod_info *b);
/* Whether `a` would go before `b` if both were ready now, whatever their queues. */
bool pending_precedes(const struct core *core, const struct pod_info *a, const resources_t *of_a,
                      const struct pod_info *b, const resources_t *of_b);
/* For qsort, over pointers to pods: by queue, and then by the order within it. */
int pending_compare(const void *left, const void *right);
int pending_compare_age(const struct pod_info *a, const struct pod_info *b);
/* The largest share of a resource's guarantee or, where there is none, of the cluster. */
double dominant_share(const struct core *core, const resources_t *usage,
                      const resources_t *guaranteed);
