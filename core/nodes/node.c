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
}

void nodes_init(struct nodes *nodes)
{
    nodes->nowhere = atom_new("");
    /* As in kube-scheduler. Else a node would look empty however many such pods it had. */
    resources_set(&nodes->presumed, "cpu", AMOUNT_ONE / 10);
    resources_set(&nodes->presumed, "memory", AMOUNT_ONE * 200 * 1024 * 1024);
}

struct node *nodes_node(struct nodes *nodes, atom_t name)
{
    struct node *node = map_get(&nodes->by_name, name);
    if (!node) {
        node = xmalloc(sizeof *node);
        *node = (struct node){.name = atom_hold(name), .node_pods_stale = true};
        map_put(&nodes->by_name, name, node);
    }
    return node;
}

static void node_free(struct node *node)
{
    node_spec_clear(&node->spec);
    resources_clear(&node->used);
    resources_clear(&node->presumed);
    resources_clear(&node->reserved);
    VEC_CLEAR(&node->node_pods);
    VEC_CLEAR(&node->ports);
    counts_clear(&node->volumes);
    counts_clear(&node->volumes_per_driver);
    atom_drop(node->name);
    free(node);
}

void nodes_tidy(struct nodes *nodes, struct node *node)
{
    if (node->present || node->pods.count)
        return;
    map_remove(&nodes->by_name, node->name);
    node_free(node);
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
           own->is_unreachable == spec->is_unreachable;
}

static size_t sorted_position(const struct nodes *nodes, const struct node *node)
{
    size_t low = 0;
    for (size_t high = nodes->sorted.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(nodes->sorted.items[middle]->name, node->name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void arrive(struct nodes *nodes, struct node *node)
{
    if (nodes->free_slots.count) {
        node->slot = nodes->free_slots.items[--nodes->free_slots.count];
        nodes->slots.items[node->slot] = node;
    } else {
        node->slot = (uint32_t)nodes->slots.count;
        VEC_PUSH(&nodes->slots, node);
    }
    VEC_INSERT(&nodes->sorted, sorted_position(nodes, node), node);
}

static void depart(struct nodes *nodes, struct node *node)
{
    nodes->slots.items[node->slot] = NULL;
    VEC_PUSH(&nodes->free_slots, node->slot);
    struct node **entry = &nodes->sorted.items[sorted_position(nodes, node)];
    VEC_ERASE(&nodes->sorted, entry);
    list_remove(&node->freed);
    list_remove(&node->reservations_changed);
}

static void count_capacity(struct nodes *nodes, const struct node_spec *spec, int sign)
{
    resources_add(&nodes->capacity, &spec->allocatable, sign);
    counts_add(&nodes->zones, spec->zone, sign);
}

void nodes_set_spec(struct nodes *nodes, struct node *node, const struct node_spec *spec)
{
    if (spec && !node->present)
        arrive(nodes, node);
    else if (!spec && node->present)
        depart(nodes, node);
    if (node->present)
        count_capacity(nodes, &node->spec, -1);
    node->present = spec != NULL;
    nodes->version++;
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
    node->spec.is_unreachable = spec->is_unreachable;
    count_capacity(nodes, spec, 1);
    list_append(&nodes->freed, &node->freed);
}

static void charge_storage(struct nodes *nodes, struct node *node, const struct storage *storage,
                           int sign)
{
    VEC_EACH (attachment, &storage->attachments) {
        counts_add(&node->volumes, attachment->volume, sign);
        if (counts_get(&node->volumes, attachment->volume) == (sign > 0))
            counts_add(&node->volumes_per_driver, attachment->driver, sign);
    }
    VEC_EACH (claim, &storage->exclusive_pvcs)
        counts_add(&nodes->exclusive_pvcs, *claim, sign);
}

void nodes_charge(struct nodes *nodes, struct pod_info *pod, int sign)
{
    struct node *node = pod->node;
    resources_add(&node->used, &pod->requirements->request, sign);
    VEC_EACH (presumed, &nodes->presumed) {
        if (pod->namespace && !resources_get(&pod->requirements->request, presumed->name))
            resources_add(&node->presumed, &(resources_t){presumed, 1}, sign);
    }
    VEC_EACH (port, &pod->requirements->ports) {
        if (sign > 0)
            VEC_PUSH(&node->ports, port);
        else
            VEC_REMOVE(&node->ports, port);
    }
    if (pod->storage)
        charge_storage(nodes, node, pod->storage, sign);
}

static void add_node_pod(struct node *node, const struct pod_info *pod)
{
    size_t at = 0;
    while (at < node->node_pods.count && node->node_pods.items[at].created_ms > pod->created_ms)
        at++;
    VEC_INSERT(&node->node_pods, at, {pod->created_ms, pod->requirements, pod->priority});
}

const node_pods_t *node_pods_by_age(struct node *node)
{
    if (node->node_pods_stale) {
        node->node_pods.count = 0;
        LIST_EACH (pod, &node->pods, struct pod_info, member)
            add_node_pod(node, pod);
    }
    node->node_pods_stale = false;
    return &node->node_pods;
}

static void count_reservation(struct nodes *nodes, const struct pod_info *pod, int sign)
{
    struct node *node = pod->node;
    if (!pod->is_reservation)
        return;
    node->reservation_count += (size_t)sign;
    resources_add(&node->reserved, &pod->requirements->request, sign);
    nodes->reservations_version++;
    if (node->present)
        list_append(&nodes->reservations_changed, &node->reservations_changed);
}

void nodes_add_pod(struct nodes *nodes, struct pod_info *pod)
{
    struct node *node = pod->node;
    list_append(&node->pods, &pod->member);
    count_reservation(nodes, pod, 1);
    if (!node->node_pods_stale)
        add_node_pod(node, pod);
}

void nodes_remove_pod(struct nodes *nodes, struct pod_info *pod)
{
    struct node *node = pod->node;
    list_remove(&pod->member);
    count_reservation(nodes, pod, -1);
    node->node_pods_stale = true;
    if (node->present)
        list_append(&nodes->freed, &node->freed);
}

void nodes_clear(struct nodes *nodes)
{
    MAP_EACH (node, &nodes->by_name, struct node)
        node_free(node);
    map_clear(&nodes->by_name);
    atom_drop(nodes->nowhere);
    VEC_CLEAR(&nodes->slots);
    VEC_CLEAR(&nodes->free_slots);
    VEC_CLEAR(&nodes->sorted);
    resources_clear(&nodes->capacity);
    resources_clear(&nodes->presumed);
    counts_clear(&nodes->zones);
    counts_clear(&nodes->exclusive_pvcs);
}
