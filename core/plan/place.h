/* core/plan/place.h: the placement loop: flavor, then quota, then node. A lone pod, a gang's late
 * member and a pod that moves all go through place_pod. A plan takes the same two steps for several
 * pods at once, and may take victims after each. */
#pragma once

#include "core/nodes/score.h"
#include "core/pending/state.h"

struct placing {
    struct core *core;
    const struct footprint *pod;
    struct binding binding; /* The advance reservations that it must leave their room. */
    bool finds_binding;     /* The pod waits, and `binding` is to be set for each choice. */
    bool has_quota;         /* It takes no more than was reserved for it, so no limit stops it. */
    struct node *hint;      /* It goes there if it fits; or NULL. */
    const struct bitmap *within; /* NULL for all nodes. */
    bool tightly;                /* These two are as for score_tightest_node. */
    const struct shape *rival;
    /* If set, this takes the place of place_find_node, to narrow it or to turn down its answer. */
    struct node *(*find_node)(const struct placing *placing, const struct choice *choice);
    const void *context;

    struct requirements *assignment; /* These two are the result. The choice owns the first. */
    struct node *node;
};

/* The advance reservations that bind a waiting pod, if it starts now with this charge. */
struct binding place_binding(const struct core *core, const struct pod_info *pod,
                             const resources_t *charge);
/* Finds the first choice that has both quota and a node. Each that it tries gets its refusal. */
bool place_pod(struct placing *placing, choices_t *choices);
/* If not, `refusal` gets the limit in the way. */
bool place_has_quota(const struct placing *placing, const resources_t *charge,
                     struct refusal *refusal);
struct node *place_find_node(const struct placing *placing, struct shape *shape);
/* Whether the pod may go to this one node, which may be NULL. */
bool place_fits(const struct placing *placing, const struct shape *shape, const struct node *node);
/* For a pod that found no node, records what the filters say of each. That is O(nodes), so it
 * returns false at once if the record is still up to date. */
bool place_record_no_node(const struct placing *placing, const struct shape *shape,
                          struct why_not *why_not);
