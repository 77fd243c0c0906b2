/* The flavor in which an unschedulable ask is shown to autoscalers. */
#include "core/cycle/demand.h"
#include "core/nodes/fit.h"

size_t demand_turn(struct core *core, const struct ask *ask, size_t count, int64_t now_ms)
{
    if (count <= 1 || ask->conduct.daemon)
        return 0;
    /* Less than a minute would not let any node boot. */
    int64_t turn_ms = MAX(core->demand_patience_ms, 60000),
            waited_ms = ask->unschedulable ? MAX(now_ms - ask->unschedulable_since_ms, 0) : 0;
    core->demand_turn_ms = MIN(core->demand_turn_ms, now_ms + turn_ms - waited_ms % turn_ms);
    return (size_t)(waited_ms / turn_ms) % count;
}

int64_t core_demand_turn_ms(const struct core *core)
{
    return core->demand_turn_ms;
}

/* A reference, or NULL if the pod itself says enough. */
static struct needs *needs_to_show(struct core *core, const struct shape *shape,
                                   const struct ask *ask)
{
    struct needs *variant = shape->needs;
    /* No new node is of use to a DaemonSet's pod. */
    if (!variant->flavors.count || variant->nodes == variant->base->nodes || ask->conduct.daemon)
        return NULL;
    SCOPED(selector_clear) struct selector selector = {0};
    fit_require_domains(core, shape, ask, &selector);
    /* No node would help, which autoscalers can tell from the pod. */
    if (selector.matches_nothing)
        return NULL;
    if (!selector.requirements.count) {
        shared_hold(&variant->shared);
        return variant;
    }
    selector_extend(&selector, &variant->nodes->selector);
    return needs_vary(&core->flavors.variants, variant->base, &variant->flavors, &selector,
                      &variant->nodes->tolerations, ask->insists);
}

void demand_forget(struct party *party)
{
    VEC_EACH (demand, &party->demands) {
        atom_drop(demand->role);
        needs_drop(demand->shown);
    }
    VEC_CLEAR(&party->demands);
    VEC_EACH (needs, &party->variants)
        needs_drop(*needs);
    VEC_CLEAR(&party->variants);
}

static void show_outfit(struct plan *plan, size_t outfit)
{
    struct core *core = plan->core;
    plan_dress(plan, outfit);
    resources_copy(&plan->party->request, &plan->request);
    for (size_t i = 0; plan->size > 1 && i < plan->sets.count; i++) {
        VEC_EACH (needs, &plan->sets.items[i].variants) {
            shared_hold(&(*needs)->shared);
            VEC_PUSH(&plan->party->variants, *needs);
        }
    }
    VEC_EACH (place, &plan->places) {
        struct needs *shown =
            place_begins_set(plan, place) ? needs_to_show(core, place->shape, place->ask) : NULL;
        if (shown)
            VEC_PUSH(&plan->party->demands, {atom_hold(place->ask->role), shown->base, shown});
    }
}

void demand_note_failure(struct plan *plan, struct lane *lane)
{
    lane->would_evict = lane->obstacle == OBSTACLE_QUOTA && plan->failure.evicting.count;
    const outfits_t *open = lane->would_evict ? &plan->failure.evicting : &plan->failure.admitted;
    if (!lane->would_evict && (!plan->party || lane->obstacle != OBSTACLE_NODES || !open->count))
        return;
    size_t outfit =
        open->items[demand_turn(plan->core, plan->leader, open->count, plan->core->now_ms)];
    lane->evicting_choice = (uint32_t)outfit;
    if (plan->party)
        show_outfit(plan, outfit);
}

static struct needs *shown_for(const struct party *party, atom_t role, const struct needs *base)
{
    VEC_EACH (demand, &party->demands) {
        if (demand->role == role && demand->base == base)
            return demand->shown;
    }
    return NULL;
}

void demand_show(struct ask *ask, struct needs *needs)
{
    if (needs)
        shared_hold(&needs->shared);
    needs_drop(ask->demand);
    ask->demand = needs;
}

void demand_choose(struct core *core, struct ask *ask)
{
    if (ask->party) {
        demand_show(ask, shown_for(ask->party, ask->role, ask->needs));
        return;
    }
    const struct lane *lane = ask->lane;
    size_t chosen = ask->demand_choice < lane->choices.count ? ask->demand_choice : 0;
    struct needs *shown = needs_to_show(core, lane->choices.items[chosen].shape, ask);
    demand_show(ask, shown);
    needs_drop(shown);
}

struct needs *core_ask_demand(const struct ask *ask)
{
    return ask ? ask->demand : NULL;
}

struct needs *core_app_demand(const struct app *app, atom_t role)
{
    for (size_t i = 0; app->gang && i < app->gang->roles.count; i++) {
        const struct role *each = &app->gang->roles.items[i];
        if (each->name == role && each->model)
            return shown_for(app->gang, role, each->model->needs);
    }
    return NULL;
}
