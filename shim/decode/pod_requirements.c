/* Reads a pod's constraints into the core's requirements. */
#include "base/k8s/field_match.h"
#include "base/k8s/pod_features.h"
#include "base/k8s/pod_request.h"
#include "base/text.h"
#include "shim/decode/pod.h"

#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

/* What exceeds a limit is left out instead of failing the read, since a pod that already has a node
 * must still be counted. */
enum { NODE_VALUES_MAX = 10000, TOLERATIONS_MAX = 1000, PORTS_MAX = 1024 };
enum { POD_RULES_MAX = 64, POD_RULE_VALUES_MAX = 1000 };

struct drafting {
    struct faults *faults;
    const char *namespace;
    const labels_t *labels;
    struct faults *excess;
    struct requirements requirements;
};

/* Counts the values that the rules would have if they were all written out as required terms. */
static size_t node_rules_size(const struct node_rules *rules)
{
    size_t common = selector_size(&rules->selector), own = 0;
    VEC_EACH (preference, &rules->preferred)
        common += MAX(selector_size(&preference->term), 1);
    VEC_EACH (term, &rules->required)
        own += MAX(selector_size(term), 1);
    return own + common * MAX(rules->required.count, 1);
}

static void limit_node_rules(struct faults *excess, const struct tree *spec,
                             struct node_rules *rules)
{
    if (node_rules_size(rules) > NODE_VALUES_MAX)
        fault(excess, spec,
              "has more than %d values in nodeSelector and nodeAffinity, where those outside the "
              "required terms count once for each term; label the nodes and select by that",
              NODE_VALUES_MAX);
    else if (rules->tolerations.count > TOLERATIONS_MAX)
        fault(excess, tree_get(spec, "tolerations"), "has more than %d entries; use fewer",
              TOLERATIONS_MAX);
    else
        return;
    node_rules_clear(rules);
}

static void limit_pod_rules(struct faults *excess, const struct tree *spec,
                            struct requirements *requirements)
{
    size_t size = 0;
    VEC_EACH (rule, &requirements->pod_rules)
        size += selector_size(&rule->pods.selector) + rule->pods.namespaces.count +
                selector_size(&rule->pods.namespace_selector);
    if (requirements->pod_rules.count <= POD_RULES_MAX && size <= POD_RULE_VALUES_MAX)
        return;
    bool are_many = requirements->pod_rules.count > POD_RULES_MAX;
    fault(excess, spec,
          "has more than %d %s in podAffinity, podAntiAffinity and topologySpreadConstraints; use "
          "fewer",
          are_many ? POD_RULES_MAX : POD_RULE_VALUES_MAX, are_many ? "terms" : "values");
    VEC_EACH (rule, &requirements->pod_rules) {
        pod_filter_clear(&rule->pods);
        atom_drop(rule->topology_key);
    }
    VEC_CLEAR(&requirements->pod_rules);
}

static int64_t read_weight(struct faults *faults, const struct tree *preference)
{
    field_required(faults, preference, "weight");
    return field_int(faults, preference, "weight", 1, 100, 1);
}

static const struct tree *read_section(struct faults *faults, const struct tree *affinity,
                                       const char *key)
{
    const struct tree *section = field_map(faults, affinity, key);
    field_check_spelling(faults, section, WORDS(REQUIRED, PREFERRED));
    return section;
}

static void read_node_rules(struct faults *faults, const struct tree *spec,
                            const struct tree *affinity, struct node_rules *rules)
{
    const struct tree *section = read_section(faults, affinity, "nodeAffinity");
    field_label_map(faults, spec, "nodeSelector", &rules->selector);
    field_node_terms(faults, section, REQUIRED, &rules->required);
    TREE_EACH (item, field_maps(faults, section, PREFERRED)) {
        struct node_preference preference = {.weight = read_weight(faults, item)};
        value_node_term(faults, field_map(faults, item, "preference"), &preference.term);
        VEC_PUSH(&rules->preferred, preference);
    }
    field_tolerations(faults, spec, &rules->tolerations);
    pod_read_features(faults, spec, &rules->features);
}

static bool mentions(const struct selector *selector, const char *key)
{
    VEC_EACH (requirement, &selector->requirements) {
        if (text_equal(requirement->key, key) &&
            (requirement->op == OP_IN || requirement->op == OP_NOT_IN))
            return true;
    }
    return false;
}

/* Newer API servers have already merged these keys into the selector, with the labels that the pod
 * had then. */
static void merge_label_keys(const struct drafting *drafting, const struct tree *term,
                             const char *key, enum operator_kind op, struct selector *selector)
{
    TREE_EACH (item, field_list(drafting->faults, term, key)) {
        if (selector->requirements.count > POD_RULE_VALUES_MAX)
            return;
        const char *label = text_or(value_text(drafting->faults, item), "");
        atom_t value = labels_lookup(drafting->labels, label);
        if (value && !mentions(selector, label))
            atoms_add(&selector_require(selector, label, op)->values, value);
    }
}

static struct pod_rule *add_rule(struct drafting *drafting, enum pod_rule_kind kind,
                                 const struct tree *term)
{
    struct faults *faults = drafting->faults;
    struct pod_rule *rule = VEC_ADD(&drafting->requirements.pod_rules);
    *rule = (struct pod_rule){
        .kind = kind, .topology_key = atom_new(field_required(faults, term, "topologyKey"))};
    struct pod_filter *pods = &rule->pods;
    field_selector(faults, term, "labelSelector", &pods->selector);
    merge_label_keys(drafting, term, "matchLabelKeys", OP_IN, &pods->selector);
    merge_label_keys(drafting, term, "mismatchLabelKeys", OP_NOT_IN, &pods->selector);
    field_atoms(faults, term, "namespaces", &pods->namespaces);
    field_selector(faults, term, "namespaceSelector", &pods->namespace_selector);
    if (!pods->namespaces.count && pods->namespace_selector.matches_nothing)
        atoms_add(&pods->namespaces, drafting->namespace);
    return rule;
}

static void read_pod_affinity(struct drafting *drafting, const struct tree *section,
                              enum pod_rule_kind kind)
{
    struct faults *faults = drafting->faults;
    TREE_EACH (term, field_maps(faults, section, REQUIRED))
        add_rule(drafting, kind, term);
    TREE_EACH (item, field_maps(faults, section, PREFERRED)) {
        const struct tree *term = field_map(faults, item, "podAffinityTerm");
        int64_t weight = read_weight(faults, item);
        if (term)
            add_rule(drafting, RULE_PREFERENCE, term)->weight =
                kind == RULE_AFFINITY ? weight : -weight;
        else
            fault(faults, item, "has no podAffinityTerm; add one");
    }
}

static void read_spread(struct drafting *drafting, const struct tree *constraint)
{
    struct faults *faults = drafting->faults;
    bool soft = field_choice(faults, constraint, "whenUnsatisfiable",
                             WORDS("DoNotSchedule", "ScheduleAnyway"), 0);
    struct pod_rule *rule = add_rule(drafting, soft ? RULE_SOFT_SPREAD : RULE_SPREAD, constraint);
    field_required(faults, constraint, "maxSkew");
    rule->max_skew = field_int(faults, constraint, "maxSkew", 1, INT32_MAX, 1);
    rule->min_domains = field_int(faults, constraint, "minDomains", 1, INT32_MAX, 1);
    rule->honor_affinity =
        field_choice(faults, constraint, "nodeAffinityPolicy", WORDS("Ignore", "Honor"), 1);
    rule->honor_taints =
        field_choice(faults, constraint, "nodeTaintsPolicy", WORDS("Ignore", "Honor"), 0);
}

static void read_ports(struct drafting *drafting, const struct tree *container)
{
    struct faults *faults = drafting->faults;
    TREE_EACH (port, field_maps(faults, container, "ports")) {
        int64_t number = field_int(faults, port, "hostPort", 0, UINT16_MAX, 0);
        if (!number)
            continue;
        if (drafting->requirements.ports.count == PORTS_MAX) {
            fault(drafting->excess, port->parent,
                  "gives the pod more than %d host ports; use fewer", PORTS_MAX);
            return;
        }
        const char *ip = text_or(field_text(faults, port, "hostIP"), NULL);
        const char *protocol = text_or(field_text(faults, port, "protocol"), "TCP");
        VEC_PUSH(&drafting->requirements.ports,
                 {atom_new(text_equal(ip, "0.0.0.0") ? NULL : ip), atom_new(protocol), number});
    }
}

/* A task group may have topology annotations of its own. Otherwise it takes those of the object
 * that declares it. A pod's own problems are for pod_read to report. */
static void read_topology(const struct reading *reading, struct topology_request *request)
{
    const struct tree *own = tree_get(reading->spec, "annotations");
    const char *problem = topology_read(own, request);
    if (problem)
        fault_warn(reading->faults, own, "monoq cannot honour %s", problem);
    if (!request->mode)
        topology_read(tree_get(reading->metadata, "annotations"), request);
}

struct requirements *pod_read_requirements(const struct reading *reading, const labels_t *labels,
                                           const resources_t *request)
{
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec, *affinity = field_map(faults, spec, "affinity");
    struct drafting drafting = {
        faults, text_or(tree_text(tree_get(reading->metadata, "namespace")), "default"), labels,
        reading->excess ? reading->excess : faults};
    field_check_spelling(faults, affinity, WORDS("nodeAffinity", "podAffinity", "podAntiAffinity"));
    if (request)
        resources_copy(&drafting.requirements.request, request);
    else if (!pod_read_request(&(struct pod_parts){faults, spec, reading->status},
                               &drafting.requirements.request))
        fault(drafting.excess, spec, "requests more than %d different resources; use fewer",
              FIELD_RESOURCES_MAX);
    TREE_EACH (constraint, field_maps(faults, spec, "topologySpreadConstraints"))
        read_spread(&drafting, constraint);
    read_pod_affinity(&drafting, read_section(faults, affinity, "podAffinity"), RULE_AFFINITY);
    read_pod_affinity(&drafting, read_section(faults, affinity, "podAntiAffinity"),
                      RULE_ANTI_AFFINITY);
    TREE_EACH (container, tree_get(spec, "containers"))
        read_ports(&drafting, container);
    TREE_EACH (container, tree_get(spec, "initContainers")) {
        if (text_equal(tree_text(tree_get(container, "restartPolicy")), "Always"))
            read_ports(&drafting, container);
    }
    read_topology(reading, &drafting.requirements.topology);
    struct node_rules rules = {0};
    read_node_rules(faults, spec, affinity, &rules);
    limit_node_rules(drafting.excess, spec, &rules);
    limit_pod_rules(drafting.excess, spec, &drafting.requirements);
    return requirements_intern(&reading->sharing->requirements, &drafting.requirements, &rules);
}
