/* The search for the variants that a waiting ask may wear, and why a flavor will not do. */
#include "base/text.h"
#include "core/nodes/node.h"
#include "core/pending/unit.h"
#include "core/quota/flavor.h"

/* Groups multiply their flavors, and each variant may cost a search of the nodes. */
enum { ASSIGNMENTS_MAX = 256, COMBINATIONS_MAX = 4096, FLAVORS_NAMED_MAX = 4 };

/* Only the keys that the flavor has are looked at. */
static bool contradicts(const struct selector *selector, const labels_t *labels)
{
    VEC_EACH (requirement, &selector->requirements) {
        if (labels_get(labels, requirement->key) &&
            !selector_matches(&(struct selector){{requirement, 1}}, labels))
            return true;
    }
    return false;
}

static bool rules_out(const struct node_rules *rules, const labels_t *labels)
{
    bool some_term_allows = !rules->required.count;
    VEC_EACH (term, &rules->required)
        some_term_allows |= !contradicts(term, labels);
    return !some_term_allows || contradicts(&rules->selector, labels);
}

struct search {
    struct flavors *flavors;
    const struct queue *queue;
    struct requirements *base;
    const struct node *anchor;
    bool waits_for_preferred;
    VEC(const struct resource_group *) groups; /* Those that it asks something of. */
    VEC(const struct flavor *) chosen;         /* One for each so far. */
    size_t combinations, objections;
    assignments_t *found;
    struct buffer *why_none;
};

static bool has_plain_flavor(const struct search *search)
{
    VEC_EACH (group, &search->queue->spec.groups) {
        VEC_EACH (name, &group->flavors) {
            const struct flavor *flavor = map_get(&search->flavors->by_name, *name);
            if (flavor && !flavor->levels.count)
                return true;
        }
    }
    return false;
}

static bool has_topology(const struct search *search, const struct resource_group *group)
{
    VEC_EACH (name, &group->flavors) {
        const struct flavor *flavor = map_get(&search->flavors->by_name, *name);
        if (flavor && flavor->levels.count)
            return true;
    }
    return false;
}

static const char *topology_objection(const struct search *search, const struct flavor *flavor)
{
    const struct topology_request *request = &search->base->topology;
    if (!request->mode)
        return flavor->levels.count && has_plain_flavor(search)
                   ? "is only for pods that ask for a topology"
                   : NULL;
    if (flavor->levels.count)
        return request->level && !atoms_have(&flavor->levels, request->level)
                   ? "has a topology without the level that the pod asks for"
                   : NULL;
    /* One group's topology serves a pod whose other groups have none. */
    const struct resource_group *own = search->groups.items[search->chosen.count];
    VEC_EACH (group, &search->groups) {
        if (*group != own && has_topology(search, *group) && !has_topology(search, own))
            return NULL;
    }
    return "has no topology, and the pod asks for one";
}

/* Finishes "flavor X", or is NULL. */
static const char *objection(const struct search *search, const struct flavor *flavor)
{
    if (!flavor)
        return "does not exist";
    VEC_EACH (taint, &flavor->taints) {
        if (taint->effect != EFFECT_PREFER_NO_SCHEDULE &&
            !taint_tolerated(taint, &search->base->nodes->tolerations) &&
            !taint_tolerated(taint, &flavor->tolerations))
            return "has a taint that the pod does not tolerate";
    }
    if (rules_out(search->base->nodes, &flavor->node_labels))
        return "is ruled out by the pod's node selector or affinity";
    VEC_EACH (other, &search->chosen) {
        VEC_EACH (label, &(*other)->node_labels) {
            atom_t value = labels_get(&flavor->node_labels, label->key);
            if (value && value != label->value)
                return "shares no node with the flavor of its other resources";
        }
    }
    return topology_objection(search, flavor);
}

static void add_assignment(const struct search *search)
{
    labels_t chosen = {0}; /* Borrows its atoms. */
    VEC_EACH (wanted, &search->base->request) {
        for (size_t i = 0; i < search->groups.count; i++) {
            if (atoms_have(&search->groups.items[i]->resources, wanted->name))
                VEC_PUSH(&chosen, {wanted->name, search->chosen.items[i]->name});
        }
    }
    VEC_PUSH(search->found, assignment_new(search->flavors, search->base, &chosen, search->anchor,
                                           search->waits_for_preferred));
    VEC_CLEAR(&chosen);
}

static void combine(struct search *search)
{
    if (search->chosen.count == search->groups.count) {
        add_assignment(search);
        return;
    }
    VEC_EACH (name, &search->groups.items[search->chosen.count]->flavors) {
        if (search->found->count == ASSIGNMENTS_MAX || ++search->combinations > COMBINATIONS_MAX)
            return;
        const struct flavor *flavor = map_get(&search->flavors->by_name, *name);
        const char *against = objection(search, flavor);
        if (!against) {
            VEC_PUSH(&search->chosen, flavor);
            combine(search);
            search->chosen.count--;
        } else if (search->why_none && search->objections++ < FLAVORS_NAMED_MAX) {
            buffer_printf(search->why_none, "%s%s %s", search->objections > 1 ? "; " : "", *name,
                          against);
        }
    }
}

/* Returns a resource that the queue refuses, or NULL. */
static atom_t gather_groups(struct search *search)
{
    VEC_EACH (wanted, &search->base->request) {
        const struct resource_group *group = flavor_group_of(search->queue, wanted->name);
        if (!group && search->queue->spec.covered_only && !text_equal(wanted->name, "pods"))
            return wanted->name;
        size_t at = 0;
        while (at < search->groups.count && search->groups.items[at] < group)
            at++;
        if (group && (at == search->groups.count || search->groups.items[at] != group))
            VEC_INSERT(&search->groups, at, group);
    }
    return NULL;
}

bool assignments_follow_gang(const struct pod_info *pod)
{
    return pod->app->gang && (pod->app->queue->spec.groups.count ||
                              pod->requirements->topology.mode == TOPOLOGY_REQUIRED);
}

/* A member or seat that has come to stay: if `alike`, one of the same role and size, and else one
 * that shares its domain. */
static const struct pod_info *settled_member(const struct pod_info *pod, bool alike)
{
    LIST_EACH (other, &pod->app->placed, struct pod_info, in_app) {
        bool stays = other->is_reservation ? other->unit->purpose == RESERVED_SEATS
                                           : !other->disruption.leaves_by_ms;
        const struct topology_request *theirs = &other->requirements->topology;
        bool suits =
            alike ? other->pod_set == pod->pod_set &&
                        resources_equal(&other->requirements->request, &pod->requirements->request)
                  : !theirs->mode || topology_request_equal(theirs, &pod->requirements->topology);
        if (stays && other->node->present && suits)
            return other;
    }
    return NULL;
}

/* Members that are alike are never split across flavors. */
static void keep_only_like(assignments_t *assignments, const struct requirements *worn)
{
    VEC_EACH (each, assignments) {
        struct requirements *assignment = *each;
        if (labels_equal(&assignment->flavors, &worn->flavors)) {
            shared_hold(&assignment->shared);
            assignments_clear(assignments);
            VEC_PUSH(assignments, assignment);
            return;
        }
    }
}

void assignments_find(struct flavors *flavors, const struct pod_info *pod,
                      assignments_t *assignments, struct buffer *why_none)
{
    const struct queue *queue = pod->app->queue;
    bool follows = assignments_follow_gang(pod);
    const struct pod_info *anchor = follows ? settled_member(pod, false) : NULL;
    SCOPED_BUFFER struct buffer objections = {0};
    struct search search = {flavors,
                            queue,
                            requirements_base(pod->requirements),
                            anchor ? anchor->node : NULL,
                            pod->waits_for_preferred && !(pod->unit && pod->unit->is_confined),
                            .found = assignments,
                            .why_none = why_none ? &objections : NULL};
    atom_t uncovered = gather_groups(&search);
    if (!uncovered)
        combine(&search);
    const struct pod_info *sibling =
        follows && assignments->count > 1 ? settled_member(pod, true) : NULL;
    /* It evicted although another flavor had room, so to go there now would waste its victims. */
    if (pod->counterpart && pod->unit && pod->unit->purpose == RESERVED_VACATED &&
        (pod->unit->is_confined || fungibility_may_evict_early(&queue->spec.traits.fungibility)))
        sibling = pod->counterpart;
    if (sibling)
        keep_only_like(assignments, sibling->requirements);
    VEC_CLEAR(&search.groups);
    VEC_CLEAR(&search.chosen);
    if (uncovered && why_none)
        buffer_printf(why_none,
                      "queue %s has no quota for %s; drop that request, or have the queue cover it",
                      queue->spec.path, uncovered);
    else if (!assignments->count && why_none)
        buffer_printf(why_none, "no flavor of queue %s suits the pod: %s", queue->spec.path,
                      buffer_text(&objections));
}

void assignments_clear(assignments_t *assignments)
{
    VEC_EACH (assignment, assignments)
        requirements_drop(*assignment);
    VEC_CLEAR(assignments);
}

static bool flavors_tolerate(const struct flavors *flavors, const struct requirements *assignment,
                             const struct taint *taint)
{
    VEC_EACH (entry, &assignment->flavors) {
        const struct flavor *flavor = map_get(&flavors->by_name, entry->value);
        if (flavor && taint_tolerated(taint, &flavor->tolerations))
            return true;
    }
    return false;
}

static bool loses_toleration(const struct flavors *flavors, const struct requirements *to,
                             const struct requirements *from, const taints_t *taints)
{
    VEC_EACH (taint, taints) {
        if (flavors_tolerate(flavors, from, taint) && !flavors_tolerate(flavors, to, taint))
            return true;
    }
    return false;
}

bool assignment_leans_on(const struct flavors *flavors, const struct requirements *to,
                         const struct requirements *from, const struct node *node)
{
    VEC_EACH (entry, &to->flavors) {
        const struct flavor *flavor = map_get(&flavors->by_name, entry->value);
        if (flavor && loses_toleration(flavors, to, from, &flavor->taints))
            return true;
    }
    return loses_toleration(flavors, to, from, &node->spec.taints);
}
