/* core/plan/plan.h: the planner, for whatever takes more than placing one pod on free room.
 *
 * A plan says: remove these victims, move those pods, and put these members on those nodes. It is
 * tried through the undo log and then undone, and is committed only if it worked as a whole. */
#pragma once

#include "core/plan/place.h"
#include "core/plan/preemption_rules.h"

/* Whose room a plan may count on. */
enum aim {
    AIM_START,   /* Only free room. */
    AIM_FORESEE, /* The same, in a trial that looks ahead. No reason is recorded. */
    AIM_AWAIT,   /* Also that of pods that are stopping. */
    AIM_MOVE,    /* Also that of pods that have somewhere else to go. */
    AIM_PREEMPT, /* That of stopping pods, and of victims. */
};

/* One of the pods that a plan places. */
struct member {
    struct footprint *pod;    /* A waiting pod, or the template of an absent one. */
    struct footprint *placed; /* What the trial has put on the node for it, or NULL. */
    struct shape *shape;
    struct node *node;
    struct node *hint; /* Where it should go if it can. */
    struct node *had;  /* Where an absent member's room was before a restart; or NULL. */
    struct allocations *allocations; /* The devices that the last trial found for it, or NULL. */
    int32_t rank;                    /* In a pod set that asks for a topology; else NO_RANK. */
    size_t set;
    size_t index;    /* Its place in the plan as that was drawn up. */
    size_t turn;     /* Of its set, in the order that is being tried. */
    size_t sequence; /* How many others had found a node before it. */
};

/* Members that are alike, and so get the same flavors. They are neighbours in the plan. */
struct member_set {
    const struct footprint *first;
    int64_t count;
    choices_t choices;
    struct requirements *assignment;
    size_t rank; /* From 0, the hardest to place. */
    /* While topology domains are sought; see core/plan/topology.h. */
    const struct topology_request *topology; /* NULL if it asks for none. */
    const struct domain_search *search;
    const struct bitmap *within; /* The domain that is being tried; or NULL. */
    bool is_deferred;            /* Other sets are placed first. */
    bool spares_nodes;           /* It takes no victims for room on nodes. */
};

struct victim {
    struct footprint *footprint;
    enum eviction_rule rule;
    size_t batch; /* The victims of one batch, such as a gang, go together or not at all. */
    bool breaks_budget, takes_others;
    double share; /* Of its side of the cohort, just before fair sharing took its batch. */
};

typedef VEC(struct victim) victims_t;

/* A pod that would move, and where to. */
struct relocation {
    struct pod_info *pod;
    enum move_kind kind;
    struct requirements *assignment;
    struct node *node;
    bool has_budget; /* Its disruption budget lets it stop before its replacement is Ready. */
    bool surges;
    enum stay_reason no_surge; /* Why a pod that is serving does not, if that is known. */
};

/* A combination is the number of one way to give each member set one of its choices. */
typedef VEC(size_t) combinations_t;

struct plan {
    struct core *core;
    enum aim aim;
    struct scheduling_unit *unit; /* NULL for a pod that has none yet. */
    struct pod_info *leader;      /* NULL if no pod waits for this plan. */
    enum eviction_rule rule;      /* For its victims, if it has no leader. */
    VEC(struct member) members;
    VEC(struct member_set) sets;
    VEC(struct pod_template *) pod_templates;
    bool ignores_advances;
    bool skips_sites; /* Nobody reads `stays`, so a search for moves skips what cannot win. */
    bool keeps_quota; /* It only gives a job back the quota that it had. */
    size_t size;      /* Of the gang. Past GANG_SIZE_MAX, not every member is listed. */
    size_t combinations, combination;
    resources_t request; /* Of all the members, in that combination. */

    /* The last trial. */
    struct preemption_rules rules;
    victims_t victims;
    const victims_t *only_victims; /* If set, it takes all of these first, and no others. */
    bool frees_too_much;           /* Its victims' nodes would have room for a further member. */
    VEC(struct relocation) moves;
    size_t placed, batches;
    struct refusal refusal;        /* If quota stopped it. */
    resources_t contested;         /* The quota that it lacks in a cohort. */
    int height;                    /* As cohort_height gives it, with its victims gone. */
    enum stay_reason landing_stay; /* If the last landing failed only for want of a surge. */
    uint64_t work_limit;           /* By the count in struct nodes. */
    size_t cursor;                 /* Among the nodes by name, once that limit is passed. */
    const struct node *nearby;     /* One node of the domain that is being tried; or NULL. */
    /* Whether a disruption budget has stopped a reclaim, and whether this try may override budgets,
     * since the reclaim has waited long enough and no other plan works. */
    bool met_budget, breaks_budgets;
    bool ignores_min_run_time; /* An explanation asks whom it could evict once that is over. */

    /* What all its trials have found. */
    struct {
        resources_t request;
        struct refusal refusal;
        combinations_t admitted; /* Those that lacked only nodes. */
        combinations_t evicting; /* Those that quota would admit after evictions. */
        resources_t unmovable;   /* The part of a member's request that moves could not free. */
        bool is_for_any_queue;   /* Nor could they for another queue's pod. */
    } failure;
    bool was_delayed;    /* A disruption budget was all that stopped its reclaim. */
    bool costs_too_much; /* Moves would have made room, but out of all proportion. */
    size_t absent_placed;
    size_t stays[STAY_REASON_COUNT]; /* How many pods in its way could not move, and why. */
    struct counts app_readiness;
    int64_t review_ms, retry_ms; /* When time may change the result; see enum core_timer. */
};

/* A plan with no members, for evictions or moves that no pod waits for. */
static inline struct plan plan_empty(struct core *core, enum aim aim)
{
    return (struct plan){core, aim, .combination = SIZE_MAX, .review_ms = NEVER, .retry_ms = NEVER};
}

/* core/plan/members.c */

/* Draws up a plan for the unit or, if that is NULL, for the leader alone. False if members are
 * missing whose size is not known. Clear the plan either way. */
bool plan_init(struct plan *plan, struct core *core, struct scheduling_unit *unit,
               struct pod_info *leader);
/* Like plan_init, for only the members that have gone. Those that are stopping still have their
 * quota, so a plan that counted their replacements too might find none. */
bool plan_init_for_lost(struct plan *plan, struct core *core, struct workload *gang);
/* Gives each member its flavors and shape. */
void plan_assign(struct plan *plan, size_t combination);
/* Whether the members get quota alone, since their job must pass admission checks first. */
bool plan_needs_no_nodes(const struct plan *plan);
/* Puts the members in the order of their `turn`. */
void plan_sort_members(struct plan *plan);
void plan_clear(struct plan *plan);

static inline bool member_begins_set(const struct plan *plan, const struct member *member)
{
    return member == plan->members.items || member[-1].set != member->set;
}

static inline struct member_set *member_set_of(const struct plan *plan, const struct member *member)
{
    return &plan->sets.items[member->set];
}

/* Whether it is to be placed now. */
static inline bool member_is_due(const struct plan *plan, const struct member *member)
{
    return !member->placed && !member_set_of(plan, member)->is_deferred;
}

static inline bool member_has_slices(const struct plan *plan, const struct member *member)
{
    const struct topology_request *request = member_set_of(plan, member)->topology;
    return request && request->slices.count;
}

static inline struct placing member_placing(const struct plan *plan, const struct member *member)
{
    return (struct placing){plan->core, member->pod, .within = member_set_of(plan, member)->within};
}

/* core/plan/plan.c */

/* Tries each combination for the first aim and then for the second, which may be the same, and
 * settles on the one that the queue likes best. It leaves the core as it was. On success `aim` is
 * set, each member has its node, and no victim is needless. */
bool plan_choose(struct plan *plan, enum aim first, enum aim second);
/* Past its budget a trial tries no more than it must. Its members take the next node that fits, and
 * no further one gets victims or moves. */
bool plan_has_budget(const struct plan *plan);
/* Removes, in a trial, what the plan need not make room around: its own reservations, the nominees
 * of lower priority and, unless it aims to start now, the pods that are stopping. */
void plan_set_aside(struct plan *plan);
/* Whether the room of a pod that is stopping will be free for the plan's leader. */
bool plan_may_count_on(struct plan *plan, const struct footprint *leaving);

struct plan_mark {
    size_t log, victims, moves, placed;
};

struct plan_mark plan_mark(const struct plan *plan);
/* As undo_to, and the plan also forgets the victims, moves and placements since the mark. */
void plan_undo_to(struct plan *plan, struct plan_mark mark);

/* core/plan/member_nodes.c */

/* Places every member on a node, or none. If it cannot start, its unit is told why not. */
bool members_find_nodes(struct plan *plan);
/* Places all that are due and have no slices, or none. If it cannot, it fills in `why`, which may
 * be NULL, and sets `reached` to how many of the plan had nodes when the first found none. */
bool members_place_due(struct plan *plan, struct why_not *why, size_t *reached);
struct node_search;
/* Places one, with victims or moves if the plan may. `search` is as for victims_for_node. */
bool member_place(struct plan *plan, struct member *member, struct node_search **search);
bool member_fits(const struct plan *plan, const struct member *member, const struct node *node);
/* The node on which the member has a reservation, or had one before a restart; else NULL. */
struct node *member_promised_node(const struct plan *plan, const struct member *member);

/* core/plan/commit.c */

/* Whether its members are placed just where its unit has reservations, in the same flavors. */
bool plan_takes_its_reservations(const struct plan *plan);
/* Carries out the plan that was last chosen. */
void plan_commit(struct plan *plan);
/* Evicts the plan's victims, and drops the reservations among them. */
void plan_evict(const struct plan *plan);
/* Acts on what the trials learnt about time, whether or not one of them worked. */
void plan_set_timers(const struct plan *plan);
