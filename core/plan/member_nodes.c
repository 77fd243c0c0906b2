/* Finds a node for each place of a plan: in several orders and manners if its pods are unlike, and
 * within the domains that they ask for. */
#include "base/text.h"
#include "core/nodes/fit.h"
#include "core/pending/state.h"
#include "core/plan/domain.h"
#include "core/plan/move.h"

bool place_fits(const struct plan *plan, const struct place *place, const struct node *node)
{
    const struct bitmap *within = plan_confines(plan, place);
    return node && node->present && (!within || bitmap_has(within, node->slot)) &&
           !fit_judge(plan->core, place->shape, place->pod, node).cause;
}

static void borrow_volumes(const struct place *place, const struct node *node)
{
    const struct storage *storage = place->pod->storage;
    if (storage && storage->borrow_volumes)
        storage->borrow_volumes(storage->context, node ? &node->spec.labels : NULL,
                                node ? node->name : NULL);
}

static void stand(struct plan *plan, struct place *place, struct node *node)
{
    place->node = node;
    place->body = place->is_seat ? pod_info_new_like(plan->core, place->pod) : place->pod;
    place->body->node = node;
    pod_info_weigh(plan->core, place->body, 1);
    borrow_volumes(place, node);
    place->stood = plan->placed++;
    plan->seats_tried += place->is_seat;
}

void places_withdraw(struct plan *plan)
{
    VEC_EACH (place, &plan->places) {
        if (!place->body)
            continue;
        pod_info_weigh(plan->core, place->body, -1);
        borrow_volumes(place, NULL);
        place->body->node = NULL;
        if (place->body != place->pod)
            pod_info_delete(plan->core, place->body);
        place->body = NULL;
    }
    plan->placed = 0;
}

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : COMPARE(a->index, b->index);
}

void places_sort(struct plan *plan)
{
    VEC_SORT(&plan->places, compare_places);
}

/* By default each member goes to the node that ranks best. */
struct manner {
    bool tightly;
    const struct shape *rival; /* The others go where they leave room for the most of these. */
};

static struct node *next_that_fits(struct plan *plan, const struct place *place)
{
    const struct nodes *nodes = &plan->core->nodes;
    for (size_t left = nodes->sorted.count; left > 0; left--, plan->cursor++) {
        struct node *node = nodes->sorted.items[plan->cursor % nodes->sorted.count];
        plan->core->work += WORK_TO_JUDGE;
        if (place_fits(plan, place, node))
            return node;
    }
    return NULL;
}

static struct node *choose_node(struct plan *plan, const struct place *place, struct manner manner)
{
    const struct bitmap *within = plan_confines(plan, place);
    if (place_fits(plan, place, place->hint))
        return place->hint;
    if (plan->placed && !plan_has_budget(plan))
        return next_that_fits(plan, place);
    if (!manner.tightly)
        return fit_choose(plan->core, place->shape, place->pod, within);
    const struct shape *rival = manner.rival && manner.rival != place->shape ? manner.rival : NULL;
    /* The tightest node has only got tighter, which spares a search of all for each member. */
    if (!rival && place > plan->places.items && place[-1].shape == place->shape &&
        !place->shape->is_cross_node && place_fits(plan, place, place[-1].node))
        return place[-1].node;
    return fit_choose_tightest(plan->core, place->shape, place->pod, within, rival);
}

/* Returns the place that found no node, or NULL. */
static const struct place *place_all(struct plan *plan, struct manner manner)
{
    /* A member keeps to the node that it was promised, where the room is meant for it. */
    VEC_EACH (place, &plan->places) {
        struct node *node = plan_promised_node(plan, place);
        if (!place->body && place_fits(plan, place, node))
            stand(plan, place, node);
    }
    struct hunt *hunt = NULL;
    const struct place *stuck = NULL;
    VEC_EACH (place, &plan->places) {
        if (place->body)
            continue;
        struct node *node = choose_node(plan, place, manner);
        if (!node && plan->aim >= AIM_MOVE && !plan->spares_nodes &&
            (!plan->placed || plan_has_budget(plan)))
            node = plan->aim == AIM_MOVE ? moves_for_node(plan, place)
                                         : victims_for_node(plan, place, &hunt);
        if (!node) {
            stuck = place;
            break;
        }
        stand(plan, place, node);
    }
    hunt_free(hunt);
    return stuck;
}

static void explain_failure(struct plan *plan, const struct place *stuck)
{
    struct scheduling_unit *unit = plan->unit;

    SCOPED_BUFFER struct buffer before = {0}, after = {0};
    const struct pod_set *pod_set = gang_pod_set(stuck->pod);
    if (stuck->pod->requirements->flavors.count) {
        buffer_add(&before, "in ");
        assignment_describe(stuck->pod->requirements, &before);
        buffer_add(&before, ", ");
    }
    if (unit_is_gang(unit) && !gang_has_foothold(unit))
        buffer_printf(&before,
                      "the gang of %zu starts together or not at all, and there is room for %zu; "
                      "for the next, ",
                      plan->size, plan->placed);
    if (pod_set && pod_set->pod_template &&
        !resources_equal(&pod_set->pod_template->requirements->request,
                         &stuck->pod->requirements->request)) {
        buffer_add(&after, ", where its task group declares ");
        resources_describe(&pod_set->pod_template->requirements->request, "pods", &after);
    }
    diagnose(plan->core, stuck->shape, stuck->pod, buffer_text(&before), buffer_text(&after),
             &unit->diagnosis);
}

static bool must_explain(const struct plan *plan)
{
    return plan->aim == AIM_START && plan->unit && plan->unit->purpose != RESERVED_VACATED;
}

/* The victims that were taken for quota stay. */
static void take_back(struct plan *plan, size_t victims)
{
    places_withdraw(plan);
    victims_restore(plan, victims);
    moves_restore(plan, 0);
}

static bool try_manner(struct plan *plan, struct manner manner)
{
    size_t victims = plan->victims.count;
    if (!plan_has_budget(plan))
        return false;
    if (!place_all(plan, manner))
        return true;
    take_back(plan, victims);
    return false;
}

enum { PERMUTED = 3 };

/* The hardest sets get these turns. The set of rank `first`, if it is not one of them, goes before.
 */
static void reorder(struct plan *plan, const size_t turns[PERMUTED], size_t first)
{
    VEC_EACH (place, &plan->places) {
        size_t rank = plan->sets.items[place->set].rank;
        place->turn = rank < PERMUTED ? 1 + turns[rank] : (rank == first ? 0 : 1 + rank);
    }
    places_sort(plan);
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

static bool has_mixed_shapes(const struct plan *plan)
{
    VEC_EACH (place, &plan->places) {
        if (place->shape != plan->places.items[0].shape)
            return true;
    }
    return false;
}

static atom_t affinity_key(const struct requirements *requirements)
{
    VEC_EACH (rule, &requirements->pod_rules) {
        if (rule->kind == RULE_AFFINITY)
            return rule->topology_key;
    }
    return NULL;
}

/* Whether the place's nodes have room for its whole set, and in sum for all that must share them.
 * If not, no order of placing can help. */
static bool may_have_room(const struct plan *plan, const struct place *place)
{
    const struct member_set *own = &plan->sets.items[place->set];
    SCOPED(resources_clear) resources_t lacking = {0};
    VEC_EACH (set, &plan->sets) {
        if (set->worn->nodes == own->worn->nodes && set->within == own->within)
            resources_add(&lacking, &set->worn->request, (int)set->count);
    }
    int64_t members = own->count;
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if ((own->within && !bitmap_has(own->within, (*node)->slot)) ||
            !filter_cache_allow(place->shape->cache, *node))
            continue;
        plan->core->work += WORK_TO_JUDGE;
        members -= fit_count(*node, &own->worn->request, NULL);
        VEC_EACH (entry, &lacking)
            entry->amount -= MAX(node_free_amount(*node, entry->name), 0);
    }
    return members <= 0 && !resources_any_positive(&lacking);
}

/* Likewise for all sets together, on the nodes that any of them may use. */
static bool may_have_room_in_all(const struct plan *plan)
{
    VEC(const struct shape *) shapes = {0};
    SCOPED(resources_clear) resources_t lacking = {0};
    VEC_EACH (place, &plan->places) {
        if (place_begins_set(plan, place))
            VEC_PUSH(&shapes, place->shape);
    }
    VEC_EACH (set, &plan->sets)
        resources_add(&lacking, &set->worn->request, (int)set->count);
    VEC_EACH (node, &plan->core->nodes.sorted) {
        bool is_allowed = false;
        for (size_t i = 0; !is_allowed && i < shapes.count; i++, plan->core->work++)
            is_allowed = filter_cache_allow(shapes.items[i]->cache, *node);
        VEC_EACH (entry, &lacking)
            entry->amount -= is_allowed ? MAX(node_free_amount(*node, entry->name), 0) : 0;
    }
    VEC_CLEAR(&shapes);
    return !resources_any_positive(&lacking);
}

/* Places everyone or nobody. */
static bool place_whole(struct plan *plan)
{
    size_t victims = plan->victims.count;
    const struct place *stuck = place_all(plan, (struct manner){0});
    if (!stuck)
        return true;
    if (!plan->nearby && must_explain(plan))
        explain_failure(plan, stuck);
    bool others_matter = plan->placed || affinity_key(stuck->pod->requirements);
    take_back(plan, victims);
    if (!others_matter || !has_mixed_shapes(plan) ||
        (plan->aim < AIM_MOVE && !(may_have_room(plan, stuck) && may_have_room_in_all(plan))))
        return false;
    /* The node policy may scatter large members over room that only packing would use well. */
    return try_manner(plan, (struct manner){true}) ||
           try_manner(plan, (struct manner){true, stuck->shape}) ||
           try_other_orders(plan, plan->sets.items[stuck->set].rank);
}

/* Of the sets that have no domain yet, the strictest and then the largest; or NULL. */
static const struct member_set *next_topology(const struct plan *plan)
{
    const struct member_set *next = NULL;
    VEC_EACH (set, &plan->sets) {
        int order = next ? COMPARE(set->worn->topology.mode, next->worn->topology.mode) : 1;
        if (set->worn->topology.mode && !set->search &&
            (order ? order > 0 : set->count > next->count))
            next = set;
    }
    return next;
}

static void end_search(struct plan *plan, const struct domain_search *search)
{
    VEC_EACH (set, &plan->sets)
        set->search = set->search == search ? NULL : set->search;
}

/* Sets that ask for the same share a domain, and those that ask for none go with the strictest. */
static bool place_by_topology(struct plan *plan)
{
    const struct member_set *next = next_topology(plan);
    if (!next)
        return place_whole(plan);
    struct domain_search search = {next->worn->topology,
                                   assignment_levels(&plan->core->flavors, next->worn),
                                   place_by_topology};
    VEC_EACH (set, &plan->sets) {
        const struct topology_request *own = &set->worn->topology;
        if (!set->search && (!own->mode || topology_request_equal(own, &search.request)))
            set->search = &search;
    }
    bool required = search.request.mode == TOPOLOGY_REQUIRED;
    bool works = domain_place(plan, &search) || (!required && place_by_topology(plan));
    end_search(plan, &search);
    if (!works && required && must_explain(plan) && !plan->unit->diagnosis.text) {
        SCOPED_TEXT char *text =
            xasprintf("the gang of %zu must start within one %s, and none has room for it",
                      plan->size, search.request.level);
        diagnosis_say(&plan->unit->diagnosis, WAIT_UNSCHEDULABLE, text);
    }
    return works;
}

/* Members that must be together follow the first, whose choice may have been too small for all. */
static bool place_by_affinity(struct plan *plan)
{
    atom_t key = plan->size > 1 ? affinity_key(plan->places.items[0].pod->requirements) : NULL;
    if (!key)
        return false;
    struct domain_search search = {
        {TOPOLOGY_REQUIRED, key}, .place = place_whole, .by_affinity = true};
    VEC_EACH (set, &plan->sets)
        set->search = affinity_key(set->worn) == key ? &search : NULL;
    bool works = domain_place(plan, &search);
    end_search(plan, &search);
    return works;
}

static bool place_on_reservation(struct plan *plan)
{
    struct place *place = plan->places.items;
    struct node *node = plan_promised_node(plan, place);
    if (place_fits(plan, place, node))
        stand(plan, place, node);
    return place->body != NULL;
}

bool places_find_nodes(struct plan *plan)
{
    if (plan->size > GANG_SIZE_MAX) {
        SCOPED_TEXT char *text =
            xasprintf("the gang has %zu members, and monoq plans at most %d; lower its minimum",
                      plan->size, GANG_SIZE_MAX);
        diagnosis_say(&plan->unit->diagnosis, WAIT_FOR_GANG, text);
        return false;
    }
    if (plan->unit && plan->unit->is_confined && plan->aim == AIM_START)
        return place_on_reservation(plan);
    if (unit_is_gang(plan->unit) && next_topology(plan))
        return place_by_topology(plan);
    return place_whole(plan) || place_by_affinity(plan);
}
