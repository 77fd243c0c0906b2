/* core/quota/holdings.h: what a queue's subtree holds, summed by who could take it away.
 *
 * What a queue's own applications hold is kept up as it changes. The sums for a subtree are made
 * only when somebody asks, and again only after a change in it. They ignore trials, so nobody may
 * ask during one. */
#pragma once

#include "base/k8s/resources.h"

struct footprint;
struct queue;

struct priority_holding {
    int32_t priority;
    resources_t charge;
};

/* Like pods that won their place by the same plan. */
struct won_holding {
    int32_t priority;
    int32_t count;
    int64_t won_ms;
    const resources_t *charge; /* Of each. */
};

/* What one application of a queue that borrows has of a resource; see core/cycle/loans.h. */
struct loan {
    amount_t amount;
    double final_share;      /* Its queue's share is at most this, once some of it has gone. */
    int64_t turn_ms, won_ms; /* These are 0 unless it goes as a whole. */
};

struct borrower_loans {
    const struct queue *queue;
    double share, other_share; /* The second is by the other resources. */
    amount_t borrowed;
    size_t first, end;
};

/* Those of a cohort's children. */
struct loans {
    atom_t resource;
    uint64_t generation;
    bool is_nested, has_other_flavors;
    VEC(struct borrower_loans) borrowers; /* The highest share comes first. */
    VEC(struct loan) all;
};

struct holding_sums {
    resources_t leaving;
    resources_t critical;                     /* Of those that stay. */
    VEC(struct priority_holding) by_priority; /* The rest of them. */
};

struct holdings {
    uint64_t changes, counted, won_counted;
    struct holding_sums own, subtree;
    VEC(struct won_holding) won; /* Only of the queue's own applications. */
    double top_share;            /* The highest cohort_share among its children. */
    VEC(struct loans) loans;     /* For the resources that have been asked about. */
};

/* Something has come to the queue, has left it, or has begun to stop. O(depth). */
void holdings_note_change(struct queue *queue);
/* Counts or, with -1, uncounts a footprint that is placed. That is a change too. */
void holdings_charge(const struct footprint *footprint, int sign);
/* O(1) if nothing has changed, and else O(the children of the queues that have). */
const struct holdings *holdings_of(struct queue *queue);
/* What stays, is not critical, has a priority below this, and is not known to have won its place
 * since `cascade_ms`, which may be 0. If it is not, this is O(the queue's own pods) after a change.
 */
amount_t holdings_below(struct queue *queue, int64_t priority, int64_t cascade_ms, atom_t resource);
void holdings_clear(struct holdings *holdings);
