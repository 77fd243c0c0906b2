#include "core/nodes/filter.h"

#include "base/text.h"
#include "core/nodes/allocator.h"

#define FAILS(...) ((struct filter_failure){__VA_ARGS__})
#define PASSES FAILS(CAUSE_NONE)

static bool ports_clash(const struct host_port *a, const struct host_port *b)
{
    return a->number == b->number && a->protocol == b->protocol &&
           (!a->ip || !b->ip || a->ip == b->ip);
}

static struct filter_failure filter_ports(const struct shape *shape, const struct node *node)
{
    VEC_EACH (wanted, &shape->requirements->ports) {
        if (VEC_ANY(used, &node->ports, ports_clash(*used, wanted)))
            return FAILS(CAUSE_PORT, wanted->protocol, (uint64_t)wanted->number);
    }
    return PASSES;
}

static struct filter_failure filter_room(const resources_t *request, const struct node *node)
{
    struct filter_failure failure = PASSES;
    for (size_t i = 0; i < request->count; i++) {
        if (request->items[i].amount > node_free_amount(node, request->items[i].name)) {
            failure.cause = CAUSE_ROOM;
            failure.number |= i < 64 ? UINT64_C(1) << i : 0;
        }
    }
    return failure;
}

static struct filter_failure filter_storage(const struct shape *shape, const struct node *node)
{
    const struct storage *storage = shape->storage;
    const atom_t *taken =
        VEC_FIND(pvc, &storage->exclusive_pvcs, counts_get(&shape->nodes->exclusive_pvcs, *pvc));
    if (taken)
        return FAILS(CAUSE_PVC_IN_USE, *taken);
    atom_t driver = atoms_first_missing(&node->spec.volume_drivers, &storage->drivers);
    if (driver)
        return FAILS(CAUSE_VOLUME_DRIVER, driver);
    VEC_EACH (limit, &node->spec.volume_limits) {
        int64_t added = 0, attached = counts_get(&node->volumes_per_driver, limit->name);
        VEC_EACH (attachment, &storage->attachments)
            added += attachment->driver == limit->name &&
                     !counts_get(&node->volumes, attachment->volume);
        if (added && (added + attached) * AMOUNT_ONE > limit->amount)
            return FAILS(CAUSE_VOLUME_LIMIT, limit->name);
    }
    atom_t pvc = storage->find_volumes
                     ? storage->find_volumes(storage->context, &node->spec.labels, node->name)
                     : NULL;
    return pvc ? FAILS(CAUSE_VOLUME_REACH, pvc) : PASSES;
}

static bool keeps_spread(const struct check *check, const struct footprint *pod, atom_t domain)
{
    struct domain_counts *counts = check->counts;
    int64_t least =
        counts->scope->domains.size < check->rule->min_domains ? 0 : domain_count_least(counts);
    int64_t here = counts_get(&counts->by_domain, domain) + selector_group_has(counts->group, pod);
    return here - least <= check->rule->max_skew;
}

/* The first of a set of pods that have affinity for each other must be allowed somewhere. */
static bool is_first_of_its_kind(const struct shape *shape, const struct footprint *pod)
{
    return !VEC_ANY(
        check, &shape->checks,
        check->rule->kind == RULE_AFFINITY &&
            (check->counts->by_domain.size || !selector_group_has(check->counts->group, pod)));
}

/* The pod that room is reserved for may never come, so that room meets no affinity of another
 * application. It does for a pod of the same kind, which could as well be the first. */
static bool has_company(const struct shape *shape, const struct domain_counts *counts,
                        const struct footprint *pod, atom_t domain)
{
    int64_t all = counts_get(&counts->by_domain, domain);
    if (!all || all > counts_get(&counts->reserved, domain) ||
        selector_group_has(counts->group, pod))
        return all > 0;
    SCOPED_VEC footprints_t members =
        selector_group_members(&shape->nodes->topology.groups, counts->group);
    shape->nodes->work += members.count;
    return VEC_ANY(each, &members,
                   (*each)->app == pod->app && (*each)->node && !(*each)->is_removed &&
                       labels_get(&(*each)->node->spec.labels, counts->topology_key) == domain);
}

struct filter_failure filter_neighbours(const struct shape *shape, const struct footprint *pod,
                                        const struct node *node)
{
    VEC_EACH (check, &shape->checks) {
        enum pod_rule_kind kind = check->rule->kind;
        atom_t key = check->rule->topology_key;
        if (kind == RULE_ANTI_AFFINITY && domain_count_at(check->counts, node))
            return FAILS(CAUSE_ANTI_AFFINITY, key);
        if (kind != RULE_SPREAD && kind != RULE_AFFINITY)
            continue;
        atom_t domain = labels_get(&node->spec.labels, key);
        if (!domain)
            return FAILS(CAUSE_TOPOLOGY_LABEL, key);
        if (kind == RULE_SPREAD && !keeps_spread(check, pod, domain))
            return FAILS(CAUSE_SPREAD, key);
        if (kind == RULE_AFFINITY && !has_company(shape, check->counts, pod, domain) &&
            !is_first_of_its_kind(shape, pod))
            return FAILS(CAUSE_AFFINITY, key);
    }
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_ANTI_AFFINITY && domain_count_at(*counts, node))
                return FAILS(CAUSE_REPELLED, (*counts)->topology_key);
        }
    }
    return PASSES;
}

/* Where only the count of devices is short, the allocator can say which request fails. */
static struct filter_failure filter_devices(const struct shape *shape, const struct node *node,
                                            struct filter_failure earlier)
{
    const struct requirements *requirements = shape->requirements;
    if (earlier.cause && earlier.cause != CAUSE_ROOM)
        return earlier;
    for (uint64_t left = earlier.number; left; left &= left - 1) {
        atom_t resource = requirements->request.items[__builtin_ctzll(left)].name;
        if (!resources_find(&requirements->claims->counted, resource))
            return earlier;
    }
    struct filter_failure failure = allocator_filter(shape, node);
    return failure.cause ? failure : earlier;
}

/* What keeps the pod off every node, before any is looked at. */
static struct filter_failure filter_obstacles(const struct shape *shape)
{
    const struct claims *claims = shape->requirements->claims;
    if (shape_waits_for_pvc(shape))
        return FAILS(CAUSE_PVC, shape->storage->obstacle);
    return claims && claims->obstacle ? FAILS(CAUSE_CLAIM, claims->obstacle) : PASSES;
}

static bool repels(const struct footprint *pod, const struct footprint *other)
{
    return VEC_ANY(term, &selection_of(pod)->terms,
                   term->counts->kind == COUNT_ANTI_AFFINITY &&
                       selector_group_has(term->counts->group, other));
}

/* Nothing says which devices the holder will get, so no other claim fits beside its own. */
static bool fits_beside(const struct shape *shape, const struct footprint *pod,
                        const struct spare *spare)
{
    const struct footprint *holder = spare->holder;
    return !spare_lacking(spare, &shape->requirements->request) && !repels(pod, holder) &&
           !repels(holder, pod) && !(shape->requirements->claims && holder->requirements->claims) &&
           !VEC_ANY(wanted, &shape->requirements->ports,
                    VEC_ANY(held, &holder->requirements->ports, ports_clash(held, wanted)));
}

static struct filter_failure filter_advances(const struct shape *shape, const struct footprint *pod,
                                             const struct node *node)
{
    VEC_EACH (spare, &node->spares) {
        if (spare->advance & shape->nodes->binding && !fits_beside(shape, pod, spare)) {
            shape->nodes->refused_by |= spare->advance;
            return FAILS(CAUSE_RESERVED);
        }
    }
    VEC_EACH (spare, &shape->nodes->remote_spares) {
        if (spare->advance & shape->nodes->binding &&
            allocator_may_compete(shape->requirements->claims, spare->holder->requirements->claims,
                                  node)) {
            shape->nodes->refused_by |= spare->advance;
            return FAILS(CAUSE_RESERVED);
        }
    }
    return PASSES;
}

struct filter_failure filter_occupancy(const struct shape *shape, const struct footprint *pod,
                                       const struct node *node)
{
    struct filter_failure failure = filter_ports(shape, node);
    if (!failure.cause)
        failure = filter_room(&shape->requirements->request, node);
    if (!failure.cause && shape->storage)
        failure = filter_storage(shape, node);
    failure = failure.cause ? failure : filter_neighbours(shape, pod, node);
    failure = shape->requirements->claims ? filter_devices(shape, node, failure) : failure;
    return failure.cause ? failure : filter_advances(shape, pod, node);
}

struct filter_failure filter_node(const struct shape *shape, const struct footprint *pod,
                                  const struct node *node)
{
    struct filter_failure failure = filter_obstacles(shape);
    failure = failure.cause ? failure : node_rules_judge(shape->requirements->nodes, node);
    return failure.cause ? failure : filter_occupancy(shape, pod, node);
}

bool filter_may_pass(const struct shape *shape, const struct node *node)
{
    return !filter_obstacles(shape).cause && filter_cache_allows(shape->cache, node) &&
           !filter_room(&shape->requirements->request, node).cause;
}

void filter_count_failures(const struct shape *shape, const struct footprint *pod,
                           failure_counts_t *failures)
{
    struct nodes *nodes = shape->nodes;
    struct failure_count all = {filter_obstacles(shape), nodes->sorted.count};
    if (all.failure.cause) {
        if (all.nodes)
            failure_counts_append(failures, all);
        return;
    }
    SCOPED(bitmap_clear) struct bitmap eligible = {0}, roomy = {0};
    VEC_EACH (tier, &shape->cache->tiers)
        bitmap_add_all(&eligible, &tier->nodes);
    node_index_refresh(nodes);
    nodes->work += nodes->sorted.count;
    /* A port comes before room, and devices may have more to say about it. */
    const struct requirements *requirements = shape->requirements;
    bool is_counted =
        !requirements->ports.count && !requirements->claims &&
        node_index_count_full(nodes, &eligible, &requirements->request, failures, &roomy);
    const struct bitmap *rest = is_counted ? &roomy : &eligible;
    for (size_t slot = 0; (slot = bitmap_next(rest, slot)) != SIZE_MAX; slot++) {
        const struct node *node = nodes->slots.items[slot];
        struct filter_failure failure = filter_occupancy(shape, pod, node);
        nodes->work += shape->checks.count;
        /* If a node fits here, we missed the event that should have retried these pods. Only
         * volumes are excused, since the shim may know more about them by now, and devices,
         * whose search may end sooner once others have taken some. */
        assert(failure.cause || shape->storage || requirements->claims);
        if (failure.cause)
            failure_counts_add(failures, &failure, node->name_order);
    }
    const failure_counts_t *barred = filter_cache_failures(shape->cache, nodes);
    VEC_EACH (entry, barred)
        failure_counts_append(failures, *entry);
}

/* Lists the domains that have such pods or, for a spread, those that have too many. */
static void require_domains(const struct footprint *pod, const struct domain_counts *counts,
                            const struct check *spread, enum operator_kind op,
                            struct selector *selector)
{
    if (op == OP_NOT_IN && text_equal(counts->topology_key, HOST_LABEL))
        return;
    SCOPED_VEC count_list_t domains = counts_rank(&counts->by_domain);
    struct requirement *listed = NULL;
    VEC_EACH (domain, &domains) {
        if (spread && keeps_spread(spread, pod, domain->key))
            continue;
        listed = listed ? listed : selector_require(selector, counts->topology_key, op);
        atoms_add(&listed->values, domain->key);
    }
}

void filter_require_domains(const struct shape *shape, const struct footprint *pod,
                            struct selector *selector)
{
    VEC_EACH (check, &shape->checks) {
        enum pod_rule_kind kind = check->rule->kind;
        const struct check *spread = kind == RULE_SPREAD ? check : NULL;
        if (kind == RULE_ANTI_AFFINITY || spread)
            require_domains(pod, check->counts, spread, OP_NOT_IN, selector);
        else if (kind == RULE_AFFINITY && check->counts->by_domain.size)
            require_domains(pod, check->counts, NULL, OP_IN, selector);
        else if (kind == RULE_AFFINITY && !is_first_of_its_kind(shape, pod))
            selector->matches_nothing = true;
    }
    VEC_EACH (group, &selection_of(pod)->groups) {
        VEC_EACH (counts, &(*group)->domain_counts) {
            if ((*counts)->kind == COUNT_ANTI_AFFINITY)
                require_domains(pod, *counts, NULL, OP_NOT_IN, selector);
        }
    }
}
