#include "core/model/move_policy.h"

static void selector_copy(struct selector *to, const struct selector *from)
{
    selector_clear(to);
    selector_extend(to, from);
}

void move_rule_copy(struct move_rule *to, const struct move_rule *from)
{
    atoms_copy(&to->only_namespaces, &from->only_namespaces);
    atoms_copy(&to->spared_namespaces, &from->spared_namespaces);
    atoms_copy(&to->spared_owner_kinds, &from->spared_owner_kinds);
    selector_copy(&to->labels, &from->labels);
    selector_copy(&to->namespace_labels, &from->namespace_labels);
    atom_assign(&to->priority_class, from->priority_class);
    to->on = from->on;
    to->takes_local_storage = from->takes_local_storage;
    to->spares_pvcs = from->spares_pvcs;
    to->spares_unbudgeted = from->spares_unbudgeted;
    to->has_priority_limit = from->has_priority_limit;
    to->priority_limit = from->priority_limit;
    to->least_replicas = from->least_replicas;
    to->least_age_ms = from->least_age_ms;
}

static void thresholds_copy(struct thresholds *to, const struct thresholds *from)
{
    resources_copy(&to->low, &from->low);
    resources_copy(&to->high, &from->high);
    to->from_mean = from->from_mean;
    to->idle_nodes = from->idle_nodes;
}

void move_policy_copy(struct move_policy *to, const struct move_policy *from)
{
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++)
        move_rule_copy(&to->rules[kind], &from->rules[kind]);
    thresholds_copy(&to->spread, &from->spread);
    thresholds_copy(&to->pack, &from->pack);
    selector_copy(&to->nodes, &from->nodes);
    atoms_copy(&to->only_taints, &from->only_taints);
    atoms_copy(&to->ignored_taints, &from->ignored_taints);
    to->per_minute = from->per_minute;
    to->per_node = from->per_node;
    to->per_namespace = from->per_namespace;
    to->patience_ms = from->patience_ms;
    to->rest_ms = from->rest_ms;
}

void move_policy_clear(struct move_policy *policy)
{
    static const struct move_policy none;
    move_policy_copy(policy, &none);
}
