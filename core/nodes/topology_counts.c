#include "core/nodes/nodes.h"

static bool scope_covers(const struct spread_scope *scope, const struct node *node)
{
    return VEC_ALL(key, &scope->required_keys, labels_get(&node->spec.labels, *key)) &&
           (!scope->honor_affinity || node_rules_select(scope->rules, node)) &&
           (!scope->honor_taints ||
            !taints_barring(&node->spec.taints, &scope->rules->tolerations));
}

static void scope_count(struct spread_scope *scope, const struct node *node, int sign)
{
    if (!node->present || !scope_covers(scope, node))
        return;
    counts_add(&scope->domains, labels_get(&node->spec.labels, scope->topology_key), sign);
    if (sign > 0)
        bitmap_add(&scope->nodes, node->slot);
    else
        bitmap_remove(&scope->nodes, node->slot);
}

static struct spread_scope *scope_for(struct nodes *nodes, const struct requirements *requirements,
                                      const struct pod_rule *rule)
{
    struct node_rules *rules =
        rule->honor_affinity || rule->honor_taints ? requirements->nodes : NULL;
    uintptr_t head[] = {(uintptr_t)rules, rule->honor_affinity, rule->honor_taints,
                        (uintptr_t)rule->topology_key};
    SCOPED_BUFFER struct buffer key = {0};
    BUFFER_VALUE(&key, head);
    /* As in kube-scheduler, a node counts only if it has the keys of all such spreads. */
    SCOPED(atoms_clear) atoms_t required_keys = {0};
    VEC_EACH (other, &requirements->pod_rules) {
        if (other->kind == rule->kind) {
            BUFFER_VALUE(&key, other->topology_key);
            atoms_add(&required_keys, other->topology_key);
        }
    }
    struct spread_scope *scope =
        SHARED_FIND(&nodes->topology.scopes, key.data, key.size, struct spread_scope);
    if (scope)
        return scope;
    scope = xmalloc(sizeof *scope);
    *scope = (struct spread_scope){.rules = rules,
                                   .honor_affinity = rule->honor_affinity,
                                   .honor_taints = rule->honor_taints,
                                   .topology_key = rule->topology_key};
    atoms_copy(&scope->required_keys, &required_keys);
    shared_add(&scope->shared, &nodes->topology.scopes, key.data, key.size);
    if (rules)
        shared_hold(&rules->shared);
    VEC_EACH (node, &nodes->sorted)
        scope_count(scope, *node, 1);
    return scope;
}

static void scope_drop(struct spread_scope *scope)
{
    if (!scope || !shared_drop(&scope->shared))
        return;
    node_rules_drop(scope->rules);
    atoms_clear(&scope->required_keys);
    bitmap_clear(&scope->nodes);
    counts_clear(&scope->domains);
    free(scope);
}

static void add_in_domain(struct domain_counts *counts, const struct node *node, int64_t delta)
{
    atom_t domain = labels_get(&node->spec.labels, counts->topology_key);
    if (domain)
        counts_add(&counts->by_domain, domain, delta);
}

static void count_member(struct domain_counts *counts, const struct footprint *member, int sign)
{
    atom_t domain = labels_get(&member->node->spec.labels, counts->topology_key);
    if (!domain)
        return;
    counts_add(&counts->by_domain, domain, sign);
    if (member->kind == FOOTPRINT_RESERVATION)
        counts_add(&counts->reserved, domain, sign);
}

static bool counts_member(const struct domain_counts *counts, const struct footprint *member)
{
    if (counts->kind != COUNT_SPREAD)
        return counts->kind == COUNT_MEMBERS;
    /* kube-scheduler counts no pod for an empty selector, though every pod matches it. */
    return !member->terminating && member->node->present &&
           bitmap_has(&counts->scope->nodes, member->node->slot) &&
           counts->group->filters.items[0].selector.requirements.count;
}

/* Takes over the references to the group and scope. */
static struct domain_counts *find_or_add_counts(struct topology_counts *topology,
                                                enum count_kind kind, struct selector_group *group,
                                                atom_t topology_key, struct spread_scope *scope)
{
    uintptr_t key[] = {kind, (uintptr_t)group, (uintptr_t)topology_key, (uintptr_t)scope};
    struct domain_counts *counts =
        SHARED_ENSURE(&topology->domain_counts, key, struct domain_counts);
    if (counts->group) {
        selector_group_drop(&topology->groups, group);
        scope_drop(scope);
        return counts;
    }
    *counts = (struct domain_counts){counts->shared, kind, group, atom_hold(topology_key), scope};
    VEC_PUSH(&group->domain_counts, counts);
    if (kind != COUNT_MEMBERS && kind != COUNT_SPREAD)
        return counts;
    /* This may be during a trial. A pod that it has removed is counted when it is put back. */
    SCOPED_VEC footprints_t members = selector_group_members(&topology->groups, group);
    VEC_EACH (pod, &members) {
        if ((*pod)->node && !(*pod)->is_removed && counts_member(counts, *pod))
            count_member(counts, *pod, 1);
    }
    return counts;
}

struct domain_counts *domain_counts_for(struct nodes *nodes,
                                        const struct requirements *requirements,
                                        const struct pod_rule *rule)
{
    struct topology_counts *topology = &nodes->topology;
    bool spreads = rule->kind == RULE_SPREAD || rule->kind == RULE_SOFT_SPREAD;
    struct selector_group *group =
        selector_group_for(&topology->groups, requirements, rule, FOR_ITS_POD);
    return find_or_add_counts(topology, spreads ? COUNT_SPREAD : COUNT_MEMBERS, group,
                              rule->topology_key,
                              spreads ? scope_for(nodes, requirements, rule) : NULL);
}

void domain_counts_drop(struct topology_counts *topology, struct domain_counts *counts)
{
    if (!shared_drop(&counts->shared))
        return;
    VEC_REMOVE(&counts->group->domain_counts, counts);
    selector_group_drop(&topology->groups, counts->group);
    scope_drop(counts->scope);
    atom_drop(counts->topology_key);
    counts_clear(&counts->by_domain);
    counts_clear(&counts->reserved);
    VEC_CLEAR(&counts->dependents);
    list_remove(&counts->grown);
    free(counts);
}

void topology_enrol(struct topology_counts *topology, struct footprint *pod)
{
    VEC_EACH (rule, &pod->requirements->pod_rules) {
        bool repels = rule->kind == RULE_ANTI_AFFINITY;
        if (!repels && rule->kind != RULE_PREFERENCE)
            continue;
        struct selector_group *group =
            selector_group_for(&topology->groups, pod->requirements, rule, FOR_LATER_PODS);
        struct domain_counts *counts =
            find_or_add_counts(topology, repels ? COUNT_ANTI_AFFINITY : COUNT_PREFERENCES, group,
                               rule->topology_key, NULL);
        VEC_PUSH(&selection_ensure(pod)->terms,
                 {counts, repels ? 1 : rule->weight, counts->shared.references == 1});
    }
    groups_enrol(&topology->groups, pod);
}

void topology_withdraw(struct topology_counts *topology, struct footprint *pod)
{
    groups_withdraw(pod);
    if (!pod->selection)
        return;
    VEC_EACH (term, &pod->selection->terms)
        domain_counts_drop(topology, term->counts);
    VEC_CLEAR(&pod->selection->terms);
    free(pod->selection);
    pod->selection = NULL;
}

void topology_count(const struct footprint *pod, int sign)
{
    VEC_EACH (term, &selection_of(pod)->terms)
        add_in_domain(term->counts, pod->node, term->weight * sign);
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if (counts_member(*counts, pod))
                count_member(*counts, pod, sign);
        }
    }
}

void topology_note_growth(struct topology_counts *topology, const struct footprint *pod)
{
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->dependents.count && counts_member(*counts, pod))
                list_append(&topology->grown, &(*counts)->grown);
        }
    }
}

void topology_count_node(struct topology_counts *topology, const struct node *node, int sign)
{
    MAP_EACH (scope, &topology->scopes, struct spread_scope)
        scope_count(scope, node, sign);
}

void topology_clear(struct topology_counts *topology)
{
    groups_clear(&topology->groups);
    map_clear(&topology->domain_counts);
    map_clear(&topology->scopes);
}
