/* Finds the fewest pods, and then the smallest, whose moves clear a node for a pod that waits.
 *
 * Only pods that have somewhere to go are candidates, so on a full cluster there is little to
 * search. Sets of one are tried on every node, then sets of two, and so on, up to fixed limits. */
#include "core/plan/move_sites.h"
#include "core/plan/relocation.h"

enum { SET_MAX = 20, STEPS_MAX = 200000, TRIALS_MAX = 500, TIGHT_TRIALS_MAX = 10 };
/* The pods that move may together be this many times as large as what they make room for. */
enum { DISTURBANCE_MAX = 4 };
/* Sizes that differ by less than this part are equal, whatever the order in which they are added.
 */
#define SIZE_TOLERANCE 1e-9

struct selection {
    const struct site *site;
    struct footprint *pods[SET_MAX];
    size_t count;
    double size;
};

struct search {
    struct plan *plan;
    const struct member *member;
    struct sites sites;
    struct selection chosen, best;
    int64_t steps, trials, tight_trials; /* That are left. */
    resources_t unplaced;       /* The charge of the other members that have no node yet. */
    bool may_have_lacked_quota; /* For a landing, and so perhaps by the member's charge. */
};

static bool land_all(struct search *search, size_t first, bool tightly)
{
    struct plan *plan = search->plan;
    struct landing landing = {&search->sites.destinations, GAIN_ANY, tightly};
    size_t mark = undo_mark(plan->core), landed = first;
    while (landed < plan->moves.count && move_land(plan, &plan->moves.items[landed], &landing))
        landed++;
    if (landed == plan->moves.count)
        return true;
    search->may_have_lacked_quota |=
        plan->landing_stay || plan->moves.items[landed].pod->footprint.requirements->base;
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
    struct bitmap *destinations = &search->sites.destinations;
    bool was_destination = bitmap_has(destinations, node->slot);
    bitmap_remove(destinations, node->slot);
    /* A replacement that surges needs quota beside all the members. */
    account_charge(member->pod->app, &search->unplaced, 1);
    bool have_landed = land_all(search, first, false);
    account_charge(member->pod->app, &search->unplaced, -1);
    if (was_destination)
        bitmap_add(destinations, node->slot);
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

static bool could_beat(const struct site *site, double size, const struct selection *best)
{
    return !best->site || size < best->size * (1 - SIZE_TOLERANCE) ||
           (size <= best->size * (1 + SIZE_TOLERANCE) && site->preference > best->site->preference);
}

static void choose_more(struct search *search, size_t next, size_t more)
{
    struct selection *chosen = &search->chosen;
    const struct site *site = chosen->site;
    if (next + more > site->movable.count || --search->steps < 0 || search->trials <= 0 ||
        !could_beat(site, chosen->size, &search->best) || !could_suffice(chosen, next, more))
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

static void choose_among_sites(struct search *search, size_t count)
{
    VEC_EACH (site, &search->sites.all) {
        if (search->steps <= 0 || search->trials <= 0)
            return;
        if (site->least_pods > count || !could_beat(site, site->least_size, &search->best))
            continue;
        site_judge(&search->sites, site);
        search->chosen.site = site;
        choose_more(search, 0, count);
    }
}

/* Says for which other pods the search would fail too. */
static void note_failure(const struct search *search)
{
    struct plan *plan = search->plan;
    resources_copy(&plan->failure.unmovable, search->may_have_lacked_quota
                                                 ? &search->member->shape->requirements->request
                                                 : &search->sites.lacked);
    plan->failure.is_for_any_queue =
        !search->may_have_lacked_quota && !plan->stays[STAY_OTHER_QUEUE];
}

struct node *moves_for_node(struct plan *plan, const struct member *member)
{
    struct search search = {plan, member, .steps = STEPS_MAX, .trials = TRIALS_MAX,
                            .tight_trials = TIGHT_TRIALS_MAX};
    VEC_EACH (other, &plan->members) {
        if (other != member && !other->placed)
            resources_add(&search.unplaced, requirements_charge(other->shape->requirements), 1);
    }
    sites_find(&search.sites, plan, member);
    for (size_t count = 1; count <= SET_MAX && !search.best.site; count++)
        choose_among_sites(&search, count);
    plan->core->nodes.work += (uint64_t)(STEPS_MAX - search.steps);
    search.tight_trials = 1;
    struct plan_mark mark = plan_mark(plan);
    struct node *node =
        search.best.site && try_moves(&search, &search.best) ? search.best.site->node : NULL;
    if (!node) {
        plan_undo_to(plan, mark);
        note_failure(&search);
    }
    sites_clear(&search.sites);
    resources_clear(&search.unplaced);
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
