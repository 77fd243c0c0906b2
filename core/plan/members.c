/* Who is in a plan, which variant each of them wears, and the choice among those *outfits*. */
#include "base/text.h"
#include "core/pending/state.h"
#include "core/plan/plan.h"

/* Past this many combinations, all sets take their first variant, then all their second, ... */
enum { OUTFITS_MAX = 64 };

static size_t set_for(struct plan *plan, const struct ask *ask)
{
    for (size_t i = plan->sets.count; i-- > 0;) {
        if (plan->sets.items[i].base == ask->needs && plan->sets.items[i].role == ask->role)
            return i;
    }
    struct pod_set set = {ask->needs, ask->role};
    shared_hold(&set.base->shared);
    variants_find(&plan->core->flavors, ask, &set.variants,
                  plan->why_none.size ? NULL : &plan->why_none);
    VEC_PUSH(&plan->sets, set);
    return plan->sets.count - 1;
}

static void add_places(struct plan *plan, struct ask *ask, bool is_seat, int64_t count)
{
    size_t set = set_for(plan, ask);
    plan->sets.items[set].count += count;
    plan->size += (size_t)count;
    for (int64_t i = 0; i < (plan->size > GANG_SIZE_MAX ? 1 : count); i++)
        VEC_PUSH(&plan->places,
                 {.ask = ask, .set = set, .index = plan->places.count, .is_seat = is_seat});
}

/* A gang that has begun knows its members' size from those that run. */
static const struct ask *model_of(const struct party *gang, const struct role *role)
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
        int64_t absent = gang_absent(plan->party, role);
        const struct ask *model = absent ? model_of(plan->party, role) : NULL;
        if (absent && !model && !role->placed)
            return false;
        if (!model)
            continue;
        struct ask *copy = ask_new_like(plan->core, model);
        ask_wear(copy, needs_base(copy->needs));
        copy->insists = plan->leader && plan->leader->insists;
        if (model->is_hold)
            copy->priority = party_priority(plan->party);
        VEC_PUSH(&plan->models, copy);
        add_places(plan, copy, true, absent);
    }
    return true;
}

struct difficulty {
    size_t nodes;
    double size;
    size_t set;
};

/* The hardest to place go first: those with the fewest nodes to choose from, then the largest. */
static int compare_difficulties(const void *left, const void *right)
{
    const struct difficulty *a = left, *b = right;
    if (a->nodes != b->nodes)
        return COMPARE(a->nodes, b->nodes);
    return a->size != b->size ? COMPARE(b->size, a->size) : COMPARE(a->set, b->set);
}

static void rank_sets(struct plan *plan)
{
    if (plan->sets.count == 1)
        return;
    struct difficulty *all = xcalloc(plan->sets.count, sizeof *all);
    VEC_EACH (place, &plan->places) {
        if (!all[place->set].size)
            all[place->set] =
                (struct difficulty){shape_eligible_nodes(place->shape),
                                    dominant_share(&place->ask->needs->request, &(resources_t){0},
                                                   &plan->core->fleet.capacity),
                                    place->set};
    }
    qsort(all, plan->sets.count, sizeof *all, compare_difficulties);
    for (size_t i = 0; i < plan->sets.count; i++)
        plan->sets.items[all[i].set].rank = i;
    free(all);
    VEC_EACH (place, &plan->places)
        place->turn = plan->sets.items[place->set].rank;
    places_sort(plan);
}

static size_t count_combinations(const struct plan *plan)
{
    size_t product = 1;
    VEC_EACH (set, &plan->sets)
        product = MIN(product * set->variants.count, OUTFITS_MAX + 1);
    return product;
}

void plan_dress(struct plan *plan, size_t outfit)
{
    if (plan->outfit == outfit)
        return;
    plan->outfit = outfit;
    resources_clear(&plan->request);
    bool in_step = count_combinations(plan) > OUTFITS_MAX;
    for (size_t i = plan->sets.count; i-- > 0;) {
        struct pod_set *set = &plan->sets.items[i];
        size_t count = set->variants.count;
        set->worn = set->variants.items[in_step ? MIN(outfit, count - 1) : outfit % count];
        outfit /= in_step ? 1 : count;
        resources_add(&plan->request, needs_charge(set->worn), (int)set->count);
    }
    VEC_EACH (place, &plan->places) {
        struct shape *old = place->shape;
        if (place > plan->places.items && place[-1].ask == place->ask) {
            place->shape = place[-1].shape;
            shared_hold(&place->shape->shared);
        } else {
            ask_wear(place->ask, plan->sets.items[place->set].worn);
            place->shape = shape_for(plan->core, place->ask);
        }
        if (old)
            shape_drop(plan->core, old);
    }
    rank_sets(plan);
}

bool plan_init(struct plan *plan, struct core *core, struct party *party, struct ask *leader)
{
    *plan = (struct plan){.core = core, .party = party, .leader = leader, .outfit = SIZE_MAX};
    for (size_t i = 0; i < (party ? party->members.count : 1); i++)
        add_places(plan, party ? party->members.items[i] : leader, false, 1);
    if (party && !add_seats(plan))
        return false;
    plan->outfits = plan->places.count ? count_combinations(plan) : 0;
    if (plan->outfits > OUTFITS_MAX) {
        plan->outfits = 0;
        VEC_EACH (set, &plan->sets)
            plan->outfits = MAX(plan->outfits, set->variants.count);
    }
    return true;
}

void plan_clear(struct plan *plan)
{
    moves_drop(plan);
    VEC_CLEAR(&plan->moves);
    counts_clear(&plan->app_states);
    counts_clear(&plan->obstacles);
    VEC_EACH (place, &plan->places) {
        if (place->shape)
            shape_drop(plan->core, place->shape);
        if (!place->ask->node)
            ask_wear(place->ask, plan->sets.items[place->set].base);
    }
    VEC_EACH (set, &plan->sets) {
        variants_clear(&set->variants);
        needs_drop(set->base);
    }
    VEC_EACH (model, &plan->models)
        ask_delete(plan->core, *model);
    VEC_CLEAR(&plan->sets);
    VEC_CLEAR(&plan->models);
    VEC_CLEAR(&plan->places);
    VEC_CLEAR(&plan->victims);
    VEC_CLEAR(&plan->set_aside);
    resources_clear(&plan->request);
    resources_clear(&plan->contested);
    resources_clear(&plan->failure.request);
    VEC_CLEAR(&plan->failure.admitted);
    VEC_CLEAR(&plan->failure.evicting);
    buffer_clear(&plan->why_none);
}

enum grade { GRADE_FITS, GRADE_RECLAIMS, GRADE_PREEMPTS };

struct mark {
    enum grade grade;
    int height;
    size_t outfit;
    enum aim aim;
};

static enum grade grade_of(const struct plan *plan)
{
    enum grade grade = GRADE_FITS;
    VEC_EACH (victim, &plan->victims) {
        bool own = victim->ask->app->queue == plan->rights.queue;
        grade = MAX(grade, own ? GRADE_PREEMPTS : GRADE_RECLAIMS);
    }
    return grade;
}

static bool is_better(const struct mark *a, const struct mark *b, const struct fungibility *policy)
{
    if (a->height != b->height && (policy->prefers_eviction || a->grade == b->grade))
        return a->height < b->height;
    return a->grade < b->grade;
}

/* What users are told is about the first outfit that quota admits, else about the first. */
static void note_failure(struct plan *plan)
{
    if (!plan->refusal.account)
        VEC_PUSH(&plan->failure.admitted, plan->outfit);
    bool has_any = plan->failure.request.count > 0;
    if (has_any && (!plan->failure.refusal.account || plan->refusal.account))
        return;
    resources_copy(&plan->failure.request, &plan->request);
    plan->failure.refusal = plan->refusal;
}

static bool try_outfit(struct plan *plan, size_t outfit, enum aim aim, struct mark *mark)
{
    plan_dress(plan, outfit);
    bool works = plan_try(plan, aim);
    *mark = (struct mark){grade_of(plan), plan->height, outfit, aim};
    if (!works && aim == AIM_START)
        note_failure(plan);
    if (aim == AIM_PREEMPT && plan->lacks_only_nodes)
        VEC_PUSH(&plan->failure.evicting, outfit);
    return works;
}

static bool choose_outfit(struct plan *plan, enum aim first, enum aim second)
{
    struct mark best = {.outfit = SIZE_MAX}, mark = {0};
    if (first == AIM_START)
        plan->failure.admitted.count = 0;
    plan->failure.evicting.count = 0;
    for (size_t outfit = 0; outfit < plan->outfits; outfit++) {
        const struct fungibility *policy =
            &plan->places.items[0].ask->app->queue->spec.traits.fungibility;
        if (!try_outfit(plan, outfit, first, &mark) &&
            (second == first || !try_outfit(plan, outfit, second, &mark)))
            continue;
        if ((!mark.height || !policy->avoids_borrowing) &&
            (mark.grade == GRADE_FITS || policy->stops_at_eviction))
            return true;
        if (best.outfit == SIZE_MAX || is_better(&mark, &best, policy))
            best = mark;
    }
    return best.outfit != SIZE_MAX &&
           (best.outfit == plan->outfit || try_outfit(plan, best.outfit, best.aim, &mark));
}

bool plan_choose(struct plan *plan, enum aim first, enum aim second)
{
    plan->met_budget = plan->breaks_budgets = false;
    if (choose_outfit(plan, first, second))
        return true;
    if (!plan->met_budget)
        return false;
    rights_note_delay(plan->core, plan->leader->app->queue);
    plan->breaks_budgets = core_has_come(plan->core, plan->rights.budgets_yield_ms);
    return plan->breaks_budgets && choose_outfit(plan, first, second);
}
