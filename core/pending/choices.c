#include "base/text.h"
#include "core/pending/anchors.h"

/* Resource groups multiply their flavors, and each choice may cost a search of the nodes. */
enum { CHOICES_MAX = 256, COMBINATIONS_MAX = 4096, FAILURES_MAX = 4 };

/* Only the keys that the flavor has are looked at. */
static bool contradicts(const struct selector *selector, const labels_t *labels)
{
    return VEC_ANY(requirement, &selector->requirements,
                   labels_get(labels, requirement->key) &&
                       !selector_matches(&(struct selector){{requirement, 1}}, labels));
}

static bool rules_out(const struct node_rules *rules, const labels_t *labels)
{
    return contradicts(&rules->selector, labels) ||
           (rules->required.count && VEC_ALL(term, &rules->required, contradicts(term, labels)));
}

struct search {
    struct flavors *flavors;
    const struct queue *queue;
    struct requirements *base;
    const struct anchors *anchors;
    bool only_preferred;
    choices_t *found;
    const struct workload *job; /* The pod's gang, if that is a job. */
    const struct pod_set *set;
    const resources_t *amounts;                /* What the queue charges for `base`. */
    VEC(const struct resource_group *) groups; /* Those that the pod asks something of. */
    VEC(const struct flavor *) chosen;         /* One for each of those so far. */
    size_t combinations;
    failure_counts_t failures;
};

/* Whether the group has a flavor with a topology or, with `false`, one without. */
static bool has_flavor(const struct search *search, const struct resource_group *group,
                       bool with_topology)
{
    VEC_EACH (name, &group->flavors) {
        const struct flavor *flavor = map_get(&search->flavors->by_name, *name);
        if (flavor && (flavor->levels.count > 0) == with_topology)
            return true;
    }
    return false;
}

static enum cause filter_levels(const atoms_t *levels, const struct topology_request *request)
{
    if ((request->level && !atoms_have(levels, request->level)) ||
        VEC_ANY(layer, &request->slices, !atoms_have(levels, layer->level)))
        return CAUSE_FLAVOR_LEVEL;
    return topology_serves(levels, request) ? CAUSE_NONE : CAUSE_FLAVOR_LEVEL_ORDER;
}

static enum cause filter_topology(const struct search *search, const struct flavor *flavor)
{
    const struct topology_request *request = search->anchors->request;
    if (!request->mode || request->exclusive_label) {
        bool has_plain =
            VEC_ANY(group, &search->queue->spec.groups, has_flavor(search, group, false));
        return flavor->levels.count && has_plain ? CAUSE_FLAVOR_ONLY_TOPOLOGY : CAUSE_NONE;
    }
    if (flavor->levels.count)
        return filter_levels(&flavor->levels, request);
    /* One group's topology serves a pod whose other groups have none. */
    bool is_served = !has_flavor(search, search->groups.items[search->chosen.count], true) &&
                     VEC_ANY(group, &search->groups, has_flavor(search, *group, true));
    return is_served ? CAUSE_NONE : CAUSE_FLAVOR_NO_TOPOLOGY;
}

/* A pod set that had no pods at admission has no flavor, and may grow into those of the others. */
static bool has_passed_checks(const struct search *search, const struct flavor *flavor)
{
    return search->set && job_is(search->job, ADMISSION_DONE) &&
           VEC_ANY(set, &search->job->pod_sets,
                   VEC_ANY(given, &set_progress(set)->flavors, given->value == flavor->name));
}

/* A job keeps to the flavors that it was given, since its checks and its Workload are for those. */
static enum cause filter_admission(const struct search *search, const struct flavor *flavor)
{
    const struct queue_spec *queue = &search->queue->spec;
    const struct resource_group *group = search->groups.items[search->chosen.count];
    const struct label *given = search->set
                                    ? VEC_FIND(entry, &set_progress(search->set)->flavors,
                                               atoms_have(&group->resources, entry->key) &&
                                                   atoms_have(&group->flavors, entry->value))
                                    : NULL;
    if (given)
        return given->value == flavor->name ? CAUSE_NONE : CAUSE_FLAVOR_NOT_GIVEN;
    if (atoms_have(&queue->closed_flavors, flavor->name))
        return CAUSE_FLAVOR_CLOSED;
    bool may_wait = job_is(search->job, ADMISSION_PENDING) || job_has_only_quota(search->job);
    if (may_wait || !atoms_have(&queue->checked_flavors, flavor->name))
        return CAUSE_NONE;
    return has_passed_checks(search, flavor) ? CAUSE_NONE : CAUSE_FLAVOR_CHECKED;
}

static enum cause filter_flavor(const struct search *search, const struct flavor *flavor)
{
    if (!flavor)
        return CAUSE_FLAVOR_MISSING;
    VEC_EACH (taint, &flavor->taints) {
        if (taint->effect != EFFECT_PREFER_NO_SCHEDULE &&
            !taint_tolerated(taint, &search->base->nodes->tolerations) &&
            !taint_tolerated(taint, &flavor->tolerations))
            return CAUSE_FLAVOR_TAINT;
    }
    if (rules_out(search->base->nodes, &flavor->node_labels))
        return CAUSE_FLAVOR_LABELS;
    VEC_EACH (other, &search->chosen) {
        VEC_EACH (label, &(*other)->node_labels) {
            atom_t value = labels_get(&flavor->node_labels, label->key);
            if (value && value != label->value)
                return CAUSE_FLAVOR_DISJOINT;
        }
    }
    enum cause cause = filter_topology(search, flavor);
    return cause ? cause : filter_admission(search, flavor);
}

static void add_choice(const struct search *search)
{
    SCOPED_VEC labels_t chosen = {0}; /* It borrows its atoms. */
    VEC_EACH (wanted, search->amounts) {
        for (size_t i = 0; i < search->groups.count; i++) {
            if (atoms_have(&search->groups.items[i]->resources, wanted->name))
                VEC_PUSH(&chosen, {wanted->name, search->chosen.items[i]->name});
        }
    }
    VEC_PUSH(search->found, {assignment_new(search->flavors, search->base, search->amounts, &chosen,
                                            search->anchors, search->only_preferred)});
}

static void combine(struct search *search)
{
    if (search->chosen.count == search->groups.count) {
        add_choice(search);
        return;
    }
    VEC_EACH (name, &search->groups.items[search->chosen.count]->flavors) {
        if (search->found->count == CHOICES_MAX || ++search->combinations > COMBINATIONS_MAX)
            return;
        const struct flavor *flavor = map_get(&search->flavors->by_name, *name);
        enum cause cause = filter_flavor(search, flavor);
        if (!cause) {
            VEC_PUSH(&search->chosen, flavor);
            combine(search);
            search->chosen.count--;
        } else if (search->failures.count < FAILURES_MAX) {
            failure_counts_append(&search->failures, (struct failure_count){{cause, *name}});
        }
    }
}

bool resource_may_exceed_template(const char *name)
{
    SCOPED_TEXT char *kind = resource_kind(name);
    return text_equal(kind, "cpu") || text_equal(kind, "memory") ||
           text_equal(kind, "ephemeral-storage");
}

static bool needs_cover(const struct search *search, atom_t resource)
{
    const struct core_policy *policy = search->flavors->policy;
    const struct queue_spec *queue = &search->queue->spec;
    const struct claims *claims = search->base->claims;
    return queue->covered_only && !text_equal(resource, "pods") &&
           !(claims && !resources_find(&search->base->request, resource) &&
             claims_only_overlap(claims, resource)) &&
           !(queue->traits.cohort &&
             (policy->admits_uncovered || core_policy_excludes(policy, resource)));
}

/* Returns a resource that the queue refuses, or NULL. */
static atom_t gather_groups(struct search *search)
{
    VEC_EACH (wanted, search->amounts) {
        const struct resource_group *group = flavor_group_of(search->queue, wanted->name);
        /* An operator's init container must not stop a job that was admitted without it. */
        if (!group && needs_cover(search, wanted->name) &&
            !(job_is(search->job, ADMISSION_DONE) && search->set &&
              resource_may_exceed_template(wanted->name)))
            return wanted->name;
        size_t at = 0;
        while (at < search->groups.count && search->groups.items[at] < group)
            at++;
        if (group && (at == search->groups.count || search->groups.items[at] != group))
            VEC_INSERT(&search->groups, at, group);
    }
    return NULL;
}

bool choices_follow_gang(const struct footprint *pod)
{
    const struct topology_request *request = &pod->requirements->topology;
    return pod->app->gang && (pod->app->queue->spec.groups.count ||
                              request->mode == TOPOLOGY_REQUIRED || request->slices.count);
}

/* A placed member of the same pod set and size, or NULL. */
static const struct footprint *placed_alike(const struct footprint *pod)
{
    EACH_PLACED (other, pod->app) {
        if (other->pod_set == pod->pod_set && resources_equal(request_of(other), request_of(pod)) &&
            member_is_anchor(other))
            return other;
    }
    return NULL;
}

/* What the pod must have the same flavors as, or NULL. */
static const struct footprint *flavors_to_follow(const struct footprint *pod)
{
    const struct pod_info *waiting = as_pod(pod);
    /* It evicted although another flavor had room, so to go there now would waste its victims. */
    if (waiting && core_pod_nomination(waiting) &&
        (waiting->unit->is_confined ||
         fungibility_may_evict_early(&pod->app->queue->spec.traits.fungibility)))
        return &pod_info_rare(waiting)->reservation->footprint;
    /* Members of a gang that are alike are never split across flavors. */
    return choices_follow_gang(pod) ? placed_alike(pod) : NULL;
}

/* Adds the choices of `search->base`. Returns a resource that the queue refuses, or NULL. */
static atom_t add_choices(struct search *search)
{
    SCOPED(resources_clear) resources_t scratch = {0};
    search->amounts = flavors_amounts(search->flavors, search->queue, search->base, &scratch);
    search->groups.count = 0;
    atom_t uncovered = gather_groups(search);
    if (!uncovered)
        combine(search);
    search->amounts = NULL;
    return uncovered;
}

static bool is_limited(const struct app *app, const resources_t *charge)
{
    return app->queue->spec.groups.count || app->queue->spec.covered_only ||
           VEC_ANY(account, &app->chain->accounts,
                   VEC_ANY(entry, charge,
                           resources_find(&(*account)->quota->max, entry->name) ||
                               resources_find(&(*account)->quota->guaranteed, entry->name)));
}

/* Each option of the pod's claims is a choice, as a flavor is. The full charge comes last, since a
 * gang's members may have to take different alternatives. */
static atom_t add_choices_of_options(struct search *search, const struct app *app)
{
    struct requirements *own = search->base;
    const struct claims *claims = own->claims;
    bool needs_full = claims->lacks_options || app->gang;
    atom_t uncovered = NULL;
    VEC_EACH (option, &claims->options) {
        SCOPED(resources_clear) resources_t charge = {0};
        resources_copy(&charge, requirements_charge(own));
        resources_add(&charge, &claims->charge, -1);
        resources_add(&charge, &(*option)->charge, 1);
        needs_full &= !resources_equal(&charge, requirements_charge(own));
        search->base = requirements_with_claims(&search->flavors->assignments, own, *option,
                                                &own->request, &charge);
        atom_t refused = add_choices(search);
        uncovered = uncovered ? uncovered : refused;
        requirements_drop(search->base);
    }
    search->base = own;
    if (needs_full)
        add_choices(search);
    return uncovered;
}

static void keep_flavors(choices_t *choices, const labels_t *flavors)
{
    size_t kept = 0;
    VEC_EACH (choice, choices) {
        if (labels_equal(&choice->assignment->flavors, flavors))
            requirements_set(&choices->items[kept++].assignment, choice->assignment);
    }
    if (kept)
        choices_truncate(choices, kept);
}

void choices_find(struct flavors *flavors, const struct footprint *pod, choices_t *choices,
                  struct why_not *why_not)
{
    struct anchors anchors = as_pod(pod) && !as_gang(as_pod(pod)->unit)
                                 ? anchors_alone(flavors, pod, NULL)
                                 : anchors_in_plan(pod);
    choices_find_within(flavors, pod, &anchors, choices, why_not);
}

void choices_find_within(struct flavors *flavors, const struct footprint *pod,
                         const struct anchors *anchors, choices_t *choices, struct why_not *why_not)
{
    bool is_confined = as_pod(pod) && as_pod(pod)->unit && as_pod(pod)->unit->is_confined;
    struct search search = {flavors,
                            pod->app->queue,
                            requirements_base(pod->requirements),
                            .anchors = anchors,
                            .only_preferred = pod->waits_for_preferred && !is_confined,
                            .found = choices,
                            .job = pod->app->gang,
                            .set = pod_set_of(pod)};
    const struct claims *claims = search.base->claims;
    atom_t uncovered = claims && claims->options.count && is_limited(pod->app, &claims->charge)
                           ? add_choices_of_options(&search, pod->app)
                           : add_choices(&search);
    const struct footprint *followed = choices->count > 1 ? flavors_to_follow(pod) : NULL;
    if (followed)
        keep_flavors(choices, &followed->requirements->flavors);
    if (!choices->count && why_not) {
        why_not_set(why_not, uncovered ? WHY_NOT_COVERED : WHY_NO_FLAVOR, uncovered);
        why_not->failures = search.failures;
    } else {
        failure_counts_clear(&search.failures);
    }
    VEC_CLEAR(&search.groups);
    VEC_CLEAR(&search.chosen);
}

void choices_truncate(choices_t *choices, size_t count)
{
    for (size_t i = count; i < choices->count; i++) {
        shape_drop(&choices->items[i].shape);
        requirements_drop(choices->items[i].assignment);
    }
    choices->count = (uint32_t)MIN(count, choices->count);
}

void choices_clear(choices_t *choices)
{
    choices_truncate(choices, 0);
    VEC_CLEAR(choices);
}
