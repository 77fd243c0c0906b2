#include "core/plan/place.h"

#include "core/pending/ends.h"
#include "core/plan/gaps.h"

struct binding place_binding(const struct core *core, const struct pod_info *pod,
                             const resources_t *charge)
{
    return core->advances.all.count
               ? advances_binding(core, pod, charge, waiter_end_ms(pod, core->now_ms))
               : (struct binding){0};
}

/* Most tries in a backlog end at a shape that sleeps, where no reservation makes a difference. */
static struct binding binding_for(const struct placing *placing, const struct choice *choice)
{
    const struct shape *shape = choice->shape;
    if (shape && shape_is_asleep(shape, 0) &&
        !VEC_ANY(account, &placing->pod->app->chain->accounts, (*account)->spares.count))
        return (struct binding){0};
    return place_binding(placing->core, as_pod(placing->pod), choice_charge(choice));
}

bool place_pod(struct placing *placing, choices_t *choices)
{
    VEC_EACH (choice, choices) {
        choice->refusal = (struct refusal){0};
        if (placing->finds_binding)
            placing->binding = binding_for(placing, choice);
        if (!place_has_quota(placing, choice_charge(choice), &choice->refusal))
            continue;
        if (!choice->shape)
            choice->shape = shape_for(&placing->core->nodes, placing->pod, choice->assignment);
        placing->assignment = choice->assignment;
        uint64_t outer = placing->core->nodes.binding;
        placing->core->nodes.binding = placing->binding.nodes;
        placing->node = placing->find_node ? placing->find_node(placing, choice)
                                           : place_find_node(placing, choice->shape);
        placing->core->nodes.binding = outer;
        if (placing->node)
            return true;
    }
    return false;
}

bool place_has_quota(const struct placing *placing, const resources_t *charge,
                     struct refusal *refusal)
{
    const struct app *app = placing->pod->app;
    return placing->has_quota || (account_admits(app, charge, refusal) &&
                                  advances_admit(app, charge, placing->binding.quota, refusal,
                                                 &placing->core->nodes.refused_by));
}

bool place_fits(const struct placing *placing, const struct shape *shape, const struct node *node)
{
    return node && node->present && (!placing->within || bitmap_has(placing->within, node->slot)) &&
           !filter_node(shape, placing->pod, node).cause;
}

struct node *place_find_node(const struct placing *placing, struct shape *shape)
{
    if (place_fits(placing, shape, placing->hint))
        return placing->hint;
    if (placing->tightly)
        return score_tightest_node(shape, placing->pod, placing->within, placing->rival);
    return gaps_are_filled_by(placing, shape)
               ? gaps_find_node(placing, shape)
               : score_best_node(shape, placing->pod, placing->within);
}

static bool is_for_others(const struct footprint *other, const struct pod_info *own)
{
    const struct reservation *reservation = as_reservation(other);
    return reservation && !other->is_removed &&
           !(own && (reservation->unit == own->unit ||
                     (pod_info_rare(own)->vacancy && unit_progress(reservation->unit)->vacancy)));
}

static bool fits_but_for_reservations(const struct placing *placing, const struct shape *shape,
                                      const struct node *node)
{
    if (VEC_ANY(wanted, &shape->requirements->request,
                wanted->amount > node_free_amount(node, wanted->name) +
                                     resources_get(&node->reserved, wanted->name)) ||
        !filter_cache_allows(shape->cache, node))
        return false;
    size_t mark = undo_mark(placing->core);
    EACH_ON_NODE (other, node) {
        if (is_for_others(other, as_pod(placing->pod)))
            try_remove(placing->core, other, REMOVE_ONLY);
    }
    bool fits = !filter_node(shape, placing->pod, node).cause;
    undo_to(placing->core, mark);
    return fits;
}

bool place_record_no_node(const struct placing *placing, const struct shape *shape,
                          struct why_not *why)
{
    struct nodes *nodes = shape->nodes;
    if (why->code == WHY_NO_NODE && why->nodes_version == nodes->version &&
        (why == shape->why_not || why->is_held_back == (nodes->refused_by != 0)) &&
        (!why->node || why->reservations_version == nodes->reservations_version))
        return false;
    why_not_set(why, WHY_NO_NODE, NULL);
    why->requirements = requirements_hold(shape->requirements);
    why->node_count = nodes->sorted.count;
    why->is_held_back = nodes->refused_by != 0;
    why->nodes_version = nodes->version;
    why->reservations_version = nodes->reservations_version;
    size_t searched = placing->core->units.count ? nodes->sorted.count : 0;
    nodes->work += searched;
    for (size_t i = 0; !why->node && i < searched; i++) {
        const struct node *node = nodes->sorted.items[i];
        if (node->reservation_count && fits_but_for_reservations(placing, shape, node))
            why->node = atom_hold(node->name);
    }
    uint64_t binding = nodes->binding;
    /* Whatever else could take a blocked pod is reserved. */
    nodes->binding = why == shape->why_not ? UINT64_MAX : binding;
    filter_count_failures(shape, placing->pod, &why->failures);
    nodes->binding = binding;
    failure_counts_sort(&why->failures);
    return true;
}
