#include "core/nodes/node.h"

void node_spec_clear(struct node_spec *spec)
{
    labels_clear(&spec->labels);
    taints_clear(&spec->taints);
    taints_clear(&spec->cordon);
    resources_clear(&spec->allocatable);
    resources_clear(&spec->volume_limits);
    atom_assign(&spec->zone, NULL);
    atoms_clear(&spec->features);
    atoms_clear(&spec->volume_drivers);
    node_devices_drop(spec->devices);
    spec->devices = NULL;
}

bool node_has_spec(const struct node *node, const struct node_spec *spec)
{
    const struct node_spec *own = &node->spec;
    if (!spec || !node->present)
        return !spec && !node->present;
    return labels_equal(&own->labels, &spec->labels) && taints_equal(&own->taints, &spec->taints) &&
           taints_equal(&own->cordon, &spec->cordon) &&
           resources_equal(&own->allocatable, &spec->allocatable) &&
           resources_equal(&own->volume_limits, &spec->volume_limits) && own->zone == spec->zone &&
           atoms_equal(&own->features, &spec->features) &&
           atoms_equal(&own->volume_drivers, &spec->volume_drivers) &&
           node_devices_equal(own->devices, spec->devices) &&
           own->is_unreachable == spec->is_unreachable;
}

void node_set_spec(struct node *node, const struct node_spec *spec)
{
    node->present = spec != NULL;
    node_spec_clear(&node->spec);
    if (!spec)
        return;
    labels_copy(&node->spec.labels, &spec->labels);
    taints_copy(&node->spec.taints, &spec->taints);
    taints_copy(&node->spec.cordon, &spec->cordon);
    resources_copy(&node->spec.allocatable, &spec->allocatable);
    resources_copy(&node->spec.volume_limits, &spec->volume_limits);
    node->spec.zone = atom_hold(spec->zone);
    atoms_copy(&node->spec.features, &spec->features);
    atoms_copy(&node->spec.volume_drivers, &spec->volume_drivers);
    node->spec.devices = counted_hold(spec->devices);
    node->spec.is_unreachable = spec->is_unreachable;
}

void node_free(struct node *node)
{
    node_spec_clear(&node->spec);
    resources_clear(&node->used);
    resources_clear(&node->presumed);
    resources_clear(&node->reserved);
    resources_clear(&node->extended);
    VEC_CLEAR(&node->spares);
    VEC_CLEAR(&node->node_pods);
    VEC_CLEAR(&node->ports);
    counts_clear(&node->volumes);
    counts_clear(&node->volumes_per_driver);
    list_remove(&node->changed);
    atom_drop(node->name);
    free(node);
}

void node_find_shortage(const struct node *node, const resources_t *request, resources_t *short_of)
{
    VEC_EACH (wanted, request) {
        amount_t lack = wanted->amount - node_free_amount(node, wanted->name);
        if (lack > 0)
            resources_set(short_of, wanted->name, lack);
    }
}

void node_raise_to_free(const struct node *node, resources_t *most)
{
    VEC_EACH (each, &node->spec.allocatable) {
        amount_t room = each->amount - resources_get(&node->used, each->name);
        if (room > resources_get(most, each->name))
            resources_set(most, each->name, room);
    }
}

int64_t node_room_for(const struct node *node, const resources_t *request, const resources_t *taken)
{
    amount_t count = INT32_MAX;
    VEC_EACH (wanted, request) {
        amount_t room =
            node_free_amount(node, wanted->name) - (taken ? resources_get(taken, wanted->name) : 0);
        count = MIN(count, room < wanted->amount ? 0 : room / wanted->amount);
    }
    return (int64_t)count;
}

static void add_node_pod(struct node *node, const struct footprint *pod)
{
    size_t at = 0;
    while (at < node->node_pods.count && node->node_pods.items[at].created_ms > pod->created_ms)
        at++;
    VEC_INSERT(&node->node_pods, at,
               {pod->created_ms, pod->requirements, footprint_queue(pod), pod->priority,
                pod->kind == FOOTPRINT_POD && !pod->terminating});
}

const node_pods_t *node_pods_by_age(struct node *node)
{
    if (node->node_pods_contents == node->contents)
        return &node->node_pods;
    node->node_pods_contents = node->contents;
    node->node_pods.count = 0;
    EACH_ON_NODE (footprint, node) {
        if (!footprint->is_removed)
            add_node_pod(node, footprint);
    }
    return &node->node_pods;
}
