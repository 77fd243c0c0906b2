/* core/pending/advance.h: advance reservations, which keep quota and nodes for a pod, gang or job
 * from the time when running work will have ended.
 *
 * Unlike other reservations it is charged to nobody, so it changes no share and no usage. Each node
 * and account that it needs has a spare instead (core/model/spare.h), which follows all that comes
 * and goes there, but for what the reservation awaits. It binds the work that it outranks and that
 * would not end before it starts. Such work must fit in the spare.
 *
 * core/plan/advance_search.h finds one, and core/cycle/backfill.h says who gets one and when. */
#pragma once

#include "core/model/spare.h"
#include "core/pending/accelerator_guarantee.h"
#include "core/pending/equivalence_class.h"

/* Each has a bit of a word. The other half of the bits is for those that a forecast makes. */
enum { ADVANCES_MAX = 32 };

/* What it needs of one node, or of one account. */
struct stake {
    struct node *node;
    struct account *account;
    resources_t need;
    resources_t spare; /* Until it is installed. */
};

/* What a search has found. */
struct advance_terms {
    int64_t start_ms;   /* NEVER if it awaits work that has no limit. */
    int64_t expires_ms; /* It is planned afresh by then. */
    resources_t charge;
    VEC(struct stake) stakes;
    uint64_t beside; /* The earlier reservations whose needs its spares allow for. */
    /* Its holder will be within its queue's guarantee. In a cohort, with no known start, it is. */
    bool is_guaranteed;
    bool yields_in_own_queue; /* To work that is within the guarantee. */
    struct accelerator_guarantee accelerator;
    /* If its start is unknown, the account in which it lacks quota; or NULL. Its nodes then bind
     * only those who pay there too, or a full queue could idle the nodes of others. */
    const struct account *lacks;
};

struct advance {
    uint64_t bit, serial;
    struct pod_info *holder;
    struct advance_terms terms;
    int64_t made_ms;
    int64_t replan_ms;  /* No surprise has it planned afresh before then. */
    uint64_t surprises; /* Their count when it was planned. */
};

typedef VEC(struct advance *) advance_list_t;

struct advances {
    advance_list_t all; /* Oldest first. */
    uint64_t bits;      /* Those that are taken. */
    uint64_t made;      /* How many there have been. */
    /* Counts what no plan foresaw: pods that went before their limit, and changes to nodes. */
    uint64_t surprises;
    uint64_t placements; /* The core's count, when it last looked for those that are overdrawn. */
    int64_t latest_stop_ms; /* Of the pods that have gone since the last review. */
    bool has_seen_limits;   /* Some work has had a time limit. */
    struct list held;       /* The blocked classes that some have turned away. */
    struct list lines;      /* The account chains that have classes in their `line`. */

    /* During a forecast; see core/cycle/forecast.c. */
    bool are_foreseen;
    uint64_t changes; /* How often one has ended or got other terms. */
    uint64_t real_bits;
    advance_list_t set_aside; /* The real ones that have ended in it. */
    footprints_t started;     /* What runs in it, and is on no node's list. */
};

/* Sets of reservations. */
struct binding {
    uint64_t quota, nodes;
};

/* The reservations that a waiting pod must leave their room, if it is charged this and is gone by
 * `end_ms`. O(reservations). */
struct binding advances_binding(const struct core *core, const struct pod_info *pod,
                                const resources_t *charge, int64_t end_ms);
/* The same, of only some reservations. */
struct binding advances_binding_among(const struct core *core, const struct pod_info *pod,
                                      const resources_t *charge, int64_t end_ms, uint64_t among);
/* Those that bind the pod and all behind it in its line that have its priority, whatever their
 * size, unless they have a time limit or a reservation of their own. */
struct binding advances_binding_from(const struct core *core, const struct pod_info *pod,
                                     bool may_be_guaranteed);
/* These have turned the blocked class away. It forgets each as that ends. */
void advances_note_held(struct core *core, struct equivalence_class *eclass, uint64_t bits);
/* Whether none binds the pod: it is critical, or only takes back what it or its gang has had. */
bool advances_exempt(const struct pod_info *pod);
/* Those that start no sooner than `end_ms`. */
uint64_t advances_after(const struct core *core, int64_t end_ms);
/* Whether the charge keeps the app's queue within a guarantee. */
bool advance_is_guaranteed(const struct app *app, const resources_t *charge);
/* If not, `refusal` gets the account in the way, and `*refused_by` the reservation. */
bool advances_admit(const struct app *app, const resources_t *charge, uint64_t binding,
                    struct refusal *refusal, uint64_t *refused_by);
/* The oldest of these, or NULL. */
const struct advance *advances_first(const struct core *core, uint64_t bits);

/* Returns one that has no terms yet. There must be fewer than ADVANCES_MAX. */
struct advance *advance_new(struct core *core, struct pod_info *holder);
/* Takes over `terms`. Of all that is placed, only `awaited` is then taken to end in time. */
void advance_set_terms(struct core *core, struct advance *advance, struct advance_terms *terms,
                       const footprints_t *awaited);
/* Whether work that it does not bind has taken some of its room. */
bool advance_is_overdrawn(const struct advance *advance);
/* Whether it outranks the other, and they have a node or an account in common. */
bool advance_displaces(const struct core *core, const struct advance *advance,
                       const struct advance *other);
/* Wakes those whom it held back. NULL is allowed. */
void advance_end(struct core *core, struct advance *advance);
void advance_terms_clear(struct advance_terms *terms);
void advances_note_node(struct core *core, const struct node *node);
void advances_note_departure(struct core *core, const struct footprint *footprint);

/* In between, nobody is woken, and the real reservations are only set aside as they end. */
void advances_begin_forecast(struct core *core);
void advances_end_forecast(struct core *core);
/* Returns it or, for a real one in a forecast, one without terms that has taken its place. */
struct advance *advance_for_change(struct core *core, struct advance *real);

/* A line has the classes of one account chain that lack quota or nodes, in their queue's order.
 * This puts the class where its `front` belongs or, with false, takes it out. */
void line_update(struct core *core, struct equivalence_class *eclass, bool is_in_line);
