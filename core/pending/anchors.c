#include "core/pending/anchors.h"

const struct topology_request *topology_of(const struct footprint *member)
{
    const struct topology_request *own = &member->requirements->topology;
    if (own->mode || as_pod(member) || !member->app->gang || member->app->gang->separates_sets)
        return own;
    EACH_PLACED (other, member->app) {
        if (as_pod(other) && other->pod_set == member->pod_set)
            return &other->requirements->topology;
    }
    return own;
}

bool members_share_domain(const struct footprint *a, const struct topology_request *of_a,
                          const struct footprint *b, const struct topology_request *of_b)
{
    return of_a->mode == of_b->mode && of_a->level == of_b->level && of_a->group == of_b->group &&
           (a->pod_set == b->pod_set || of_a->group || !a->app->gang->separates_sets);
}

bool member_is_anchor(const struct footprint *placed)
{
    /* An eviction can fail, so a member counts until the cluster shows that it is stopping. */
    return placed->node->present && (as_pod(placed) ? !placed->terminating : is_settled(placed));
}

/* One that asks for no topology, as the reservation for a task group's absent member does, may be
 * in another pod set's domain. So it counts only if no other does, and one of the same set first.
 */
static const struct footprint *anchor_of_pod_set(const struct footprint *member,
                                                 const struct topology_request *request,
                                                 bool with_reservations)
{
    const struct footprint *fallback = NULL;
    EACH_PLACED (other, member->app) {
        const struct topology_request *theirs = &other->requirements->topology;
        if (!member_is_anchor(other) || (!as_pod(other) && !with_reservations))
            continue;
        if (members_share_domain(member, request, other, theirs))
            return other;
        if (!theirs->mode && (other->pod_set == member->pod_set ||
                              (!fallback && !member->app->gang->separates_sets)))
            fallback = other;
    }
    return fallback;
}

static bool is_sliced_alike(const struct footprint *placed, const struct footprint *member,
                            const slice_layers_t *layers)
{
    return placed->pod_set == member->pod_set && member_is_anchor(placed) &&
           (as_pod(placed) ? slice_layers_equal(&placed->requirements->topology.slices, layers)
                           : placed->rank != NO_RANK);
}

bool member_fixes_domain(const struct footprint *pod)
{
    const struct topology_request *request = &pod->requirements->topology;
    if (!request->slices.count)
        return request->mode == TOPOLOGY_REQUIRED && anchor_of_pod_set(pod, request, true) == pod;
    int64_t size = request->slices.items[request->slices.count - 1].size;
    return pod->rank == NO_RANK || !LIST_ANY(other, app_placed(pod->app), struct footprint, in_app,
                                             other != pod && other->rank != NO_RANK &&
                                                 other->rank / size == pod->rank / size &&
                                                 is_sliced_alike(other, pod, &request->slices));
}

static int compare_ranks(const void *left, const void *right)
{
    return COMPARE(((const struct ranked *)left)->rank, ((const struct ranked *)right)->rank);
}

/* A member, with its domain at each level. */
struct located {
    const struct footprint *member;
    atom_t values[TOPOLOGY_LEVELS_MAX];
};

/* In how many levels, from the widest, the two agree. */
static size_t common_depth(const struct located *a, const struct located *b)
{
    size_t depth = 0;
    while (depth < TOPOLOGY_LEVELS_MAX && a->values[depth] == b->values[depth])
        depth++;
    return depth;
}

static int compare_locations(const void *left, const void *right)
{
    const struct located *a = left, *b = right;
    size_t at = common_depth(a, b);
    if (at == TOPOLOGY_LEVELS_MAX)
        return COMPARE(a->member->serial, b->member->serial);
    return strcmp(a->values[at] ? a->values[at] : "", b->values[at] ? b->values[at] : "");
}

/* If the size does not divide the pod set, the last slice is short. The one with the fewest members
 * takes that place, or the replacement for another slice's pod would be sent to fill it up. */
static void put_short_slice_last(struct ranking *ranking, int64_t count, int64_t size)
{
    int64_t fewest = count % size + 1, shortest = count / size, last = count / size, members = 0;
    VEC_EACH (entry, &ranking->placed) {
        members++;
        bool is_end = entry + 1 == ranking->placed.items + ranking->placed.count;
        if (!is_end && entry[1].rank / size == entry->rank / size)
            continue;
        if (members < fewest) {
            fewest = members;
            shortest = entry->rank / size;
        }
        members = 0;
    }
    VEC_EACH (entry, &ranking->placed) {
        int64_t slice = entry->rank / size;
        if (slice == shortest || slice == last)
            entry->rank += (shortest + last - 2 * slice) * size;
    }
    VEC_SORT(&ranking->placed, compare_ranks);
}

static void infer_ranks(struct ranking *ranking, const struct flavors *flavors,
                        const struct footprint *member)
{
    const struct topology_request *request = topology_of(member);
    struct levels levels =
        levels_for(flavors, &ranking->placed.items[0].member->requirements->flavors, request);
    SCOPED_VEC VEC(struct located) all = {0};
    VEC_EACH (entry, &ranking->placed) {
        struct located one = {entry->member};
        for (size_t i = 0; i < levels.count; i++)
            one.values[i] = labels_get(&entry->member->node->spec.labels, levels.items[i]);
        VEC_PUSH(&all, one);
    }
    VEC_SORT(&all, compare_locations);
    int64_t next = 0;
    for (size_t i = 0; i < all.count; i++) {
        size_t depth = i ? common_depth(&all.items[i - 1], &all.items[i]) : 0;
        const struct slice_layer *left =
            VEC_FIND(layer, &request->slices, levels_depth(&levels, layer->level) > depth);
        if (left)
            next = (next + left->size - 1) / left->size * left->size;
        ranking->placed.items[i] = (struct ranked){all.items[i].member, next++};
    }
    const struct pod_set *set = pod_set_of(member);
    if (set && request->slices.count)
        put_short_slice_last(ranking, set->least, request->slices.items[0].size);
}

void ranking_init(struct ranking *ranking, const struct flavors *flavors,
                  const struct footprint *member, bool with_reservations)
{
    const slice_layers_t *layers = &topology_of(member)->slices;
    *ranking = (struct ranking){0};
    EACH_PLACED (other, member->app) {
        if ((as_pod(other) || with_reservations) && is_sliced_alike(other, member, layers))
            VEC_PUSH(&ranking->placed, {other, other->rank});
    }
    VEC_SORT(&ranking->placed, compare_ranks);
    ranking->is_inferred =
        VEC_ANY(entry, &ranking->placed,
                entry->rank == (entry == ranking->placed.items ? NO_RANK : entry[-1].rank));
    if (ranking->is_inferred)
        infer_ranks(ranking, flavors, member);
}

const struct node *ranking_anchor(const struct ranking *ranking, int64_t rank, int64_t size)
{
    for (size_t low = 0, high = ranking->placed.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct ranked *entry = &ranking->placed.items[middle];
        if (entry->rank / size == rank / size)
            return entry->member->node;
        if (entry->rank < rank)
            low = middle + 1;
        else
            high = middle;
    }
    return NULL;
}

void ranking_clear(struct ranking *ranking)
{
    VEC_CLEAR(&ranking->placed);
}

/* This is the usual way, and needs no sorting. False if the others' ranks cannot be used. */
static bool anchor_by_rank(const struct footprint *pod, struct anchors *anchors)
{
    const slice_layers_t *layers = &anchors->request->slices;
    EACH_PLACED (other, pod->app) {
        if (!is_sliced_alike(other, pod, layers))
            continue;
        if (other->rank == NO_RANK || (other->rank == pod->rank && as_pod(other)))
            return false;
        for (size_t i = 0; i < layers->count &&
                           other->rank / layers->items[i].size == pod->rank / layers->items[i].size;
             i++)
            anchors->slices[i] = &other->node->spec.labels;
    }
    return true;
}

static void anchor_slices(const struct flavors *flavors, const struct footprint *pod,
                          const struct footprint *reservation, struct anchors *anchors)
{
    const slice_layers_t *layers = &anchors->request->slices;
    const struct node *node = pod->node;
    bool has_room = reservation && reservation->node->present && reservation->rank != NO_RANK;
    bool is_for_it = has_room && (pod->rank == NO_RANK || pod->rank == reservation->rank);
    if (!node && !is_for_it && pod->rank != NO_RANK && anchor_by_rank(pod, anchors))
        return;
    if (!node && has_room)
        node = reservation->node;
    SCOPED(ranking_clear) struct ranking ranking = {0};
    if (!node)
        ranking_init(&ranking, flavors, pod, true);
    int64_t rank = 0;
    while (rank < ranking.placed.count && ranking.placed.items[rank].rank == rank)
        rank++;
    for (size_t i = 0; i < layers->count; i++) {
        const struct node *near =
            node ? node : ranking_anchor(&ranking, rank, layers->items[i].size);
        anchors->slices[i] = near ? &near->spec.labels : NULL;
    }
}

static struct anchors anchor_pod_set(const struct footprint *member, bool with_reservations)
{
    const struct topology_request *request = topology_of(member);
    const struct footprint *anchor = request->level && member->app->gang
                                         ? anchor_of_pod_set(member, request, with_reservations)
                                         : NULL;
    return (struct anchors){request, anchor ? &anchor->node->spec.labels : NULL};
}

struct anchors anchors_in_plan(const struct footprint *member)
{
    return anchor_pod_set(member, false);
}

struct anchors anchors_alone(const struct flavors *flavors, const struct footprint *pod,
                             const struct footprint *reservation)
{
    struct anchors anchors = anchor_pod_set(pod, true);
    if (anchors.request->slices.count && pod->app->gang)
        anchor_slices(flavors, pod, reservation, &anchors);
    return anchors;
}

bool anchors_are_complete(const struct anchors *anchors)
{
    const struct topology_request *request = anchors->request;
    return (!request->level || anchors->pod_set) &&
           (!request->slices.count || anchors->slices[request->slices.count - 1]);
}
