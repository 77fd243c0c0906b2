/* core/pending/unit_waitlist.h: the blocked gangs and jobs that ask for more of a resource than any
 * plan could get them, so that a review need not look at each.
 *
 * A waitlist has those that share their bounds (core/quota/quota_bounds.h) and lack the same
 * resource of the same account, the smallest first. If that one is still out of reach, all are. A
 * class is in one waitlist for each combination of its flavors, and leaves all of them at once. */
#pragma once

#include "core/pending/equivalence_class.h"
#include "core/quota/quota_bounds.h"

struct unit_waitlist {
    struct shared shared; /* One reference for each wait. */
    struct list_link link;
    struct account *account;
    atom_t resource;
    struct ordered waits;
};

struct unit_wait {
    struct ordered_link link;
    struct unit_waitlist *waitlist;
    struct equivalence_class *eclass;
    struct unit_wait *next; /* Of the same class. */
    amount_t wanted;
};

/* The class must be blocked, and is taken out of the core's `blocked_units`. O(log n). */
void unit_waitlist_join(struct core *core, struct equivalence_class *eclass,
                        const struct quota_bounds *bounds, const struct quota_bound *limit,
                        amount_t wanted);
/* If the class is in waitlists, this puts it back among the `blocked_units`. */
void unit_waitlists_leave(struct core *core, struct equivalence_class *eclass);

static inline struct unit_wait *unit_waitlist_first(const struct unit_waitlist *waitlist)
{
    return ORDERED_FIRST(&waitlist->waits, struct unit_wait, link);
}
