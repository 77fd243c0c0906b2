#include "core/plan.h"

#include "base/text.h"
#include "core/fit.h"
#include "core/state.h"

/* A gang that asks for more than any cluster runs is refused before it takes memory. */
enum { PLACES_MAX = 150000 };
/* Each costs a trial of the whole gang, whenever room is freed. */
enum { DOMAINS_TRIED_MAX = 32 };

static void add_place(struct plan *plan, struct ask *ask, bool is_seat)
{
    VEC_PUSH(&plan->places, {.ask = ask, .shape = shape_for(plan->core, ask), .is_seat = is_seat});
}

static size_t eligible_nodes(const struct shape *shape)
{
    size_t count = 0;
    VEC_EACH (tier, &shape->verdicts->tiers)
        count += tier->count;
    return count;
}

/* The hardest to place go first: those with the fewest nodes to choose from, then the largest. */
static void sort_places(struct plan *plan)
{
    struct keyed {
        size_t nodes;
        double size;
    };
    VEC(struct keyed) keys = {0};
    for (size_t i = 0; i < plan->places.count; i++) {
        struct place place = plan->places.items[i];
        struct keyed key = {eligible_nodes(place.shape),
                            dominant_share(&place.ask->needs->request, &(resources_t){0},
                                           &plan->core->fleet.capacity)};
        size_t at = i;
        while (at > 0 &&
               (keys.items[at - 1].nodes != key.nodes ? keys.items[at - 1].nodes > key.nodes
                                                      : keys.items[at - 1].size < key.size))
            at--;
        VEC_INSERT(&keys, at, key);
        memmove(&plan->places.items[at + 1], &plan->places.items[at], (i - at) * sizeof place);
        plan->places.items[at] = place;
    }
    VEC_CLEAR(&keys);
}

/* A gang that has begun knows its members' size from those that run. */
static struct ask *model_of(const struct party *gang, const struct role *role)
{
    if (role->model || !role->placed)
        return role->model;
    LIST_EACH (ask, &gang->app->placed, struct ask, in_app) {
        if (!ask->is_hold && gang_role(ask) == role && !ask->storage)
            return ask;
    }
    return NULL;
}

static bool add_seats(struct plan *plan)
{
    VEC_EACH (role, &plan->party->roles) {
        int64_t absent = gang_absent(plan->core, plan->party, role);
        struct ask *model = absent ? model_of(plan->party, role) : NULL;
        if (absent && !model && !role->placed)
            return false;
        if (!model)
            continue;
        if (model->is_hold)
            model->priority = party_priority(plan->party);
        resources_add(&plan->request, &model->needs->request, (int)absent);
        plan->size += (size_t)absent;
        for (int64_t i = 0; i < (plan->size > PLACES_MAX ? 1 : absent); i++)
            add_place(plan, model, true);
    }
    return true;
}

bool plan_init(struct plan *plan, struct core *core, struct party *party, struct ask *leader)
{
    *plan = (struct plan){.core = core, .party = party, .leader = leader};
    for (size_t i = 0; i < (party ? party->members.count : 1); i++) {
        struct ask *member = party ? party->members.items[i] : leader;
        add_place(plan, member, false);
        resources_add(&plan->request, &member->needs->request, 1);
    }
    plan->size = plan->places.count;
    if (party && !add_seats(plan))
        return false;
    sort_places(plan);
    return true;
}

void plan_clear(struct plan *plan)
{
    VEC_EACH (place, &plan->places)
        shape_drop(plan->core, place->shape);
    VEC_CLEAR(&plan->places);
    VEC_CLEAR(&plan->victims);
    VEC_CLEAR(&plan->set_aside);
    resources_clear(&plan->request);
}

/* Our own evictions are not yet in the budgets that the cluster reports. */
static void put_aside(struct core *core, struct ask *ask, int sign)
{
    ask_lift(core, ask, sign);
    if (!ask->terminating)
        budgets_draw(&core->budgets, ask, sign);
}

void plan_bring_back(struct plan *plan)
{
    VEC_EACH (ask, &plan->set_aside)
        put_aside(plan->core, *ask, -1);
    plan->set_aside.count = 0;
}

void plan_set_aside(struct plan *plan)
{
    struct core *core = plan->core;
    for (size_t i = 0; plan->party && i < plan->party->holds.count; i++)
        VEC_PUSH(&plan->set_aside, plan->party->holds.items[i]);
    if (plan->aim != AIM_START) {
        LIST_EACH (ask, &core->leaving, struct ask, leaving) {
            if (ask->conduct.leaves_by_ms > core->now_ms)
                VEC_PUSH(&plan->set_aside, ask);
        }
    }
    VEC_EACH (ask, &plan->set_aside)
        put_aside(core, *ask, 1);
}

static bool fits(const struct plan *plan, const struct place *place, const struct node *node)
{
    return node && node->present && !fit_judge(plan->core, place->shape, place->ask, node).cause;
}

/* A member keeps to the node that it was promised, where the room is meant for it. */
static struct node *promised_node(const struct plan *plan, const struct place *place)
{
    const struct ask *ask = place->ask;
    if (place->is_seat)
        return NULL;
    if (ask->twin)
        return ask->twin->node;
    return ask->nominated ? map_get(&plan->core->fleet.by_name, ask->nominated) : NULL;
}

static struct node *tightest_node(const struct plan *plan, const struct place *place)
{
    struct node *best = NULL;
    double best_fill = -1;
    VEC_EACH (node, &plan->core->fleet.sorted) {
        double fill = 0;
        VEC_EACH (wanted, &place->ask->needs->request) {
            amount_t room = node_free_amount(*node, wanted->name);
            fill = MAX(fill, amount_to_double(wanted->amount) / amount_to_double(MAX(room, 1)));
        }
        if (fill <= 1 && fill > best_fill && fits(plan, place, *node)) {
            best = *node;
            best_fill = fill;
        }
    }
    return best;
}

static void borrow_volumes(const struct place *place, const struct node *node)
{
    const struct storage *storage = place->ask->storage;
    if (storage && storage->borrow_volumes)
        storage->borrow_volumes(storage->context, node ? &node->spec.labels : NULL,
                                node ? node->name : NULL);
}

static void stand(struct plan *plan, struct place *place, struct node *node)
{
    place->node = node;
    place->body = place->is_seat ? ask_new_like(plan->core, place->ask) : place->ask;
    place->body->node = node;
    ask_weigh(plan->core, place->body, 1);
    borrow_volumes(place, node);
    plan->placed++;
}

static void withdraw_places(struct plan *plan)
{
    VEC_EACH (place, &plan->places) {
        if (!place->body)
            continue;
        ask_weigh(plan->core, place->body, -1);
        borrow_volumes(place, NULL);
        place->body->node = NULL;
        if (place->body != place->ask)
            ask_delete(plan->core, place->body);
        place->body = NULL;
    }
    plan->placed = 0;
}

/* Returns the place that found no node, or NULL. */
static const struct place *place_all(struct plan *plan, bool tightly)
{
    VEC_EACH (place, &plan->places) {
        struct node *node = promised_node(plan, place);
        if (!place->body && fits(plan, place, node))
            stand(plan, place, node);
    }
    struct hunt *hunt = NULL;
    const struct place *stuck = NULL;
    VEC_EACH (place, &plan->places) {
        if (place->body || stuck)
            continue;
        struct node *node =
            tightly ? tightest_node(plan, place) : fit_choose(plan->core, place->shape, place->ask);
        if (!node && plan->aim >= AIM_PREEMPT)
            node = victims_for_node(plan, place, &hunt);
        if (node)
            stand(plan, place, node);
        else
            stuck = place;
    }
    hunt_free(hunt);
    return stuck;
}

static bool still_works(struct plan *plan, const struct ask *returned, void *context UNUSED)
{
    if (!account_admits(plan->places.items[0].ask->app, &(resources_t){0}, &(struct refusal){0}))
        return false;
    VEC_EACH (place, &plan->places) {
        if (place->node != returned->node && !place->shape->entangled)
            continue;
        ask_weigh(plan->core, place->body, -1);
        bool works = fits(plan, place, place->node);
        ask_weigh(plan->core, place->body, 1);
        if (!works)
            return false;
    }
    return true;
}

static void explain_failure(struct plan *plan, const struct place *stuck)
{
    struct party *party = plan->party;

    SCOPED_BUFFER struct buffer before = {0}, after = {0};
    const struct role *role = gang_role(stuck->ask);
    if (party_is_gang(party) && !gang_has_foothold(party))
        buffer_printf(&before,
                      "the gang of %zu starts together or not at all, and there is room for %zu; "
                      "for the next, ",
                      plan->size, plan->placed);
    if (role && role->model &&
        !resources_equal(&role->model->needs->request, &stuck->ask->needs->request)) {
        buffer_add(&after, ", where its task group declares ");
        resources_describe(&role->model->needs->request, "pods", &after);
    }
    diagnose(plan->core, stuck->shape, stuck->ask, buffer_text(&before), buffer_text(&after),
             &party->diagnosis);
}

static bool has_mixed_shapes(const struct plan *plan)
{
    return plan->places.items[0].shape != plan->places.items[plan->places.count - 1].shape;
}

static atom_t affinity_key(const struct shape *shape)
{
    VEC_EACH (check, &shape->checks) {
        if (check->rule->kind == RULE_AFFINITY)
            return check->rule->topology_key;
    }
    return NULL;
}

/* Members that must be together follow the first, whose choice may have been too small for all. */
static bool place_in_another_domain(struct plan *plan)
{
    struct place *first = &plan->places.items[0];
    atom_t key = affinity_key(first->shape);
    if (!key)
        return false;
    SCOPED(atoms_clear) atoms_t tried = {0};
    withdraw_places(plan);
    VEC_EACH (node, &plan->core->fleet.sorted) {
        atom_t domain = labels_get(&(*node)->spec.labels, key);
        if (!domain || atoms_have(&tried, domain) || !fits(plan, first, *node))
            continue;
        atoms_add(&tried, domain);
        stand(plan, first, *node);
        if (!place_all(plan, has_mixed_shapes(plan)))
            return true;
        withdraw_places(plan);
        if (tried.count == DOMAINS_TRIED_MAX)
            break;
    }
    return false;
}

static bool find_nodes(struct plan *plan)
{
    if (plan->size > PLACES_MAX) {
        SCOPED_TEXT char *text = xasprintf("the gang has %zu members, and monoq plans at most %d",
                                           plan->size, PLACES_MAX);
        diagnosis_say(&plan->party->diagnosis, WAIT_FOR_GANG, text);
        return false;
    }
    size_t for_quota = plan->victims.count;
    const struct place *stuck = place_all(plan, false);
    if (stuck && plan->aim == AIM_START && plan->party->holding != HOLDING_VACATED)
        explain_failure(plan, stuck);
    /* The node policy may scatter large members over room that only packing would use well. */
    if (stuck && plan->placed && has_mixed_shapes(plan)) {
        withdraw_places(plan);
        victims_restore(plan, for_quota);
        stuck = place_all(plan, true);
    }
    return !stuck || (plan->placed && plan->aim < AIM_PREEMPT && place_in_another_domain(plan));
}

bool plan_try(struct plan *plan, enum aim aim)
{
    struct core *core = plan->core;
    plan->aim = aim;
    plan->victims.count = 0;
    plan->refusal = (struct refusal){0};
    plan_set_aside(plan);
    if (aim == AIM_PREEMPT)
        plan->rights = rights_of(core, plan->leader, &plan->request, false);
    bool works = aim != AIM_PREEMPT || rights_may_matter(core, &plan->rights);
    if (works && !account_admits(plan->places.items[0].ask->app, &plan->request, &plan->refusal))
        works = aim == AIM_PREEMPT && victims_for_quota(plan);
    works = works && find_nodes(plan);
    if (works && aim == AIM_PREEMPT)
        victims_reprieve(plan, 0, still_works, NULL);

    withdraw_places(plan);
    victims_put_back_for_now(plan);
    if (!works || aim != AIM_PREEMPT)
        plan->victims.count = 0;
    plan_bring_back(plan);
    return works;
}
