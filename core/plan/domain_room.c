#include "core/plan/domain_room.h"

#include "base/text.h"
#include "core/nodes/allocator.h"
#include "core/plan/victims.h"

/* Whether two such pods cannot share a node. */
static bool needs_own_node(const struct member *member)
{
    return member->pod->requirements->ports.count ||
           VEC_ANY(check, &member->shape->checks,
                   check->rule->kind == RULE_ANTI_AFFINITY &&
                       text_equal(check->rule->topology_key, HOST_LABEL) &&
                       selector_group_has(check->counts->group, member->pod));
}

/* False if the node lacks one of the levels. */
static bool locate(const struct levels *levels, const struct node *node, struct spot *spot)
{
    while (spot->levels < levels->count && (spot->values[spot->levels] = labels_get(
                                                &node->spec.labels, levels->items[spot->levels])))
        spot->levels++;
    spot->values[spot->levels] = node->name;
    return spot->levels == levels->count;
}

static int compare_values(const struct spot *a, const struct spot *b, size_t depth)
{
    size_t at = 0;
    while (at < depth && a->values[at] == b->values[at])
        at++;
    return at < depth ? strcmp(a->values[at], b->values[at]) : 0;
}

/* The end of the domain that begins at `first`. */
static const struct spot *end_of(const struct spot *first, const struct spot *limit, size_t depth)
{
    const struct spot *end = first + 1;
    while (end < limit && memcmp(first->values, end->values, depth * sizeof(atom_t)) == 0)
        end++;
    return end;
}

/* For pods in whole slices of this layer, and of those within it. */
static int64_t room_in(const struct census *census, const struct spot *first,
                       const struct spot *limit, size_t layer)
{
    int64_t room = 0;
    if (layer == census->slices.count) {
        for (; first < limit; first++)
            room += first->room;
        return room;
    }
    const struct slice_layer *slices = &census->slices.items[layer];
    size_t depth = levels_depth(&census->levels, slices->level);
    while (first < limit) {
        const struct spot *end = end_of(first, limit, depth);
        room += room_in(census, first, end, layer + 1) / slices->size * slices->size;
        first = end;
    }
    return room;
}

static struct domain count_domain(const struct census *census, const struct spot *first,
                                  const struct spot *end, size_t depth)
{
    size_t layer = 0, layers = census->slices.count;
    while (layer < layers &&
           levels_depth(&census->levels, census->slices.items[layer].level) < depth)
        layer++;
    return (struct domain){first,
                           end,
                           depth,
                           room_in(census, first, end, layers),
                           room_in(census, first, end, layer),
                           layer < layers ? census->slices.items[layer].size : 1};
}

static int64_t room_on(const struct member *member, const struct node *node, int64_t most)
{
    const struct shape *shape = member->shape;
    if (!filter_may_pass(shape, node) || filter_occupancy(shape, member->pod, node).cause)
        return 0;
    return allocator_room_for(shape, node,
                              MIN(node_room_for(node, request_of(member->pod), NULL), most));
}

void census_take(struct census *census)
{
    struct core *core = census->plan->core;
    const struct layout *layout = layout_for(&core->nodes, &census->levels);
    int64_t most = needs_own_node(census->member) ? 1 : INT32_MAX;
    SCOPED(bitmap_clear) struct bitmap full = {0};
    node_index_find_full(&core->nodes, &census->member->shape->requirements->request, &full);
    core->nodes.work += core->nodes.sorted.count;
    for (size_t i = 0; i < layout->nodes.count; i++) {
        struct node *node = layout->nodes.items[i];
        size_t slot = layout->slots.items[i];
        if (census->within && !bitmap_has(census->within, slot))
            continue;
        core->nodes.work += WORK_TO_CHARGE;
        int64_t room = bitmap_has(&full, slot) ? 0 : room_on(census->member, node, most);
        if (!room && !census->even_full)
            continue;
        struct spot *spot = VEC_ADD(&census->spots);
        spot->node = node;
        spot->room = room;
        spot->levels = layout->levels.count;
        memcpy(spot->values, layout_values(layout, i), spot->levels * sizeof(atom_t));
        spot->values[spot->levels] = node->name;
    }
    const struct spot *first = census->spots.items;
    census->all = count_domain(census, first, first ? first + census->spots.count : NULL, 0);
}

void census_clear(struct census *census)
{
    VEC_CLEAR(&census->spots);
}

void census_split(const struct census *census, const struct domain *whole, size_t depth,
                  domains_t *parts)
{
    for (const struct spot *first = whole->first; first < whole->end;) {
        const struct spot *end = end_of(first, whole->end, depth);
        VEC_PUSH(parts, count_domain(census, first, end, depth));
        first = end;
    }
}

static int compare_with_domain(const void *spot, const void *domain)
{
    const struct domain *part = domain;
    return compare_values(spot, part->first, part->depth);
}

struct domain *census_find(const struct census *census, const domains_t *parts,
                           const struct node *node)
{
    struct spot spot = {0};
    if (!node || !parts->count || !locate(&census->levels, node, &spot))
        return NULL;
    return bsearch(&spot, parts->items, parts->count, sizeof *parts->items, compare_with_domain);
}

static int compare_room(const struct domain *a, const struct domain *b)
{
    return FIRST_DIFFERENCE(COMPARE(a->room, b->room), COMPARE(a->pods, b->pods));
}

struct domain *domains_best(const domains_t *domains, int64_t count, int64_t wanted)
{
    struct domain *best = NULL;
    VEC_EACH (domain, domains) {
        if (!domain_is_open(domain, count))
            continue;
        bool holds = domain_holds(domain, wanted);
        if (!best || (holds != domain_holds(best, wanted)
                          ? holds
                          : compare_room(domain, best) * (holds ? -1 : 1) > 0))
            best = domain;
    }
    return best;
}

/* Returns the member after the `count` that it has hinted. */
static struct member **fill(const struct census *census, const struct domain *domain,
                            struct member **next, int64_t count)
{
    if (domain->end - domain->first == 1) {
        for (; count > 0; count--)
            (*next++)->hint = domain->first->node;
        return next;
    }
    SCOPED_VEC domains_t parts = {0};
    census_split(census, domain, domain->depth + 1, &parts);
    size_t slice_depth =
        census->slices.count ? levels_depth(&census->levels, census->slices.items[0].level) : 1;
    bool takes_gaps = census->fills_gaps && domain->depth < slice_depth &&
                      !VEC_ANY(part, &parts, domain_holds(part, count));
    for (struct domain *part;
         count > 0 && (part = domains_best(&parts, count, takes_gaps ? domain->size : count));
         part->fails = 1) {
        int64_t taken = MIN(count, part->room);
        next = fill(census, part, next, taken);
        count -= taken;
    }
    return next;
}

void census_hint(const struct census *census, const struct domain *domain,
                 const member_list_t *members)
{
    fill(census, domain, members->items, members->count / domain->size * domain->size);
}

bool census_may_clear(const struct census *census, const struct domain *domain, int64_t count)
{
    struct plan *plan = census->plan;
    const struct member *member = census->member;
    SCOPED_VEC candidates_t candidates = {0};
    for (const struct spot *spot = domain->first; count > 0 && spot < domain->end; spot++) {
        plan->core->nodes.work++;
        if (!filter_cache_allows(member->shape->cache, spot->node))
            continue;
        SCOPED(resources_clear) resources_t taken = {0};
        EACH_ON_NODE (other, spot->node) {
            candidates.count = 0;
            if (plan->aim == AIM_MOVE ||
                candidates_offer(&candidates, plan, other, &(resources_t){0}))
                resources_add(&taken, request_of(other), -1);
        }
        count -= node_room_for(spot->node, request_of(member->pod), &taken);
    }
    return count <= 0;
}

void domain_list_nodes(const struct domain *domain, struct bitmap *nodes)
{
    for (const struct spot *spot = domain->first; spot < domain->end; spot++)
        bitmap_add(nodes, spot->node->slot);
}
