#include "core/model/policy.h"

void quota_copy(struct quota *to, const struct quota *from)
{
    resources_copy(&to->guaranteed, &from->guaranteed);
    resources_copy(&to->max, &from->max);
    resources_copy(&to->kept, &from->kept);
    to->max_applications = from->max_applications;
}

void quota_clear(struct quota *quota)
{
    quota_copy(quota, &(struct quota){0});
}

bool quota_equal(const struct quota *a, const struct quota *b)
{
    return resources_equal(&a->guaranteed, &b->guaranteed) && resources_equal(&a->max, &b->max) &&
           resources_equal(&a->kept, &b->kept) && a->max_applications == b->max_applications;
}

static void limit_clear(struct limit *limit)
{
    atoms_clear(&limit->users);
    atoms_clear(&limit->groups);
    quota_clear(&limit->quota);
}

void resource_groups_copy(resource_groups_t *to, const resource_groups_t *from)
{
    VEC_EACH (group, to) {
        atoms_clear(&group->resources);
        atoms_clear(&group->flavors);
    }
    VEC_CLEAR(to);
    VEC_EACH (group, from) {
        struct resource_group copy = {0};
        atoms_copy(&copy.resources, &group->resources);
        atoms_copy(&copy.flavors, &group->flavors);
        VEC_PUSH(to, copy);
    }
}

void flavor_clear(struct flavor *flavor)
{
    atom_assign(&flavor->name, NULL);
    labels_clear(&flavor->node_labels);
    taints_clear(&flavor->taints);
    taints_clear(&flavor->tolerations);
    atoms_clear(&flavor->levels);
}

void queue_spec_copy(struct queue_spec *to, const struct queue_spec *from)
{
    queue_spec_clear(to);
    *to = (struct queue_spec){xstrdup(from->path),
                              from->is_parent,
                              .traits = from->traits,
                              .covered_only = from->covered_only,
                              .reserved = from->reserved,
                              .has_template = from->has_template,
                              .template_traits = from->template_traits};
    quota_copy(&to->quota, &from->quota);
    quota_copy(&to->template_quota, &from->template_quota);
    resource_groups_copy(&to->groups, &from->groups);
    atoms_copy(&to->checked_flavors, &from->checked_flavors);
    atoms_copy(&to->closed_flavors, &from->closed_flavors);
    VEC_EACH (limit, &from->limits) {
        struct limit copy = {0};
        atoms_copy(&copy.users, &limit->users);
        atoms_copy(&copy.groups, &limit->groups);
        quota_copy(&copy.quota, &limit->quota);
        VEC_PUSH(&to->limits, copy);
    }
}

void queue_spec_clear(struct queue_spec *spec)
{
    free(spec->path);
    spec->path = NULL;
    quota_clear(&spec->quota);
    quota_clear(&spec->template_quota);
    VEC_CLEAR_EACH(&spec->limits, limit_clear);
    atoms_clear(&spec->checked_flavors);
    atoms_clear(&spec->closed_flavors);
    resource_groups_copy(&spec->groups, &(resource_groups_t){0});
}

static void condition_filter_clear(struct condition_filter *filter)
{
    atom_drop(filter->type);
    atom_drop(filter->status);
    atom_drop(filter->reason);
}

void move_rule_clear(struct move_rule *rule)
{
    atoms_t *lists[] = {&rule->only_namespaces,  &rule->spared_namespaces,
                        &rule->only_owner_kinds, &rule->spared_owner_kinds,
                        &rule->only_taints,      &rule->ignored_taints,
                        &rule->health.states,    &rule->health.exit_codes};
    for (size_t i = 0; i < ARRAY_COUNT(lists); i++)
        atoms_clear(lists[i]);
    selector_clear(&rule->labels);
    selector_clear(&rule->namespace_labels);
    selector_clear(&rule->nodes);
    atom_drop(rule->priority_class);
    resources_clear(&rule->thresholds.low);
    resources_clear(&rule->thresholds.high);
    VEC_CLEAR_EACH(&rule->health.conditions, condition_filter_clear);
    if (rule->next)
        move_rule_clear(rule->next);
    free(rule->next);
    *rule = (struct move_rule){0};
}

void core_policy_clear(struct core_policy *policy)
{
    VEC_CLEAR_EACH(&policy->queues, queue_spec_clear);
    VEC_CLEAR_EACH(&policy->flavors, flavor_clear);
    VEC_CLEAR_EACH(&policy->topologies, atoms_clear);
    struct move_policy *moves = &policy->moves;
    for (enum move_kind kind = 0; kind < MOVE_KINDS; kind++)
        move_rule_clear(&moves->rules[kind]);
    selector_clear(&moves->nodes);
    resources_clear(&policy->node_weights);
    atoms_clear(&policy->excluded_prefixes);
    VEC_CLEAR_EACH(&policy->transformations, transformation_clear);
    atoms_clear(&policy->accelerators);
    totals_clear(&policy->admission_fair_sharing.resource_weights);
}

bool core_policy_excludes(const struct core_policy *policy, const char *resource)
{
    return VEC_ANY(prefix, &policy->excluded_prefixes,
                   strncmp(resource, *prefix, strlen(*prefix)) == 0);
}
