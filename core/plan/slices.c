#include "core/plan/slices.h"

#include "base/text.h"
#include "core/pending/anchors.h"
#include "core/plan/domain.h"
#include "core/plan/victims.h"

/* Members of one pod set may differ in size, and are still ranked and sliced together. */
static bool rank_together(const struct member_set *a, const struct member_set *b)
{
    return a->topology && b->topology && a->search == b->search &&
           a->first->pod_set == b->first->pod_set &&
           slice_layers_equal(&a->topology->slices, &b->topology->slices);
}

static void gather(struct plan *plan, const struct member_set *set, member_list_t *members)
{
    plan->core->nodes.work += plan->members.count;
    VEC_EACH (member, &plan->members) {
        if (rank_together(set, member_set_of(plan, member)))
            VEC_PUSH(members, member);
    }
}

static void assign_ranks(struct plan *plan, const struct member_set *set)
{
    SCOPED_VEC member_list_t members = {0};
    SCOPED(ranking_clear) struct ranking ranking;
    SCOPED(bitmap_clear) struct bitmap taken = {0};
    gather(plan, set, &members);
    ranking_init(&ranking, &plan->core->flavors, set->first, false);
    VEC_EACH (entry, &ranking.placed) {
        /* A member that is being evicted still marks its domain, but the plan replaces it. */
        if (entry->rank < GANG_SIZE_MAX && is_settled(entry->member))
            bitmap_add(&taken, (size_t)entry->rank);
    }
    VEC_EACH (member, &members) {
        int32_t rank = ranking.is_inferred ? NO_RANK : (*member)->pod->rank;
        (*member)->rank = rank != NO_RANK && !bitmap_has(&taken, (size_t)rank) ? rank : NO_RANK;
        if ((*member)->rank != NO_RANK)
            bitmap_add(&taken, (size_t)rank);
    }
    const struct pod_set *pod_set = ranking.is_inferred ? NULL : pod_set_of(set->first);
    size_t lost = pod_set ? bitmap_next(&set_progress(pod_set)->lost_ranks, 0) : SIZE_MAX,
           lowest = 0;
    VEC_EACH (member, &members) {
        if ((*member)->rank != NO_RANK)
            continue;
        while (lost != SIZE_MAX && bitmap_has(&taken, lost))
            lost = bitmap_next(&set_progress(pod_set)->lost_ranks, lost + 1);
        while (bitmap_has(&taken, lowest))
            lowest++;
        (*member)->rank = (int32_t)(lost != SIZE_MAX ? lost : lowest);
        bitmap_add(&taken, (size_t)(*member)->rank);
    }
}

void members_assign_ranks(struct plan *plan)
{
    VEC_EACH (set, &plan->sets) {
        if (set->topology && VEC_FIND(first, &plan->sets, rank_together(first, set)) == set)
            assign_ranks(plan, set);
    }
}

int members_compare_ranks(const void *left, const void *right)
{
    const struct member *a = *(struct member *const *)left, *b = *(struct member *const *)right;
    int by_set = a->pod->pod_set == b->pod->pod_set
                     ? 0
                     : strcmp(text_or(a->pod->pod_set, ""), text_or(b->pod->pod_set, ""));
    return FIRST_DIFFERENCE(by_set, COMPARE(a->rank, b->rank), COMPARE(a->index, b->index));
}

/* The domains of one layer within a domain of the layer above. They are listed when first needed,
 * and their counts go down as slices are placed. */
struct subdomains {
    domains_t domains;
    struct subdomain {
        struct subdomains *inner;
        struct bitmap nodes;
    } * details;         /* One for each domain. */
    struct domain *last; /* That a slice went to. */
};

static struct subdomains *subdomains_new(const struct census *census, const struct domain *whole,
                                         size_t layer)
{
    struct subdomains *parts = xcalloc(1, sizeof *parts);
    census_split(census, whole, levels_depth(&census->levels, census->slices.items[layer].level),
                 &parts->domains);
    parts->details = xcalloc(parts->domains.count, sizeof *parts->details);
    return parts;
}

static void subdomains_free(struct subdomains *parts)
{
    if (!parts)
        return;
    for (size_t i = 0; i < parts->domains.count; i++) {
        subdomains_free(parts->details[i].inner);
        bitmap_clear(&parts->details[i].nodes);
    }
    VEC_CLEAR(&parts->domains);
    free(parts->details);
    free(parts);
}

struct slicing {
    struct plan *plan;
    struct census census;
    struct ranking ranking;
    atom_t exclusive_label;
    struct counts taken; /* With that, the level's values where rivals were at the outset. */
    bool may_evict;
    bool
        is_exact; /* The counts of room are exact, so a domain that seems too small is not tried. */
};

struct slice {
    struct member **first, **end;
    size_t layer;
};

static bool place_members(struct plan *plan, struct slice slice, const struct bitmap *nodes)
{
    SCOPED(node_search_free) struct node_search *search = NULL;
    bool works = true;
    for (struct member **member = slice.first; works && member < slice.end; member++) {
        struct member_set *set = member_set_of(plan, *member);
        const struct bitmap *within = set->within;
        set->within = nodes;
        works = member_place(plan, *member, &search);
        set->within = within;
    }
    return works;
}

static bool place_slices(struct slicing *slicing, struct subdomains *parts, struct slice run);

static bool is_rival(const struct slicing *slicing, const struct footprint *other)
{
    const struct footprint *own = slicing->census.member->pod;
    return (other->app != own->app || other->pod_set != own->pod_set) && !other->is_removed &&
           other->labels && labels_get(other->labels, slicing->exclusive_label);
}

/* A node's own list lacks what a trial has placed there. O(pods). */
static void find_taken(const struct slicing *slicing, struct counts *taken)
{
    struct nodes *nodes = &slicing->plan->core->nodes;
    nodes->work += nodes->topology.groups.pods.count;
    LIST_EACH (other, &nodes->topology.groups.pods, struct footprint, enrolled) {
        atom_t value =
            other->node && is_rival(slicing, other)
                ? labels_get(&other->node->spec.labels, slicing->census.slices.items[0].level)
                : NULL;
        if (value)
            counts_add(taken, value, 1);
    }
}

static bool is_among(const struct slicing *slicing, const struct domain *domain,
                     const struct counts *taken)
{
    return counts_get(taken, labels_get(&domain->first->node->spec.labels,
                                        slicing->census.slices.items[0].level));
}

/* Whether a rival has outlasted the evictions that made room in the domain. */
static bool is_still_taken(const struct slicing *slicing, const struct domain *domain)
{
    if (!slicing->exclusive_label || !slicing->may_evict ||
        !is_among(slicing, domain, &slicing->taken))
        return false;
    SCOPED(counts_clear) struct counts taken = {0};
    find_taken(slicing, &taken);
    return is_among(slicing, domain, &taken);
}

/* Closes the domains that the set's other slices have, and those of rivals that will stay. */
static void close_taken(struct slicing *slicing, struct subdomains *parts)
{
    find_taken(slicing, &slicing->taken);
    VEC_EACH (domain, &parts->domains)
        domain->fails = !slicing->may_evict && is_among(slicing, domain, &slicing->taken);
    VEC_EACH (entry, &slicing->ranking.placed) {
        struct domain *domain = census_find(&slicing->census, &parts->domains, entry->member->node);
        if (domain)
            domain->fails = 1;
    }
}

static bool try_part(struct slicing *slicing, struct subdomains *parts, struct domain *domain,
                     struct slice slice)
{
    struct plan *plan = slicing->plan;
    struct subdomain *details = &parts->details[domain - parts->domains.items];
    bool has_inner = ++slice.layer < slicing->census.slices.count;
    if (has_inner && !details->inner)
        details->inner = subdomains_new(&slicing->census, domain, slice.layer);
    if (!has_inner && !details->nodes.words.count)
        domain_list_nodes(domain, &details->nodes);
    struct plan_mark mark = plan_mark(plan);
    if (!(has_inner ? place_slices(slicing, details->inner, slice)
                    : place_members(plan, slice, &details->nodes)) ||
        is_still_taken(slicing, domain)) {
        plan->core->nodes.work += plan->placed > mark.placed ? plan->members.count : 0;
        plan_undo_to(plan, mark);
        return false;
    }
    domain->pods = MAX(domain->pods - (slice.end - slice.first), 0);
    domain->room = MIN(domain->room, domain->pods / domain->size * domain->size);
    domain->fails = slicing->exclusive_label ? 1 : domain->fails;
    parts->last = domain;
    return true;
}

static struct domain *next_part(const struct slicing *slicing, const struct subdomains *parts,
                                struct slice slice)
{
    const struct census *census = &slicing->census;
    const struct member *first = *slice.first;
    int64_t count = slice.end - slice.first;
    struct domain *promised =
        census_find(census, &parts->domains, member_promised_node(slicing->plan, first));
    if (domain_is_open(promised, count))
        return promised;
    struct domain *likely =
        first->hint ? census_find(census, &parts->domains, first->hint) : parts->last;
    if (domain_is_open(likely, count) && domain_holds(likely, count))
        return likely;
    slicing->plan->core->nodes.work += parts->domains.count / WORK_TO_CHARGE;
    struct domain *best = domains_best(&parts->domains, count, count);
    return best && (domain_holds(best, count) || !slicing->is_exact) ? best : NULL;
}

static bool place_slice(struct slicing *slicing, struct subdomains *parts, struct slice slice)
{
    const struct census *census = &slicing->census;
    const struct node *anchor = ranking_anchor(&slicing->ranking, (*slice.first)->rank,
                                               census->slices.items[slice.layer].size);
    struct domain *domain = census_find(census, &parts->domains, anchor);
    if (anchor)
        return domain && try_part(slicing, parts, domain, slice);
    int64_t count = slice.end - slice.first, alike = 0;
    for (struct member **member = slice.first; member < slice.end; member++)
        alike += (*member)->shape == census->member->shape;
    for (size_t tries = 0;
         tries < DOMAINS_TRIED_MAX && (!tries || plan_has_budget(slicing->plan)) &&
         (domain = next_part(slicing, parts, slice));
         domain->fails = count) {
        if (slicing->may_evict && domain->pods < alike && !census_may_clear(census, domain, alike))
            continue;
        if (try_part(slicing, parts, domain, slice))
            return true;
        tries++;
    }
    return false;
}

/* Cuts a run of members into the slices of its layer. */
static bool place_slices(struct slicing *slicing, struct subdomains *parts, struct slice run)
{
    int64_t size = slicing->census.slices.items[run.layer].size;
    for (struct slice slice = run; slice.first < run.end; slice.first = slice.end) {
        slice.end = slice.first + 1;
        while (slice.end < run.end && (*slice.end)->rank / size == (*slice.first)->rank / size)
            slice.end++;
        if (!place_slice(slicing, parts, slice))
            return false;
    }
    return true;
}

/* Members that have less choice go first, so that no other slice takes the room of a lost pod. */
static void put_anchored_first(const struct slicing *slicing, member_list_t *members)
{
    const slice_layers_t *layers = &slicing->census.slices;
    member_list_t sorted = {0};
    for (size_t wanted = layers->count + 1; wanted-- > 0;) {
        VEC_EACH (member, members) {
            size_t anchored = 0;
            VEC_EACH (layer, layers)
                anchored += ranking_anchor(&slicing->ranking, (*member)->rank, layer->size) != NULL;
            if (anchored == wanted)
                VEC_PUSH(&sorted, *member);
        }
    }
    VEC_CLEAR(members);
    *members = sorted;
}

static bool place_pod_set(struct plan *plan, const struct member *hardest)
{
    const struct member_set *set = member_set_of(plan, hardest);
    SCOPED_VEC member_list_t members = {0};
    gather(plan, set, &members);
    VEC_SORT(&members, members_compare_ranks);
    struct slicing slicing = {
        plan,
        {plan, hardest, levels_for(&plan->core->flavors, &set->assignment->flavors, set->topology),
         set->topology->slices, set->within, .even_full = true,
         .fills_gaps = !set->topology->level},
        .exclusive_label = set->topology->exclusive_label,
        .may_evict = plan->aim >= AIM_MOVE && !set->spares_nodes};
    slicing.is_exact = !slicing.may_evict && !hardest->shape->gains_from_pods &&
                       VEC_ALL(member, &members, (*member)->shape == hardest->shape);
    census_take(&slicing.census);
    ranking_init(&slicing.ranking, &plan->core->flavors, hardest->pod, false);
    if (slicing.ranking.placed.count)
        put_anchored_first(&slicing, &members);
    else if (!slicing.exclusive_label && domain_holds(&slicing.census.all, members.count))
        census_hint(&slicing.census, &slicing.census.all, &members);
    struct subdomains *parts = subdomains_new(&slicing.census, &slicing.census.all, 0);
    if (slicing.exclusive_label)
        close_taken(&slicing, parts);
    bool works =
        place_slices(&slicing, parts, (struct slice){members.items, members.items + members.count});
    VEC_EACH (member, &members)
        (*member)->hint = NULL;
    subdomains_free(parts);
    counts_clear(&slicing.taken);
    ranking_clear(&slicing.ranking);
    census_clear(&slicing.census);
    return works;
}

const struct member *slices_place(struct plan *plan)
{
    return VEC_FIND(member, &plan->members,
                    member_is_due(plan, member) && member_has_slices(plan, member) &&
                        !place_pod_set(plan, member));
}
