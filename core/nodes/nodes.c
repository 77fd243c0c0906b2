#include "core/nodes/nodes.h"

#include "core/nodes/allocator.h"

void nodes_init(struct nodes *nodes)
{
    nodes->nowhere = atom_new("");
    /* As in kube-scheduler. Otherwise a node would look empty however many such pods it had. */
    resources_set(&nodes->presumed, "cpu", AMOUNT_ONE / 10);
    resources_set(&nodes->presumed, "memory", AMOUNT_ONE * 200 * 1024 * 1024);
}

struct node *nodes_find(const struct nodes *nodes, const char *name)
{
    struct node *node = map_get(&nodes->by_name, name);
    return node && node->present ? node : NULL;
}

const labels_t *nodes_labels(const struct nodes *nodes, const char *name)
{
    const struct node *node = nodes_find(nodes, name);
    return node ? &node->spec.labels : NULL;
}

struct node *nodes_ensure(struct nodes *nodes, atom_t name)
{
    struct node *node = map_get(&nodes->by_name, name);
    if (!node) {
        node = xmalloc(sizeof *node);
        *node = (struct node){.name = atom_hold(name)};
        map_put(&nodes->by_name, name, node);
    }
    return node;
}

void nodes_tidy(struct nodes *nodes, struct node *node)
{
    if (node->present || node->footprints.count)
        return;
    map_remove(&nodes->by_name, node->name);
    node_free(node);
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

/* Counts or, with -1, uncounts a footprint wherever its node's labels matter. */
static void count_in_domains(const struct footprint *footprint, int sign)
{
    topology_count(footprint, sign);
    if (footprint->replicas && footprint->node->present) {
        counts_add(&footprint->replicas->per_node, footprint->node, sign);
        counts_add(&footprint->replicas->per_zone, footprint->node->spec.zone, sign);
    }
}

static void count_node(struct nodes *nodes, const struct node *node, int sign)
{
    if (node->present) {
        resources_add(&nodes->capacity, &node->spec.allocatable, sign);
        counts_add(&nodes->zones, node->spec.zone, sign);
    }
    /* A spread counts a pod only while its node is in the spread's scope, so the order matters. */
    if (sign > 0)
        topology_count_node(&nodes->topology, node, sign);
    EACH_ON_NODE (footprint, node)
        count_in_domains(footprint, sign);
    if (sign < 0)
        topology_count_node(&nodes->topology, node, sign);
}

void nodes_set_spec(struct nodes *nodes, struct node *node, const struct node_spec *spec)
{
    count_node(nodes, node, -1);
    packing_remove_node(&nodes->packing, node);
    if (spec && !node->present)
        arrive(nodes, node);
    else if (!spec && node->present)
        depart(nodes, node);
    node_set_spec(node, spec);
    count_node(nodes, node, 1);
    packing_add_node(&nodes->packing, node);
    if (spec)
        nodes_note_freed(nodes, node);
    filter_cache_update(&nodes->shapes.caches, node);
    nodes->version++;
    nodes->index.current = false;
    nodes->shapes.recheck_cross_node = true;
}

void nodes_enrol(struct nodes *nodes, struct footprint *footprint, atom_t controller)
{
    if (controller)
        footprint->replicas = SHARED_ENSURE(&nodes->replicas, controller, struct replicas);
    if (controller && !footprint->replicas->controller)
        footprint->replicas->controller = atom_hold(controller);
    topology_enrol(&nodes->topology, footprint);
    if (packing_is_on(&nodes->packing))
        mix_add(&nodes->packing.mix, footprint);
}

void nodes_withdraw(struct nodes *nodes, struct footprint *footprint)
{
    topology_withdraw(&nodes->topology, footprint);
    if (footprint->in_mix)
        mix_remove(&nodes->packing.mix, footprint);
    struct replicas *replicas = footprint->replicas;
    if (!replicas || !shared_drop(&replicas->shared))
        return;
    counts_clear(&replicas->per_node);
    counts_clear(&replicas->per_zone);
    atom_drop(replicas->controller);
    free(replicas);
}

static void charge_storage(struct nodes *nodes, struct node *node, const struct storage *storage,
                           int sign)
{
    VEC_EACH (attachment, &storage->attachments) {
        counts_add(&node->volumes, attachment->volume, sign);
        if (counts_get(&node->volumes, attachment->volume) == (sign > 0))
            counts_add(&node->volumes_per_driver, attachment->driver, sign);
    }
    VEC_EACH (pvc, &storage->exclusive_pvcs)
        counts_add(&nodes->exclusive_pvcs, *pvc, sign);
}

void nodes_charge(struct nodes *nodes, const struct footprint *footprint, int sign)
{
    struct node *node = footprint->node;
    nodes->work += WORK_TO_CHARGE;
    nodes_note_change(nodes, node);
    /* What a trial places is not on the node's list, so it differs from the same pod once bound. */
    uint64_t identity[] = {footprint->serial, (uintptr_t)footprint->requirements,
                           footprint->on_node.list != NULL};
    node->contents += (uint64_t)sign * hash_bytes(identity, sizeof identity);
    resources_add(&node->used, request_of(footprint), sign);
    spares_charge(&node->spares, footprint->awaited_by, request_of(footprint), sign);
    VEC_EACH (presumed, &nodes->presumed) {
        if (footprint->namespace && !resources_get(request_of(footprint), presumed->name))
            resources_add(&node->presumed, &(resources_t){presumed, 1}, sign);
    }
    VEC_EACH (port, &footprint->requirements->ports) {
        if (sign > 0)
            VEC_PUSH(&node->ports, port);
        else
            VEC_REMOVE(&node->ports, port);
    }
    if (footprint->storage)
        charge_storage(nodes, node, footprint->storage, sign);
    if (footprint->allocations || footprint->requirements->claims)
        allocator_charge(nodes, footprint, sign);
    node_index_update(&nodes->index, node);
    packing_touch(&nodes->packing, node);
    count_in_domains(footprint, sign);
}

void nodes_charge_room(struct nodes *nodes, struct node *node, const resources_t *amount, int sign)
{
    nodes->work += WORK_TO_CHARGE;
    nodes_note_change(nodes, node);
    node->contents += hash_bytes(&node->changed_at, sizeof node->changed_at);
    resources_add(&node->used, amount, sign);
    node_index_update(&nodes->index, node);
    packing_touch(&nodes->packing, node);
}

void nodes_list(struct nodes *nodes, struct footprint *footprint, int sign)
{
    struct node *node = footprint->node;
    nodes_note_change(nodes, node);
    if (sign > 0) {
        list_append(&node->footprints, &footprint->on_node);
        topology_note_growth(&nodes->topology, footprint);
    } else {
        list_remove(&footprint->on_node);
        if (node->present)
            nodes_note_freed(nodes, node);
        shapes_note_departure(&nodes->shapes, footprint);
    }
    if (footprint->kind != FOOTPRINT_RESERVATION)
        return;
    node->reservation_count += (size_t)sign;
    resources_add(&node->reserved, request_of(footprint), sign);
    nodes->reservations_version++;
    if (node->present)
        list_append(&nodes->reservations_changed, &node->reservations_changed);
}

void nodes_clear(struct nodes *nodes)
{
    packing_clear(nodes);
    layouts_clear(&nodes->layouts);
    shapes_clear(&nodes->shapes);
    topology_clear(&nodes->topology);
    node_index_clear(&nodes->index);
    MAP_EACH (node, &nodes->by_name, struct node)
        node_free(node);
    map_clear(&nodes->by_name);
    map_clear(&nodes->replicas);
    atom_drop(nodes->nowhere);
    VEC_CLEAR(&nodes->slots);
    VEC_CLEAR(&nodes->free_slots);
    VEC_CLEAR(&nodes->sorted);
    VEC_CLEAR(&nodes->remote_spares);
    resources_clear(&nodes->capacity);
    resources_clear(&nodes->presumed);
    counts_clear(&nodes->zones);
    counts_clear(&nodes->exclusive_pvcs);
}
