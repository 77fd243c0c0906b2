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

void fleet_init(struct fleet *fleet)
{
    fleet->nowhere = atom_new("");
    /* As in kube-scheduler. Else a node would look empty however many such pods it had. */
    resources_set(&fleet->presumed, "cpu", AMOUNT_ONE / 10);
    resources_set(&fleet->presumed, "memory", AMOUNT_ONE * 200 * 1024 * 1024);
}

struct node *fleet_node(struct fleet *fleet, atom_t name)
{
    struct node *node = map_get(&fleet->by_name, name);
    if (!node) {
        node = xmalloc(sizeof *node);
        *node = (struct node){.name = atom_hold(name), .tenants_stale = true};
        map_put(&fleet->by_name, name, node);
    }
    return node;
}

static void node_free(struct node *node)
{
    node_spec_clear(&node->spec);
    resources_clear(&node->used);
    resources_clear(&node->presumed);
    resources_clear(&node->held);
    VEC_CLEAR(&node->tenants);
    VEC_CLEAR(&node->ports);
    counts_clear(&node->volumes);
    counts_clear(&node->volumes_per_driver);
    atom_drop(node->name);
    free(node);
}

void fleet_tidy(struct fleet *fleet, struct node *node)
{
    if (node->present || node->asks.count)
        return;
    map_remove(&fleet->by_name, node->name);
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

static size_t sorted_position(const struct fleet *fleet, const struct node *node)
{
    size_t low = 0;
    for (size_t high = fleet->sorted.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(fleet->sorted.items[middle]->name, node->name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void arrive(struct fleet *fleet, struct node *node)
{
    if (fleet->free_slots.count) {
        node->slot = fleet->free_slots.items[--fleet->free_slots.count];
        fleet->slots.items[node->slot] = node;
    } else {
        node->slot = (uint32_t)fleet->slots.count;
        VEC_PUSH(&fleet->slots, node);
    }
    VEC_INSERT(&fleet->sorted, sorted_position(fleet, node), node);
}

static void depart(struct fleet *fleet, struct node *node)
{
    fleet->slots.items[node->slot] = NULL;
    VEC_PUSH(&fleet->free_slots, node->slot);
    struct node **entry = &fleet->sorted.items[sorted_position(fleet, node)];
    VEC_ERASE(&fleet->sorted, entry);
    list_remove(&node->freed);
    list_remove(&node->reheld);
}

static void count_capacity(struct fleet *fleet, const struct node_spec *spec, int sign)
{
    resources_add(&fleet->capacity, &spec->allocatable, sign);
    counts_add(&fleet->zones, spec->zone, sign);
}

void fleet_set_spec(struct fleet *fleet, struct node *node, const struct node_spec *spec)
{
    if (spec && !node->present)
        arrive(fleet, node);
    else if (!spec && node->present)
        depart(fleet, node);
    if (node->present)
        count_capacity(fleet, &node->spec, -1);
    node->present = spec != NULL;
    fleet->version++;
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
    count_capacity(fleet, spec, 1);
    list_append(&fleet->freed, &node->freed);
}

static void charge_storage(struct fleet *fleet, struct node *node, const struct storage *storage,
                           int sign)
{
    VEC_EACH (attachment, &storage->attachments) {
        counts_add(&node->volumes, attachment->volume, sign);
        if (counts_get(&node->volumes, attachment->volume) == (sign > 0))
            counts_add(&node->volumes_per_driver, attachment->driver, sign);
    }
    VEC_EACH (claim, &storage->exclusive_claims)
        counts_add(&fleet->exclusive_claims, *claim, sign);
}

void fleet_charge(struct fleet *fleet, struct ask *ask, int sign)
{
    struct node *node = ask->node;
    resources_add(&node->used, &ask->needs->request, sign);
    VEC_EACH (presumed, &fleet->presumed) {
        if (ask->namespace && !resources_get(&ask->needs->request, presumed->name))
            resources_add(&node->presumed, &(resources_t){presumed, 1}, sign);
    }
    VEC_EACH (port, &ask->needs->ports) {
        if (sign > 0)
            VEC_PUSH(&node->ports, port);
        else
            VEC_REMOVE(&node->ports, port);
    }
    if (ask->storage)
        charge_storage(fleet, node, ask->storage, sign);
}

static void add_tenant(struct node *node, const struct ask *ask)
{
    size_t at = 0;
    while (at < node->tenants.count && node->tenants.items[at].created_ms > ask->created_ms)
        at++;
    VEC_INSERT(&node->tenants, at, {ask->created_ms, ask->needs, ask->priority});
}

const tenants_t *node_tenants(struct node *node)
{
    if (node->tenants_stale) {
        node->tenants.count = 0;
        LIST_EACH (ask, &node->asks, struct ask, member)
            add_tenant(node, ask);
    }
    node->tenants_stale = false;
    return &node->tenants;
}

static void count_hold(struct fleet *fleet, const struct ask *ask, int sign)
{
    struct node *node = ask->node;
    if (!ask->is_hold)
        return;
    node->hold_count += (size_t)sign;
    resources_add(&node->held, &ask->needs->request, sign);
    fleet->holds_version++;
    if (node->present)
        list_append(&fleet->reheld, &node->reheld);
}

void fleet_add_ask(struct fleet *fleet, struct ask *ask)
{
    struct node *node = ask->node;
    list_append(&node->asks, &ask->member);
    count_hold(fleet, ask, 1);
    if (!node->tenants_stale)
        add_tenant(node, ask);
}

void fleet_remove_ask(struct fleet *fleet, struct ask *ask)
{
    struct node *node = ask->node;
    list_remove(&ask->member);
    count_hold(fleet, ask, -1);
    node->tenants_stale = true;
    if (node->present)
        list_append(&fleet->freed, &node->freed);
}

void fleet_clear(struct fleet *fleet)
{
    MAP_EACH (node, &fleet->by_name, struct node)
        node_free(node);
    map_clear(&fleet->by_name);
    atom_drop(fleet->nowhere);
    VEC_CLEAR(&fleet->slots);
    VEC_CLEAR(&fleet->free_slots);
    VEC_CLEAR(&fleet->sorted);
    resources_clear(&fleet->capacity);
    resources_clear(&fleet->presumed);
    counts_clear(&fleet->zones);
    counts_clear(&fleet->exclusive_claims);
}
