/* core/nodes/topology_counts.h: how many pods of each group are in each topology domain, kept up as
 * pods come and go, so that affinity and spread cost a lookup per node. */
#pragma once

#include "base/bitmap.h"
#include "core/nodes/node.h"
#include "core/nodes/selector_group.h"

/* The nodes that a spread counts. */
struct scope {
    struct shared shared;
    struct node_rules *rules; /* NULL if it honours neither affinity nor taints. */
    bool honor_affinity, honor_taints;
    atom_t topology_key;
    atoms_t required_keys;
    struct bitmap nodes;
    struct counts domains;
};

enum tally_kind {
    TALLY_MEMBERS, /* The group's pods. */
    TALLY_SPREAD,  /* Those within a scope that are not terminating. */
    TALLY_REPEL,   /* Pods whose anti-affinity is about the group. */
    TALLY_ATTRACT, /* The weights of pods' preferences about the group. */
};

struct tally {
    struct shared shared;
    enum tally_kind kind;
    struct group *group;
    atom_t topology_key;
    struct scope *scope;
    struct counts counts;           /* By the key's value. */
    VEC(struct shape *) dependents; /* Those that one more pod here could help. */
    struct list_link grown;
};

struct census {
    struct groups groups;
    struct map tallies, scopes;
    struct list grown; /* Tallies with dependents that counted one more. */
};

/* Waiting asks that another pod's anti-affinity now reaches are appended to `unfiled`. */
void census_enrol(struct census *census, struct ask *ask, struct list *unfiled);
void census_withdraw(struct census *census, struct ask *ask);
/* Counts or, with -1, uncounts an ask on its node. Uncount before the node's spec changes. */
void census_count(const struct ask *ask, int sign);
/* The ask has come to stay, which may help those that look for its like. */
void census_note_growth(struct census *census, const struct ask *ask);
/* Counts or uncounts the node itself. */
void census_count_node(struct census *census, const struct node *node, int sign);
void census_clear(struct census *census);

/* What `rule` is checked against. */
struct tally *tally_for(struct census *census, const struct fleet *fleet, const struct needs *needs,
                        const struct pod_rule *rule);
void tally_drop(struct census *census, struct tally *tally);

static inline int64_t tally_at(const struct tally *tally, const struct node *node)
{
    atom_t domain = tally->counts.size ? labels_get(&node->spec.labels, tally->topology_key) : NULL;
    return domain ? counts_get(&tally->counts, domain) : 0;
}
