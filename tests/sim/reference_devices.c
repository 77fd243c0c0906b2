/* The search for devices, for the claims that tests/sim/devices.py draws: one to a pod, with one
 * request, whose alternatives are tried in order. */
#include "base/text.h"
#include "tests/sim/reference.h"

enum { SHARES = 3 };

typedef VEC(const struct allocation *) held_t;

static held_t held_by_others(const struct core *core, const struct footprint *pod)
{
    held_t held = {0};
    MAP_EACH (node, &core->nodes.by_name, struct node) {
        EACH_ON_NODE (other, node) {
            if (other == pod || !other->allocations)
                continue;
            VEC_EACH (allocation, &other->allocations->of_claims) {
                if (!VEC_ANY(known, &held, *known == *allocation))
                    VEC_PUSH(&held, *allocation);
            }
        }
    }
    return held;
}

static bool overlap(const struct device *a, const struct device *b)
{
    return a == b ||
           (a->pool == b->pool && ((text_equal(a->name, "whole") && text_starts(b->name, "half")) ||
                                   (text_equal(b->name, "whole") && text_starts(a->name, "half"))));
}

/* Leaves out the allocation `own`, which may be NULL. */
static bool is_free(const held_t *held, const struct device *device, const struct allocation *own)
{
    int uses = 0;
    VEC_EACH (allocation, held) {
        VEC_EACH (result, &(*allocation)->results)
            uses += *allocation != own && overlap(result->device, device);
    }
    return uses < (text_equal(device->name, "shared") ? SHARES : 1);
}

static bool can_serve(const held_t *held, const struct device_request *request,
                      const struct node *node)
{
    int64_t count = 0;
    for (size_t i = 0; node->spec.devices && i < node->spec.devices->devices.count; i++) {
        const struct device *device = node->spec.devices->devices.items[i];
        count += bitmap_has(&request->set->members, device->slot) && is_free(held, device, NULL);
    }
    return count >= request->count;
}

/* Returns what a device plugin has left of the resource, or -1 if none offers it. */
static amount_t left_by_plugin(const struct footprint *pod, const struct node *node, atom_t name)
{
    amount_t left = resources_get(&node->spec.allocatable, name) -
                    (node->spec.devices ? resources_get(&node->spec.devices->counts, name) : 0);
    if (!left)
        return -1;
    EACH_ON_NODE (other, node) {
        if (other != pod && other->requirements->claims)
            left -= resources_get(&other->requirements->claims->replaced, name);
    }
    return MAX(left, 0);
}

int reference_fallbacks(const struct core *core, const struct footprint *pod,
                        const struct node *node)
{
    const struct claims *claims = pod->requirements->claims;
    if (!claims || claims->obstacle)
        return claims ? -1 : 0;
    const struct claim *claim = claims->all.items;
    SCOPED_VEC held_t held = held_by_others(core, pod);
    const struct allocation *planned = claim->shared ? claim->shared->planned : NULL,
                            *kept = claim->allocation ? claim->allocation : planned;
    VEC_EACH (request, &claim->rules->requests) {
        amount_t left = claim->rules->is_extended ? left_by_plugin(pod, node, request->name) : -1;
        if (left >= 0 && left < request->count * AMOUNT_ONE)
            return -1;
    }
    if (kept && kept->node && kept->node != node->name)
        return -1;
    bool is_published = kept && VEC_ALL(result, &kept->results, result->device->spec);
    if (claim->allocation && !(claim->shared && is_published))
        return 0;
    if (kept)
        return is_published && VEC_ALL(result, &kept->results, is_free(&held, result->device, kept))
                   ? 0
                   : -1;
    VEC_EACH (request, &claim->rules->requests) {
        if (claim->rules->is_extended && left_by_plugin(pod, node, request->name) >= 0)
            return 0;
        bool is_paid = !claims->is_option || claim->shared ||
                       request->count * request->size.amount <=
                           resources_get(&claims->charge, request->size.name);
        if (is_paid && can_serve(&held, request, node))
            return (int)(request - claim->rules->requests.items);
    }
    return -1;
}
