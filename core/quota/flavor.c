#include "core/quota/flavor.h"

void flavors_set(struct flavors *flavors, const struct core_policy *policy)
{
    flavors->policy = policy;
    flavors->has_topologies = VEC_ANY(flavor, &policy->flavors, flavor->levels.count);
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

size_t levels_depth(const struct levels *levels, atom_t level)
{
    size_t depth = levels->count;
    while (depth && levels->items[depth - 1] != level)
        depth--;
    return depth;
}

static struct levels levels_named(const struct topology_request *request)
{
    struct levels named = {{request->level}, request->level != NULL};
    VEC_EACH (layer, &request->slices) {
        if (!named.count || named.items[named.count - 1] != layer->level)
            named.items[named.count++] = layer->level;
    }
    return named;
}

bool topology_serves(const atoms_t *topology, const struct topology_request *request)
{
    struct levels named = levels_named(request);
    size_t found = 0;
    VEC_EACH (level, topology)
        found += found < named.count && *level == named.items[found];
    return topology->count && found == named.count;
}

struct levels levels_for(const struct flavors *flavors, const labels_t *chosen,
                         const struct topology_request *request)
{
    struct levels levels = levels_named(request);
    const struct flavor *flavor = NULL;
    const atoms_t *topology =
        VEC_ANY(entry, chosen,
                (flavor = map_get(&flavors->by_name, entry->value)) &&
                    topology_serves(&flavor->levels, request))
            ? &flavor->levels
            : VEC_FIND(each, &flavors->policy->topologies, topology_serves(each, request));
    if (topology && levels.count) {
        levels.count = MIN(topology->count, TOPOLOGY_LEVELS_MAX);
        memcpy(levels.items, topology->items, levels.count * sizeof *levels.items);
    }
    return levels;
}

const atoms_t *flavors_topology(const struct flavors *flavors, const labels_t *chosen)
{
    const struct flavor *flavor = NULL;
    return flavors->has_topologies && VEC_ANY(entry, chosen,
                                              (flavor = map_get(&flavors->by_name, entry->value)) &&
                                                  flavor->levels.count)
               ? &flavor->levels
               : NULL;
}

static void require_label(struct selector *selector, atom_t key, atom_t value)
{
    struct requirement *requirement = selector_require(selector, key, value ? OP_IN : OP_EXISTS);
    if (value)
        atoms_add(&requirement->values, value);
}

/* The pod keeps to the domain of `near` or, without that, to nodes that are in some domain. */
static void require_domain(struct selector *selector, const struct levels *levels, atom_t level,
                           const labels_t *near)
{
    for (size_t i = 0; i < levels_depth(levels, level); i++)
        require_label(selector, levels->items[i], near ? labels_get(near, levels->items[i]) : NULL);
}

static void require_domains(struct selector *selector, const struct flavors *flavors,
                            const labels_t *chosen, const struct anchors *anchors)
{
    const struct topology_request *request = anchors->request;
    struct levels levels = levels_for(flavors, chosen, request);
    if (request->mode == TOPOLOGY_REQUIRED)
        require_domain(selector, &levels, request->level, anchors->pod_set);
    for (size_t i = 0; i < request->slices.count; i++)
        require_domain(selector, &levels, request->slices.items[i].level, anchors->slices[i]);
}

const resources_t *flavors_amounts(const struct flavors *flavors, const struct queue *queue,
                                   const struct requirements *base, resources_t *scratch)
{
    const resources_t *own = requirements_charge(base);
    return queue->spec.traits.cohort
               ? transformations_apply(&flavors->policy->transformations, own, scratch)
               : own;
}

struct requirements *assignment_new(struct flavors *flavors, struct requirements *base,
                                    const resources_t *amounts, const labels_t *chosen,
                                    const struct anchors *anchors, bool only_preferred)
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
    if (anchors->request->mode)
        require_domains(&selector, flavors, chosen, anchors);
    return requirements_assign(&flavors->assignments, base, amounts, chosen, &selector,
                               &tolerations, only_preferred && base->nodes->preferred.count);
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
    SCOPED(resources_clear) resources_t scratch = {0};
    const resources_t *amounts = flavors_amounts(flavors, queue, base, &scratch);
    VEC_EACH (wanted, amounts) {
        const struct resource_group *group = flavor_group_of(queue, wanted->name);
        atom_t flavor = labels_get(recorded, wanted->name);
        if (flavor || group)
            VEC_PUSH(&chosen, {wanted->name,
                               flavor ? flavor : guess_flavor(flavors, group, recorded, node)});
    }
    return assignment_new(flavors, base, amounts, &chosen, &(struct anchors){&base->topology},
                          false);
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
