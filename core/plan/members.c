/* Who is in a plan, and which flavors each of them gets. */
#include "core/pending/set_template.h"
#include "core/plan/plan.h"

/* Past this many, all sets take their first choice, then all their second, and so on. */
enum { COMBINATIONS_MAX = 64 };

static size_t set_for(struct plan *plan, const struct footprint *pod)
{
    for (size_t i = plan->sets.count; i-- > 0;) {
        const struct footprint *first = plan->sets.items[i].first;
        if (first->requirements == pod->requirements && first->pod_set == pod->pod_set)
            return i;
    }
    struct member_set set = {pod};
    choices_find(&plan->core->flavors, pod, &set.choices, NULL);
    VEC_PUSH(&plan->sets, set);
    return plan->sets.count - 1;
}

static void add_members(struct plan *plan, struct footprint *pod, int64_t count)
{
    size_t set = set_for(plan, pod);
    plan->sets.items[set].count += count;
    plan->size += (size_t)count;
    for (int64_t i = 0; i < (plan->size > GANG_SIZE_MAX ? 1 : count); i++)
        VEC_PUSH(&plan->members, {pod, .rank = NO_RANK, .set = set, .index = plan->members.count});
}

/* A member of the last run that is like one which waits. Others like it will come once it has gone.
 * If they were planned at a smaller, declared size, the gang might start and fail for ever. */
static const struct footprint *find_predecessor(const struct workload *gang,
                                                const struct pod_set *set)
{
    if (gang->job || gang_has_begun(gang))
        return NULL;
    struct pod_info *const *waiting =
        VEC_FIND(each, unit_members(&gang->unit), pod_set_of(&(*each)->footprint) == set);
    if (!waiting)
        return NULL;
    EACH_PLACED (old, gang->unit.app) {
        if (as_pod(old) && pod_set_of(old) == set && !old->storage &&
            requirements_base(old->requirements) == (*waiting)->footprint.requirements)
            return old;
    }
    return NULL;
}

/* What an absent member is taken to be: its declared size, or else that of a member that runs. */
static const struct footprint *example_of(const struct workload *gang, const struct pod_set *set,
                                          struct footprint *declared)
{
    const struct footprint *predecessor = set->pod_template ? find_predecessor(gang, set) : NULL;
    if (predecessor)
        return predecessor;
    if (set->pod_template) {
        *declared = set_template_example(gang, set);
        return declared;
    }
    if (!set->placed)
        return NULL;
    EACH_PLACED (member, gang->unit.app) {
        if (as_pod(member) && pod_set_of(member) == set && !member->storage)
            return member;
    }
    return NULL;
}

/* Sends the last `absent` members to the set's former nodes, less those that its pods are on. */
static void restore_nodes(struct plan *plan, const struct pod_set *set, int64_t absent)
{
    SCOPED(counts_clear) struct counts used = {0};
    EACH_PLACED (pod, plan->unit->app) {
        if (as_pod(pod) && pod->pod_set == set->name)
            counts_add(&used, pod->node, 1);
    }
    struct member *end = plan->members.items + plan->members.count, *next = end - absent;
    VEC_EACH (entry, &set_progress(set)->nodes) {
        struct node *node = map_get(&plan->core->nodes.by_name, entry->node);
        int64_t taken = MIN(counts_get(&used, node), entry->count);
        if (taken)
            counts_add(&used, node, -taken);
        for (int64_t left = entry->count - taken; left > 0 && next < end; left--)
            (next++)->had = node;
    }
}

static bool add_absent_members(struct plan *plan, const struct workload *gang,
                               int64_t (*count)(const struct workload *, const struct pod_set *))
{
    const struct app *app = gang->unit.app;
    const struct pod_info *leader = gang->job ? gang->job : gang->unit.leader;
    const struct footprint *peer =
        leader ? &leader->footprint : LIST_FIRST(app_placed(app), struct footprint, in_app);
    VEC_EACH (set, &gang->pod_sets) {
        int64_t absent = count(gang, set);
        struct footprint declared;
        const struct footprint *example = absent ? example_of(gang, set, &declared) : NULL;
        if (absent && !example && !set->placed)
            return false;
        if (!example)
            continue;
        struct pod_template *copy = pod_template_like(plan->core, example);
        copy->footprint.waits_for_preferred =
            plan->leader && plan->leader->footprint.waits_for_preferred;
        if (!as_pod(example))
            copy->footprint.priority = peer ? peer->priority : 0;
        if (gang->job) {
            copy->footprint.created_ms = gang->job->footprint.created_ms;
            copy->footprint.won_ms = gang->job->footprint.won_ms;
        }
        VEC_PUSH(&plan->pod_templates, copy);
        add_members(plan, &copy->footprint, absent);
        if (set_progress(set)->nodes.count && plan->size <= GANG_SIZE_MAX)
            restore_nodes(plan, set, absent);
    }
    return true;
}

static size_t count_combinations(const struct plan *plan)
{
    size_t product = 1;
    VEC_EACH (set, &plan->sets)
        product = MIN(product * set->choices.count, COMBINATIONS_MAX + 1);
    return product;
}

static void set_combinations(struct plan *plan)
{
    plan->combinations = plan->members.count ? count_combinations(plan) : 0;
    if (plan->combinations > COMBINATIONS_MAX) {
        plan->combinations = 0;
        VEC_EACH (set, &plan->sets)
            plan->combinations = MAX(plan->combinations, set->choices.count);
    }
}

bool plan_init(struct plan *plan, struct core *core, struct scheduling_unit *unit,
               struct pod_info *leader)
{
    *plan = plan_empty(core, AIM_START);
    plan->unit = unit;
    plan->leader = leader;
    for (size_t i = 0; i < (unit ? unit_members(unit)->count : 1); i++)
        add_members(plan, &(unit ? unit_members(unit)->items[i] : leader)->footprint, 1);
    if (as_gang(unit) && !add_absent_members(plan, as_gang(unit), gang_absent))
        return false;
    set_combinations(plan);
    return true;
}

bool plan_init_for_lost(struct plan *plan, struct core *core, struct workload *gang)
{
    *plan = plan_empty(core, AIM_START);
    plan->unit = &gang->unit;
    if (!add_absent_members(plan, gang, gang_lost_members))
        return false;
    set_combinations(plan);
    return true;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->turn != b->turn ? COMPARE(a->turn, b->turn) : COMPARE(a->index, b->index);
}

void plan_sort_members(struct plan *plan)
{
    VEC_SORT(&plan->members, compare_members);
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
    return FIRST_DIFFERENCE(COMPARE(a->nodes, b->nodes), COMPARE(b->size, a->size),
                            COMPARE(a->set, b->set));
}

static void rank_sets(struct plan *plan)
{
    struct difficulty *all = xcalloc(plan->sets.count, sizeof *all);
    VEC_EACH (member, &plan->members) {
        if (!all[member->set].size)
            all[member->set] = (struct difficulty){
                shape_eligible_nodes(member->shape),
                dominant_share(plan->core, request_of(member->pod), NULL), member->set};
    }
    qsort(all, plan->sets.count, sizeof *all, compare_difficulties);
    for (size_t i = 0; i < plan->sets.count; i++)
        plan->sets.items[all[i].set].rank = i;
    free(all);
    VEC_EACH (member, &plan->members)
        member->turn = plan->sets.items[member->set].rank;
    plan_sort_members(plan);
}

static bool share_claims(const struct claims *a, const struct claims *b)
{
    return b && resources_equal(&a->shared_charge, &b->shared_charge) &&
           VEC_ALL(own, &a->all,
                   !own->shared || VEC_ANY(other, &b->all, other->shared == own->shared));
}

/* Each member is charged for a shared claim until one of them has it, but the plan needs it once.
 * The later sets have their flavors already. */
static void count_shared_claims_once(struct plan *plan, const struct member_set *set)
{
    const struct claims *claims = set->assignment->claims;
    if (!claims || !claims->shared_charge.count)
        return;
    bool is_counted =
        VEC_ANY(other, &plan->sets,
                other > set && share_claims(claims, other->assignment->claims) &&
                    labels_equal(&other->assignment->flavors, &set->assignment->flavors));
    SCOPED(resources_clear) resources_t once = {0};
    resources_copy(&once, &claims->shared_charge);
    VEC_EACH (entry, &set->assignment->flavors)
        resources_set_flavored(&once, entry->key, entry->value,
                               resources_get(&claims->shared_charge, entry->key));
    resources_add(&plan->request, &once, !is_counted - (int)set->count);
}

void plan_assign(struct plan *plan, size_t combination)
{
    if (plan->combination == combination)
        return;
    plan->combination = combination;
    resources_clear(&plan->request);
    bool in_step = count_combinations(plan) > COMBINATIONS_MAX;
    for (size_t i = plan->sets.count; i-- > 0;) {
        struct member_set *set = &plan->sets.items[i];
        size_t count = set->choices.count;
        set->assignment =
            set->choices.items[in_step ? MIN(combination, count - 1) : combination % count]
                .assignment;
        combination /= in_step ? 1 : count;
        resources_add(&plan->request, requirements_charge(set->assignment), (int)set->count);
        count_shared_claims_once(plan, set);
    }
    VEC_EACH (member, &plan->members) {
        struct shape *old = member->shape;
        if (member > plan->members.items && member[-1].pod == member->pod) {
            member->shape = member[-1].shape;
            shared_hold(&member->shape->shared);
        } else {
            member->shape = shape_for(&plan->core->nodes, member->pod,
                                      plan->sets.items[member->set].assignment);
        }
        shape_drop(&old);
    }
    if (plan->sets.count > 1)
        rank_sets(plan);
}

bool plan_needs_no_nodes(const struct plan *plan)
{
    if (!job_is(as_gang(plan->unit), ADMISSION_PENDING))
        return plan->keeps_quota;
    const atoms_t *checked = &plan->unit->app->queue->spec.checked_flavors;
    return VEC_ANY(set, &plan->sets,
                   VEC_ANY(flavor, &set->assignment->flavors, atoms_have(checked, flavor->value)));
}

void plan_clear(struct plan *plan)
{
    VEC_EACH (move, &plan->moves)
        requirements_drop(move->assignment);
    VEC_EACH (member, &plan->members) {
        shape_drop(&member->shape);
        allocations_drop(member->allocations);
    }
    VEC_EACH (set, &plan->sets)
        choices_clear(&set->choices);
    VEC_EACH (pod_template, &plan->pod_templates)
        footprint_free(plan->core, &(*pod_template)->footprint);
    VEC_CLEAR(&plan->moves);
    VEC_CLEAR(&plan->members);
    VEC_CLEAR(&plan->sets);
    VEC_CLEAR(&plan->pod_templates);
    VEC_CLEAR(&plan->victims);
    VEC_CLEAR(&plan->failure.admitted);
    VEC_CLEAR(&plan->failure.evicting);
    resources_clear(&plan->request);
    resources_clear(&plan->contested);
    resources_clear(&plan->failure.request);
    resources_clear(&plan->failure.unmovable);
    counts_clear(&plan->app_readiness);
}
