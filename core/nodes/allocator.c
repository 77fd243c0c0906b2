#include "core/nodes/allocator.h"

#include "core/nodes/device_search.h"

/* A shape that has given up on this many nodes gets a fraction of the steps on others, or one such
 * pod would hold up the scheduler for seconds. */
enum { GIVE_UPS_MAX = 32, HURRIED_STEPS_MAX = ALLOCATOR_STEPS_MAX / 50 };

static struct filter_failure judge_node(struct shape *shape, const struct node *node)
{
    SCOPED(device_search_clear) struct device_search search;
    device_search_run(&search, shape->nodes, shape->requirements->claims, node,
                      shape->give_ups < GIVE_UPS_MAX ? ALLOCATOR_STEPS_MAX : HURRIED_STEPS_MAX);
    shape->give_ups +=
        search.failure.cause == CAUSE_DEVICE_SEARCH && shape->give_ups < GIVE_UPS_MAX;
    return search.failure;
}

/* In kube-scheduler, an error on one node ends the pod's attempt on all. */
static void find_error(struct shape *shape)
{
    const struct nodes *nodes = shape->nodes;
    uint64_t version = nodes->version + nodes->devices_version;
    if (shape->error_version == version)
        return;
    struct filter_failure error = {0};
    VEC_EACH (node, &nodes->sorted) {
        if (error.cause < CAUSE_SELECTOR_ERROR && filter_cache_allows(shape->cache, *node))
            error = judge_node(shape, *node);
    }
    atom_drop(shape->error.subject);
    shape->error = error.cause >= CAUSE_SELECTOR_ERROR ? error : (struct filter_failure){0};
    atom_hold(shape->error.subject);
    shape->error_version = version;
}

struct filter_failure allocator_filter(const struct shape *shape, const struct node *node)
{
    const struct claims *claims = shape->requirements->claims;
    struct shape *memo = (struct shape *)shape; /* Only what it remembers of searches changes. */
    if (claims->obstacle)
        return (struct filter_failure){CAUSE_CLAIM, claims->obstacle};
    if (claims->may_have_error)
        find_error(memo);
    return shape->error.cause ? shape->error : judge_node(memo, node);
}

int64_t allocator_fallbacks(const struct shape *shape, const struct node *node)
{
    const struct claims *claims = shape->requirements->claims;
    if (!claims || !claims->has_alternatives)
        return 0;
    SCOPED(device_search_clear) struct device_search search;
    device_search_run(&search, shape->nodes, claims, node, ALLOCATOR_STEPS_MAX);
    return search.fallbacks;
}

static void narrow_reach(struct allocation *allocation, const struct device_spec *spec, atom_t node)
{
    if (spec->node || spec->binds_to_node) {
        atom_assign(&allocation->node, node);
    } else if (spec->reach.count) {
        if (!allocation->reach.count)
            VEC_PUSH(&allocation->reach, {0});
        selector_extend(allocation->reach.items, spec->reach.items);
    }
}

static struct allocation *allocation_new(const struct device_search *search,
                                         const struct claim *claim)
{
    struct allocation *allocation = COUNTED_NEW(struct allocation);
    allocation->shared = counted_hold(claim->shared);
    VEC_EACH (pick, &search->picks) {
        if (pick->claim != claim)
            continue;
        struct device_result result = pick->result;
        shared_hold(&result.device->shared);
        atom_hold(result.request);
        result.consumed = (resources_t){0};
        resources_copy(&result.consumed, &pick->result.consumed);
        VEC_PUSH(&allocation->results, result);
        narrow_reach(allocation, result.device->spec, search->node->name);
    }
    return allocation;
}

struct allocations *allocator_choose(struct nodes *nodes, const struct requirements *requirements,
                                     const struct node *node)
{
    const struct claims *claims = requirements->claims;
    if (!claims || claims->obstacle || !node->present)
        return NULL;
    SCOPED(device_search_clear) struct device_search search;
    if (!device_search_run(&search, nodes, claims, node, ALLOCATOR_STEPS_MAX))
        return NULL;
    struct allocations *chosen = COUNTED_NEW(struct allocations);
    chosen->node = atom_hold(node->name);
    VEC_EACH (claim, &claims->all) {
        struct allocation *kept = claim_allocation(claim);
        VEC_PUSH(&chosen->of_claims, kept ? counted_hold(kept) : allocation_new(&search, claim));
    }
    return chosen;
}

static bool may_want(const struct claims *claims, const struct device *device)
{
    return VEC_ANY(
        claim, &claims->all,
        !claim->allocation &&
            VEC_ANY(request, &claim->rules->requests,
                    !request->is_admin && bitmap_has(&request->set->members, device->slot)));
}

bool allocator_may_compete(const struct claims *own, const struct claims *others,
                           const struct node *node)
{
    return own && others && own->is_cross_node && node->spec.devices &&
           VEC_ANY(device, &node->spec.devices->devices,
                   !(*device)->is_local && may_want(own, *device) && may_want(others, *device));
}

int64_t allocator_room_for(const struct shape *shape, const struct node *node, int64_t most)
{
    if (!shape->requirements->claims)
        return most;
    SCOPED_VEC VEC(struct allocations *) taken = {0};
    bool is_endless = false;
    for (struct allocations *next;
         taken.count < most && !is_endless &&
         (next = allocator_choose(shape->nodes, shape->requirements, node));) {
        is_endless = VEC_ALL(each, &next->of_claims, (*each)->holders || !(*each)->results.count);
        allocations_charge(next, 1);
        VEC_PUSH(&taken, next);
    }
    VEC_EACH (each, &taken) {
        allocations_charge(*each, -1);
        allocations_drop(*each);
    }
    return is_endless ? most : taken.count;
}

void allocator_charge(struct nodes *nodes, const struct footprint *footprint, int sign)
{
    const struct claims *claims = footprint->requirements->claims;
    nodes->devices_version++;
    if (footprint->allocations)
        allocations_charge(footprint->allocations, sign);
    const struct claim *extended =
        claims ? VEC_FIND(claim, &claims->all, claim->rules->is_extended) : NULL;
    for (size_t i = 0; extended && i < extended->rules->requests.count; i++) {
        const struct device_request *request = &extended->rules->requests.items[i];
        struct resource amount = {request->name, request->count * AMOUNT_ONE};
        resources_add(&footprint->node->extended, &(resources_t){&amount, 1}, sign);
    }
}
