/* Finds the fewest pods, and then the smallest, whose moves clear a node for a pod that waits.
 *
 * Only pods that have somewhere to go are candidates, so on a full cluster there is little to
 * search. Sets of one are tried on every node, then sets of two, and so on, up to fixed limits. */
#include "core/plan/relocation.h"

enum { SET_MAX = 20, STEPS_MAX = 200000, TRIALS_MAX = 500, TIGHT_TRIALS_MAX = 10 };
/* The pods that move may together be this many times as large as what they make room for. */
enum { DISTURBANCE_MAX = 4 };
enum { NO_DESTINATION = 1, SOME_DESTINATION };

struct movable {
    struct footprint *pod;
    double size;
};

/* A node that moves might clear. */
struct site {
    struct node *node;
    int64_t preference;
    resources_t short_of;
    VEC(struct movable) movable; /* Largest first. */
};

struct selection {
    const struct site *site;
    struct footprint *pods[SET_MAX];
    size_t count;
    double size;
};

struct search {
    struct plan *plan;
    const struct member *member;
    struct bitmap destinations;
    struct counts has_destination; /* By requirements. */
    VEC(struct site) sites;
    struct selection chosen, best;
    int64_t steps, trials, tight_trials; /* That are left. */
};

static bool may_have_destination(struct search *search, const struct footprint *pod)
{
    struct requirements *requirements = pod->requirements;
    /* For these pods, the answer depends on more than their requirements. */
    if (requirements->base || pod->storage || pod->groups.count || requirements->pod_rules.count)
        return true;
    if (!counts_get(&search->has_destination, requirements)) {
        SCOPED(shape_drop)
        struct shape *shape = shape_for(&search->plan->core->nodes, pod, requirements);
        bool has = score_best_node(shape, pod, &search->destinations) != NULL;
        counts_add(&search->has_destination, requirements, has ? SOME_DESTINATION : NO_DESTINATION);
    }
    return counts_get(&search->has_destination, requirements) == SOME_DESTINATION;
}

/* A move is an eviction, so it crosses no fence, and a borrower moves no pod that is guaranteed. */
static bool is_fair(const struct plan *plan, const struct footprint *pod)
{
    const struct queue *ours = plan->leader->footprint.app->queue, *theirs = pod->app->queue;
    if (ours == theirs)
        return true;
    const struct queue *our_side = queue_facing(ours, theirs);
    for (const struct queue *queue = ours; queue != our_side->parent; queue = queue->parent) {
        if (queue->spec.traits.preemption.fence)
            return false;
    }
    return queue_can_spare(queue_facing(theirs, ours), charge_of(pod)) ||
           (our_side->spec.quota.guaranteed.count &&
            queue_guarantee_fit(our_side, &our_side->account.usage, &plan->request,
                                !plan->placed) != GUARANTEE_EXCEEDED);
}

static enum stay_reason why_stays(struct search *search, const struct footprint *pod)
{
    if (pod->app && !may_have_destination(search, pod))
        return STAY_NO_OTHER_NODE;
    enum stay_reason reason = move_guard(search->plan, as_pod(pod), MOVE_MAKE_ROOM);
    return reason || !pod->app || is_fair(search->plan, pod) ? reason : STAY_OTHER_QUEUE;
}

static int compare_movable(const void *left, const void *right)
{
    const struct movable *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(b->size, a->size),
                            COMPARE(b->pod->created_ms, a->pod->created_ms),
                            footprint_compare_age(a->pod, b->pod));
}

static void add_site(struct search *search, struct node *node)
{
    struct plan *plan = search->plan;
    const struct shape *shape = search->member->shape;
    plan->core->nodes.work += (1 + node->footprints.count) * WORK_TO_JUDGE;
    VEC_EACH (wanted, &shape->requirements->request) {
        /* Reservations do not move, though a unit's own are set aside. */
        amount_t reserved = plan->unit ? 0 : resources_get(&node->reserved, wanted->name);
        if (wanted->amount + reserved > resources_get(&node->spec.allocatable, wanted->name))
            return;
    }
    struct site site = {node, node_rules_preference(shape->requirements->nodes, node)};
    node_find_shortage(node, &shape->requirements->request, &site.short_of);
    EACH_ON_NODE (pod, node) {
        if (!as_pod(pod) || pod->is_removed ||
            (shape_needs_only_room(shape) &&
             !VEC_ANY(lack, &site.short_of, resources_get(request_of(pod), lack->name))))
            continue;
        enum stay_reason reason = why_stays(search, pod);
        if (reason)
            plan->stays[reason]++;
        else
            VEC_PUSH(&site.movable, {pod, dominant_share(plan->core, request_of(pod), NULL)});
    }
    VEC_SORT(&site.movable, compare_movable);
    if (site.movable.count)
        VEC_PUSH(&search->sites, site);
    else
        resources_clear(&site.short_of);
}

static bool land_all(struct search *search, size_t first, bool tightly)
{
    struct plan *plan = search->plan;
    struct landing landing = {&search->destinations, GAIN_ANY, tightly};
    size_t mark = undo_mark(plan->core), landed = first;
    while (landed < plan->moves.count && move_land(plan, &plan->moves.items[landed], &landing))
        landed++;
    if (landed == plan->moves.count)
        return true;
    undo_to(plan->core, mark);
    /* Scoring may have given an earlier pod the only room that a later one fits. */
    return !tightly && landed > first && search->tight_trials-- > 0 &&
           land_all(search, first, true);
}

/* If the moves do not work, the caller undoes what is left of them. */
static bool try_moves(struct search *search, const struct selection *chosen)
{
    struct plan *plan = search->plan;
    const struct member *member = search->member;
    struct node *node = chosen->site->node;
    size_t first = plan->moves.count;
    for (size_t i = 0; i < chosen->count; i++) {
        if (move_guard(plan, as_pod(chosen->pods[i]), MOVE_MAKE_ROOM))
            return false;
        move_remove(plan, as_pod(chosen->pods[i]), MOVE_MAKE_ROOM);
    }
    if (filter_node(member->shape, member->pod, node).cause)
        return false;
    /* The waiting pod is there while the others land, so that their filters see it. */
    struct footprint *copy =
        try_place_copy(plan->core, member->pod, member->shape->requirements, node);
    bool was_destination = bitmap_has(&search->destinations, node->slot);
    bitmap_remove(&search->destinations, node->slot);
    bool have_landed = land_all(search, first, false);
    if (was_destination)
        bitmap_add(&search->destinations, node->slot);
    try_remove(plan->core, copy, REMOVE_ONLY);
    return have_landed && !filter_node(member->shape, member->pod, node).cause;
}

/* Whether the chosen pods, and `more` of those from `next` on, could free enough. */
static bool could_suffice(const struct selection *chosen, size_t next, size_t more)
{
    const struct site *site = chosen->site;
    VEC_EACH (lack, &site->short_of) {
        amount_t freed = 0, largest = 0, rest = 0;
        for (size_t i = 0; i < chosen->count; i++)
            freed += resources_get(request_of(chosen->pods[i]), lack->name);
        for (size_t i = next; more && i < site->movable.count; i++) {
            amount_t own = resources_get(request_of(site->movable.items[i].pod), lack->name);
            largest = MAX(largest, own);
            rest += own;
        }
        if (freed + MIN(rest, largest * (amount_t)more) < lack->amount)
            return false;
    }
    return true;
}

static bool could_beat(const struct selection *chosen, const struct selection *best)
{
    return !best->site || chosen->size < best->size ||
           (chosen->size == best->size && chosen->site->preference > best->site->preference);
}

static void choose_more(struct search *search, size_t next, size_t more)
{
    struct selection *chosen = &search->chosen;
    const struct site *site = chosen->site;
    if (next + more > site->movable.count || --search->steps < 0 || search->trials <= 0 ||
        !could_beat(chosen, &search->best) || !could_suffice(chosen, next, more))
        return;
    if (!more) {
        struct plan_mark mark = plan_mark(search->plan);
        search->trials--;
        if (try_moves(search, chosen))
            search->best = *chosen;
        plan_undo_to(search->plan, mark);
        return;
    }
    double size = chosen->size;
    for (size_t i = next; i < site->movable.count; i++) {
        const struct movable *each = &site->movable.items[i];
        /* A replica that is just like the one before it would only repeat that one's trials. */
        if (i > next && each[-1].pod->requirements == each->pod->requirements &&
            each[-1].pod->app == each->pod->app && !each->pod->storage)
            continue;
        chosen->pods[chosen->count++] = each->pod;
        chosen->size = size + each->size;
        choose_more(search, i + 1, more - 1);
        chosen->count--;
    }
    chosen->size = size;
}

struct node *moves_for_node(struct plan *plan, const struct member *member)
{
    struct search search = {plan, member, .steps = STEPS_MAX, .trials = TRIALS_MAX,
                            .tight_trials = TIGHT_TRIALS_MAX};
    const struct bitmap *within = member_placing(plan, member).within;
    move_find_destinations(plan, &search.destinations);
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if (filter_cache_allows(member->shape->cache, *node) &&
            (!within || bitmap_has(within, (*node)->slot)))
            add_site(&search, *node);
    }
    for (size_t count = 1; count <= SET_MAX && !search.best.site; count++) {
        VEC_EACH (site, &search.sites) {
            search.chosen = (struct selection){site};
            choose_more(&search, 0, count);
        }
    }
    plan->core->nodes.work += (uint64_t)(STEPS_MAX - search.steps);
    search.tight_trials = 1;
    struct plan_mark mark = plan_mark(plan);
    struct node *node =
        search.best.site && try_moves(&search, &search.best) ? search.best.site->node : NULL;
    if (!node)
        plan_undo_to(plan, mark);
    VEC_EACH (site, &search.sites) {
        resources_clear(&site->short_of);
        VEC_CLEAR(&site->movable);
    }
    VEC_CLEAR(&search.sites);
    bitmap_clear(&search.destinations);
    counts_clear(&search.has_destination);
    return node;
}

bool moves_are_worth_it(const struct plan *plan)
{
    SCOPED(resources_clear) resources_t moved = {0};
    VEC_EACH (move, &plan->moves) {
        VEC_EACH (entry, request_of(&move->pod->footprint)) {
            if (strcmp(entry->name, "pods") != 0)
                resources_add(&moved, &(resources_t){entry, 1}, 1);
        }
    }
    return dominant_share(plan->core, &moved, NULL) <=
           DISTURBANCE_MAX * dominant_share(plan->core, &plan->request, NULL);
}
