/* core/pending/outdated.h: which classes the next review and the next report must look at.
 *
 * A blocked class is left alone until it changes, or the usage does that its quota depends on.
 * That is the usage of its subtree: the highest queue above it that has a limit or a guarantee,
 * with all below. Classes in different subtrees share no quota, so each is measured alone. */
#pragma once

#include "core/pending/equivalence_class.h"

struct subtree {
    struct queue *top;
    size_t eclass_count;
    struct map guaranteed_by_queue; /* The leaves in it that a guarantee gives rights. */
    struct list guaranteed;
    struct list measured; /* The classes that take headroom; see core/cycle/demand.h. */
    struct list_link unreviewed, unmeasured;
    struct timer timer; /* Set for when time alone changes the measure. */
};

/* What decides for every class whether it could have a victim. */
struct victim_floor {
    int64_t pod, reservation, nominee; /* The lowest priorities. */
    bool has_recovery_queue;
};

struct outdated {
    struct list unreviewed, unreviewed_subtrees;
    struct list guaranteed;    /* The leaves that a guarantee gives rights, in all subtrees. */
    struct victim_floor floor; /* These two are as of the last review. */
    bool had_leaving;
    struct list untold, unmeasured_subtrees;
    struct list watched;    /* Their reasons can change with anything, so each report tells them. */
    struct list demanding;  /* The units' classes that want more nodes. */
    uint64_t nodes_version; /* At the last report. */
};

/* Call these when the class has been made, and before it is freed. */
void outdated_add_class(struct core *core, struct equivalence_class *eclass, bool is_for_unit);
void outdated_remove_class(struct core *core, struct equivalence_class *eclass);
/* Its reason may have changed, or whether it is worth a plan. */
void outdated_note_class(struct core *core, struct equivalence_class *eclass);
/* The headroom that its pods take may have changed. This alone asks for no report. */
void outdated_note_headroom(struct core *core, const struct equivalence_class *eclass);
/* Both of those. */
void outdated_note_pods(struct core *core, struct equivalence_class *eclass);
/* It has been tried in vain. */
void outdated_note_blocked(struct core *core, struct equivalence_class *eclass);
/* The usage or the share of the queue has changed. O(depth). */
void outdated_note_usage(struct core *core, const struct queue *queue);
void outdated_note_all(struct core *core);

/* Whether some class of its queue may be within a guarantee. If not, the nodes of the advance
 * reservations are offered again once that changes. */
bool outdated_may_be_guaranteed(const struct equivalence_class *eclass);

/* Brings `unreviewed` up to date. The review takes out the classes that it is done with. */
void outdated_find_unreviewed(struct core *core);
/* The same for `untold` and `unmeasured_subtrees`, before a report. */
void outdated_find_untold(struct core *core);
/* Makes the next report after that time measure the subtree. NEVER is allowed. */
void outdated_measure_at(struct core *core, struct subtree *subtree, int64_t at_ms);
