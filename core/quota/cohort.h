/* core/quota/cohort.h: queues that lend each other what they are guaranteed.
 *
 * A queue *borrows* what it is charged above its guarantee. Only the resources that the paying leaf
 * lists in its own guarantee count. In each function `leaf` pays `charge`, and `queue` is that leaf
 * or an ancestor. */
#pragma once

#include "core/quota/queue.h"

/* Whether the queue would stay within its guarantee. */
bool cohort_contains(const struct queue *queue, const struct queue *leaf,
                     const resources_t *charge);
/* How many levels above the leaf the charge is first contained; 0 if it borrows nothing. */
int cohort_height(const struct queue *leaf, const resources_t *charge);
/* Whether it now borrows any of these resources. */
bool cohort_borrows(const struct queue *queue, const resources_t *among);
/* The same for those that the leaf's guarantee lists. A charge also has resources that no quota
 * covers, of which every queue seems to borrow. */
bool cohort_borrows_from(const struct queue *queue, const struct queue *leaf,
                         const resources_t *among);
/* What it would borrow over what could be lent to it, in the dominant resource and by weight, with
 * the charge added or, with -1, taken away. `charge` may be NULL. */
double cohort_share(const struct queue *queue, const struct queue *leaf, const resources_t *charge,
                    int sign);
/* The part of the charge for which quota is lacking. */
void cohort_find_short(const struct app *app, const resources_t *charge, resources_t *short_of);
/* Whether lacking that gives the leaf any claim on what others use. */
bool cohort_may_contest(const struct queue *leaf, const resources_t *short_of, bool fair);
/* After the tree changed, and while nothing is charged to it. */
void cohorts_update(struct queue *root);
