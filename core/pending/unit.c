#include "core/pending/preemptors.h"
#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/quota_bounds.h"

static struct scheduling_unit *unit_new(struct core *core, const struct scheduling_unit *draft,
                                        struct app *app)
{
    struct scheduling_unit *unit = xmalloc(sizeof *unit);
    *unit = *draft;
    unit->app = app;
    list_append(&core->units, &unit->link);
    list_append(&core->unsettled_units, &unit->unsettled);
    return unit;
}

void unit_adopt(struct core *core, struct scheduling_unit *unit, struct pod_info *pod)
{
    unit->leader = pod;
    VEC_PUSH(&unit->members, pod);
    pod->unit = unit;
    if (unit->reservations.count)
        reservation_assign(unit->reservations.items[0], pod);
    pod_info_requeue(core, pod);
}

struct scheduling_unit *unit_for_pod(struct core *core, struct pod_info *pod)
{
    if (!pod->unit)
        unit_adopt(core, unit_new(core, &(struct scheduling_unit){0}, pod->footprint.app), pod);
    return pod->unit;
}

struct scheduling_unit *unit_for_absent(struct core *core, const struct scheduling_unit *draft,
                                        const struct footprint *like,
                                        struct requirements *assignment, struct node *node)
{
    return unit_reserve(core, unit_new(core, draft, like->app), like, assignment, node)->unit;
}

struct reservation *unit_reserve(struct core *core, struct scheduling_unit *unit,
                                 const struct footprint *like, struct requirements *assignment,
                                 struct node *node)
{
    struct reservation *made = footprint_new_like(core, FOOTPRINT_RESERVATION, like, assignment);
    made->unit = unit;
    list_append(&core->units, &unit->link);
    list_append(&core->unsettled_units, &unit->unsettled);
    made->is_unpaid = unit->is_confined;
    VEC_PUSH(&unit->reservations, made);
    allocations_set(&made->footprint.allocations, like->allocations);
    footprint_choose_devices(core, &made->footprint, assignment, node);
    footprint_occupy(core, &made->footprint, node);
    return made;
}

void reservation_assign(struct reservation *reservation, struct pod_info *pod)
{
    reservation->reserved_for = pod;
    pod_info_ensure_rare(pod)->reservation = reservation;
}

bool reservation_has_lost_its_node(const struct core *core, const struct reservation *reservation)
{
    const struct footprint *room = &reservation->footprint;
    return room->node->name != core->nodes.nowhere &&
           (!room->node->present || node_rules_judge(room->requirements->nodes, room->node).cause);
}

void reservation_drop(struct core *core, struct reservation *reservation)
{
    struct scheduling_unit *unit = reservation->unit;
    /* The search is from the end, so that dropping all of them is linear. */
    struct reservation **slot = unit->reservations.items + unit->reservations.count - 1;
    while (*slot != reservation)
        slot--;
    VEC_ERASE(&unit->reservations, slot);
    preemptors_remove(unit);
    if (!unit->reservations.count)
        unit->purpose = RESERVED_NOTHING;
    if (reservation->reserved_for) {
        pod_info_ensure_rare(reservation->reserved_for)->reservation = NULL;
        /* A report withdraws its nomination, so it needs one even if its reason stays the same. */
        reservation->reserved_for->reported = 0;
    }
    footprint_vacate(core, &reservation->footprint);
    footprint_free(core, &reservation->footprint);
}

void unit_drop_reservations(struct core *core, struct scheduling_unit *unit)
{
    if (unit->reservations.count)
        moves_note_release(core, unit);
    while (unit->reservations.count)
        reservation_drop(core, unit->reservations.items[unit->reservations.count - 1]);
}

struct unit_failure *unit_failure_ensure(struct scheduling_unit *unit)
{
    if (!unit->failure)
        unit->failure = xcalloc(1, sizeof *unit->failure);
    return unit->failure;
}

void unit_forget_demand(struct scheduling_unit *unit)
{
    if (!unit->failure)
        return;
    VEC_EACH (demand, &unit->failure->demands) {
        atom_drop(demand->pod_set);
        requirements_drop(demand->shown);
    }
    VEC_CLEAR(&unit->failure->demands);
    choices_clear(&unit->failure->choices);
}

void unit_forget_obstacle(struct scheduling_unit *unit)
{
    if (!unit->failure)
        return;
    why_not_clear(&unit->failure->why_not);
    struct shortfall *shortfall = &unit->failure->shortfall;
    quota_bounds_drop(shortfall->bounds);
    VEC_EACH (need, &shortfall->needs) {
        resources_clear(&need->request);
        room_bound_drop(need->room);
    }
    VEC_CLEAR(&shortfall->needs);
    resources_clear(&shortfall->reserved);
    *shortfall = (struct shortfall){0};
}

void unit_free(struct core *core, struct scheduling_unit *unit)
{
    if (unit->queued_moves)
        moves_note_release(core, unit);
    unit_drop_reservations(core, unit);
    if (unit->vacancy)
        unit->vacancy->unit = NULL;
    list_remove(&unit->link);
    list_remove(&unit->urgent);
    list_remove(&unit->unsettled);
    VEC_CLEAR(&unit->members);
    VEC_CLEAR(&unit->reservations);
    unit_forget_demand(unit);
    unit_forget_obstacle(unit);
    if (unit->failure) {
        resources_clear(&unit->failure->request);
        free(unit->failure);
    }
    free(unit);
}

void unit_release(struct core *core, struct scheduling_unit *unit)
{
    struct app *app = unit->app;
    if (unit->is_gang) {
        unit_drop_reservations(core, unit);
    } else {
        if (unit->leader) {
            unit->leader->unit = NULL;
            pod_info_requeue(core, unit->leader);
        }
        unit_free(core, unit);
    }
    /* If only its reservations made the app count as running, it no longer does. */
    if (!app->has_run && !app->placed.count)
        app_stop(core, app);
}

void unit_forget(struct core *core, struct pod_info *pod)
{
    struct scheduling_unit *unit = pod->unit;
    pod->unit = NULL;
    if (as_gang(unit)) {
        if (pod_info_rare(pod)->reservation)
            reservation_drop(core, pod_info_rare(pod)->reservation);
        /* The review that follows every such change gathers the members again. */
        unit->leader = NULL;
        unit->members.count = 0;
    } else if (unit) {
        unit_free(core, unit);
    }
}

const struct footprint *unit_unbindable_member(const struct scheduling_unit *unit)
{
    struct pod_info **member =
        unit ? VEC_FIND(each, &unit->members, (*each)->footprint.disruption.cannot_bind) : NULL;
    return member ? &(*member)->footprint : NULL;
}
