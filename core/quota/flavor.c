#include "core/quota/flavor.h"

void flavors_set(struct flavors *flavors, const struct core_policy *policy)
{
    flavors->policy = policy;
    map_clear(&flavors->by_name);
    VEC_EACH (flavor, &policy->flavors)
        map_put(&flavors->by_name, flavor->name, flavor);
}

void flavors_clear(struct flavors *flavors)
{
    map_clear(&flavors->by_name);
    requirements_table_clear(&flavors->assignments);
}

const struct resource_group *flavor_group_of(const struct queue *queue, atom_t resource)
{
    return VEC_FIND(group, &queue->spec.groups, atoms_have(&group->resources, resource));
}

static const atoms_t *levels_in(const struct flavors *flavors, const labels_t *chosen, atom_t level)
{
    VEC_EACH (entry, chosen) {
        const struct flavor *flavor = map_get(&flavors->by_name, entry->value);
        if (flavor && flavor->levels.count)
            return &flavor->levels;
    }
    return VEC_FIND(levels, &flavors->policy->topologies, atoms_have(levels, level));
}

const atoms_t *assignment_levels(const struct flavors *flavors,
                                 const struct requirements *assignment)
{
    return levels_in(flavors, &assignment->flavors, assignment->topology.level);
}

static void require_label(struct selector *selector, atom_t key, atom_t value)
{
    struct requirement *requirement = selector_require(selector, key, value ? OP_IN : OP_EXISTS);
    if (value)
        atoms_add(&requirement->values, value);
}

/* The pod keeps to the domain of `near` or, without that, to nodes that are in some domain. */
static void require_domain(struct selector *selector, const atoms_t *levels, atom_t level,
                           const labels_t *near)
{
    static const labels_t none;
    const labels_t *labels = near ? near : &none;
    for (size_t i = 0; levels && i < levels->count && levels->items[i] != level; i++)
        require_label(selector, levels->items[i], labels_get(labels, levels->items[i]));
    require_label(selector, level, labels_get(labels, level));
}

struct requirements *assignment_new(struct flavors *flavors, struct requirements *base,
                                    const labels_t *chosen, const labels_t *near,
                                    bool only_preferred)
{
    SCOPED(selector_clear) struct selector selector = {0};
    SCOPED(taints_clear) taints_t tolerations = {0};
    VEC_EACH (entry, chosen) {
        const struct flavor *flavor = map_get(&flavors->by_name, entry->value);
        if (!flavor || !labels_is_first_with_value(chosen, entry))
            continue;
        VEC_EACH (label, &flavor->node_labels)
            require_label(&selector, label->key, label->value);
        VEC_EACH (level, &flavor->levels)
            require_label(&selector, *level, NULL);
        taints_extend(&tolerations, &flavor->tolerations);
    }
    if (base->topology.mode == TOPOLOGY_REQUIRED)
        require_domain(&selector, levels_in(flavors, chosen, base->topology.level),
                       base->topology.level, near);
    return requirements_assign(&flavors->assignments, base, chosen, &selector, &tolerations,
                               only_preferred && base->nodes->preferred.count);
}

bool flavor_has_node(const struct flavor *flavor, const labels_t *node)
{
    return VEC_ALL(label, &flavor->node_labels,
                   node && labels_get(node, label->key) == label->value);
}

static atom_t guess_flavor(const struct flavors *flavors, const struct resource_group *group,
                           const labels_t *recorded, const labels_t *node)
{
    const struct label *known =
        VEC_FIND(entry, recorded, atoms_have(&group->resources, entry->key));
    if (known)
        return known->value;
    VEC_EACH (name, &group->flavors) {
        const struct flavor *flavor = map_get(&flavors->by_name, *name);
        if (flavor && node && flavor_has_node(flavor, node))
            return *name;
    }
    return group->flavors.items[0];
}

struct requirements *assignment_on_node(struct flavors *flavors, const struct queue *queue,
                                        struct requirements *base, const labels_t *recorded,
                                        const labels_t *node)
{
    static const labels_t none;
    recorded = recorded ? recorded : &none;
    SCOPED_VEC labels_t chosen = {0}; /* It borrows its atoms. */
    VEC_EACH (wanted, &base->request) {
        const struct resource_group *group = flavor_group_of(queue, wanted->name);
        atom_t flavor = labels_get(recorded, wanted->name);
        if (flavor || group)
            VEC_PUSH(&chosen, {wanted->name,
                               flavor ? flavor : guess_flavor(flavors, group, recorded, node)});
    }
    return assignment_new(flavors, base, &chosen, NULL, false);
}

static bool flavors_tolerate(const struct flavors *flavors, const struct requirements *assignment,
                             const struct taint *taint)
{
    const struct flavor *flavor = NULL;
    return VEC_ANY(entry, &assignment->flavors,
                   (flavor = map_get(&flavors->by_name, entry->value)) &&
                       taint_tolerated(taint, &flavor->tolerations));
}

static bool loses_toleration(const struct flavors *flavors, const struct requirements *to,
                             const struct requirements *from, const taints_t *taints)
{
    return VEC_ANY(taint, taints,
                   flavors_tolerate(flavors, from, taint) && !flavors_tolerate(flavors, to, taint));
}

bool assignment_loses_toleration(const struct flavors *flavors, const struct requirements *to,
                                 const struct requirements *from, const taints_t *node_taints)
{
    VEC_EACH (entry, &to->flavors) {
        const struct flavor *flavor = map_get(&flavors->by_name, entry->value);
        if (flavor && loses_toleration(flavors, to, from, &flavor->taints))
            return true;
    }
    return loses_toleration(flavors, to, from, node_taints);
}
