/* Finds a node for each member of a plan. Members that differ are tried in several orders and
 * manners. */
#include "core/plan/domain.h"
#include "core/plan/relocation.h"
#include "core/plan/topology.h"
#include "core/plan/victims.h"

bool member_fits(const struct plan *plan, const struct member *member, const struct node *node)
{
    struct placing placing = member_placing(plan, member);
    return place_fits(&placing, member->shape, node);
}

struct node *member_promised_node(const struct plan *plan, const struct member *member)
{
    const struct pod_info *pod = as_pod(member->pod);
    if (!pod)
        return member->had;
    if (pod_info_rare(pod)->reservation)
        return pod_info_rare(pod)->reservation->footprint.node;
    return pod_info_rare(pod)->nominated
               ? map_get(&plan->core->nodes.by_name, pod_info_rare(pod)->nominated)
               : NULL;
}

static void place_member(struct plan *plan, struct member *member, struct node *node)
{
    struct requirements *assignment = member->shape->requirements;
    member->node = node;
    member->placed = member->pod;
    member->sequence = plan->placed++;
    if (as_pod(member->pod)) {
        try_place(plan->core, member->pod, assignment, node);
    } else {
        member->placed = try_place_copy(plan->core, member->pod, assignment, node);
        plan->absent_placed++;
    }
    try_borrow_volumes(plan->core, member->placed);
}

/* Slices are placed one by one, by core/plan/slices.h. */
static bool is_next(const struct plan *plan, const struct member *member)
{
    return member_is_due(plan, member) && !member_has_slices(plan, member);
}

/* A member keeps to the node that it was promised, since the room there is meant for it. */
static void place_as_promised(struct plan *plan)
{
    VEC_EACH (member, &plan->members) {
        struct node *node = member_promised_node(plan, member);
        if (is_next(plan, member) && member_fits(plan, member, node))
            place_member(plan, member, node);
    }
}

static struct node *next_that_fits(struct plan *plan, const struct member *member)
{
    struct nodes *nodes = &plan->core->nodes;
    for (size_t left = nodes->sorted.count; left > 0; left--, plan->cursor++) {
        struct node *node = nodes->sorted.items[plan->cursor % nodes->sorted.count];
        nodes->work += WORK_TO_JUDGE;
        if (member_fits(plan, member, node))
            return node;
    }
    return NULL;
}

/* By default each member goes to the node that scores best. */
struct manner {
    bool tightly;
    const struct shape *rival; /* The others go where they leave room for the most of these. */
};

static struct node *choose_node(struct plan *plan, const struct member *member,
                                struct manner manner)
{
    if (member_fits(plan, member, member->hint))
        return member->hint;
    if (plan->placed && !plan_has_budget(plan))
        return next_that_fits(plan, member);
    struct placing placing = member_placing(plan, member);
    placing.tightly = manner.tightly;
    assert(member->shape);
    placing.rival = manner.rival != member->shape ? manner.rival : NULL;
    /* The last member's tightest node has only got tighter, which saves a search. */
    if (placing.tightly && !placing.rival && member > plan->members.items &&
        member[-1].shape == member->shape && !member->shape->is_cross_node)
        placing.hint = member[-1].node;
    return place_find_node(&placing, member->shape);
}

static bool find_node(struct plan *plan, struct member *member, struct manner manner,
                      struct node_search **search)
{
    struct node *node = choose_node(plan, member, manner);
    if (!node && plan_may_clear_nodes(plan) && !member_set_of(plan, member)->spares_nodes &&
        (!plan->placed || plan_has_budget(plan)))
        node = plan->aim == AIM_MOVE ? moves_for_node(plan, member)
                                     : victims_for_node(plan, member, search);
    if (node)
        place_member(plan, member, node);
    return node != NULL;
}

bool member_place(struct plan *plan, struct member *member, struct node_search **search)
{
    struct node *promised = member_promised_node(plan, member);
    if (!member_fits(plan, member, promised))
        return find_node(plan, member, (struct manner){0}, search);
    place_member(plan, member, promised);
    return true;
}

/* Returns the member that found no node, or NULL. */
static const struct member *place_all(struct plan *plan, struct manner manner)
{
    SCOPED(node_search_free) struct node_search *search = NULL;
    place_as_promised(plan);
    return VEC_FIND(member, &plan->members,
                    is_next(plan, member) && !find_node(plan, member, manner, &search));
}

/* Where to record why the plan cannot start; NULL if nobody will ask. */
static struct why_not *why_not_of(const struct plan *plan)
{
    bool is_asked = plan->aim == AIM_START && plan->unit && !unit_awaits_victims(plan->unit);
    return is_asked ? &unit_failure_ensure(plan->unit)->why_not : NULL;
}

static void record_no_node(struct plan *plan, const struct member *stuck, struct why_not *why)
{
    if (!place_record_no_node(&(struct placing){plan->core, stuck->pod}, stuck->shape, why))
        return;
    const struct pod_set *set = pod_set_of(stuck->pod);
    const struct footprint *declared =
        set && set->pod_template ? &set->pod_template->footprint : NULL;
    if (declared && !resources_equal(request_of(declared), request_of(stuck->pod)))
        why->declared = requirements_hold(declared->requirements);
    const struct workload *gang = as_gang(plan->unit);
    why->size = gang && (job_has_only_quota(gang) || !gang_has_begun(gang)) ? plan->size : 0;
    why->placed = plan->placed;
    why->pod_set = atom_hold(stuck->pod->pod_set);
}

static bool try_manner(struct plan *plan, struct manner manner)
{
    struct plan_mark mark = plan_mark(plan);
    if (plan_has_budget(plan) && !place_all(plan, manner))
        return true;
    plan_undo_to(plan, mark);
    return false;
}

enum { PERMUTED = 3 };

/* Gives the hardest sets these turns. The set of rank `first`, if it is another, goes before. */
static void reorder(struct plan *plan, const size_t turns[PERMUTED], size_t first)
{
    VEC_EACH (member, &plan->members) {
        size_t rank = plan->sets.items[member->set].rank;
        member->turn = rank < PERMUTED ? 1 + turns[rank] : (rank == first ? 0 : 1 + rank);
    }
    plan_sort_members(plan);
}

static bool try_other_orders(struct plan *plan, size_t stuck_rank)
{
    static const size_t orders[][PERMUTED] = {{0, 1, 2}, {1, 0, 2}, {0, 2, 1},
                                              {1, 2, 0}, {2, 0, 1}, {2, 1, 0}};
    size_t count = plan->sets.count > 2 ? ARRAY_COUNT(orders) : plan->sets.count;
    for (size_t i = stuck_rank < PERMUTED; i < count; i++) {
        reorder(plan, orders[i], i ? 0 : stuck_rank);
        if (try_manner(plan, (struct manner){0}) || try_manner(plan, (struct manner){true}))
            return true;
    }
    reorder(plan, orders[0], 0);
    return false;
}

static atom_t affinity_key(const struct requirements *requirements)
{
    const struct pod_rule *rule =
        VEC_FIND(each, &requirements->pod_rules, each->kind == RULE_AFFINITY);
    return rule ? rule->topology_key : NULL;
}

static void subtract_free_room(const struct node *node, resources_t *lacking)
{
    VEC_EACH (entry, lacking)
        entry->amount -= MAX(node_free_amount(node, entry->name), 0);
}

/* False if no order of placing can help, since the free room is too little even in sum: for the
 * stuck member's set, for the sets that share its nodes, or for all the sets together. */
static bool may_have_room(const struct plan *plan, const struct member *stuck)
{
    const struct member_set *own = &plan->sets.items[stuck->set];
    SCOPED(resources_clear) resources_t sharing = {0}, all = {0};
    SCOPED_VEC VEC(const struct filter_cache *) caches = {0};
    VEC_EACH (member, &plan->members) {
        if (!member_begins_set(plan, member) || !is_next(plan, member))
            continue;
        const struct member_set *set = member_set_of(plan, member);
        VEC_PUSH(&caches, member->shape->cache);
        resources_add(&all, &set->assignment->request, (int)set->count);
        if (set->assignment->nodes == own->assignment->nodes && set->within == own->within)
            resources_add(&sharing, &set->assignment->request, (int)set->count);
    }
    int64_t members = own->count;
    VEC_EACH (node, &plan->core->nodes.sorted) {
        bool is_allowed = false;
        for (size_t i = 0; !is_allowed && i < caches.count; i++, plan->core->nodes.work++)
            is_allowed = filter_cache_allows(caches.items[i], *node);
        if (is_allowed)
            subtract_free_room(*node, &all);
        if ((own->within && !bitmap_has(own->within, (*node)->slot)) ||
            !filter_cache_allows(stuck->shape->cache, *node))
            continue;
        plan->core->nodes.work += WORK_TO_JUDGE;
        members -= node_room_for(*node, &own->assignment->request, NULL);
        subtract_free_room(*node, &sharing);
    }
    return members <= 0 && !resources_any_positive(&sharing) && !resources_any_positive(&all);
}

bool members_place_due(struct plan *plan, struct why_not *why, size_t *reached)
{
    struct plan_mark mark = plan_mark(plan);
    const struct member *stuck = place_all(plan, (struct manner){0});
    if (!stuck)
        return true;
    *reached = plan->placed;
    if (why)
        record_no_node(plan, stuck, why);
    bool others_matter = plan->placed > mark.placed || affinity_key(stuck->pod->requirements);
    plan_undo_to(plan, mark);
    if (!others_matter ||
        !VEC_ANY(other, &plan->members, other->shape != stuck->shape && is_next(plan, other)) ||
        (plan->aim < AIM_MOVE && !may_have_room(plan, stuck)))
        return false;
    /* Scoring may scatter large members over room that only packing would use well. */
    return try_manner(plan, (struct manner){true}) ||
           try_manner(plan, (struct manner){true, stuck->shape}) ||
           try_other_orders(plan, plan->sets.items[stuck->set].rank);
}

static bool place_in_domain(struct plan *plan, struct domain_search *search)
{
    (void)search;
    return members_place_due(plan, NULL, &(size_t){0});
}

/* Members with affinity for each other follow the first, whose domain may be too small for all. */
static bool place_by_affinity(struct plan *plan)
{
    atom_t key = plan->size > 1 ? affinity_key(plan->members.items[0].pod->requirements) : NULL;
    if (!key)
        return false;
    struct topology_request request = {TOPOLOGY_REQUIRED, key};
    struct domain_search search = {&request, place_in_domain, .by_affinity = true};
    VEC_EACH (set, &plan->sets)
        set->search = affinity_key(set->assignment) == key ? &search : NULL;
    bool works = domain_place(plan, &search);
    VEC_EACH (set, &plan->sets)
        set->search = NULL;
    return works;
}

bool members_find_nodes(struct plan *plan)
{
    if (plan->size > GANG_SIZE_MAX) {
        struct why_not *why = &unit_failure_ensure(plan->unit)->why_not;
        why_not_set(why, WHY_GANG_TOO_LARGE, NULL);
        why->size = plan->size;
        return false;
    }
    if (plan_needs_no_nodes(plan)) {
        try_charge(plan->core, plan->unit->app, &plan->request, 1);
        return true;
    }
    if (plan->unit && plan->unit->is_confined && plan->aim == AIM_START) {
        place_as_promised(plan);
        return plan->placed > 0;
    }
    if (topology_is_wanted(plan))
        return topology_place(plan, why_not_of(plan));
    return members_place_due(plan, why_not_of(plan), &(size_t){0}) || place_by_affinity(plan);
}
