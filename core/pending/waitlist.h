/* core/pending/waitlist.h: wakes only the blocked classes that freed room or quota can help.
 *
 * A waitlist has the classes of one line that lack the same thing: room on one set of nodes, or
 * one resource of one account. It keeps them in the line's order, in a tree in which each subtree
 * knows the least that any of its classes asks for. If that does not fit, none of them does. So
 * the first class that fits is found in about O(log n), however much the pods differ.
 *
 * Freed room is offered to each waitlist, which makes only that class ready, though it stays
 * blocked. It is woken when its turn comes, if it still fits. Then the waitlist finds the next. So
 * the order is the same as if all had been tried. */
#pragma once

#include "core/pending/equivalence_class.h"

/* Further resources of a request do not prune. */
enum { WAITLIST_COLUMNS = 5 };

/* A freed node, with no more room than this. */
struct opening {
    const struct node *node;
    int64_t room[WAITLIST_COLUMNS];
};

struct openings {
    atom_t columns[WAITLIST_COLUMNS];
    VEC(struct opening) found;
    const struct node *unseen; /* The rest of the freed nodes. */
    uint64_t changes;          /* To the nodes, when these were found. */
};

struct waitlists {
    struct map by_key;
    struct list for_nodes;
    struct list due;     /* They have an offer, and no class of theirs is ready for it. */
    uint64_t offered_at; /* The nodes' `freed_clock` at the last offer. */
    size_t held;         /* Classes that an advance reservation has turned away since then. */
    size_t outrun;       /* Those whose turn came when the room had gone. */
    struct openings openings;
    resources_t most; /* No freed node has more room. */
    uint64_t most_at; /* The core's count of placements when that was found. */
};

/* The choice has been refused, and waits for its account or for a node. */
void waitlist_join(struct core *core, struct choice *choice);
/* It does nothing to a choice that is not waiting. */
void waitlist_leave(struct choice *choice);
/* Call it before the choice is freed. */
void waitlist_forget(struct core *core, struct choice *choice);
bool waitlist_has(const struct equivalence_class *eclass);

/* These begin an offer of the freed nodes, and of a relieved account. O(waitlists). */
void waitlists_offer_nodes(struct core *core);
void waitlists_offer_quota(struct core *core, struct account *account);
/* The class's first pod has had its turn, or has gone. */
void waitlists_note_turn(struct core *core, const struct equivalence_class *eclass);
/* Call it before asking who is next. */
void waitlists_wake(struct core *core);
/* The next class is blocked. This wakes it or, returning false, takes it out of the order. */
bool waitlist_take_turn(struct core *core, struct equivalence_class *eclass);
/* Call it when nobody is ready. The freed nodes that have been offered are then forgotten. */
void waitlists_end_offer(struct core *core);
void waitlists_clear(struct waitlists *waitlists);

/* An offer does not tell every class that an advance reservation is now in its way. This does so
 * for one that somebody asks about. */
void waitlist_find_holders(struct core *core, struct equivalence_class *eclass);
