/* core/nodes/topology_counts.h: how many pods of each selector group are in each topology domain.
 * The counts follow pods as they come and go, so affinity and spread cost one lookup per node. */
#pragma once

#include "base/bitmap.h"
#include "core/nodes/node.h"
#include "core/nodes/selector_group.h"

/* The nodes that a topology spread constraint counts. */
struct spread_scope {
    struct shared shared;
    struct node_rules *rules; /* NULL if it honours neither affinity nor taints. */
    bool honor_affinity, honor_taints;
    atom_t topology_key;
    atoms_t required_keys;
    struct bitmap nodes;
    struct counts domains;
};

enum count_kind {
    COUNT_MEMBERS,       /* The group's pods. */
    COUNT_SPREAD,        /* Those of them that are in a scope, and are not terminating. */
    COUNT_ANTI_AFFINITY, /* The pods whose anti-affinity selects the group. */
    COUNT_PREFERENCES,   /* The weights of the pods' preferences that select the group. */
};

struct domain_counts {
    struct shared shared;
    enum count_kind kind;
    struct selector_group *group;
    atom_t topology_key;
    struct spread_scope *scope;
    struct counts by_domain;
    struct counts reserved; /* How many of the members in each domain are only reservations. */
    VEC(struct shape *) dependents; /* The shapes that one more pod here could help. */
    struct list_link grown;
};

struct topology_counts {
    struct selector_groups groups;
    struct map domain_counts, scopes;
    struct list grown; /* The domain counts that have dependents, and have counted one more pod. */
};

void topology_enrol(struct topology_counts *topology, struct footprint *pod);
void topology_withdraw(struct topology_counts *topology, struct footprint *pod);
/* Counts or, with -1, uncounts a pod on its node. Uncount it before the node's spec changes. */
void topology_count(const struct footprint *pod, int sign);
/* The pod has come to its node for real, which may help those that have affinity for it. */
void topology_note_growth(struct topology_counts *topology, const struct footprint *pod);
/* Counts or uncounts the node itself. */
void topology_count_node(struct topology_counts *topology, const struct node *node, int sign);
void topology_clear(struct topology_counts *topology);

/* Returns a reference to the counts that `rule` is checked against. */
struct domain_counts *domain_counts_for(struct nodes *nodes,
                                        const struct requirements *requirements,
                                        const struct pod_rule *rule);
void domain_counts_drop(struct topology_counts *topology, struct domain_counts *counts);

static inline int64_t domain_count_at(const struct domain_counts *counts, const struct node *node)
{
    atom_t domain =
        counts->by_domain.size ? labels_get(&node->spec.labels, counts->topology_key) : NULL;
    return domain ? counts_get(&counts->by_domain, domain) : 0;
}

/* The count in the emptiest domain of a spread's scope. */
static inline int64_t domain_count_least(struct domain_counts *counts)
{
    return counts_least(&counts->by_domain, counts->scope->domains.size);
}
