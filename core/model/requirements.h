/* core/model/requirements.h: what a pod asks of a node. Equal needs are interned into one immutable
 * object, so comparing pointers compares needs, and whatever is learnt about one pod holds for its
 * twins. */
#pragma once

#include "base/k8s/resources.h"
#include "base/k8s/selector.h"
#include "base/k8s/taints.h"
#include "base/shared.h"

struct node_preference {
    int64_t weight;
    struct selector term;
};

/* The part whose verdict depends on the node alone, and so can be cached. */
struct node_rules {
    struct shared shared;
    struct selector selector;
    node_terms_t required;
    VEC(struct node_preference) preferred;
    taints_t tolerations;
    atoms_t features; /* The node must declare each. */
};

/* Pods that match `selector`, in a listed namespace or one that matches `namespace_selector`. */
struct pod_filter {
    struct selector selector;
    atoms_t namespaces;
    struct selector namespace_selector;
};

enum pod_rule_kind {
    RULE_AFFINITY,
    RULE_ANTI_AFFINITY,
    RULE_PREFERENCE, /* Preferred affinity, or with a negative weight anti-affinity. */
    RULE_SPREAD,
    RULE_SOFT_SPREAD,
};

/* A rule about other pods in the node's domain: the nodes that share its `topology_key` label. */
struct pod_rule {
    enum pod_rule_kind kind;
    struct pod_filter pods;
    atom_t topology_key;
    int64_t weight, max_skew, min_domains;
    bool honor_affinity, honor_taints; /* Which nodes a spread counts. */
};

struct host_port {
    atom_t ip; /* NULL is every address. */
    atom_t protocol;
    int64_t number;
};

/* How close together the pods of a gang must be. */
struct topology_request {
    enum { TOPOLOGY_NONE, TOPOLOGY_ANYWHERE, TOPOLOGY_PREFERRED, TOPOLOGY_REQUIRED } mode;
    atom_t level; /* A node label; NULL for the first two modes. */
};

struct requirements {
    struct shared shared;
    resources_t request; /* Rounded, and with one of `pods`. */
    struct node_rules *nodes;
    VEC(struct pod_rule) pod_rules;
    VEC(struct host_port) ports;
    struct topology_request topology;

    /* Only in a variant (core/quota/flavor.h), which borrows all but `nodes` from its base. */
    struct requirements *base;
    labels_t flavors;   /* By resource. */
    resources_t charge; /* The request, and the same again under its flavors' names. */
};

static inline struct requirements *requirements_base(struct requirements *requirements)
{
    return requirements->base ? requirements->base : requirements;
}

/* What quota is charged. */
static inline const resources_t *requirements_charge(const struct requirements *requirements)
{
    return requirements->base ? &requirements->charge : &requirements->request;
}

/* The claim that cannot have a volume on this node, or NULL. It must not change anything. */
typedef atom_t volume_finder(const void *context, const labels_t *node_labels, atom_t node);
/* Keeps the volumes that the pod would get on the node from the rest of a trial; a NULL node gives
 * them back. */
typedef void volume_borrower(const void *context, const labels_t *node_labels, atom_t node);

struct attachment {
    atom_t driver, volume; /* The volume's name is unique across drivers. */
};

/* What a pod's claims add. It is apart from the needs because it changes while the pod does not. */
struct storage {
    struct shared shared;
    atom_t obstacle; /* Finishes "waits for claim", if one keeps the pod off every node. */
    /* Which volumes are free is known outside the core, and asking only about promising nodes is
     * far cheaper than a list of all. A new `version` says that it may now allow more. */
    volume_finder *find_volumes;
    volume_borrower *borrow_volumes;
    const void *context;
    uint64_t version;
    VEC(struct attachment) attachments; /* No volume appears twice. */
    atoms_t drivers;                    /* The node must have each installed. */
    atoms_t exclusive_pvcs;             /* One pod in the cluster may use each. */
};

struct requirements_table {
    struct map requirements, node_rules, storage;
    struct buffer key;
};

/* These take over the drafts' contents and return a reference. */
struct requirements *requirements_intern(struct requirements_table *table,
                                         struct requirements *draft,
                                         struct node_rules *nodes_draft);
struct storage *storage_intern(struct requirements_table *table, struct storage *draft);
/* A reference to the variant with these flavors and added node rules, or to `base` if there are
 * none. */
struct requirements *requirements_assign(struct requirements_table *table,
                                         struct requirements *base, const labels_t *flavors,
                                         const struct selector *selector,
                                         const taints_t *tolerations, bool waits_for_preferred);
/* A reference to needs that only take the same room: the ports, and the resources in `known`. */
struct requirements *requirements_strip(struct requirements_table *table,
                                        const struct requirements *requirements,
                                        const resources_t *known);
/* Whether the node meets one of the preferences that have the highest weight. */
bool node_rules_is_most_preferred(const struct node_rules *rules, atom_t name,
                                  const labels_t *labels);
/* Adds terms that say as much as the selector and the required terms and, if the pod `insists`, its
 * favourite preferences too. */
void node_rules_spell_out(const struct node_rules *rules, bool waits_for_preferred,
                          node_terms_t *terms);
/* NULL is allowed. */
void requirements_drop(struct requirements *requirements);
void storage_drop(struct storage *storage);
void node_rules_drop(struct node_rules *rules);
/* Once every reference is dropped. */
void requirements_table_clear(struct requirements_table *table);

void pod_filter_key(const struct pod_filter *filter, struct buffer *key);
void pod_filter_clear(struct pod_filter *filter);
/* The one namespace that it can match, or NULL. */
atom_t pod_filter_namespace(const struct pod_filter *filter);
void node_rules_clear(struct node_rules *rules);

/* Required affinity wants one pod that meets all such rules. */
static inline bool pod_rule_goes_with(const struct pod_rule *rule, const struct pod_rule *other)
{
    return other == rule || (rule->kind == RULE_AFFINITY && other->kind == RULE_AFFINITY);
}
