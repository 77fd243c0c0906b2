/* core/nodes/selector_group.h: which asks each pod selector matches, kept up as either side comes
 * and goes.
 *
 * A group is the asks that pass a list of pod filters. Most selectors require one value of one
 * label, so asks and groups meet in a bucket for that label and neither is compared with all of the
 * other kind. A selector with no such label costs O(asks) once, and one match for each new ask.
 * Each namespace has a *ward* of its own for all this, so that its selectors cost the others
 * nothing; only those that reach further are in the ward of all asks. */
#pragma once

#include "core/model/pod_info.h"

struct namespace_index {
    struct list pods, unanchored;
    atoms_t bucket_keys; /* The labels by which its asks are in buckets. */
    atom_t namespace;
    struct map *table;
    size_t groups;
};

struct selector_group {
    struct shared shared;
    uint64_t id; /* Never reused. */
    VEC(struct pod_filter) filters;
    struct namespace_index *index;
    struct bucket *bucket; /* NULL if it has none. */
    struct list_link link;
    VEC(struct domain_counts *) domain_counts; /* For core/nodes/topology_counts.c. */
};

struct selector_groups {
    struct map by_key, buckets, namespaces, namespace_indexes;
    struct list pods;
    struct namespace_index all; /* It has no namespace, and its asks are those above. */
    size_t namespace_selectors;
    uint64_t last_id;
    struct buffer key;
};

/* Asks' `groups` are in order of id. */
void groups_enrol(struct selector_groups *groups, struct pod_info *pod);
void groups_withdraw(struct pod_info *pod);
/* Whether one of the ask's own rules counts the ask itself. */
bool groups_rule_counts(const struct selector_groups *groups, const struct pod_rule *rule,
                        const struct pod_info *pod);
/* True if the asks in that namespace must now be withdrawn and enrolled again. */
bool groups_set_namespace(struct selector_groups *groups, atom_t name, const labels_t *labels);
/* Never NULL. */
const labels_t *groups_namespace_labels(const struct selector_groups *groups, atom_t name);
void groups_clear(struct selector_groups *groups);

/* Whether a rule judges nodes for its own pod, or acts on the pods that come after. */
enum rule_use { FOR_ITS_POD, FOR_LATER_PODS };

/* The asks that `rule` is about. Required affinity wants one pod that meets all such rules. */
struct selector_group *selector_group_for(struct selector_groups *groups,
                                          const struct requirements *requirements,
                                          const struct pod_rule *rule, enum rule_use use);
void selector_group_drop(struct selector_groups *groups, struct selector_group *group);
void selector_group_visit(const struct selector_groups *groups, const struct selector_group *group,
                          void (*visit)(struct pod_info *member, void *context), void *context);
bool selector_group_has(const struct selector_group *group, const struct pod_info *pod);
