/* core/nodes/selector_group.h: which pods each selector matches, kept up as either comes and goes.
 *
 * Most selectors require one value of one label. So pods and groups meet in a bucket for that
 * label, and neither is compared with all of the other kind. A selector with no such label costs
 * O(pods) once, and one match for each new pod. Each namespace has an index of its own, so that its
 * selectors cost other namespaces nothing. Wider ones are in the index of all pods. */
#pragma once

#include "core/model/footprint.h"

struct namespace_index {
    struct shared shared; /* One reference for each pod and group. */
    struct list pods;
    struct list unbucketed; /* The groups that each new pod must be compared with. */
    atoms_t bucket_keys;    /* The labels by which its pods are in buckets. */
    atom_t namespace;
};

/* The footprints that pass all of a list of filters. */
struct selector_group {
    struct shared shared;
    uint64_t id; /* Never reused. A footprint's groups are in this order. */
    VEC(struct pod_filter) filters;
    struct namespace_index *index;
    struct bucket *bucket; /* NULL if it has none. */
    struct list_link link;
    VEC(struct domain_counts *) domain_counts; /* For core/nodes/topology_counts.c. */
};

struct selector_groups {
    struct map by_key, buckets, namespaces, indexes;
    struct list pods;
    struct namespace_index all; /* It has no namespace, and its pods are those above. */
    size_t namespace_selectors;
    uint64_t last_id;
    struct buffer key;
};

/* topology_withdraw frees it. */
struct pod_selection *selection_ensure(struct footprint *pod);
void groups_enrol(struct selector_groups *groups, struct footprint *pod);
void groups_withdraw(struct footprint *pod);
/* Whether one of the pod's own rules counts the pod itself. */
bool groups_rule_counts(const struct selector_groups *groups, const struct pod_rule *rule,
                        const struct footprint *pod);
/* True if the pods in that namespace must now be withdrawn and enrolled again. */
bool groups_set_namespace(struct selector_groups *groups, atom_t name, const labels_t *labels);
/* Never NULL. */
const labels_t *groups_namespace_labels(const struct selector_groups *groups, atom_t name);
void groups_clear(struct selector_groups *groups);

/* Whether a rule judges nodes for its own pod, or acts on the pods that come after. */
enum rule_use { FOR_ITS_POD, FOR_LATER_PODS };

/* Returns a reference to the group of the pods that `rule` is about. */
struct selector_group *selector_group_for(struct selector_groups *groups,
                                          const struct requirements *requirements,
                                          const struct pod_rule *rule, enum rule_use use);
void selector_group_drop(struct selector_groups *groups, struct selector_group *group);
/* The caller clears the list. */
footprints_t selector_group_members(const struct selector_groups *groups,
                                    const struct selector_group *group);
bool selector_group_has(const struct selector_group *group, const struct footprint *pod);
