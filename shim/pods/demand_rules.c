/* Gives a demand pod its waiter's rules about other pods. It has none of its waiter's labels, which
 * Services and disruption budgets would select. So rules that hold among the absent members of one
 * gang are restated with a label that only their demand pods have. */
#include "base/k8s/field_match.h"
#include "base/k8s/volume.h"
#include "base/text.h"
#include "shim/apps/placement.h"
#include "shim/pods/demand_pod.h"
#include "shim/store/state.h"

#define SET_LABEL MONOQ "demand-set"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define AFFINITY "affinity.podAffinity." REQUIRED
#define ANTI_AFFINITY "affinity.podAntiAffinity." REQUIRED

static struct tree *add_term(struct tree *spec, const char *path, atom_t topology_key)
{
    struct tree *term = tree_add_map(tree_ensure(spec, path, TREE_LIST), NULL);
    tree_add_text(term, "topologyKey", topology_key);
    return term;
}

static void copy_rule(struct tree *spec, const char *path, const struct pod_rule *rule)
{
    const struct pod_filter *pods = &rule->pods;
    if (pods->selector.matches_nothing)
        return;
    struct tree *term = add_term(spec, path, rule->topology_key);
    node_term_write(&pods->selector, tree_add_map(term, "labelSelector"));
    VEC_EACH (namespace, &pods->namespaces)
        tree_add_text(tree_ensure(term, "namespaces", TREE_LIST), NULL, *namespace);
    if (!pods->namespace_selector.matches_nothing)
        node_term_write(&pods->namespace_selector, tree_add_map(term, "namespaceSelector"));
}

/* A spread would not count the demand pod, so it becomes anti-affinity to the pods that it selects.
 */
void demand_add_host_rules(struct tree *spec, const struct requirements *requirements)
{
    VEC_EACH (rule, &requirements->pod_rules) {
        if ((rule->kind == RULE_ANTI_AFFINITY || rule->kind == RULE_SPREAD) &&
            text_equal(rule->topology_key, HOST_LABEL))
            copy_rule(spec, ANTI_AFFINITY, rule);
    }
}

struct peers {
    const struct demand_pod_spec *demand;
    const struct absent_members *members;
    const labels_t *namespace_labels;
};

static char *label_of(const struct peers *peers, const struct pod_set_spec *set)
{
    uint64_t hash = 0;
    hash_add_text(&hash, peers->demand->waiter->uid);
    hash_add_text(&hash, set->name);
    return xasprintf("%016llx", (unsigned long long)hash);
}

static bool selects(const struct peers *peers, const struct pod_filter *pods,
                    const struct pod_set_spec *set)
{
    return selector_matches(&pods->selector, &set->labels) &&
           (atoms_have(&pods->namespaces, peers->demand->waiter->namespace) ||
            selector_matches(&pods->namespace_selector, peers->namespace_labels));
}

/* Adds a term that selects the demand pods of these sets, unless there are none. */
static struct tree *add_term_for(const struct peers *peers, struct tree *spec, const char *path,
                                 atom_t topology_key, const pod_set_specs_t *sets)
{
    if (!sets->count)
        return NULL;
    struct tree *term = add_term(spec, path, topology_key),
                *item = tree_add_map(tree_ensure(term, "labelSelector.matchExpressions", TREE_LIST),
                                     NULL);
    tree_add_text(item, "key", SET_LABEL);
    tree_add_text(item, "operator", "In");
    VEC_EACH (set, sets) {
        SCOPED_TEXT char *value = label_of(peers, set);
        tree_add_text(tree_ensure(item, "values", TREE_LIST), NULL, value);
    }
    return term;
}

static void add_spread(const struct peers *peers, struct tree *spec, const struct pod_rule *rule,
                       const pod_set_specs_t *sets)
{
    struct tree *term =
        add_term_for(peers, spec, "topologySpreadConstraints", rule->topology_key, sets);
    if (!term)
        return;
    tree_add_text(term, "whenUnsatisfiable", "DoNotSchedule");
    tree_add_int(term, "maxSkew", rule->max_skew);
    if (rule->min_domains > 1)
        tree_add_int(term, "minDomains", rule->min_domains);
    if (!rule->honor_affinity)
        tree_add_text(term, "nodeAffinityPolicy", "Ignore");
    if (rule->honor_taints)
        tree_add_text(term, "nodeTaintsPolicy", "Honor");
}

static void add_rule(const struct peers *peers, struct tree *spec, const struct pod_rule *rule)
{
    const struct requirements *own = peers->demand->requirements;
    SCOPED_VEC pod_set_specs_t sets = {0};
    VEC_EACH (set, peers->members->sets) {
        if (VEC_ALL(other, &own->pod_rules,
                    !pod_rule_goes_with(rule, other) || selects(peers, &other->pods, set)))
            VEC_PUSH(&sets, *set);
    }
    if (rule->kind == RULE_SPREAD)
        add_spread(peers, spec, rule, &sets);
    else if (rule->kind == RULE_ANTI_AFFINITY)
        add_term_for(peers, spec, ANTI_AFFINITY, rule->topology_key, &sets);
    else if (!sets.count)
        copy_rule(spec, AFFINITY, rule);
    /* Any other waiter has members that exist, and those decide where the rest must go. */
    else if (as_job(peers->demand->waiter))
        add_term_for(peers, spec, AFFINITY, rule->topology_key, &sets);
}

/* An autoscaler knows the zone of a node that it has yet to buy, but not its rack. It would buy
 * nothing for a pod that names a level which it does not know. */
static void add_zone(const struct peers *peers, struct tree *spec)
{
    const struct topology_request *request = &peers->demand->requirements->topology;
    if (request->mode != TOPOLOGY_REQUIRED || words_find(ZONE_LABELS, request->level) < 0 ||
        !as_job(peers->demand->waiter) || tree_at(spec, AFFINITY))
        return;
    SCOPED_VEC pod_set_specs_t sets = {0};
    VEC_EACH (set, peers->members->sets) {
        if (set == peers->members->set ||
            (request->group && set->requirements->topology.group == request->group))
            VEC_PUSH(&sets, *set);
    }
    add_term_for(peers, spec, AFFINITY, request->level, &sets);
}

void demand_add_member_rules(const struct shim *shim, const struct demand_pod_spec *demand,
                             const struct absent_members *members, struct tree *pod)
{
    static const labels_t none;
    const struct namespace_object *namespace =
        store_find(&shim->store, KIND_NAMESPACE, NULL, demand->waiter->namespace);
    const struct peers peers = {demand, members, namespace ? &namespace->facts.labels : &none};
    SCOPED_TEXT char *label = label_of(&peers, members->set);
    tree_add_text(tree_ensure(pod, "metadata.labels", TREE_MAP), SET_LABEL, label);
    struct tree *spec = tree_get(pod, "spec");
    VEC_EACH (rule, &demand->requirements->pod_rules) {
        if (rule->kind != RULE_PREFERENCE && rule->kind != RULE_SOFT_SPREAD)
            add_rule(&peers, spec, rule);
    }
    add_zone(&peers, spec);
}
