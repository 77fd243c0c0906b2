/* core/quota/flavor.h: the ways in which a queue can give an ask what it needs.
 *
 * A flavor is a kind of node with quota of its own, kept under names such as cpu@spot. With one
 * flavor from each resource group, an ask's needs become a *variant*: the flavors' node rules are
 * added, and it is charged under their names too. An ask *wears* a variant while it is on a node or
 * in a trial, so the filters, holds and accounts know nothing of flavors. */
#pragma once

#include "core/quota/queue.h"

struct flavors {
    VEC(struct flavor) all;
    struct map by_name;
    VEC(atoms_t) topologies;
    struct requirements_table assignments;
};

typedef VEC(struct requirements *) assignments_t;

void flavors_set(struct flavors *flavors, const struct core_policy *policy);
void flavors_clear(struct flavors *flavors);

/* The queue's group that covers the resource, or NULL. */
const struct resource_group *flavor_group_of(const struct queue *queue, atom_t resource);

/* A reference to `base` in the chosen flavors, by resource. With an anchor, a required topology
 * keeps it to that node's domain. */
struct requirements *assignment_new(struct flavors *flavors, struct requirements *base,
                                    const labels_t *chosen, const struct node *anchor,
                                    bool waits_for_preferred);
/* A reference to what a pod that is on a node wears: the recorded flavors, and for other resources
 * the first that the node belongs to. `node` and `recorded` may be NULL. */
struct requirements *assignment_on_node(struct flavors *flavors, const struct queue *queue,
                                        struct requirements *requirements, const labels_t *recorded,
                                        const struct node *node);
/* The topology that its request is about, widest level first; NULL if it is that level alone. */
const atoms_t *assignment_levels(const struct flavors *flavors,
                                 const struct requirements *assignment);
/* Appends "flavor spot" or "flavors spot and a100". */
void assignment_describe(const struct requirements *assignment, struct buffer *out);

static inline bool topology_request_equal(const struct topology_request *a,
                                          const struct topology_request *b)
{
    return a->mode == b->mode && a->level == b->level;
}

/* core/pending/flavor_assignment.c */

/* Adds what a waiting ask may wear, best first: its own needs if nothing varies. If there is
 * nothing, it says why. `why_none` may be NULL. */
void assignments_find(struct flavors *flavors, const struct pod_info *pod,
                      assignments_t *assignments, struct buffer *why_none);
void assignments_clear(assignments_t *assignments);
/* Whether they depend on where the rest of its gang is. */
bool assignments_follow_gang(const struct pod_info *pod);
/* A pod keeps the tolerations that its flavors gave it, but its replacement will not have them.
 * Whether `to` or the node has a taint that those of `from` tolerate, and those of `to` do not. */
bool assignment_leans_on(const struct flavors *flavors, const struct requirements *to,
                         const struct requirements *from, const struct node *node);
