#include "core/plan/topology.h"

#include "core/pending/anchors.h"
#include "core/plan/domain.h"
#include "core/plan/slices.h"

/* Equal pod sets can be given their domains in very many orders, which all fail alike, so the
 * search goes back only this often. */
enum { RETRIES_MAX = 256 };

/* The sets that share one domain or, at the end of a job's list, those that ask for none. */
struct set_group {
    struct domain_search search;
    const struct member_set *first;
    const struct member_set *sliced; /* One whose slices found no room; or NULL. */
    int64_t count;
};

struct attempt {
    VEC(struct set_group) groups;
    struct set_group *last;
    /* All domains are chosen before any member is placed, and slices are placed last. That suits
     * sets that must be packed on the same nodes, or have affinity for each other. */
    bool is_joint;
    size_t retries; /* How often a group may still give up its domain for a later one's sake. */
    struct why_not *why;     /* Or NULL. */
    struct set_group *stuck; /* The last that found no room. */
};

bool topology_is_wanted(const struct plan *plan)
{
    return as_gang(plan->unit) && VEC_ANY(set, &plan->sets, topology_of(set->first)->mode);
}

/* The strictest go first, and then the largest. */
static int compare_groups(const void *left, const void *right)
{
    const struct set_group *a = left, *b = right;
    const struct topology_request *x = a->search.request, *y = b->search.request;
    return FIRST_DIFFERENCE(COMPARE(y->mode == TOPOLOGY_REQUIRED, x->mode == TOPOLOGY_REQUIRED),
                            COMPARE(y->slices.count > 0, x->slices.count > 0),
                            COMPARE(y->mode, x->mode), COMPARE(b->count, a->count),
                            COMPARE(a->first, b->first));
}

static struct set_group *group_of(const struct attempt *attempt, const struct member_set *set)
{
    return VEC_FIND(group, &attempt->groups,
                    set->topology->mode
                        ? members_share_domain(set->first, set->topology, group->first->first,
                                               group->search.request)
                        : !group->search.request->mode);
}

static bool go_on(struct plan *plan, struct domain_search *search);

/* False if there are too many. In a gang that is no job, sets that ask for nothing join the
 * strictest. */
static bool form_groups(struct plan *plan, struct attempt *attempt)
{
    bool is_job = as_gang(plan->unit)->separates_sets;
    VEC_EACH (set, &plan->sets)
        set->topology = topology_of(set->first);
    VEC_EACH (set, &plan->sets) {
        const struct member_set *peer =
            set->topology->mode || as_pod(set->first)
                ? NULL
                : VEC_FIND(each, &plan->sets,
                           each->topology->mode && each->first->pod_set == set->first->pod_set);
        set->topology = peer ? peer->topology : set->topology;
        if (!group_of(attempt, set) && (set->topology->mode || is_job))
            VEC_PUSH(&attempt->groups, {{set->topology, go_on, attempt}, set});
        if (attempt->groups.count > GANG_DOMAINS_MAX)
            return false;
        if (group_of(attempt, set))
            group_of(attempt, set)->count += set->count;
    }
    assert(attempt->groups.items); /* Some set asks for a topology. */
    VEC_SORT(&attempt->groups, compare_groups);
    VEC_EACH (set, &plan->sets) {
        struct set_group *group = group_of(attempt, set);
        if (!group)
            (group = attempt->groups.items)->count += set->count;
        set->search = &group->search;
        set->is_deferred = true;
    }
    VEC_EACH (set, &plan->sets)
        set->topology = set->topology->mode ? set->topology : NULL;
    return true;
}

static void defer(struct plan *plan, const struct set_group *group, bool is_deferred)
{
    VEC_EACH (set, &plan->sets)
        set->is_deferred = set->search == &group->search ? is_deferred : set->is_deferred;
}

static bool place_due(struct plan *plan, const struct attempt *attempt, struct set_group *group)
{
    struct plan_mark mark = plan_mark(plan);
    struct why_not *why = group->first->within ? NULL : attempt->why;
    const struct member *sliced = attempt->is_joint ? NULL : slices_place(plan);
    size_t reached = plan->placed;
    if (!sliced && members_place_due(plan, why, &reached) && !slices_place(plan))
        return true;
    group->search.most = MAX(group->search.most, (int64_t)(reached - mark.placed));
    group->sliced = sliced ? member_set_of(plan, sliced) : NULL;
    plan_undo_to(plan, mark);
    return false;
}

static bool place_from(struct plan *plan, struct attempt *attempt, struct set_group *group)
{
    struct domain_search *search = &group->search;
    const struct topology_request *request = search->request;
    attempt->stuck = group;
    search->gives_up = false;
    search->most = 0;
    defer(plan, group, false);
    bool is_packed = request->level || (request->mode && !request->slices.count);
    bool works = (is_packed && domain_place(plan, search)) ||
                 (request->mode != TOPOLOGY_REQUIRED && !search->gives_up && go_on(plan, search));
    defer(plan, group, true);
    return works;
}

/* The group has its domain, or is to do without. */
static bool go_on(struct plan *plan, struct domain_search *search)
{
    struct attempt *attempt = search->context;
    struct set_group *group = CONTAINER_OF(search, struct set_group, search);
    struct plan_mark mark = plan_mark(plan);
    if (group == attempt->last)
        return place_due(plan, attempt, group);
    if (!attempt->is_joint && !place_due(plan, attempt, group))
        return false;
    if (place_from(plan, attempt, group + 1))
        return true;
    plan_undo_to(plan, mark);
    search->gives_up = !attempt->retries || !plan_has_budget(plan);
    attempt->retries -= attempt->retries > 0;
    return false;
}

/* For a group that need not be in any one domain, placing has recorded what the nodes lack. */
static void record_failure(const struct plan *plan, const struct attempt *attempt, bool is_alone)
{
    const struct set_group *group = attempt->stuck;
    const struct member_set *set = group->sliced ? group->sliced : group->first;
    struct why_not *why = attempt->why;
    if (!why || plan->failure.admitted.count ||
        (group->search.request->mode != TOPOLOGY_REQUIRED && !group->sliced))
        return;
    bool is_one_set =
        VEC_ALL(each, &plan->sets,
                each->search != set->search || each->first->pod_set == set->first->pod_set);
    why_not_set(why, WHY_NO_DOMAIN, is_one_set ? set->first->pod_set : NULL);
    topology_request_copy(&why->topology, set->topology);
    why->size = (size_t)group->count;
    why->placed = (size_t)group->search.most;
    why->is_beside_others = !is_alone;
    why->joins_others = gang_has_begun(as_gang(plan->unit)) && anchors_in_plan(set->first).pod_set;
}

/* Whether some group finds no room even without the others, so that no other domains can help. */
static bool is_hopeless(struct plan *plan, struct attempt *attempt)
{
    struct plan_mark mark = plan_mark(plan);
    bool fits = attempt->stuck != attempt->groups.items;
    for (attempt->last = attempt->stuck;
         fits && attempt->last < attempt->groups.items + attempt->groups.count &&
         plan_has_budget(plan);
         attempt->last++) {
        fits = place_from(plan, attempt, attempt->last);
        plan_undo_to(plan, mark);
    }
    if (!fits)
        record_failure(plan, attempt, true);
    return !fits && !VEC_ANY(member, &plan->members, member->shape->gains_from_pods);
}

static bool try_all(struct plan *plan, struct attempt *attempt, bool is_joint, size_t retries)
{
    attempt->last = &attempt->groups.items[attempt->groups.count - 1];
    attempt->is_joint = is_joint;
    attempt->retries = retries;
    return (!retries || plan_has_budget(plan)) && place_from(plan, attempt, attempt->groups.items);
}

static bool place_groups(struct plan *plan, struct attempt *attempt)
{
    members_assign_ranks(plan);
    if (try_all(plan, attempt, false, 0))
        return true;
    record_failure(plan, attempt, attempt->stuck == attempt->groups.items);
    bool is_single = attempt->groups.count == 1;
    /* One group has nothing more to try, unless only some of its members have slices. */
    if (is_single ? !VEC_ANY(member, &plan->members, member_has_slices(plan, member)) ||
                        VEC_ALL(member, &plan->members, member_has_slices(plan, member))
                  : is_hopeless(plan, attempt))
        return false;
    attempt->why = NULL;
    return (!is_single && try_all(plan, attempt, false, RETRIES_MAX)) ||
           try_all(plan, attempt, true, RETRIES_MAX);
}

bool topology_place(struct plan *plan, struct why_not *why)
{
    struct attempt attempt = {.why = why};
    bool is_formed = form_groups(plan, &attempt), works = is_formed && place_groups(plan, &attempt);
    if (!is_formed && why)
        why_not_set(why, WHY_TOO_MANY_DOMAINS, NULL);
    VEC_EACH (set, &plan->sets) {
        set->search = NULL;
        set->topology = NULL;
        set->is_deferred = false;
    }
    VEC_CLEAR(&attempt.groups);
    return works;
}
