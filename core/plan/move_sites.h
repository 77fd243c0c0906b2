/* core/plan/move_sites.h: the nodes that moves might clear for a member of a plan.
 *
 * To judge whether a pod may move takes far longer than to read its request. So each node first
 * gets bounds from the requests alone, and its pods are judged only if it could be the best. */
#pragma once

#include "core/plan/plan.h"

struct movable {
    struct footprint *pod;
    double size;
};

struct site {
    struct node *node;
    int64_t preference;
    size_t least_pods; /* No fewer moves can clear it, nor any that are smaller in sum. */
    double least_size;
    bool is_judged; /* The rest is set once it is. */
    resources_t short_of;
    VEC(struct movable) movable; /* Largest first. */
};

/* What is the same for all pods with the same requirements. */
struct pod_kind {
    double size;
    bool has_destination;
};

struct sites {
    struct plan *plan;
    const struct member *member;
    struct bitmap destinations;
    VEC(struct site) all; /* By name. */
    VEC(struct pod_kind) kinds;
    struct counts kind_numbers;             /* From 1, by requirements. */
    const struct requirements *unplaceable; /* Of the last pod that had no destination, or NULL. */
    /* The part of the member's request that a node lacked, if nothing else ruled that node out. */
    resources_t lacked;
};

/* O(pods), at a glance each. */
void sites_find(struct sites *sites, struct plan *plan, const struct member *member);
/* Lists the pods that may move off the site, unless that is done. */
void site_judge(struct sites *sites, struct site *site);
void sites_clear(struct sites *sites);
