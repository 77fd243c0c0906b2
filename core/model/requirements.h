/* core/model/requirements.h: what a pod asks of a node. Equal requirements are interned into one
 * immutable object, so what is learnt about one pod holds for all that have the same pointer. */
#pragma once

#include "base/k8s/resources.h"
#include "base/k8s/selector.h"
#include "base/k8s/taints.h"
#include "base/shared.h"
#include "core/model/devices.h"

struct node_preference {
    int64_t weight;
    struct selector term;
};

/* The requirements that depend on the node alone, so that their result can be cached. */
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

enum { SLICE_LAYERS_MAX = 3 };

/* Each run of `size` ranks, counted from 0, is a slice, and must be in one domain of `level`. */
struct slice_layer {
    atom_t level;
    int64_t size;
};

/* Widest first. Each size divides the one before. */
typedef VEC(struct slice_layer) slice_layers_t;

/* How close together the pods of a pod set must be. */
struct topology_request {
    enum { TOPOLOGY_NONE, TOPOLOGY_ANYWHERE, TOPOLOGY_PREFERRED, TOPOLOGY_REQUIRED } mode;
    atom_t level;          /* A node label; NULL for the first two modes. */
    atom_t group;          /* The pod sets that have this name share a domain; or NULL. */
    slice_layers_t slices; /* Empty for TOPOLOGY_NONE. */
    /* Set if the job's operator enforces the request, which then needs no flavor with a topology.
     * A slice shares its domain with no other pod that has this label. */
    atom_t exclusive_label;
};

bool slice_layers_equal(const slice_layers_t *a, const slice_layers_t *b);
void slice_layers_clear(slice_layers_t *layers);
/* `to` must be zeroed. */
void topology_request_copy(struct topology_request *to, const struct topology_request *from);
void topology_request_clear(struct topology_request *request);

struct requirements {
    struct shared shared;
    resources_t request; /* Rounded, and with one of `pods`. */
    struct node_rules *nodes;
    VEC(struct pod_rule) pod_rules;
    VEC(struct host_port) ports;
    struct topology_request topology;
    struct claims *claims; /* Or NULL. */

    /* Only in a flavor assignment (core/quota/flavor.h). It borrows the fields above, but for
     * `nodes`, from the pod's own requirements, which are its base. */
    struct requirements *base;
    labels_t flavors; /* By resource. */
    /* Its base's charge, and the same again under its flavors' names. A pod's own requirements
     * have one only if its devices make that differ from the request. */
    resources_t charge;
};

static inline struct requirements *requirements_base(struct requirements *requirements)
{
    return requirements->base ? requirements->base : requirements;
}

/* What quota is charged. */
static inline const resources_t *requirements_charge(const struct requirements *requirements)
{
    return requirements->charge.count ? &requirements->charge : &requirements->request;
}

/* What users are told that a pod asks for: its charge, without flavors. */
static inline const resources_t *requirements_amounts(const struct requirements *requirements)
{
    return requirements_charge(requirements->base ? requirements->base : requirements);
}

/* Returns the PVC that cannot have a volume on this node, or NULL. It must not change anything. */
typedef atom_t volume_finder(const void *context, const labels_t *node_labels, atom_t node);
/* In a trial, claims the volumes that the pod would get on this node, so that other pods cannot. A
 * NULL node releases them. */
typedef void volume_borrower(const void *context, const labels_t *node_labels, atom_t node);

struct attachment {
    atom_t driver, volume; /* The volume's name is unique across drivers. */
};

/* What a pod's PVCs add to its requirements. It changes while the pod does not. */
struct storage {
    struct shared shared;
    atom_t obstacle; /* The PVC that keeps the pod off every node, with the cause; or NULL. */
    /* Only the shim knows which volumes are free, and asking it about promising nodes is far
     * cheaper than a list of all. A new `version` says that it may now allow more. */
    volume_finder *find_volumes;
    volume_borrower *borrow_volumes;
    const void *context;
    uint64_t version;
    VEC(struct attachment) attachments; /* No volume appears twice. */
    atoms_t drivers;                    /* The node must have each installed. */
    atoms_t exclusive_pvcs;             /* ReadWriteOncePod: one pod in the cluster may use each. */
};

struct requirements_table {
    struct map requirements, node_rules, storage;
    struct buffer key;
};

/* These two take over the drafts' contents. They, and the next two, return a reference. */
struct requirements *requirements_intern(struct requirements_table *table,
                                         struct requirements *draft,
                                         struct node_rules *nodes_draft);
struct storage *storage_intern(struct requirements_table *table, struct storage *draft);
/* A pod's own requirements, but with this topology in place of theirs. */
struct requirements *requirements_with_topology(struct requirements_table *table,
                                                const struct requirements *own,
                                                const struct topology_request *topology);
/* Adds the resources that the pod's manifest asks for, without the counts of its devices. */
void requirements_asked(const struct requirements *requirements, resources_t *sum);
/* A pod's own requirements, but with these claims, which may be NULL, and what they make of its
 * request and its charge. */
struct requirements *requirements_with_claims(struct requirements_table *table,
                                              const struct requirements *own, struct claims *claims,
                                              const resources_t *request,
                                              const resources_t *charge);
/* `base` with these flavors and added node rules, and charged `amounts`. It is `base` itself if
 * nothing differs. */
struct requirements *requirements_assign(struct requirements_table *table,
                                         struct requirements *base, const resources_t *amounts,
                                         const labels_t *flavors, const struct selector *selector,
                                         const taints_t *tolerations, bool only_preferred);
/* These take and drop references. NULL is allowed. */
struct requirements *requirements_hold(struct requirements *requirements);
void requirements_drop(struct requirements *requirements);
struct storage *storage_hold(struct storage *storage);
void storage_drop(struct storage *storage);
void node_rules_drop(struct node_rules *rules);
/* Makes `*slot` a reference to `value`, and drops what it was. */
void requirements_set(struct requirements **slot, struct requirements *value);
/* Every reference must have been dropped. */
void requirements_table_clear(struct requirements_table *table);

/* Whether the node meets one of the preferences that have the highest weight. */
bool node_rules_is_most_preferred(const struct node_rules *rules, atom_t name,
                                  const labels_t *labels);
/* Adds terms that say as much as the selector and the required terms and, with `only_preferred`,
 * the preferences of the highest weight too. */
void node_rules_spell_out(const struct node_rules *rules, bool only_preferred, node_terms_t *terms);
void node_rules_clear(struct node_rules *rules);

void pod_filter_key(const struct pod_filter *filter, struct buffer *key);
void pod_filter_clear(struct pod_filter *filter);
/* The one namespace that the filter can match, or NULL. */
atom_t pod_filter_namespace(const struct pod_filter *filter);

/* Required affinity wants one pod that meets all such rules, so those are counted together. */
static inline bool pod_rule_goes_with(const struct pod_rule *rule, const struct pod_rule *other)
{
    return other == rule || (rule->kind == RULE_AFFINITY && other->kind == RULE_AFFINITY);
}
