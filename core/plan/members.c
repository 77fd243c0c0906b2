/* Who is in a plan, which variant each of them wears, and the choice among those *outfits*. */
#include "base/text.h"
#include "core/pending/state.h"
#include "core/plan/plan.h"

/* Past this many combinations, all sets take their first variant, then all their second, ... */
enum { OUTFITS_MAX = 64 };

static size_t set_for(struct plan *plan, const struct pod_info *pod)
{
    for (size_t i = plan->sets.count; i-- > 0;) {
        if (plan->sets.items[i].base == pod->requirements &&
            plan->sets.items[i].pod_set == pod->pod_set)
            return i;
    }
    struct member_set set = {pod->requirements, pod->pod_set};
    shared_hold(&set.base->shared);
    assignments_find(&plan->core->flavors, pod, &set.assignments,
                     plan->why_none.size ? NULL : &plan->why_none);
    VEC_PUSH(&plan->sets, set);
    return plan->sets.count - 1;
}

static void add_places(struct plan *plan, struct pod_info *pod, bool is_seat, int64_t count)
{
    size_t set = set_for(plan, pod);
    plan->sets.items[set].count += count;
    plan->size += (size_t)count;
    for (int64_t i = 0; i < (plan->size > GANG_SIZE_MAX ? 1 : count); i++)
        VEC_PUSH(&plan->places,
                 {.pod = pod, .set = set, .index = plan->places.count, .is_seat = is_seat});
}

/* A gang that has begun knows its members' size from those that run. */
static const struct pod_info *model_of(const struct scheduling_unit *gang,
                                       const struct pod_set *pod_set)
{
    if (pod_set->pod_template || !pod_set->placed)
        return pod_set->pod_template;
    LIST_EACH (pod, &gang->app->placed, struct pod_info, in_app) {
        if (!pod->is_reservation && gang_pod_set(pod) == pod_set && !pod->storage)
            return pod;
    }
    return NULL;
}

static bool add_seats(struct plan *plan)
{
    VEC_EACH (pod_set, &plan->unit->pod_sets) {
        int64_t absent = gang_absent(plan->unit, pod_set);
        const struct pod_info *pod_template = absent ? model_of(plan->unit, pod_set) : NULL;
        if (absent && !pod_template && !pod_set->placed)
            return false;
        if (!pod_template)
            continue;
        struct pod_info *copy = pod_info_new_like(plan->core, pod_template);
        pod_info_wear(copy, requirements_base(copy->requirements));
        copy->waits_for_preferred = plan->leader && plan->leader->waits_for_preferred;
        if (pod_template->is_reservation)
            copy->priority = unit_priority(plan->unit);
        VEC_PUSH(&plan->pod_templates, copy);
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
                                    dominant_share(&place->pod->requirements->request,
                                                   &(resources_t){0}, &plan->core->nodes.capacity),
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
        product = MIN(product * set->assignments.count, OUTFITS_MAX + 1);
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
        struct member_set *set = &plan->sets.items[i];
        size_t count = set->assignments.count;
        set->worn = set->assignments.items[in_step ? MIN(outfit, count - 1) : outfit % count];
        outfit /= in_step ? 1 : count;
        resources_add(&plan->request, requirements_charge(set->worn), (int)set->count);
    }
    VEC_EACH (place, &plan->places) {
        struct shape *old = place->shape;
        if (place > plan->places.items && place[-1].pod == place->pod) {
            place->shape = place[-1].shape;
            shared_hold(&place->shape->shared);
        } else {
            pod_info_wear(place->pod, plan->sets.items[place->set].worn);
            place->shape = shape_for(plan->core, place->pod);
        }
        if (old)
            shape_drop(plan->core, old);
    }
    rank_sets(plan);
}

bool plan_init(struct plan *plan, struct core *core, struct scheduling_unit *unit,
               struct pod_info *leader)
{
    *plan = (struct plan){.core = core, .unit = unit, .leader = leader, .outfit = SIZE_MAX};
    for (size_t i = 0; i < (unit ? unit->members.count : 1); i++)
        add_places(plan, unit ? unit->members.items[i] : leader, false, 1);
    if (unit && !add_seats(plan))
        return false;
    plan->outfits = plan->places.count ? count_combinations(plan) : 0;
    if (plan->outfits > OUTFITS_MAX) {
        plan->outfits = 0;
        VEC_EACH (set, &plan->sets)
            plan->outfits = MAX(plan->outfits, set->assignments.count);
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
        if (!place->pod->node)
            pod_info_wear(place->pod, plan->sets.items[place->set].base);
    }
    VEC_EACH (set, &plan->sets) {
        assignments_clear(&set->assignments);
        requirements_drop(set->base);
    }
    VEC_EACH (pod_template, &plan->pod_templates)
        pod_info_delete(plan->core, *pod_template);
    VEC_CLEAR(&plan->sets);
    VEC_CLEAR(&plan->pod_templates);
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
        bool own = victim->pod->app->queue == plan->rules.queue;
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
            &plan->places.items[0].pod->app->queue->spec.traits.fungibility;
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
    preemption_note_delay(plan->core, plan->leader->app->queue);
    plan->breaks_budgets = core_has_come(plan->core, plan->rules.budgets_yield_ms);
    return plan->breaks_budgets && choose_outfit(plan, first, second);
}
