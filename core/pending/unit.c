#include "core/pending/preemptors.h"
#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/quota/quota_bounds.h"

struct unit_progress *unit_progress_ensure(struct scheduling_unit *unit)
{
    if (!unit->progress) {
        unit->progress = xmalloc(sizeof *unit->progress);
        *unit->progress = (struct unit_progress){unit, .review_ms = NEVER};
    }
    return unit->progress;
}

static struct scheduling_unit *unit_new(struct core *core, const struct scheduling_unit *draft,
                                        struct app *app)
{
    struct scheduling_unit *unit = xmalloc(sizeof *unit);
    *unit = *draft;
    unit->app = app;
    list_append(&core->units, &unit_progress_ensure(unit)->link);
    list_append(&core->unsettled_units, &unit->progress->unsettled);
    return unit;
}

void unit_adopt(struct core *core, struct scheduling_unit *unit, struct pod_info *pod)
{
    unit->leader = pod;
    VEC_PUSH(&unit->progress->members, pod);
    pod->unit = unit;
    if (unit_reservations(unit)->count)
        reservation_assign(unit_reservations(unit)->items[0], pod);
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

/* A pod that moves may have been planned on a device that it has now, if both nodes reach that. */
static void inherit_devices(struct core *core, struct reservation *room, struct pod_info *pod,
                            const struct node *node)
{
    size_t mark = undo_mark(core);
    try_remove(core, &pod->footprint, REMOVE_ONLY);
    footprint_choose_devices(core, &room->footprint, room->footprint.requirements, node);
    undo_to(core, mark);
}

struct reservation *unit_reserve(struct core *core, struct scheduling_unit *unit,
                                 const struct footprint *like, struct requirements *assignment,
                                 struct node *node)
{
    struct reservation *made = footprint_new_like(core, FOOTPRINT_RESERVATION, like, assignment);
    made->unit = unit;
    list_append(&core->units, &unit_progress_ensure(unit)->link);
    list_append(&core->unsettled_units, &unit->progress->unsettled);
    made->is_unpaid = unit->is_confined;
    VEC_PUSH(&unit->progress->reservations, made);
    allocations_set(&made->footprint.allocations, like->allocations);
    footprint_choose_devices(core, &made->footprint, assignment, node);
    if (!made->footprint.allocations && as_pod(like) && like->allocations && like->node &&
        !like->is_removed)
        inherit_devices(core, made, as_pod(like), node);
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
    reservations_t *all = &unit->progress->reservations;
    struct reservation **slot = all->items + all->count - 1;
    while (*slot != reservation)
        slot--;
    VEC_ERASE(all, slot);
    preemptors_remove(unit);
    if (!all->count)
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
    const reservations_t *all = unit_reservations(unit);
    if (all->count)
        moves_note_release(core, unit);
    while (all->count)
        reservation_drop(core, all->items[all->count - 1]);
}

struct unit_failure *unit_failure_ensure(struct scheduling_unit *unit)
{
    struct unit_progress *progress = unit_progress_ensure(unit);
    if (!progress->failure)
        progress->failure = xcalloc(1, sizeof *progress->failure);
    return progress->failure;
}

void unit_forget_demand(struct scheduling_unit *unit)
{
    struct unit_failure *failure = unit_progress(unit)->failure;
    if (!failure)
        return;
    VEC_EACH (demand, &failure->demands) {
        atom_drop(demand->pod_set);
        requirements_drop(demand->shown);
    }
    VEC_CLEAR(&failure->demands);
    choices_clear(&failure->choices);
}

void unit_forget_obstacle(struct scheduling_unit *unit)
{
    struct unit_failure *failure = unit_progress(unit)->failure;
    if (!failure)
        return;
    why_not_clear(&failure->why_not);
    struct shortfall *shortfall = &failure->shortfall;
    quota_bounds_drop(shortfall->bounds);
    VEC_EACH (need, &shortfall->needs) {
        resources_clear(&need->request);
        room_bound_drop(need->room);
    }
    VEC_CLEAR(&shortfall->needs);
    resources_clear(&shortfall->reserved);
    *shortfall = (struct shortfall){0};
}

static void progress_free(struct core *core, struct unit_progress *progress)
{
    struct scheduling_unit *unit = progress->unit;
    if (progress->queued_moves)
        moves_note_release(core, unit);
    unit_drop_reservations(core, unit);
    if (progress->vacancy)
        progress->vacancy->unit = NULL;
    list_remove(&progress->link);
    list_remove(&progress->urgent);
    list_remove(&progress->unsettled);
    VEC_CLEAR(&progress->members);
    VEC_CLEAR(&progress->reservations);
    unit_forget_demand(unit);
    unit_forget_obstacle(unit);
    if (progress->failure) {
        resources_clear(&progress->failure->request);
        free(progress->failure);
    }
    free(progress);
}

void unit_free(struct core *core, struct scheduling_unit *unit)
{
    if (unit->progress)
        progress_free(core, unit->progress);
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
    if (!app->has_run && !app_placed(app)->count)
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
        if (unit->progress)
            unit->progress->members.count = 0;
    } else if (unit) {
        unit_free(core, unit);
    }
}

const struct footprint *unit_unbindable_member(const struct scheduling_unit *unit)
{
    struct pod_info **member =
        unit ? VEC_FIND(each, unit_members(unit), (*each)->footprint.disruption->cannot_bind)
             : NULL;
    return member ? &(*member)->footprint : NULL;
}
