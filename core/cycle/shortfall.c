#include "core/cycle/shortfall.h"

#include "core/cycle/backfill.h"
#include "core/cycle/failed_searches.h"
#include "core/cycle/loans.h"
#include "core/pending/anchors.h"
#include "core/pending/ends.h"
#include "core/pending/preemptors.h"
#include "core/pending/unit_waitlist.h"

/* A search for victims does this much work among a few hundred pods. */
enum { LONG_SEARCH = 2000 };
enum { SEARCH_DOUBLINGS_MAX = 4 };

typedef VEC(struct equivalence_class *) eclasses_t;

/* The pods of a job's last run do not count, since the gang is reviewed as each of them goes. */
static size_t count_placed(const struct scheduling_unit *unit)
{
    size_t count = app_placed(unit->app)->count;
    if (job_is(as_gang(unit), ADMISSION_PENDING)) {
        EACH_PLACED (each, unit->app)
            count -= as_pod(each) && !is_settled(each);
    }
    return count;
}

/* Whether what its plans ask for stays the same until the gang's next review. */
static bool asks_the_same(const struct plan *plan)
{
    const struct scheduling_unit *unit = plan->unit;
    return as_gang(unit) && !is_critical(&plan->leader->footprint) &&
           !gang_has_begun(as_gang(unit)) &&
           count_placed(unit) == (unit_awaits_victims(unit) ? unit_reservations(unit)->count : 0);
}

static atom_t required_level(const struct member_set *set)
{
    const struct topology_request *request = topology_of(set->first);
    return request->mode == TOPOLOGY_REQUIRED ? request->level : NULL;
}

/* Any one set bounds the plan. The likeliest to lack room is the largest that needs one domain. */
static void bound_room(struct plan *plan, struct need *need)
{
    const struct member *hardest = plan->members.items;
    VEC_EACH (member, &plan->members) {
        const struct member_set *own = member_set_of(plan, member),
                                *other = member_set_of(plan, hardest);
        if (member_begins_set(plan, member) &&
            FIRST_DIFFERENCE(COMPARE(!required_level(other), !required_level(own)),
                             COMPARE(own->count, other->count)) > 0)
            hardest = member;
    }
    const struct member_set *set = member_set_of(plan, hardest);
    struct levels levels = {0};
    if (required_level(set)) {
        levels =
            levels_for(&plan->core->flavors, &set->assignment->flavors, topology_of(set->first));
        levels.count = levels_depth(&levels, required_level(set));
    }
    need->room = room_bound_for(hardest->shape, &levels);
    need->count = set->count;
}

/* NULL if its plans may differ. */
static struct shortfall *list_needs(struct plan *plan)
{
    if (!asks_the_same(plan))
        return NULL;
    struct shortfall *shortfall = &unit_failure_ensure(plan->unit)->shortfall;
    if (shortfall->bounds)
        return shortfall;
    shortfall->bounds = quota_bounds_for(plan->core->policy, &plan->leader->footprint);
    for (size_t i = 0; i < plan->combinations; i++) {
        plan_assign(plan, i);
        VEC_PUSH(&shortfall->needs, {0});
        resources_copy(&shortfall->needs.items[i].request, &plan->request);
        if (!plan_needs_no_nodes(plan))
            bound_room(plan, &shortfall->needs.items[i]);
    }
    VEC_EACH (each, unit_reservations(plan->unit))
        resources_add(&shortfall->reserved, charge_of(&(*each)->footprint), 1);
    return shortfall;
}

/* Whether the reason that the plan has recorded stays true for as long as the room is lacking. */
static bool reason_lasts(const struct plan *plan, const struct shortfall *shortfall)
{
    const struct why_not *why = &unit_failure(plan->unit)->why_not;
    const struct need *first = &shortfall->needs.items[plan->failure.admitted.items[0]];
    if (plan->retry_ms != NEVER || plan->core->nodes.refused_by || !first->room)
        return false;
    /* Of these, the count of room can be kept up. */
    return why->code == WHY_NO_DOMAIN
               ? why->size == (size_t)first->count && first->room->levels.count &&
                     !why->is_beside_others && !why->topology.slices.count &&
                     shape_needs_only_room(first->room->shape)
               : why->code == WHY_NO_NODE && !why->node;
}

void shortfall_record(struct plan *plan, const struct equivalence_class *eclass)
{
    struct shortfall *shortfall = list_needs(plan);
    if (!shortfall)
        return;
    VEC_EACH (need, &shortfall->needs)
        need->had_quota = false;
    VEC_EACH (combination, &plan->failure.admitted)
        shortfall->needs.items[*combination].had_quota = true;
    shortfall->nodes_version = plan->core->nodes.version;
    shortfall->lacked =
        eclass->refusal.account && !eclass->would_evict ? LACKED_QUOTA : LACKED_OTHER;
    if (eclass->would_evict)
        shortfall->lacked = LACKED_BOTH;
    if (eclass->reason == WHY_NO_NODE && reason_lasts(plan, shortfall))
        shortfall->lacked = LACKED_ROOM;
}

static void refresh_bounds(const struct core *core, struct quota_bounds *bounds,
                           const struct pod_info *leader)
{
    if (!quota_bounds_are_outdated(bounds))
        return;
    /* These must hold for all who share the bounds, whatever their size and age. */
    struct preemption_rules rules = preemption_rules_of(core, leader, &(resources_t){0}, false);
    rules.reclaims = 0;
    rules.takes_borrowed = rules.queue->spec.traits.preemption.reclaim != RECLAIM_NOTHING;
    quota_bounds_update(bounds, leader->footprint.app,
                        preemption_may_matter(core, &rules) ||
                            core->policy->moves.rules[MOVE_MAKE_ROOM].on ||
                            map_get(&core->queues.by_path, RECOVERY_QUEUE));
}

/* The first limit that refuses the request as things stand, or NULL. */
static const struct quota_bound *first_lacking(const struct shortfall *shortfall,
                                               const resources_t *request)
{
    VEC_EACH (limit, &shortfall->bounds->limits) {
        amount_t wanted = resources_get(request, limit->resource);
        if (wanted && wanted - resources_get(&shortfall->reserved, limit->resource) > limit->free)
            return limit;
    }
    return NULL;
}

static bool is_out_of_reach(const struct core *core, const struct quota_bounds *bounds,
                            const struct pod_info *leader, const resources_t *request)
{
    amount_t wanted;
    return VEC_ANY(limit, &bounds->limits,
                   (wanted = resources_get(request, limit->resource)) && wanted > limit->most) ||
           VEC_ANY(limit, &bounds->limits,
                   (wanted = resources_get(request, limit->resource)) && wanted > limit->free &&
                       (loans_fall_short(core, limit, leader, wanted) ||
                        quota_bound_is_below(bounds, leader->footprint.app, limit,
                                             pod_info_rare(leader)->cascade_ms, wanted)));
}

/* Whether its plans count on nothing but what is free now. */
static bool takes_only_free(const struct quota_bounds *bounds, const resources_t *request)
{
    amount_t wanted;
    return !bounds->may_preempt &&
           VEC_ANY(limit, &bounds->limits,
                   (wanted = resources_get(request, limit->resource)) && wanted > limit->entitled);
}

static bool is_refused(struct core *core, const struct shortfall *shortfall,
                       const struct pod_info *leader, const resources_t *request,
                       struct refusal *refusal);

/* Whether advance reservations keep the quota, which no victim can mend. */
static bool is_kept_for_others(struct core *core, const struct shortfall *shortfall,
                               const struct pod_info *leader, const resources_t *request)
{
    return !shortfall->reserved.count && !first_lacking(shortfall, request) &&
           is_refused(core, shortfall, leader, request, &(struct refusal){0});
}

static bool is_beyond_victims(struct core *core, const struct shortfall *shortfall,
                              const struct pod_info *leader)
{
    refresh_bounds(core, shortfall->bounds, leader);
    return VEC_ALL(need, &shortfall->needs,
                   takes_only_free(shortfall->bounds, &need->request) ||
                       is_out_of_reach(core, shortfall->bounds, leader, &need->request) ||
                       is_kept_for_others(core, shortfall, leader, &need->request));
}

bool shortfall_is_beyond_victims(struct plan *plan)
{
    const struct shortfall *shortfall = list_needs(plan);
    return shortfall && is_beyond_victims(plan->core, shortfall, plan->leader);
}

/* If nothing has changed since, a timer has brought it here, and that may be its own. */
static bool search_must_wait(struct core *core, const struct app *app,
                             const struct shortfall *shortfall)
{
    if (!shortfall->searched_ms || shortfall->searched_generation == core->generation)
        return false;
    /* Only work that is above its guarantee backs off further. */
    bool is_owed = VEC_ANY(need, &shortfall->needs, advance_is_guaranteed(app, &need->request));
    int doublings = is_owed ? 0 : MIN(shortfall->failed_searches - 1, SEARCH_DOUBLINGS_MAX);
    return !core_wait_until(core, shortfall->searched_ms + (SEARCH_EVERY_MS << doublings));
}

bool shortfall_forgoes_victims(struct core *core, const struct pod_info *leader)
{
    const struct shortfall *shortfall = &unit_failure(leader->unit)->shortfall;
    return shortfall->lacked == LACKED_ROOM &&
           (is_beyond_victims(core, shortfall, leader) ||
            search_must_wait(core, leader->footprint.app, shortfall));
}

bool shortfall_search_for_victims(struct plan *plan, const struct equivalence_class *eclass)
{
    struct core *core = plan->core;
    struct shortfall *shortfall = list_needs(plan);
    if (shortfall &&
        (shortfall_is_beyond_victims(plan) || search_must_wait(core, plan->unit->app, shortfall)))
        return false;
    uint64_t before = core->nodes.work;
    if (search_for_victims(plan, eclass))
        return true;
    if (shortfall) {
        shortfall->searched_ms = core->nodes.work - before >= LONG_SEARCH ? core->now_ms : 0;
        shortfall->failed_searches = shortfall->searched_ms ? shortfall->failed_searches + 1 : 0;
        shortfall->searched_generation = core->generation;
    }
    return false;
}

bool shortfall_awaits_search(struct core *core, struct equivalence_class *eclass)
{
    const struct pod_info *leader = eclass_first(eclass);
    const struct shortfall *shortfall = &unit_failure(leader->unit)->shortfall;
    if (!shortfall->searched_ms || shortfall->reserved.count ||
        (shortfall->lacked != LACKED_QUOTA && shortfall->lacked != LACKED_BOTH))
        return false;
    refresh_bounds(core, shortfall->bounds, leader);
    if (!VEC_ALL(need, &shortfall->needs, first_lacking(shortfall, &need->request)) ||
        !search_must_wait(core, leader->footprint.app, shortfall))
        return false;
    eclass->would_evict = shortfall->lacked == LACKED_BOTH;
    return true;
}

static bool has_quota_beside(struct core *core, const struct pod_info *leader,
                             const resources_t *request, struct refusal *refusal, uint64_t advances)
{
    int64_t end_ms = waiter_end_ms(leader, core->now_ms);
    struct placing placing = {core, &leader->footprint,
                              .binding =
                                  advances_binding_among(core, leader, request, end_ms, advances)};
    return place_has_quota(&placing, request, refusal);
}

/* The reservations that refused it last are the likeliest to do so again. */
static bool has_quota(struct core *core, const struct pod_info *leader, const resources_t *request,
                      struct refusal *refusal)
{
    uint64_t last = leader->eclass ? leader->eclass->held_by : 0;
    return (!last || has_quota_beside(core, leader, request, refusal, last)) &&
           has_quota_beside(core, leader, request, refusal, ~last);
}

/* Whether advance reservations would keep the quota even with the pods gone that are stopping. */
static bool stays_reserved(const struct core *core, const struct pod_info *leader,
                           const resources_t *request, struct account *account)
{
    const struct app *app = leader->footprint.app;
    const resources_t *leaving = &holdings_of(account->queue)->subtree.leaving;
    if (!leaving->count)
        return true;
    /* Those may bring it within a guarantee, where fewer reservations bind it. */
    const resources_t *own = &holdings_of(app->queue)->subtree.leaving;
    if (app->chain->keeps || (!app->queue->spec.traits.cohort && queue_has_guarantee(app->queue)))
        return false;
    SCOPED(resources_clear) resources_t added = {0};
    resources_add(&added, request, 1);
    resources_add(&added, own, -1);
    uint64_t binding = advances_binding(core, leader, &added, NEVER).quota;
    return VEC_ANY(spare, &account->spares,
                   spare->advance & binding &&
                       VEC_ANY(left, &spare->amounts,
                               resources_get(request, left->name) >
                                   MAX(left->amount + resources_get(leaving, left->name), 0)));
}

/* `refusal` comes in as what refused it last, which saves a look if that is still the first. */
static bool is_refused(struct core *core, const struct shortfall *shortfall,
                       const struct pod_info *leader, const resources_t *request,
                       struct refusal *refusal)
{
    const struct quota_bound *limit = first_lacking(shortfall, request);
    if (shortfall->reserved.count)
        return limit && !preemptor_has_quota(leader->unit);
    if (!limit)
        return !has_quota(core, leader, request, refusal) && refusal->is_reserved &&
               (takes_only_free(shortfall->bounds, request) ||
                stays_reserved(core, leader, request, refusal->account));
    if (!refusal_equal(refusal, &(struct refusal){limit->account, limit->resource}))
        account_admits(leader->footprint.app, request, refusal);
    return is_out_of_reach(core, shortfall->bounds, leader, request);
}

bool shortfall_of_quota_remains(struct core *core, struct equivalence_class *eclass)
{
    const struct pod_info *leader = eclass_first(eclass);
    const struct shortfall *shortfall = &unit_failure(leader->unit)->shortfall;
    if (shortfall->lacked != LACKED_QUOTA)
        return false;
    core->nodes.work += (uint64_t)shortfall->needs.count * WORK_TO_JUDGE;
    core->nodes.refused_by = 0;
    refresh_bounds(core, shortfall->bounds, leader);
    struct refusal first = eclass->refusal, other = {0};
    if (!VEC_ALL(need, &shortfall->needs,
                 is_refused(core, shortfall, leader, &need->request,
                            need == shortfall->needs.items ? &first : &other)))
        return false;
    eclass->reason = shortfall->reserved.count ? WHY_VICTIMS_STOPPING : WHY_QUOTA;
    eclass->refusal = first;
    eclass->held_by = core->nodes.refused_by;
    return true;
}

static bool never_fits(const struct need *need)
{
    return need->room && room_bound_empty(need->room) < need->count;
}

static bool lacks_room(const struct core *core, const struct need *need, bool may_take)
{
    /* Room that has been freed since the last review has yet to raise the generation. */
    return never_fits(need) ||
           (need->room && !may_take && !core->nominees.count && !core->plans_outdated &&
            room_bound_free(need->room, core->generation) < need->count);
}

static bool fails_as_before(struct core *core, const struct shortfall *shortfall,
                            const struct pod_info *leader, const struct need *need, bool may_take)
{
    struct refusal refusal = {0};
    if (need->had_quota)
        return has_quota(core, leader, &need->request, &refusal) &&
               lacks_room(core, need, may_take);
    refresh_bounds(core, shortfall->bounds, leader);
    return is_refused(core, shortfall, leader, &need->request, &refusal);
}

bool shortfall_of_room_remains(struct core *core, struct equivalence_class *eclass, bool may_take)
{
    const struct pod_info *leader = eclass_first(eclass);
    struct unit_failure *failure = unit_progress(leader->unit)->failure;
    const struct shortfall *shortfall = &unit_failure(leader->unit)->shortfall;
    if (shortfall->lacked != LACKED_ROOM || shortfall->nodes_version != core->nodes.version ||
        !VEC_ALL(need, &shortfall->needs, fails_as_before(core, shortfall, leader, need, may_take)))
        return false;
    eclass->reason = WHY_NO_NODE;
    eclass->refusal = (struct refusal){0};
    const struct need *first = VEC_FIND(need, &shortfall->needs, need->had_quota);
    if (failure->why_not.code == WHY_NO_DOMAIN)
        failure->why_not.placed = (size_t)room_bound_free(first->room, core->generation);
    return true;
}

bool shortfall_is_permanent(const struct scheduling_unit *unit)
{
    const struct shortfall *shortfall = unit ? &unit_failure(unit)->shortfall : NULL;
    return shortfall && shortfall->needs.count &&
           VEC_ALL(need, &shortfall->needs, never_fits(need));
}

static bool stays_blocked(struct core *core, struct equivalence_class *eclass)
{
    struct refusal refusal = eclass->refusal;
    uint64_t held_by = eclass->held_by;
    if (!eclass_unit(eclass) ||
        !(shortfall_of_quota_remains(core, eclass) || shortfall_awaits_search(core, eclass)))
        return false;
    if (held_by != eclass->held_by || !refusal_equal(&refusal, &eclass->refusal)) {
        advances_note_held(core, eclass, eclass->held_by);
        outdated_note_class(core, eclass);
    }
    return !backfill_shorter(core, eclass) && !backfill_may_reserve_at_once(eclass);
}

/* The first limit that refuses the request, if no plan could get it that much; or NULL. */
static const struct quota_bound *find_unreachable(const struct shortfall *shortfall,
                                                  const resources_t *request)
{
    const struct quota_bound *limit = first_lacking(shortfall, request);
    return limit && resources_get(request, limit->resource) > limit->most ? limit : NULL;
}

static void join_waitlists(struct core *core, struct equivalence_class *eclass)
{
    const struct shortfall *shortfall = &unit_failure(eclass_unit(eclass))->shortfall;
    if (shortfall->lacked != LACKED_QUOTA || shortfall->reserved.count || eclass->held_by ||
        eclass->queue->spec.traits.strict || eclass->front->victims_are_overdue ||
        !VEC_ALL(need, &shortfall->needs, find_unreachable(shortfall, &need->request)))
        return;
    VEC_EACH (need, &shortfall->needs) {
        const struct quota_bound *limit = find_unreachable(shortfall, &need->request);
        unit_waitlist_join(core, eclass, shortfall->bounds, limit,
                           resources_get(&need->request, limit->resource));
    }
}

/* Adds the classes whose quota has come within reach. */
static void find_reachable(struct core *core, const struct unit_waitlist *waitlist,
                           eclasses_t *found)
{
    const struct pod_info *leader = unit_waitlist_first(waitlist)->eclass->front;
    struct quota_bounds *bounds = unit_failure(leader->unit)->shortfall.bounds;
    core->nodes.work += WORK_TO_JUDGE;
    refresh_bounds(core, bounds, leader);
    const struct quota_bound *limit =
        VEC_FIND(each, &bounds->limits,
                 each->account == waitlist->account && each->resource == waitlist->resource);
    for (const struct unit_wait *wait = unit_waitlist_first(waitlist);
         wait && wait->wanted <= limit->most; wait = ORDERED_NEXT(wait, struct unit_wait, link))
        VEC_PUSH(found, wait->eclass);
}

void shortfall_retry_units(struct core *core)
{
    SCOPED_VEC eclasses_t reachable = {0};
    LIST_EACH (waitlist, &core->unit_waitlists, struct unit_waitlist, link)
        find_reachable(core, waitlist, &reachable);
    VEC_EACH (eclass, &reachable)
        unit_waitlists_leave(core, *eclass);
    LIST_EACH (entry, &core->blocked_units, struct wait_entry, link) {
        if (stays_blocked(core, entry->eclass))
            join_waitlists(core, entry->eclass);
        else
            eclass_retry(core, entry->eclass);
    }
}

bool shortfall_is_foreseen(struct core *core, struct equivalence_class *eclass,
                           struct refusal *refusal)
{
    const struct shortfall *shortfall = &unit_failure(eclass_unit(eclass))->shortfall;
    if (!shortfall->needs.count || shortfall->reserved.count)
        return false;
    core->nodes.refused_by = 0;
    VEC_EACH (need, &shortfall->needs) {
        const resources_t *request = &need->request;
        if (!account_admits(eclass->front->footprint.app, request, refusal))
            continue;
        core->nodes.work += core->advances.all.count;
        if (has_quota(core, eclass->front, request, refusal))
            return false;
    }
    eclass->held_by = core->nodes.refused_by;
    return true;
}
