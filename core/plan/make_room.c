/* Finds the fewest pods, and then the smallest, whose moves clear a node for one that waits.
 *
 * Only pods that have somewhere to go are candidates, so on a full cluster there is little to
 * search. Sets of one are tried on every node, then sets of two, and so on, at a fixed effort. */
#include "core/nodes/fit.h"
#include "core/pending/state.h"
#include "core/plan/move.h"
#include "core/plan/plan.h"
#include "core/quota/cohort.h"

enum {
    SET_MAX = 20,
    STEPS_MAX = 200000,
    TRIALS_MAX = 500,
    TIGHT_TRIALS_MAX = 10,
    DISTURBANCE_MAX = 4
};
enum { NO_DESTINATION = 1, SOME_DESTINATION };

struct mover {
    struct pod_info *pod;
    double size;
};

struct site {
    struct node *node;
    int64_t preference_score;
    resources_t short_of;
    VEC(struct mover) movers; /* Largest first. */
};

struct choice_of_movers {
    const struct site *site;
    struct pod_info *pods[SET_MAX];
    size_t count;
    double size;
};

struct clearing {
    struct plan *plan;
    const struct place *place;
    struct bitmap destinations;
    struct counts outlooks; /* By needs. */
    VEC(struct site) sites;
    struct choice_of_movers chosen, best;
    int64_t steps, trials, tight_trials; /* That are left. */
};

static bool has_destination(struct clearing *clearing, const struct pod_info *pod)
{
    struct core *core = clearing->plan->core;
    /* For these, the answer depends on more than their needs. */
    if (pod->requirements->base || pod->storage || pod->groups.count ||
        pod->requirements->pod_rules.count)
        return true;
    if (!counts_get(&clearing->outlooks, pod->requirements)) {
        struct shape *shape = shape_for(core, pod);
        bool has = fit_choose(core, shape, pod, &clearing->destinations) != NULL;
        shape_drop(core, shape);
        counts_add(&clearing->outlooks, pod->requirements, has ? SOME_DESTINATION : NO_DESTINATION);
    }
    return counts_get(&clearing->outlooks, pod->requirements) == SOME_DESTINATION;
}

static bool exceeds_guarantee(const struct queue *queue, const resources_t *request, bool adding)
{
    VEC_EACH (guarantee, &queue->spec.quota.guaranteed) {
        amount_t wanted = resources_get(request, guarantee->name);
        amount_t used = resources_get(&queue->account.usage, guarantee->name);
        if (wanted && used + (adding ? wanted : 0) > guarantee->amount)
            return true;
    }
    return false;
}

/* A move is an eviction, so it crosses no fence, and a borrower moves no pod that is guaranteed. */
static bool is_fair(const struct plan *plan, const struct pod_info *pod)
{
    const struct queue *ours = plan->leader->app->queue, *theirs = pod->app->queue;
    if (ours == theirs)
        return true;
    const struct queue *our_side = queue_facing(ours, theirs);
    for (const struct queue *queue = ours; queue != our_side->parent; queue = queue->parent) {
        if (queue->spec.traits.preemption.fence)
            return false;
    }
    return queue_can_spare(queue_facing(theirs, ours), requirements_charge(pod->requirements)) ||
           (our_side->spec.quota.guaranteed.count &&
            !exceeds_guarantee(our_side, &plan->request, !plan->placed));
}

static const char *obstacle_to(struct clearing *clearing, const struct pod_info *pod)
{
    struct plan *plan = clearing->plan;
    if (pod->app && !has_destination(clearing, pod))
        return "fits on no other node";
    const char *guard = move_guard(plan, pod, MOVE_MAKE_ROOM);
    return guard || !pod->app || is_fair(plan, pod) ? guard
                                                    : "is in a queue that this one may not disturb";
}

static int compare_movers(const void *left, const void *right)
{
    const struct mover *a = left, *b = right;
    if (a->size != b->size)
        return COMPARE(b->size, a->size);
    int order = COMPARE(b->pod->created_ms, a->pod->created_ms);
    order = order ? order : strcmp(a->pod->name, b->pod->name);
    return order ? order : COMPARE(a->pod->serial, b->pod->serial);
}

static bool frees_any(const struct pod_info *pod, const resources_t *short_of)
{
    VEC_EACH (lack, short_of) {
        if (resources_get(&pod->requirements->request, lack->name))
            return true;
    }
    return false;
}

static void site_clear(struct site *site)
{
    resources_clear(&site->short_of);
    VEC_CLEAR(&site->movers);
}

static void add_site(struct clearing *clearing, struct node *node, int64_t preference_score)
{
    struct plan *plan = clearing->plan;
    const struct shape *shape = clearing->place->shape;
    struct site site = {node, preference_score};
    plan->core->work += (1 + node->pods.count) * WORK_TO_JUDGE;
    VEC_EACH (wanted, &shape->requirements->request) {
        struct resource lack = {wanted->name,
                                wanted->amount - node_free_amount(node, wanted->name)};
        /* Holds do not move, though the waiter's own are set aside. */
        amount_t reserved = plan->unit ? 0 : resources_get(&node->reserved, wanted->name);
        if (wanted->amount + reserved > resources_get(&node->spec.allocatable, wanted->name)) {
            site_clear(&site);
            return;
        }
        if (lack.amount > 0)
            resources_add(&site.short_of, &(resources_t){&lack, 1}, 1);
    }
    bool any_may_help = shape->is_cross_node || shape->storage || shape->requirements->ports.count;
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        if (pod->is_reservation || pod->lifted ||
            (!any_may_help && !frees_any(pod, &site.short_of)))
            continue;
        const char *obstacle = obstacle_to(clearing, pod);
        if (obstacle)
            counts_add(&plan->obstacles, obstacle, 1);
        else
            VEC_PUSH(&site.movers, {pod, move_size(plan->core, &pod->requirements->request)});
    }
    VEC_SORT(&site.movers, compare_movers);
    if (site.movers.count)
        VEC_PUSH(&clearing->sites, site);
    else
        site_clear(&site);
}

static bool land_all(struct clearing *clearing, size_t first, bool tightly)
{
    struct plan *plan = clearing->plan;
    struct landing landing = {&clearing->destinations, GAIN_ANY, tightly};
    size_t landed = first;
    while (landed < plan->moves.count && move_land(plan, &plan->moves.items[landed], &landing))
        landed++;
    if (landed == plan->moves.count)
        return true;
    for (size_t i = first; i < landed; i++)
        move_unland(plan, &plan->moves.items[i]);
    /* The rank may have given an earlier one the only room that a later one fits. */
    return !tightly && landed > first && clearing->tight_trials-- > 0 &&
           land_all(clearing, first, true);
}

/* Leaves the moves in the plan if they work. */
static bool try_moves(struct clearing *clearing, const struct choice_of_movers *chosen)
{
    struct plan *plan = clearing->plan;
    const struct place *place = clearing->place;
    struct node *node = chosen->site->node;
    size_t before = plan->moves.count;
    bool works = true;
    for (size_t i = 0; works && i < chosen->count; i++) {
        if ((works = !move_guard(plan, chosen->pods[i], MOVE_MAKE_ROOM)))
            move_lift(plan, chosen->pods[i], MOVE_MAKE_ROOM);
    }
    if (works && (works = !fit_judge(plan->core, place->shape, place->pod, node).cause)) {
        /* The one who waits is there first, so that the others' filters see it. */
        struct pod_info *body = pod_info_new_like(plan->core, place->pod);
        body->node = node;
        pod_info_weigh(plan->core, body, 1);
        bool was_destination = bitmap_has(&clearing->destinations, node->slot);
        bitmap_remove(&clearing->destinations, node->slot);
        works = land_all(clearing, before, false);
        if (was_destination)
            bitmap_add(&clearing->destinations, node->slot);
        pod_info_weigh(plan->core, body, -1);
        pod_info_delete(plan->core, body);
        works = works && !fit_judge(plan->core, place->shape, place->pod, node).cause;
    }
    if (!works)
        moves_restore(plan, before);
    return works;
}

/* Whether the chosen and `more` of those from `next` on could free enough. */
static bool could_suffice(const struct clearing *clearing, size_t next, size_t more)
{
    const struct choice_of_movers *chosen = &clearing->chosen;
    const struct site *site = chosen->site;
    VEC_EACH (lack, &site->short_of) {
        amount_t freed = 0, largest = 0, rest = 0;
        for (size_t i = 0; i < chosen->count; i++)
            freed += resources_get(&chosen->pods[i]->requirements->request, lack->name);
        for (size_t i = next; more && i < site->movers.count; i++) {
            amount_t own =
                resources_get(&site->movers.items[i].pod->requirements->request, lack->name);
            largest = MAX(largest, own);
            rest += own;
        }
        if (freed + MIN(rest, largest * (amount_t)more) < lack->amount)
            return false;
    }
    return true;
}

static bool could_beat_best(const struct clearing *clearing, double size)
{
    const struct choice_of_movers *best = &clearing->best;
    return !best->site || size < best->size ||
           (size == best->size &&
            clearing->chosen.site->preference_score > best->site->preference_score);
}

static void choose_more(struct clearing *clearing, size_t next, size_t more)
{
    struct choice_of_movers *chosen = &clearing->chosen;
    const struct site *site = chosen->site;
    if (next + more > site->movers.count || --clearing->steps < 0 || clearing->trials <= 0 ||
        !could_beat_best(clearing, chosen->size) || !could_suffice(clearing, next, more))
        return;
    if (!more) {
        size_t before = clearing->plan->moves.count;
        clearing->trials--;
        if (try_moves(clearing, chosen))
            clearing->best = *chosen;
        moves_restore(clearing->plan, before);
        return;
    }
    double size = chosen->size;
    for (size_t i = next; i < site->movers.count; i++) {
        const struct mover *mover = &site->movers.items[i];
        if (i > next && mover[-1].pod->requirements == mover->pod->requirements &&
            mover[-1].pod->app == mover->pod->app && !mover->pod->storage)
            continue;
        chosen->pods[chosen->count++] = mover->pod;
        chosen->size = size + mover->size;
        choose_more(clearing, i + 1, more - 1);
        chosen->count--;
    }
    chosen->size = size;
}

struct node *moves_for_node(struct plan *plan, const struct place *place)
{
    struct clearing clearing = {plan, place, .steps = STEPS_MAX, .trials = TRIALS_MAX,
                                .tight_trials = TIGHT_TRIALS_MAX};
    const struct bitmap *within = plan_confines(plan, place);
    move_find_destinations(plan, &clearing.destinations);
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if (filter_cache_allow(place->shape->cache, *node) &&
            (!within || bitmap_has(within, (*node)->slot)))
            add_site(&clearing, *node, node_rules_score(place->shape->requirements->nodes, *node));
    }
    for (size_t count = 1; count <= SET_MAX && !clearing.best.site && clearing.sites.count;
         count++) {
        VEC_EACH (site, &clearing.sites) {
            clearing.chosen = (struct choice_of_movers){site};
            choose_more(&clearing, 0, count);
        }
    }
    plan->core->work += (uint64_t)(STEPS_MAX - clearing.steps);
    clearing.tight_trials = 1;
    struct node *node = clearing.best.site && try_moves(&clearing, &clearing.best)
                            ? clearing.best.site->node
                            : NULL;
    VEC_EACH (site, &clearing.sites)
        site_clear(site);
    VEC_CLEAR(&clearing.sites);
    bitmap_clear(&clearing.destinations);
    counts_clear(&clearing.outlooks);
    return node;
}

bool moves_are_worth_it(const struct plan *plan)
{
    SCOPED(resources_clear) resources_t moved = {0};
    VEC_EACH (move, &plan->moves) {
        VEC_EACH (entry, &move->pod->requirements->request) {
            if (strcmp(entry->name, "pods") != 0)
                resources_add(&moved, &(resources_t){entry, 1}, 1);
        }
    }
    return move_size(plan->core, &moved) <= DISTURBANCE_MAX * move_size(plan->core, &plan->request);
}
