/* core/plan/victims.h: taking victims in a trial.
 *
 * There is one loop, victims_find. Its callers differ in whom they list as candidates and in when
 * they have enough. Whether a candidate may be taken is decided by victims_take alone. */
#pragma once

#include "core/plan/plan.h"

struct candidate {
    struct footprint *footprint;
    double use; /* How much of what is short it would free. */
    bool breaks_gang, breaks_budget;
    bool takes_others; /* Its gang, of two or more, would go with it. */
    int tier;          /* These two are for a cohort. */
    double share;
};

typedef VEC(struct candidate) candidates_t;

struct victim_search {
    struct plan *plan;
    const candidates_t *candidates;
    /* If set, it picks each candidate, or NULL at the end. If not, they are tried in order. */
    const struct candidate *(*next)(struct victim_search *search);
    /* If set, only the candidates that it accepts are tried. */
    bool (*may_help)(const struct victim_search *search, const struct candidate *candidate);
    /* If set and true, the victims that were just taken are put back. */
    bool (*overshoots)(const struct victim_search *search);
    /* Asked after each victim. If it is not set, all who can be taken are, and that is enough. */
    bool (*enough)(struct victim_search *search);
    bool spares; /* Once there is enough, the needless victims are put back. */
    void *context;
    const struct footprint *spared; /* The victim that `enough` is asked to do without. */
};

/* Takes candidates until there is enough. If there never is, it leaves all as it was. */
bool victims_find(struct victim_search *search);
/* Puts back each batch, from the victim at `first` on, without which there is still enough. */
void victims_spare(struct victim_search *search, size_t first);
/* Takes the footprint, with all that must go with it, or says what protects it. */
enum protection victims_take(struct plan *plan, struct footprint *footprint);
/* Takes victims that an earlier trial of the plan was allowed to take. */
void victims_take_again(struct plan *plan, const victims_t *victims);
/* For a plan whose members are placed. Whether its victims leave room for one more of them. */
bool victims_free_too_much(const struct plan *plan);
/* Whether taking it would leave its gang short, so that the whole gang must go. */
bool victim_breaks_gang(const struct footprint *footprint);
/* A critical pod takes one of a gang's reservations alone, and the gang then seeks another. A job
 * that has no pod on a node yet loses nothing if it waits again, and so must not start in part. */
bool victim_goes_alone(const struct plan *plan, const struct footprint *victim);
/* How long it gets to stop. It is cut short for a queue that may be taking back its guarantee. */
int64_t victim_grace_ms(const struct plan *plan, const struct victim *victim);
/* Until when its queue's min_run_time protects it, or 0. A gang's counts from the gang's start. */
int64_t victim_spared_until_ms(const struct core *core, const struct footprint *victim);
/* Whether it is stopping so slowly that the plan would rather reclaim its quota than wait. */
bool victim_lingers(const struct plan *plan, const struct footprint *footprint);

/* Adds the footprint if it could be a victim at all, and returns the candidate or NULL. */
struct candidate *candidates_offer(candidates_t *candidates, struct plan *plan,
                                   struct footprint *footprint, const resources_t *short_of);
/* Offers all that is placed in the subtree. */
void candidates_gather(candidates_t *candidates, struct plan *plan, const struct queue *subtree,
                       const resources_t *short_of);
/* Under every policy, reservations and stopping pods are taken first, and budgets broken last. */
int candidates_compare_harm(const struct candidate *a, const struct candidate *b);
/* Those to take first come first. */
void candidates_sort(candidates_t *candidates);

/* Whether the trial could move or evict anybody for room on a node. */
static inline bool plan_may_clear_nodes(const struct plan *plan)
{
    return plan->aim == AIM_MOVE || (plan->aim == AIM_PREEMPT && !plan->only_victims &&
                                     preemption_may_clear_nodes(plan->core, &plan->rules));
}

/* core/plan/quota_victims.c */

/* Takes victims until quota admits the whole plan. */
bool victims_for_quota(struct plan *plan);
/* For a plan whose members are not charged. */
bool victims_free_enough_quota(struct victim_search *search);
/* For one whose members are. Sparing some victims may have made it unfair to take the rest. */
bool victims_are_fair(const struct plan *plan);

/* core/plan/node_victims.c */

/* Takes the cheapest victims that clear a node for the member. `*kept` starts as NULL, and carries
 * the search from one member to the next. */
struct node *victims_for_node(struct plan *plan, const struct member *member,
                              struct node_search **kept);
void node_search_free(struct node_search **search);
