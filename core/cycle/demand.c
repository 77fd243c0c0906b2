/* The flavor in which an unschedulable pod is shown to autoscalers, and the nodes to keep. */
#include "core/cycle/demand.h"

size_t demand_turn(const struct core *core, const struct pod_info *pod, size_t count,
                   int64_t *next_ms)
{
    if (count <= 1 || pod->footprint.disruption->daemon)
        return 0;
    /* Less than a minute would not let any node boot. */
    int64_t turn_ms = MAX(core->policy->patience.demand_ms, 60000),
            waited_ms = pod->unschedulable ? MAX(core->now_ms - pod->unschedulable_since_ms, 0) : 0;
    /* Turns go on for ever, so a simulation that has no node pool would never come to rest. */
    if (core->has_autoscaler)
        *next_ms = MIN(*next_ms, core->now_ms + turn_ms - waited_ms % turn_ms);
    return (size_t)(waited_ms / turn_ms) % count;
}

/* Returns a reference, or NULL if the pod itself says enough. A job has no pod that could. */
static struct requirements *requirements_to_show(struct core *core, const struct shape *shape,
                                                 const struct footprint *pod, bool is_job)
{
    struct requirements *assignment = shape->requirements;
    struct requirements *base = requirements_base(assignment);
    bool has_flavor = assignment->flavors.count && assignment->nodes != base->nodes;
    /* No new node is of use to a DaemonSet's pod. */
    if ((!has_flavor && !is_job) || pod->disruption->daemon)
        return NULL;
    SCOPED(selector_clear) struct selector selector = {0};
    filter_require_domains(shape, pod, &selector);
    /* No node would help, which autoscalers can tell from the pod. In a job, the pod that it must
     * join may be of another pod set. */
    if (selector.matches_nothing && !is_job)
        return NULL;
    if (selector.matches_nothing || !selector.requirements.count)
        return has_flavor ? requirements_hold(assignment) : NULL;
    selector_extend(&selector, &assignment->nodes->selector);
    return requirements_assign(&core->flavors.assignments, base, requirements_charge(base),
                               &assignment->flavors, &selector, &assignment->nodes->tolerations,
                               pod->waits_for_preferred);
}

static void show_combination(struct plan *plan, size_t combination)
{
    plan_assign(plan, combination);
    struct unit_failure *failure = unit_failure_ensure(plan->unit);
    resources_copy(&failure->request, &plan->request);
    for (size_t i = 0; (plan->size > 1 || plan->leader->is_job) && i < plan->sets.count; i++) {
        VEC_EACH (choice, &plan->sets.items[i].choices)
            VEC_PUSH(&failure->choices, {requirements_hold(choice->assignment)});
    }
    VEC_EACH (member, &plan->members) {
        struct requirements *shown =
            member_begins_set(plan, member)
                ? requirements_to_show(plan->core, member->shape, member->pod, plan->leader->is_job)
                : NULL;
        if (shown)
            VEC_PUSH(&failure->demands, {atom_hold(member->pod->pod_set), shown});
    }
}

void demand_note_failure(struct plan *plan, struct equivalence_class *eclass)
{
    eclass->would_evict = eclass->reason == WHY_QUOTA && plan->failure.evicting.count;
    const combinations_t *open =
        eclass->would_evict ? &plan->failure.evicting : &plan->failure.admitted;
    if (!eclass->would_evict && (!plan->unit || eclass->reason != WHY_NO_NODE || !open->count))
        return;
    eclass->evicting_choice =
        (uint32_t)open->items[demand_turn(plan->core, plan->leader, open->count, &plan->retry_ms)];
    if (plan->unit)
        show_combination(plan, eclass->evicting_choice);
}

static struct requirements *shown_for(const struct scheduling_unit *unit,
                                      const struct footprint *pod)
{
    const struct set_demand *demand =
        VEC_FIND(each, &unit_failure(unit)->demands,
                 each->pod_set == pod->pod_set && each->shown->base == pod->requirements);
    return demand ? demand->shown : NULL;
}

void demand_choose(struct core *core, struct pod_info *pod)
{
    /* A job is shown by its pod sets, in the combination of flavors whose turn it is. */
    if (pod->is_job) {
        pod->demand_choice = pod->eclass->evicting_choice;
        return;
    }
    const choices_t *choices = pod->unit ? NULL : &pod->eclass->choices;
    size_t chosen = choices && pod->demand_choice < choices->count ? pod->demand_choice : 0;
    struct requirements *shown =
        choices ? requirements_to_show(core, choices->items[chosen].shape, &pod->footprint, false)
                : requirements_hold(shown_for(pod->unit, &pod->footprint));
    requirements_drop(pod->demand);
    pod->demand = shown;
}

struct requirements *core_pod_demand(const struct pod_info *pod)
{
    return pod ? pod->demand : NULL;
}

struct requirements *core_app_demand(const struct app *app, atom_t pod_set)
{
    const struct pod_set *set = pod_set_find(app, pod_set);
    if (!set || !set->pod_template)
        return NULL;
    const struct pod_info *job = app->gang->job;
    return shown_for(job && job->eclass ? eclass_unit(job->eclass) : &app->gang->unit,
                     &set->pod_template->footprint);
}

static bool is_awaited(struct core *core, const struct node *node, const choices_t *wanted)
{
    if (ANY_ON_NODE(footprint, node, !footprint->disruption->daemon))
        return false;
    VEC_EACH (choice, wanted) {
        core->nodes.work += WORK_TO_JUDGE;
        if (node_room_for(node, &choice->assignment->request, NULL) &&
            !node_rules_judge(choice->assignment->nodes, node).cause)
            return true;
    }
    return false;
}

/* A gang reserves no room until all of it fits. An autoscaler that can supply only a part would
 * remove those nodes as idle, and buy them again, for ever. */
void demand_keep_nodes(struct core *core)
{
    SCOPED_VEC choices_t wanted = {0};
    SCOPED(counts_clear) struct counts seen = {0};
    LIST_EACH (eclass, &core->outdated.demanding, struct equivalence_class, demanding) {
        const struct scheduling_unit *unit = eclass_unit(eclass);
        if (!unit || (eclass->reason != WHY_NO_NODE && !eclass->would_evict) ||
            eclass->first_refused)
            continue;
        VEC_EACH (choice, &unit_failure(unit)->choices) {
            if (!counts_get(&seen, choice->assignment))
                VEC_PUSH(&wanted, *choice);
            counts_add(&seen, choice->assignment, 1);
        }
    }
    for (size_t i = 0; (wanted.count || core->has_awaited_nodes) && i < core->nodes.sorted.count;
         i++) {
        struct node *node = core->nodes.sorted.items[i];
        bool was_awaited = node->is_awaited;
        node->is_awaited = wanted.count && is_awaited(core, node, &wanted);
        if (node->is_awaited != was_awaited)
            list_append(&core->nodes.reservations_changed, &node->reservations_changed);
    }
    core->has_awaited_nodes = wanted.count > 0;
}
