#include "sim/packing.h"

#include "base/k8s/field_match.h"
#include "base/k8s/pod_features.h"
#include "base/k8s/pod_request.h"
#include "base/text.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

struct bin {
    atom_t name;
    labels_t labels;
    taints_t taints;
    atoms_t features;
    resources_t free;
    VEC(const struct tree *) pods;
    bool is_new;
};

struct packing {
    const struct sim *sim;
    VEC(struct bin) bins;
    struct faults checked_already;
};

struct wants {
    const struct tree *pod;
    resources_t request;
    struct selector selector;
    node_terms_t terms;
    taints_t tolerations;
    atoms_t features;
};

static void wants_clear(struct wants *wants)
{
    resources_clear(&wants->request);
    selector_clear(&wants->selector);
    node_terms_clear(&wants->terms);
    taints_clear(&wants->tolerations);
    atoms_clear(&wants->features);
}

static struct wants wants_of(struct packing *packing, const struct tree *pod)
{
    struct faults *faults = &packing->checked_already;
    const struct tree *spec = tree_get(pod, "spec");
    struct wants wants = {pod};
    pod_read_request(&(struct pod_parts){faults, spec, tree_get(pod, "status")}, &wants.request);
    field_label_map(faults, spec, "nodeSelector", &wants.selector);
    field_node_terms(faults, tree_at(spec, "affinity.nodeAffinity"), REQUIRED, &wants.terms);
    field_tolerations(faults, spec, &wants.tolerations);
    pod_read_features(faults, spec, &wants.features);
    return wants;
}

static struct bin *add_bin(struct packing *packing, const struct tree *node)
{
    struct faults *faults = &packing->checked_already;
    struct bin bin = {atom_new(tree_text_at(node, "metadata.name"))};
    field_labels(faults, tree_get(node, "metadata"), "labels", &bin.labels);
    field_taints(faults, tree_get(node, "spec"), "taints", &bin.taints);
    if (flag_at(node, "spec.unschedulable"))
        taints_add(&bin.taints, "node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE);
    field_resources(faults, tree_get(node, "status"), "allocatable", &bin.free);
    field_atoms(faults, tree_get(node, "status"), "declaredFeatures", &bin.features);
    VEC_PUSH(&packing->bins, bin);
    return &packing->bins.items[packing->bins.count - 1];
}

static void bin_clear(struct bin *bin)
{
    atom_drop(bin->name);
    labels_clear(&bin->labels);
    taints_clear(&bin->taints);
    atoms_clear(&bin->features);
    resources_clear(&bin->free);
    VEC_CLEAR(&bin->pods);
}

static void put(struct bin *bin, const struct wants *wants)
{
    resources_add(&bin->free, &wants->request, -1);
    VEC_PUSH(&bin->pods, wants->pod);
}

static bool suits(const struct bin *bin, const struct wants *wants)
{
    return selector_matches(&wants->selector, &bin->labels) &&
           node_terms_match(&wants->terms, bin->name, &bin->labels) &&
           !taints_barring(&bin->taints, &wants->tolerations) &&
           !atoms_first_missing(&bin->features, &wants->features);
}

static bool selects_any(struct packing *packing, const struct selector *selector,
                        const struct tree *pod, const struct bin *bin)
{
    VEC_EACH (other, &bin->pods) {
        SCOPED(labels_clear) labels_t labels = {0};
        field_labels(&packing->checked_already, tree_get(*other, "metadata"), "labels", &labels);
        if (text_equal(tree_text_at(*other, "metadata.namespace"),
                       tree_text_at(pod, "metadata.namespace")) &&
            selector_matches(selector, &labels))
            return true;
    }
    return false;
}

static bool is_repelled(struct packing *packing, const struct bin *bin, const struct tree *pod)
{
    TREE_EACH (term, tree_at(pod, "spec.affinity.podAntiAffinity." REQUIRED)) {
        const char *key = text_or(tree_text(tree_get(term, "topologyKey")), "");
        atom_t domain = labels_lookup(&bin->labels, key);
        SCOPED(selector_clear) struct selector selector = {0};
        field_selector(&packing->checked_already, term, "labelSelector", &selector);
        VEC_EACH (other, &packing->bins) {
            if (domain && labels_lookup(&other->labels, key) == domain &&
                selects_any(packing, &selector, pod, other))
                return true;
        }
    }
    return false;
}

static bool try_bin(struct packing *packing, struct bin *bin, const struct wants *wants)
{
    VEC_EACH (wanted, &wants->request) {
        if (wanted->amount > resources_get(&bin->free, wanted->name))
            return false;
    }
    if (!suits(bin, wants) || is_repelled(packing, bin, wants->pod))
        return false;
    put(bin, wants);
    return true;
}

struct packing *packing_new(const struct sim *sim)
{
    struct packing *packing = xmalloc(sizeof *packing);
    *packing = (struct packing){sim};
    LIST_EACH (node, &sim->stored[KIND_NODE], struct entry, stored)
        add_bin(packing, entry_tree(node));
    SCOPED(map_clear) struct map by_name = {0};
    VEC_EACH (bin, &packing->bins)
        map_put(&by_name, bin->name, bin);
    LIST_EACH (pod, &sim->stored[KIND_POD], struct entry, stored) {
        const char *node =
            text_or(pod->pod->node, tree_text_at(entry_tree(pod), "status.nominatedNodeName"));
        struct bin *bin = node && !pod->finished ? map_get(&by_name, node) : NULL;
        if (!bin || pod_is_expendable(pod))
            continue;
        SCOPED(wants_clear) struct wants wants = wants_of(packing, entry_tree(pod));
        put(bin, &wants);
    }
    return packing;
}

void packing_free(struct packing *packing)
{
    VEC_EACH (bin, &packing->bins)
        bin_clear(bin);
    VEC_CLEAR(&packing->bins);
    faults_clear(&packing->checked_already);
    free(packing);
}

bool packing_is_opaque(const struct tree *pod)
{
    const struct tree *spec = tree_get(pod, "spec");
    bool opaque = tree_first(tree_at(spec, "affinity.podAffinity." REQUIRED)) ||
                  tree_first(tree_get(spec, "resourceClaims"));
    TREE_EACH (constraint, tree_get(spec, "topologySpreadConstraints"))
        opaque |=
            !text_equal(tree_text(tree_get(constraint, "whenUnsatisfiable")), "ScheduleAnyway");
    TREE_EACH (volume, tree_get(spec, "volumes"))
        opaque |= tree_get(volume, "persistentVolumeClaim") || tree_get(volume, "ephemeral");
    TREE_EACH (container, tree_get(spec, "containers")) {
        TREE_EACH (port, tree_get(container, "ports"))
            opaque |= number_at(port, "hostPort", 0) != 0;
    }
    return opaque;
}

bool packing_place(struct packing *packing, const struct tree *pod, bool only_new_nodes)
{
    SCOPED(wants_clear) struct wants wants = wants_of(packing, pod);
    VEC_EACH (bin, &packing->bins) {
        if ((bin->is_new || !only_new_nodes) && try_bin(packing, bin, &wants))
            return true;
    }
    return false;
}

bool packing_try_new_node(struct packing *packing, const struct tree *node, const struct tree *pod)
{
    struct bin *bin = add_bin(packing, node);
    bin->is_new = true;
    LIST_EACH (set, &packing->sim->stored[KIND_DAEMON_SET], struct entry, stored) {
        SCOPED(wants_clear)
        struct wants daemon = wants_of(packing, tree_at(entry_tree(set), "spec.template"));
        if (suits(bin, &daemon))
            put(bin, &daemon);
    }
    if (!pod)
        return true;
    SCOPED(wants_clear) struct wants wants = wants_of(packing, pod);
    if (try_bin(packing, bin, &wants))
        return true;
    bin_clear(bin);
    packing->bins.count--;
    return false;
}
