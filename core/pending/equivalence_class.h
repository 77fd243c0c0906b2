/* core/pending/equivalence_class.h: waiting pods that the scheduler need not tell apart.
 *
 * The pods of a class have the same shape, accounts and priority, so if the first cannot start,
 * none can. The whole class is then blocked on the shape or account that refused it, until that
 * changes. Any other class is ready, and core/pending/order.h says which goes next. */
#pragma once

#include "base/timers.h"
#include "core/pending/choices.h"

struct equivalence_class {
    struct shared shared; /* One reference for each pod. */
    struct list_link link;
    struct queue *queue;
    struct account_chain *chain;
    struct shape *shape;
    struct app *app; /* Set if no other app's pods can join. */
    struct ordered pods;
    struct pod_info *head; /* The next to be tried; NULL unless the class is ready. */
    struct ordered_link ready;
    choices_t choices;
    resources_t job_charge; /* Of one of its jobs, in the first flavors that suit that. */

    /* For core/cycle/backfill.h. Outside a forecast, the pods are the first of each set. */
    struct ordered by_span; /* The pods that have a time limit. */
    struct pod_info *front, *shortest;
    struct ordered_link in_line;
    uint64_t held_by;          /* The advance reservations that have turned it away. */
    uint64_t held_untold;      /* Those of them that its pods' message leaves out. */
    struct list_link held;     /* Linked while there are any. */
    int64_t reserves_after_ms; /* These two are set if its last search for one failed. */
    uint64_t failed_generation;

    bool blocked;
    struct wait_entry entry;      /* If it is blocked as a whole, and not choice by choice. */
    struct unit_wait *unit_waits; /* Instead, if it is in core/pending/unit_waitlist.h. */
    struct timer backoff;
    enum reason_code reason;      /* What stopped it when it was last tried. */
    struct refusal refusal;       /* The limit in the way of `first_refused`. */
    uint64_t searched_generation; /* These two say when moves were last sought for it. */
    int64_t searched_ms;

    /* For core/pending/outdated.h. */
    struct subtree *subtree; /* NULL if no quota concerns it. */
    struct list_link in_subtree, measured, unreviewed, untold, demanding;
    bool is_limited; /* By quota or by flavors, so a measure of headroom looks at each pod. */
    bool lacked_only_a_node;

    /* For core/cycle/headroom.c. */
    struct pod_info *first_refused;  /* From this pod on, quota is in the way; or NULL. */
    int64_t hidden_ms;               /* Since when other classes have taken its headroom. */
    const struct account *hidden_in; /* Where they have. */
    bool is_exposed;
    bool would_evict; /* Evictions would free quota for `evicting_choice`, but it has no node. */
    uint32_t evicting_choice;
};

#define EACH_ECLASS(item, core) LIST_EACH (item, &(core)->eclasses, struct equivalence_class, link)
#define NEXT_IN_ECLASS(pod) ORDERED_NEXT(pod, struct pod_info, in_eclass)

static inline struct pod_info *eclass_first(const struct equivalence_class *eclass)
{
    return ORDERED_FIRST(&eclass->pods, struct pod_info, in_eclass);
}

/* A pod's entry in its class's `by_span`. */
struct span {
    struct ordered_link link;
    struct pod_info *pod;
    int64_t ms; /* How long the pod would keep its room. */
};

/* The pod with the next longer time limit than `after`, or the shortest if that is NULL. */
static inline struct pod_info *eclass_next_shortest(const struct equivalence_class *eclass,
                                                    const struct pod_info *after)
{
    const struct span *span = after ? ORDERED_NEXT(after->span, struct span, link)
                                    : ORDERED_FIRST(&eclass->by_span, struct span, link);
    return span ? span->pod : NULL;
}

/* The unit whose last plan speaks for the class, or NULL. Several jobs may be in one class. */
static inline struct scheduling_unit *eclass_unit(const struct equivalence_class *eclass)
{
    return eclass_first(eclass)->unit;
}

/* What all of that unit would be charged. It is empty for a gang that has yet to be planned. */
const resources_t *eclass_unit_charge(const struct equivalence_class *eclass);

/* Puts a waiting pod in its class, and takes it out of any other. */
void eclass_add(struct core *core, struct pod_info *pod);
/* It does nothing to a pod that is in no class. */
void eclass_remove(struct core *core, struct pod_info *pod);
/* With no list, each choice waits on the account or shape that refused it. */
void eclass_block(struct core *core, struct equivalence_class *eclass, struct list *blocked);
void eclass_unblock(struct core *core, struct equivalence_class *eclass);
void eclass_unblock_all(struct core *core, struct list *blocked);
/* Unblocks the class now or, if its gang is backing off, once that is over. */
void eclass_retry(struct core *core, struct equivalence_class *eclass);
/* Whether the app's pods change classes when it starts to run. */
bool eclass_depends_on_running(const struct app *app);
