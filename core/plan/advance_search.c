#include "core/plan/advance_search.h"

#include "core/quota/cohort.h"

/* Work that has passed a reservation is awaited last. Else the reservation could move from node to
 * node after whatever is youngest, and never be ready. */
#define END_OF_PASSER (END_UNKNOWN + END_UNKNOWN / 2)

/* After this many plans have failed, each next one waits for ever more ends. */
enum { EXACT_PLANS = 16 };
/* With no limits to go by, so many of the emptiest nodes are looked at first, for each member. */
enum { NEAREST_NODES = 8 };

struct search {
    struct core *core;
    struct plan *plan;
    struct advance_terms *terms;
    footprints_t *awaited;
    bool keeps_borrowers_off;
    struct reach reach;
    endings_t endings;
    /* The set that takes most. Its room is counted as pods end, to save plans that must fail. */
    const struct member_set *largest;
    atom_t resource; /* Its dominant one. */
    int64_t room;
    struct counts freed; /* How much of that resource the awaited pods have, by node. */
};

int64_t advance_patience_ends_ms(const struct core *core, const struct pod_info *holder,
                                 const struct footprint *placed)
{
    int64_t waited_ms = MAX(ending_started_ms(core, placed) - holder->queued_ms, 0);
    return holder->queued_ms + waited_ms + MAX(core->policy->patience.collect_ms, waited_ms);
}

/* The first of a strict queue keeps borrowers off the nominal quota that it lacks,
 * whether or not those who have it will ever end. */
static bool keeps_borrowers_off(struct plan *plan)
{
    const struct app *app = plan->leader->footprint.app;
    if (!app->queue->spec.traits.strict || !queue_is_in_cohort(app->queue))
        return false;
    bool is_entitled = false;
    for (size_t i = 0; i < plan->combinations; i++) {
        plan_assign(plan, i);
        if (account_admits(app, &plan->request, NULL))
            return false;
        is_entitled |= cohort_contains(app->queue, app->queue, &plan->request);
    }
    return is_entitled;
}

/* Waiting helps only with a pod that ends by itself, or that may be evicted in the end. */
static bool may_end(struct plan *plan, const struct footprint *placed)
{
    if (as_reservation(placed))
        return purpose_of(placed) == RESERVED_FOR_MEMBERS;
    if (placed->terminating || !(placed->disruption->never_ends || is_critical(placed)))
        return true;
    return placed->app && as_pod(placed) && !is_critical(placed) &&
           preemption_judge(&plan->rules, placed, charge_of(placed)).rule &&
           budgets_allow(&plan->core->budgets, placed);
}

/* NEVER for what must not be counted on. */
static int64_t key_of(const struct search *search, const struct footprint *placed)
{
    struct plan *plan = search->plan;
    const struct core *core = search->core;
    const struct advance *advance = pod_info_rare(plan->leader)->advance;
    if (!reach_has(&search->reach, placed) ||
        (as_gang(plan->unit) && placed->app == plan->unit->app) ||
        (placed->terminating && !plan_may_count_on(plan, placed)))
        return NEVER;
    int64_t end_ms = ending_ms(core, placed);
    if (end_ms != NEVER)
        return MIN(end_ms, END_UNKNOWN - 1);
    if (!search->keeps_borrowers_off &&
        (placed->has_outlasted || !may_end(plan, placed) ||
         advance_patience_ends_ms(core, plan->leader, placed) <= core->now_ms))
        return NEVER;
    int64_t started_ms = ending_started_ms(core, placed);
    bool has_passed = advance && started_ms > advance->made_ms;
    return (has_passed ? END_OF_PASSER : END_UNKNOWN) + core->now_ms - started_ms;
}

struct nearness {
    amount_t free;
    struct node *node;
};

static void list_in_leaf(const struct queue *leaf, footprints_t *placed)
{
    LIST_EACH (app, &leaf->apps, struct app, in_queue) {
        EACH_PLACED (footprint, app) {
            if (!footprint->is_removed)
                VEC_PUSH(placed, footprint);
        }
    }
}

/* Lists the pods on the emptiest nodes and, if its own queue lacks quota, that queue's.
 * False if there is nothing to gain by that, since all nodes or all pods matter. */
static bool list_nearest(const struct search *search, footprints_t *placed)
{
    struct core *core = search->core;
    const struct plan *plan = search->plan;
    size_t wanted = NEAREST_NODES * plan->size;
    const struct app *app = plan->leader->footprint.app;
    struct refusal refusal = {0};
    if (core->advances.has_seen_limits || plan->size > NEAREST_NODES ||
        core->nodes.sorted.count < 4 * wanted || search->reach.is_cross_node ||
        (!account_admits(app, &plan->request, &refusal) && refusal.account->queue != app->queue))
        return false;
    if (refusal.account)
        list_in_leaf(app->queue, placed);
    SCOPED_VEC VEC(struct nearness) nearest = {0};
    VEC_EACH (node, &core->nodes.sorted) {
        if ((*node)->spares.count || !bitmap_has(&search->reach.nodes, (*node)->slot))
            continue;
        struct nearness own = {node_free_amount(*node, search->resource), *node};
        size_t at = nearest.count;
        while (at && nearest.items[at - 1].free < own.free)
            at--;
        if (at < wanted)
            VEC_INSERT(&nearest, at, own);
        nearest.count = (uint32_t)MIN(nearest.count, wanted);
    }
    VEC_EACH (each, &nearest) {
        EACH_ON_NODE (other, each->node) {
            if (!other->is_removed && !(refusal.account && footprint_queue(other) == app->queue))
                VEC_PUSH(placed, other);
        }
    }
    return true;
}

static void list_endings(struct search *search, const footprints_t *placed)
{
    VEC_EACH (each, placed) {
        int64_t key = key_of(search, *each);
        if (key != NEVER)
            endings_push(&search->endings, (struct ending){key, *each});
    }
}

static int64_t room_on(const struct search *search, const struct node *node)
{
    return node->present && bitmap_has(&search->reach.nodes, node->slot)
               ? node_room_for(node, request_of(search->largest->first), NULL)
               : 0;
}

static void count_room(struct search *search)
{
    struct nodes *nodes = &search->core->nodes;
    double most = -1;
    VEC_EACH (set, &search->plan->sets) {
        VEC_EACH (wanted, request_of(set->first)) {
            double share =
                dominant_share(search->core, &(resources_t){wanted, 1}, NULL) * (double)set->count;
            if (share > most) {
                most = share;
                search->largest = set;
                search->resource = wanted->name;
            }
        }
    }
    nodes->work += (uint64_t)nodes->sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &nodes->sorted)
        search->room += room_on(search, *node);
}

static void await(struct search *search, struct ending ending)
{
    struct footprint *placed = ending.footprint;
    struct advance_terms *terms = search->terms;
    bool is_known = ending.key < END_UNKNOWN;
    terms->start_ms = is_known ? ending.key : NEVER;
    if (!is_known && !search->keeps_borrowers_off)
        terms->expires_ms =
            MIN(terms->expires_ms,
                advance_patience_ends_ms(search->core, search->plan->leader, placed));
    VEC_PUSH(search->awaited, placed);
    search->room -= room_on(search, placed->node);
    /* All that end at the same time are awaited together. */
    const struct ending *next = search->endings.count ? search->endings.items : NULL;
    try_end_before(search->core, placed, next && next->key == ending.key ? next->footprint : NULL);
    search->room += room_on(search, placed->node);
    amount_t whole = resources_get(request_of(search->largest->first), search->resource),
             part = resources_get(request_of(placed), search->resource) * 1024 / MAX(whole, 1);
    counts_add(&search->freed, placed->node, 1 + (int64_t)MIN(part, INT32_MAX));
}

/* Whether quota admits some combination and, if that needs nodes, they have room in sum. */
static bool may_fit(struct search *search)
{
    struct plan *plan = search->plan;
    const struct app *app = plan->leader->footprint.app;
    if (search->room < search->largest->count && !app->queue->spec.checked_flavors.count)
        return false;
    for (size_t i = 0; i < plan->combinations; i++) {
        plan_assign(plan, i);
        if (account_admits(app, &plan->request, NULL))
            return true;
    }
    return false;
}

static int compare_freed(const void *left, const void *right)
{
    const struct count *a = left, *b = right;
    return FIRST_DIFFERENCE(
        COMPARE(b->value, a->value),
        strcmp(((const struct node *)a->key)->name, ((const struct node *)b->key)->name));
}

/* It takes the room that is being freed, and leaves to others as much as it can of what is idle. */
static void hint_at_freed_nodes(struct search *search)
{
    struct plan *plan = search->plan;
    SCOPED_VEC count_list_t freed = {0};
    for (size_t i = 0; i < search->freed.capacity; i++) {
        const struct count *entry = &search->freed.entries[i];
        if (entry->value && room_on(search, entry->key))
            VEC_PUSH(&freed, *entry);
    }
    search->core->nodes.work += (uint64_t)search->freed.size * WORK_TO_JUDGE;
    VEC_SORT(&freed, compare_freed);
    size_t next = 0;
    int64_t room = 0;
    VEC_EACH (member, &plan->members) {
        if (member_set_of(plan, member) != search->largest)
            continue;
        if (!room && next < freed.count)
            room = room_on(search, freed.items[next++].key);
        member->hint = room ? (struct node *)freed.items[next - 1].key : NULL;
        room -= room > 0;
    }
}

static bool await_enough(struct search *search)
{
    endings_t *endings = &search->endings;
    const struct advance *own = pod_info_rare(search->plan->leader)->advance;
    /* What it waited for may have ended, and it must keep that room until its turn. */
    if (own && own->terms.expires_ms > search->core->now_ms && may_fit(search) &&
        plan_choose(search->plan, AIM_FORESEE, AIM_FORESEE))
        return true;
    for (size_t failures = 0; endings->count;) {
        size_t least =
            search->awaited->count + 1 + (failures < EXACT_PLANS ? 0 : search->awaited->count / 4);
        int64_t last = 0;
        while (endings->count &&
               (search->awaited->count < least || endings->items[0].key == last)) {
            last = endings->items[0].key;
            await(search, endings_pop(endings));
        }
        if (!may_fit(search))
            continue;
        hint_at_freed_nodes(search);
        if (plan_choose(search->plan, AIM_FORESEE, AIM_FORESEE))
            return true;
        failures++;
    }
    return false;
}

static bool await_nearest(struct search *search)
{
    SCOPED_VEC footprints_t placed = {0};
    if (!list_nearest(search, &placed))
        return false;
    size_t mark = undo_mark(search->core);
    int64_t room = search->room;
    list_endings(search, &placed);
    if (await_enough(search))
        return true;
    undo_to(search->core, mark);
    counts_clear(&search->freed);
    search->room = room;
    search->awaited->count = 0;
    search->terms->start_ms = search->core->now_ms;
    search->terms->expires_ms = NEVER;
    return false;
}

static bool await_any(struct search *search)
{
    SCOPED_VEC footprints_t placed = {0};
    endings_list_placed(search->core, &placed);
    list_endings(search, &placed);
    return await_enough(search);
}

static void stake_nodes(const struct plan *plan, struct advance_terms *terms)
{
    SCOPED(counts_clear) struct counts places = {0};
    VEC_EACH (member, &plan->members) {
        if (!counts_get(&places, member->node)) {
            VEC_PUSH(&terms->stakes, {member->node});
            counts_add(&places, member->node, terms->stakes.count);
        }
        resources_add(&terms->stakes.items[counts_get(&places, member->node) - 1].need,
                      request_of(member->pod), 1);
    }
    VEC_EACH (stake, &terms->stakes) {
        VEC_EACH (need, &stake->need)
            resources_set(&stake->spare, need->name,
                          node_free_amount(stake->node, need->name) - need->amount);
    }
}

static void stake_accounts(const struct plan *plan, struct advance_terms *terms)
{
    struct app *app = plan->leader->footprint.app;
    terms->is_guaranteed = advance_is_guaranteed(app, &terms->charge);
    terms->accelerator = accelerator_guarantee_of(plan->core, app->queue, &terms->charge);
    try_charge(plan->core, app, &plan->request, 1);
    VEC_EACH (each, &app->chain->accounts) {
        struct stake stake = {.account = *each};
        VEC_EACH (max, &(*each)->quota->max) {
            amount_t need = resources_get(&terms->charge, max->name);
            if (!need)
                continue;
            resources_set(&stake.need, max->name, need);
            resources_set(&stake.spare, max->name,
                          MAX(max->amount - account_charged(*each, max->name), 0));
        }
        if (stake.need.count)
            VEC_PUSH(&terms->stakes, stake);
    }
}

static void try_earlier(struct core *core, uint64_t earlier)
{
    VEC_EACH (each, &core->advances.all) {
        const struct advance_terms *terms = &(*each)->terms;
        if (!((*each)->bit & earlier))
            continue;
        try_charge(core, (*each)->holder->footprint.app, &terms->charge, 1);
        VEC_EACH (stake, &terms->stakes) {
            if (stake->node)
                try_charge_node(core, stake->node, &stake->need);
        }
    }
}

static void spare_only_what_is_free(struct advance_terms *terms)
{
    VEC_EACH (stake, &terms->stakes) {
        for (size_t i = 0; stake->account && i < stake->spare.count; i++) {
            struct resource *left = &stake->spare.items[i];
            amount_t room = resources_get(&stake->account->quota->max, left->name) -
                            account_charged(stake->account, left->name) -
                            resources_get(&stake->need, left->name);
            left->amount = MIN(left->amount, MAX(room, 0));
        }
    }
}

static bool borrows_from(const struct footprint *placed, const struct queue *lender,
                         const resources_t *among)
{
    const struct queue *queue = footprint_queue(placed);
    return queue && queue != lender && queue->top == lender->top &&
           cohort_borrows_from(queue, lender, among);
}

/* Work within its guarantee that is kept off idle room evicts borrowers instead. So unknown ends
 * give a holder no guarantee that it lacks now. And while one that must borrow waits for other
 * borrowers, its own queue may use the guarantee. They are not replaced, so that comes to an end.
 */
static void yield_to_guarantees(const struct app *app, struct advance_terms *terms,
                                const footprints_t *awaited)
{
    terms->is_guaranteed = advance_is_guaranteed(app, &terms->charge);
    terms->yields_in_own_queue =
        !terms->is_guaranteed && app->queue->spec.traits.preemption.reclaim != RECLAIM_NOTHING &&
        VEC_ANY(each, awaited, borrows_from(*each, app->queue, &terms->charge));
}

bool advance_search(struct core *core, struct pod_info *holder, struct advance_terms *terms,
                    footprints_t *awaited)
{
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, holder->unit, holder) || !plan.combinations ||
        plan.size > GANG_SIZE_MAX)
        return false;
    plan.aim = AIM_FORESEE;
    plan.ignores_advances = true;
    plan_assign(&plan, 0);
    plan.rules = preemption_rules_of(core, holder, &plan.request, false);
    struct binding earlier = advances_binding(core, holder, &plan.request, NEVER);
    *terms = (struct advance_terms){core->now_ms, NEVER, .beside = earlier.quota | earlier.nodes};
    struct search search = {core, &plan, terms, awaited, keeps_borrowers_off(&plan)};
    reach_init(&search.reach, &plan);
    size_t mark = undo_mark(core);
    /* Nothing binds this plan, so the accounts' spares need not follow each pod that it ends. */
    TRY_SET(core, core->advances.bits, 0);
    try_earlier(core, terms->beside);
    count_room(&search);
    bool is_found = await_nearest(&search) || await_any(&search);
    bool keeps_only_quota = search.keeps_borrowers_off && terms->start_ms == NEVER;
    if (is_found) {
        resources_copy(&terms->charge, &plan.request);
        if (!plan_needs_no_nodes(&plan) && !keeps_only_quota)
            stake_nodes(&plan, terms);
        stake_accounts(&plan, terms);
    }
    undo_to(core, mark);
    struct refusal refusal = {0};
    if (is_found && terms->start_ms != NEVER)
        terms->expires_ms = terms->start_ms + LEAVING_SLACK_MS;
    else if (is_found && !account_admits(holder->footprint.app, &terms->charge, &refusal))
        terms->lacks = refusal.account;
    if (terms->start_ms == NEVER && queue_is_in_cohort(holder->footprint.app->queue))
        yield_to_guarantees(holder->footprint.app, terms, awaited);
    if (keeps_only_quota)
        spare_only_what_is_free(terms);
    reach_clear(&search.reach);
    VEC_CLEAR(&search.endings);
    counts_clear(&search.freed);
    return is_found;
}
