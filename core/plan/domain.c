#include "core/plan/domain.h"

/* Each domain costs a trial of the whole gang, whenever room is freed. */
enum { DOMAINS_TRIED_MAX = 32 };

/* The members that one search is for. */
struct scope {
    const struct domain_search *search;
    const struct node *promised; /* To the one that is hardest to place; or NULL. */
    int64_t count;
    bool are_mixed;
};

/* A node, and how many of the gang's hardest member it could take. */
struct spot {
    struct node *node;
    int64_t room;
    size_t levels;
    atom_t values[TOPOLOGY_LEVELS_MAX + 1]; /* Its domain at each level, and last its name. */
};

struct domain {
    const struct spot *first, *end;
    int64_t room;
    bool promised;
};
typedef VEC(struct domain) domains_t;
typedef VEC(struct spot) spots_t;

static bool is_in_search(const struct plan *plan, const struct domain_search *search,
                         const struct member *member)
{
    return plan->sets.items[member->set].search == search;
}

static int64_t room_on(const struct member *member, const struct node *node)
{
    if (filter_node(member->shape, member->pod, node).cause)
        return 0;
    return member->pod->requirements->ports.count
               ? 1
               : node_room_for(node, &member->pod->requirements->request, NULL);
}

static int compare_spots(const void *left, const void *right)
{
    const struct spot *a = left, *b = right;
    size_t level = 0;
    while (level < a->levels && a->values[level] == b->values[level])
        level++;
    return strcmp(a->values[level], b->values[level]);
}

static void find_spots(const struct plan *plan, const struct member *member, const atoms_t *levels,
                       bool even_full, spots_t *spots)
{
    plan->core->nodes.work += (uint64_t)plan->core->nodes.sorted.count * WORK_TO_CHARGE;
    VEC_EACH (node, &plan->core->nodes.sorted) {
        struct spot spot = {*node, room_on(member, *node)};
        if (!spot.room && !even_full)
            continue;
        while (spot.levels < MIN(levels->count, TOPOLOGY_LEVELS_MAX) &&
               (spot.values[spot.levels] =
                    labels_get(&(*node)->spec.labels, levels->items[spot.levels])))
            spot.levels++;
        spot.values[spot.levels] = (*node)->name;
        if (spot.levels == levels->count)
            VEC_PUSH(spots, spot);
    }
    VEC_SORT(spots, compare_spots);
}

/* The parts of `whole` that differ in their first `depth` values. */
static void split(const struct domain *whole, size_t depth, const struct node *promised,
                  domains_t *parts)
{
    for (const struct spot *spot = whole->first; spot < whole->end; spot++) {
        if (spot == whole->first ||
            memcmp(spot[-1].values, spot->values, depth * sizeof(atom_t)) != 0)
            VEC_PUSH(parts, {spot});
        struct domain *part = &parts->items[parts->count - 1];
        part->end = spot + 1;
        part->room += spot->room;
        part->promised |= spot->node == promised;
    }
}

/* The tightest that holds `count`; failing that the roomiest, or with `from_least` the tightest
 * that holds any. */
static struct domain *best_part(const domains_t *parts, int64_t count, bool from_least)
{
    struct domain *best = NULL;
    VEC_EACH (part, parts) {
        if (!part->first || (from_least && !part->room))
            continue;
        bool reservations = part->room >= count, best_holds = best && best->room >= count;
        bool tighter = best && part->room < best->room, roomier = best && part->room > best->room;
        if (!best ||
            (reservations != best_holds ? reservations
                                        : (reservations || from_least ? tighter : roomier)))
            best = part;
    }
    return best;
}

/* Hints a node for each member from `*next` on, up to `count` of them. */
static void fill(struct plan *plan, const struct domain_search *search, const struct domain *domain,
                 size_t depth, int64_t count, size_t *next)
{
    if (domain->end - domain->first == 1) {
        for (; count > 0; ++*next) {
            if (is_in_search(plan, search, &plan->members.items[*next])) {
                plan->members.items[*next].hint = domain->first->node;
                count--;
            }
        }
        return;
    }
    SCOPED_VEC domains_t parts = {0};
    split(domain, depth + 1, NULL, &parts);
    bool fills_gaps = !domain->first->levels && !depth;
    struct domain *part = best_part(&parts, count, fills_gaps);
    for (; count > 0 && part;
         part = best_part(&parts, fills_gaps ? INT64_MAX : count, fills_gaps)) {
        fill(plan, search, part, depth + 1, MIN(count, part->room), next);
        count -= MIN(count, part->room);
        part->first = NULL;
    }
}

static void confine(struct plan *plan, const struct domain_search *search,
                    const struct bitmap *within)
{
    VEC_EACH (set, &plan->sets)
        set->within = set->search == search ? within : set->within;
    VEC_EACH (member, &plan->members)
        member->hint = is_in_search(plan, search, member) ? NULL : member->hint;
}

static bool try_domain(struct plan *plan, const struct scope *scope, const struct domain *domain,
                       size_t depth)
{
    const struct domain_search *search = scope->search;
    SCOPED(bitmap_clear) struct bitmap within = {0};
    for (const struct spot *spot = domain->first; spot < domain->end; spot++)
        bitmap_add(&within, spot->node->slot);
    confine(plan, search, &within);
    /* Where pods must go, their own choice of node costs the fewest victims. */
    if (!search->by_affinity && !scope->are_mixed && domain->room >= scope->count)
        fill(plan, search, domain, depth, scope->count, &(size_t){0});
    const struct node *nearby = plan->nearby;
    plan->nearby = domain->first->node;
    bool works = search->place(plan);
    plan->nearby = nearby;
    confine(plan, search, NULL);
    return works;
}

static struct domain *next_domain(const domains_t *domains, int64_t count)
{
    struct domain *promised = VEC_FIND(domain, domains, domain->first && domain->promised);
    return promised ? promised : best_part(domains, count, false);
}

static bool try_level(struct plan *plan, const struct scope *scope, const struct domain *all,
                      size_t depth, bool even_small)
{
    SCOPED_VEC domains_t domains = {0};
    split(all, depth, scope->promised ? scope->promised : plan->nearby, &domains);
    int64_t count = scope->count;
    VEC_EACH (domain, &domains) {
        if (domain->room < count && !even_small)
            domain->first = NULL;
    }
    bool works = false;
    struct domain *domain = NULL;
    for (size_t tries = 0;
         !works && tries < DOMAINS_TRIED_MAX && (!tries || plan_has_budget(plan)) &&
         (domain = next_domain(&domains, count));
         tries++) {
        works = try_domain(plan, scope, domain, depth);
        domain->first = NULL;
    }
    return works;
}

bool domain_place(struct plan *plan, const struct domain_search *search)
{
    atom_t level = search->request.level;
    atoms_t alone = {&level, level != NULL};
    const atoms_t *levels = search->levels && level ? search->levels : &alone;
    size_t depth = levels->count;
    while (depth && levels->items[depth - 1] != level)
        depth--;

    const struct member *hardest = plan->members.items;
    while (!is_in_search(plan, search, hardest))
        hardest++;
    struct scope scope = {search, member_promised_node(plan, hardest)};
    VEC_EACH (member, &plan->members) {
        scope.count += is_in_search(plan, search, member);
        scope.are_mixed |= is_in_search(plan, search, member) && member->shape != hardest->shape;
    }
    bool required = search->request.mode == TOPOLOGY_REQUIRED, spared_nodes = plan->spares_nodes;
    plan->spares_nodes |= !required;
    /* Here the count of room is only a guess, so domains that seem too small are tried too. With
     * affinity or spread, the members that are placed first can open nodes for the others. */
    bool even_small =
        scope.are_mixed || (required && plan->aim >= AIM_MOVE) || hardest->shape->gains_from_pods;
    SCOPED_VEC spots_t spots = {0};
    find_spots(plan, hardest, levels, even_small, &spots);
    struct domain all = {spots.items, spots.count ? spots.items + spots.count : NULL};
    bool works = try_level(plan, &scope, &all, depth, even_small);
    while (!works && !required && depth)
        works = try_level(plan, &scope, &all, --depth, even_small);
    plan->spares_nodes = spared_nodes;
    return works;
}
