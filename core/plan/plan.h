/* core/plan/plan.h: the one planner. A plan is tried on the live state: set these asks aside, place
 * those. It is then undone, and committed only if it worked whole. */
#pragma once

#include "core/pending/unit.h"
#include "core/plan/preemption_rules.h"
#include "core/quota/flavor.h"

enum aim {
    AIM_START,   /* With the room that there is. */
    AIM_AWAIT,   /* With the room of pods that are stopping, too. */
    AIM_MOVE,    /* And that of pods that have somewhere else to go. */
    AIM_PREEMPT, /* And that of victims. */
    AIM_COLLECT, /* As if other pods had finished. */
};

struct place {
    struct pod_info *pod;  /* A waiting member, or a role's model for a seat. */
    struct pod_info *body; /* What stands on the node during the trial. */
    struct shape *shape;
    struct node *node;
    struct node *hint; /* Where it should go if it can. */
    size_t set, index; /* The latter is its place in the plan as it was drawn up. */
    size_t turn;       /* Of its set, in the order that is being tried. */
    size_t stood;      /* After how many others it found its node. */
    bool is_seat;
};

/* The places that are alike, and so wear the same variant. */
struct member_set {
    struct requirements *base;
    atom_t pod_set;
    int64_t count;
    assignments_t assignments;
    struct requirements *worn;
    size_t rank; /* From 0, the hardest to place. */
    /* While a domain is sought for it, and while one is tried; see core/plan/domain.h. */
    const struct domain_search *search;
    const struct bitmap *within;
};

struct victim {
    struct pod_info *pod;
    enum eviction_rule rule;
    size_t batch; /* Victims of one unit go together or not at all. */
    bool breaks_budget, takes_others;
    double share; /* Of its side of the cohort, just before a unit was taken by fair sharing. */
};

/* A pod that would move; see core/plan/move.h. */
struct relocation {
    struct pod_info *pod;
    enum move_kind kind;
    bool draws;            /* On its disruption budget. */
    struct pod_info *body; /* What would stand at the destination. */
    struct node *node;
};

typedef VEC(size_t) outfits_t;

struct plan {
    struct core *core;
    struct scheduling_unit *unit; /* NULL for an ask that has none yet. */
    struct pod_info *leader;      /* NULL if only seats are sought. */
    enum aim aim;
    struct preemption_rules rules;
    resources_t request;
    VEC(struct place) places;
    VEC(struct victim) victims;
    pods_t set_aside; /* See plan_set_aside. */
    size_t batches;
    /* A budget that has run out of patience is broken only if no other plan works. */
    bool met_budget, breaks_budgets;
    bool lacks_only_nodes; /* In the last trial, if need be after victims for quota. */

    struct refusal refusal; /* If quota stopped it. */
    uint64_t work_limit;    /* Of the trial, by the core's count. */
    size_t cursor;          /* Among the nodes by name, once that is passed. */
    bool costs_too_much;    /* Moves would have made room, but out of all proportion. */
    size_t size, placed;
    size_t seats_tried;    /* In all its trials. */
    int height;            /* At which it borrows, once its victims are gone. */
    resources_t contested; /* The quota that it lacks in a cohort. */

    VEC(struct relocation) moves;
    struct counts app_states;
    struct counts obstacles; /* How many pods each guard has kept from moving. */

    /* core/plan/members.c */
    VEC(struct member_set) sets;
    VEC(struct pod_info *) pod_templates;
    size_t outfits, outfit;
    struct buffer why_none; /* If there is no outfit. */
    struct {
        resources_t request;
        struct refusal refusal;
        outfits_t admitted; /* The outfits that lacked only nodes. */
        outfits_t evicting; /* Those that it would admit after evictions. */
    } failure;              /* To start. */

    /* While one domain is tried; see core/plan/domain.h. */
    const struct node *nearby; /* One of its nodes; or NULL. */
    bool spares_nodes;         /* No victims are taken for room on nodes. */
};

/* core/plan/members.c */

/* False if members are missing whose size is not known. Clear it either way. */
bool plan_init(struct plan *plan, struct core *core, struct scheduling_unit *unit,
               struct pod_info *leader);
/* Tries each outfit for the first aim and then for the second, which may be the same, and settles
 * on the one that the queue likes best. It leaves the core as it was; on success `aim` is set, each
 * place has its node, and `victims` are minimal. */
bool plan_choose(struct plan *plan, enum aim first, enum aim second);
void plan_dress(struct plan *plan, size_t outfit);
void plan_clear(struct plan *plan);

/* core/plan/plan.c */

/* The same, for the outfit that is worn. */
bool plan_try(struct plan *plan, enum aim aim);
/* Past its budget a trial tries nothing more than it must: its members take the next node that
 * fits, and no further one gets victims or moves. */
bool plan_has_budget(const struct plan *plan);
/* The node on which room is held, or was before a restart; else NULL. */
struct node *plan_promised_node(const struct plan *plan, const struct place *place);
/* Whether the room of a pod that is stopping will be free for the plan's leader. */
bool plan_may_count_on(const struct plan *plan, const struct pod_info *leaving);
/* Lifts its own holds, the nominees that it outranks and, unless it aims to start, the pods that
 * are stopping; and the reverse. */
void plan_set_aside(struct plan *plan);
void plan_bring_back(struct plan *plan);

/* core/plan/member_nodes.c */

/* The nodes that the place must keep to; NULL for all. */
static inline const struct bitmap *plan_confines(const struct plan *plan, const struct place *place)
{
    return plan->sets.items[place->set].within;
}

/* The places of a set stand together. */
static inline bool place_begins_set(const struct plan *plan, const struct place *place)
{
    return place == plan->places.items || place[-1].set != place->set;
}

bool place_fits(const struct plan *plan, const struct place *place, const struct node *node);
/* Puts the places in order of their `turn`. */
void places_sort(struct plan *plan);
/* Stands every place on a node, or none. */
bool places_find_nodes(struct plan *plan);
void places_withdraw(struct plan *plan);

/* core/plan/commit.c */

/* Carries out the plan that was last chosen. */
void plan_commit(struct plan *plan);

/* core/plan/victims.c */
struct hunt;
/* Takes a unit if rights and budgets allow: the ask, or all that must go with it. */
bool victims_take(struct plan *plan, struct pod_info *pod);
/* Puts back those from `count` on. */
void victims_restore(struct plan *plan, size_t count);
/* Puts them all back, but keeps the list. */
void victims_put_back_for_now(struct plan *plan);
/* Puts back each unit from `count` on without which `works` still holds. */
void victims_reprieve(struct plan *plan, size_t count,
                      bool (*works)(struct plan *plan, const struct pod_info *returned,
                                    void *context),
                      void *context);
/* How long it gets to stop. */
int64_t victim_grace_ms(const struct core *core, const struct victim *victim);
/* Whether it is stopping, but so slowly that the plan may rather reclaim its quota than await it.
 */
bool victim_lingers(const struct plan *plan, const struct pod_info *pod);
/* Makes it real: evicts the plan's victims, and drops the holds among them. */
void victims_evict(const struct plan *plan);
/* Takes victims until quota admits the whole party. */
bool victims_for_quota(struct plan *plan);
/* Takes the cheapest victims that clear a node for the place. `*kept` starts as NULL and carries
 * the search from one place to the next. */
struct node *victims_for_node(struct plan *plan, const struct place *place, struct hunt **kept);
void hunt_free(struct hunt *hunt);

struct candidate {
    struct pod_info *pod;
    double use; /* How much of what is short it would free. */
    bool breaks_gang, breaks_budget;
    bool takes_others; /* Its gang, of two or more, would go with it. */
    int score;         /* In a cohort. */
};

typedef VEC(struct candidate) candidates_t;

/* Adds it if it could be a victim at all. */
void candidates_offer(candidates_t *candidates, const struct plan *plan, struct pod_info *pod,
                      const resources_t *short_of);
void candidates_gather(candidates_t *candidates, const struct plan *plan,
                       const struct queue *subtree, const resources_t *short_of);
/* Those to take first come first. */
void candidates_sort(candidates_t *candidates);
void candidates_clear(candidates_t *candidates);

/* core/plan/cohort_victims.c */

/* As victims_for_quota. */
bool victims_for_cohort(struct plan *plan);
/* For a party that is not yet charged. */
bool victims_free_enough_quota(const struct plan *plan);
/* With the party charged and all spared who can be: sparing some may have made the rest unfair. */
bool victims_are_fair(const struct plan *plan);
