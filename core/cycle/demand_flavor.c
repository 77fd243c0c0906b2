/* The flavor in which an unschedulable ask is shown to autoscalers. */
#include "core/cycle/demand.h"
#include "core/nodes/fit.h"

size_t demand_turn(struct core *core, const struct pod_info *pod, size_t count, int64_t now_ms)
{
    if (count <= 1 || pod->disruption.daemon)
        return 0;
    /* Less than a minute would not let any node boot. */
    int64_t turn_ms = MAX(core->demand_patience_ms, 60000),
            waited_ms = pod->unschedulable ? MAX(now_ms - pod->unschedulable_since_ms, 0) : 0;
    core->demand_turn_ms = MIN(core->demand_turn_ms, now_ms + turn_ms - waited_ms % turn_ms);
    return (size_t)(waited_ms / turn_ms) % count;
}

int64_t core_demand_turn_ms(const struct core *core)
{
    return core->demand_turn_ms;
}

/* A reference, or NULL if the pod itself says enough. */
static struct requirements *requirements_to_show(struct core *core, const struct shape *shape,
                                                 const struct pod_info *pod)
{
    struct requirements *assignment = shape->requirements;
    /* No new node is of use to a DaemonSet's pod. */
    if (!assignment->flavors.count || assignment->nodes == assignment->base->nodes ||
        pod->disruption.daemon)
        return NULL;
    SCOPED(selector_clear) struct selector selector = {0};
    fit_require_domains(core, shape, pod, &selector);
    /* No node would help, which autoscalers can tell from the pod. */
    if (selector.matches_nothing)
        return NULL;
    if (!selector.requirements.count) {
        shared_hold(&assignment->shared);
        return assignment;
    }
    selector_extend(&selector, &assignment->nodes->selector);
    return requirements_assign(&core->flavors.assignments, assignment->base, &assignment->flavors,
                               &selector, &assignment->nodes->tolerations,
                               pod->waits_for_preferred);
}

void demand_forget(struct scheduling_unit *unit)
{
    VEC_EACH (demand, &unit->demands) {
        atom_drop(demand->pod_set);
        requirements_drop(demand->shown);
    }
    VEC_CLEAR(&unit->demands);
    VEC_EACH (requirements, &unit->assignments)
        requirements_drop(*requirements);
    VEC_CLEAR(&unit->assignments);
}

static void show_outfit(struct plan *plan, size_t outfit)
{
    struct core *core = plan->core;
    plan_dress(plan, outfit);
    resources_copy(&plan->unit->request, &plan->request);
    for (size_t i = 0; plan->size > 1 && i < plan->sets.count; i++) {
        VEC_EACH (requirements, &plan->sets.items[i].assignments) {
            shared_hold(&(*requirements)->shared);
            VEC_PUSH(&plan->unit->assignments, *requirements);
        }
    }
    VEC_EACH (place, &plan->places) {
        struct requirements *shown = place_begins_set(plan, place)
                                         ? requirements_to_show(core, place->shape, place->pod)
                                         : NULL;
        if (shown)
            VEC_PUSH(&plan->unit->demands, {atom_hold(place->pod->pod_set), shown->base, shown});
    }
}

void demand_note_failure(struct plan *plan, struct equivalence_class *eclass)
{
    eclass->would_evict = eclass->obstacle == OBSTACLE_QUOTA && plan->failure.evicting.count;
    const outfits_t *open = eclass->would_evict ? &plan->failure.evicting : &plan->failure.admitted;
    if (!eclass->would_evict && (!plan->unit || eclass->obstacle != OBSTACLE_NODES || !open->count))
        return;
    size_t outfit =
        open->items[demand_turn(plan->core, plan->leader, open->count, plan->core->now_ms)];
    eclass->evicting_choice = (uint32_t)outfit;
    if (plan->unit)
        show_outfit(plan, outfit);
}

static struct requirements *shown_for(const struct scheduling_unit *unit, atom_t pod_set,
                                      const struct requirements *base)
{
    VEC_EACH (demand, &unit->demands) {
        if (demand->pod_set == pod_set && demand->base == base)
            return demand->shown;
    }
    return NULL;
}

void demand_show(struct pod_info *pod, struct requirements *requirements)
{
    if (requirements)
        shared_hold(&requirements->shared);
    requirements_drop(pod->demand);
    pod->demand = requirements;
}

void demand_choose(struct core *core, struct pod_info *pod)
{
    if (pod->unit) {
        demand_show(pod, shown_for(pod->unit, pod->pod_set, pod->requirements));
        return;
    }
    const struct equivalence_class *eclass = pod->eclass;
    size_t chosen = pod->demand_choice < eclass->choices.count ? pod->demand_choice : 0;
    struct requirements *shown =
        requirements_to_show(core, eclass->choices.items[chosen].shape, pod);
    demand_show(pod, shown);
    requirements_drop(shown);
}

struct requirements *core_pod_demand(const struct pod_info *pod)
{
    return pod ? pod->demand : NULL;
}

struct requirements *core_app_demand(const struct app *app, atom_t pod_set)
{
    for (size_t i = 0; app->gang && i < app->gang->pod_sets.count; i++) {
        const struct pod_set *each = &app->gang->pod_sets.items[i];
        if (each->name == pod_set && each->pod_template)
            return shown_for(app->gang, pod_set, each->pod_template->requirements);
    }
    return NULL;
}
