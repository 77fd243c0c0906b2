/* core/nodes/topology_counts.h: how many pods of each group are in each topology domain, kept up as
 * pods come and go, so that affinity and spread cost a lookup per node. */
#pragma once

#include "base/bitmap.h"
#include "core/nodes/node.h"
#include "core/nodes/selector_group.h"

/* The nodes that a spread counts. */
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
    COUNT_SPREAD,        /* Those within a scope that are not terminating. */
    COUNT_ANTI_AFFINITY, /* Pods whose anti-affinity is about the group. */
    COUNT_PREFERENCES,   /* The weights of pods' preferences about the group. */
};

struct domain_counts {
    struct shared shared;
    enum count_kind kind;
    struct selector_group *group;
    atom_t topology_key;
    struct spread_scope *scope;
    struct counts by_domain;        /* By the key's value. */
    VEC(struct shape *) dependents; /* Those that one more pod here could help. */
    struct list_link grown;
};

struct topology_counts {
    struct selector_groups groups;
    struct map domain_counts, scopes;
    struct list grown; /* Tallies with dependents that counted one more. */
};

/* Waiting asks that another pod's anti-affinity now reaches are appended to `unfiled`. */
void topology_enrol(struct topology_counts *topology, struct pod_info *pod, struct list *unfiled);
void topology_withdraw(struct topology_counts *topology, struct pod_info *pod);
/* Counts or, with -1, uncounts an ask on its node. Uncount before the node's spec changes. */
void topology_count(const struct pod_info *pod, int sign);
/* The ask has come to stay, which may help those that look for its like. */
void topology_note_growth(struct topology_counts *topology, const struct pod_info *pod);
/* Counts or uncounts the node itself. */
void topology_count_node(struct topology_counts *topology, const struct node *node, int sign);
void topology_clear(struct topology_counts *topology);

/* What `rule` is checked against. */
struct domain_counts *domain_counts_for(struct topology_counts *topology, const struct nodes *nodes,
                                        const struct requirements *requirements,
                                        const struct pod_rule *rule);
void domain_counts_drop(struct topology_counts *topology, struct domain_counts *counts);

static inline int64_t domain_count_at(const struct domain_counts *counts, const struct node *node)
{
    atom_t domain =
        counts->by_domain.size ? labels_get(&node->spec.labels, counts->topology_key) : NULL;
    return domain ? counts_get(&counts->by_domain, domain) : 0;
}
