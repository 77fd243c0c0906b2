#include "sim/wants.h"

#include "base/k8s/field_match.h"
#include "base/k8s/pod_features.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

static bool is_opaque(const struct tree *spec)
{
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

static bool tolerates_cordon(const taints_t *tolerations)
{
    SCOPED(taints_clear) taints_t cordon = {0};
    taints_add(&cordon, "node.kubernetes.io/unschedulable", "", EFFECT_NO_SCHEDULE);
    return !taints_barring(&cordon, tolerations);
}

static struct wants *wants_read(const struct tree *pod)
{
    SCOPED(faults_clear) struct faults checked_already = {0};
    struct faults *faults = &checked_already;
    const struct tree *spec = tree_get(pod, "spec");
    struct wants *wants = xmalloc(sizeof *wants);
    *wants = (struct wants){.request = pod_request_of(pod),
                            .has_claims = tree_first(tree_get(spec, "resourceClaims")) != NULL,
                            .is_opaque = is_opaque(spec)};
    field_label_map(faults, spec, "nodeSelector", &wants->selector);
    field_node_terms(faults, tree_at(spec, "affinity.nodeAffinity"), REQUIRED, &wants->terms);
    field_tolerations(faults, spec, &wants->tolerations);
    wants->tolerates_cordon = tolerates_cordon(&wants->tolerations);
    pod_read_features(faults, spec, &wants->features);
    TREE_EACH (term, tree_at(spec, "affinity.podAntiAffinity." REQUIRED)) {
        struct repulsion repulsion = {atom_new(text_or(tree_text_at(term, "topologyKey"), ""))};
        field_selector(faults, term, "labelSelector", &repulsion.selector);
        VEC_PUSH(&wants->repulsions, repulsion);
        atom_assign(&wants->namespace, tree_text_at(pod, "metadata.namespace"));
    }
    return wants;
}

static void wants_free(struct wants *wants)
{
    resources_clear(&wants->request);
    selector_clear(&wants->selector);
    node_terms_clear(&wants->terms);
    taints_clear(&wants->tolerations);
    atoms_clear(&wants->features);
    VEC_EACH (repulsion, &wants->repulsions) {
        atom_drop(repulsion->topology_key);
        selector_clear(&repulsion->selector);
    }
    VEC_CLEAR(&wants->repulsions);
    atom_drop(wants->namespace);
    free(wants);
}

static void wants_key(const struct wants *wants, struct buffer *key)
{
    resources_key(&wants->request, key);
    selector_key(&wants->selector, key);
    node_terms_key(&wants->terms, key);
    taints_key(&wants->tolerations, key);
    BUFFER_VALUE(key, wants->namespace);
    BUFFER_VALUE(key, wants->has_claims);
    BUFFER_VALUE(key, wants->is_opaque);
    BUFFER_VALUE(key, wants->features.count);
    VEC_EACH (feature, &wants->features)
        BUFFER_VALUE(key, *feature);
    VEC_EACH (repulsion, &wants->repulsions) {
        BUFFER_VALUE(key, repulsion->topology_key);
        selector_key(&repulsion->selector, key);
    }
}

struct packable_pod packable_pod_read(struct sim *sim, const struct tree *pod)
{
    SCOPED_BUFFER struct buffer key = {0};
    struct wants *own = wants_read(pod);
    wants_key(own, &key);
    struct wants *known = SHARED_FIND(&sim->autoscaler.wants, key.data, key.size, struct wants);
    if (known)
        wants_free(own);
    else
        shared_add(&own->shared, &sim->autoscaler.wants, key.data, key.size);
    return (struct packable_pod){
        known ? known : own, atom_new(tree_text_at(pod, "metadata.namespace")), pod_labels(pod)};
}

void packable_pod_clear(struct packable_pod *pod)
{
    if (pod->wants && shared_drop(&pod->wants->shared))
        wants_free(pod->wants);
    atom_drop(pod->namespace);
    labels_clear(&pod->labels);
    *pod = (struct packable_pod){0};
}

bool wants_suit(const struct wants *wants, const struct node_facts *node)
{
    return selector_matches(&wants->selector, &node->labels) &&
           node_terms_match(&wants->terms, node->name, &node->labels) &&
           !taints_barring(&node->taints, &wants->tolerations) &&
           (!node->is_cordoned || wants->tolerates_cordon) &&
           !atoms_first_missing(&node->features, &wants->features);
}
