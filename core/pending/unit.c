#include "core/pending/unit.h"

#include "core/cycle/demand.h"
#include "core/pending/plan_backoff.h"
#include "core/pending/service.h"
#include "core/pending/state.h"

struct scheduling_unit *unit_for_pod(struct core *core, struct pod_info *pod)
{
    if (pod->unit)
        return pod->unit;
    struct scheduling_unit *unit = xmalloc(sizeof *unit);
    *unit = (struct scheduling_unit){.app = pod->app, .leader = pod};
    VEC_PUSH(&unit->members, pod);
    list_append(&core->units, &unit->link);
    pod->unit = unit;
    pod_info_refile(core, pod);
    return unit;
}

static struct scheduling_unit *unit_for_absent(struct core *core,
                                               const struct scheduling_unit *draft,
                                               struct pod_info *like, struct node *node)
{
    struct scheduling_unit *unit = xmalloc(sizeof *unit);
    *unit = *draft;
    unit->app = like->app;
    list_append(&core->units, &unit->link);
    unit_reservation(core, unit, like, node, true);
    return unit;
}

struct scheduling_unit *unit_for_move(struct core *core, struct pod_info *like, struct node *node)
{
    struct scheduling_unit draft = {
        .purpose = RESERVED_VACATED, .deadline_ms = INT64_MAX, .is_confined = true};
    return unit_for_absent(core, &draft, like, node);
}

struct scheduling_unit *unit_for_vacancy(struct core *core, struct vacancy *vacancy,
                                         struct pod_info *like, struct node *node)
{
    struct scheduling_unit draft = {.purpose = RESERVED_VACANCY, .vacancy = vacancy};
    return unit_for_absent(core, &draft, like, node);
}

void unit_adopt(struct core *core, struct scheduling_unit *unit, struct pod_info *pod,
                int64_t deadline_ms)
{
    unit->leader = pod;
    unit->deadline_ms = deadline_ms;
    VEC_PUSH(&unit->members, pod);
    pod->unit = unit;
    pod->counterpart = unit->reservations.items[0];
    pod->counterpart->counterpart = pod;
    pod_info_refile(core, pod);
}

void unit_reservation(struct core *core, struct scheduling_unit *unit, struct pod_info *like,
                      struct node *node, bool is_seat)
{
    struct pod_info *reservation = pod_info_new_like(core, like);
    reservation->unit = unit;
    reservation->is_unpaid = unit->is_confined;
    if (!is_seat) {
        reservation->counterpart = like;
        like->counterpart = reservation;
    }
    VEC_PUSH(&unit->reservations, reservation);
    pod_info_occupy(core, reservation, node);
}

void unit_drop_reservation(struct core *core, struct pod_info *reservation)
{
    struct scheduling_unit *unit = reservation->unit;
    /* From the end, where it is when all are dropped. */
    struct pod_info **slot = unit->reservations.items + unit->reservations.count - 1;
    while (*slot != reservation)
        slot--;
    VEC_ERASE(&unit->reservations, slot);
    if (!unit->reservations.count)
        unit->purpose = RESERVED_NOTHING;
    if (reservation->counterpart)
        reservation->counterpart->counterpart = NULL;
    pod_info_vacate(core, reservation);
    pod_info_delete(core, reservation);
}

void unit_drop_reservations(struct core *core, struct scheduling_unit *unit)
{
    moves_note_release(core, unit);
    while (unit->reservations.count)
        unit_drop_reservation(core, unit->reservations.items[unit->reservations.count - 1]);
}

void unit_free(struct core *core, struct scheduling_unit *unit)
{
    unit_drop_reservations(core, unit);
    if (unit->vacancy)
        unit->vacancy->unit = NULL;
    VEC_EACH (pod_set, &unit->pod_sets) {
        atom_drop(pod_set->name);
        VEC_CLEAR(&pod_set->losses);
        if (pod_set->pod_template)
            pod_info_delete(core, pod_set->pod_template);
    }
    list_remove(&unit->link);
    list_remove(&unit->stale);
    list_remove(&unit->urgent);
    VEC_CLEAR(&unit->pod_sets);
    VEC_CLEAR(&unit->members);
    VEC_CLEAR(&unit->reservations);
    resources_clear(&unit->request);
    atom_drop(unit->diagnosis.text);
    demand_forget(unit);
    backoff_drop(unit->backoff);
    free(unit);
}

void unit_disband(struct core *core, struct scheduling_unit *unit)
{
    struct app *app = unit->app;
    unit->overtaken_ms = 0;
    if (unit_is_gang(unit)) {
        unit_drop_reservations(core, unit);
    } else {
        struct pod_info *pod = unit->leader;
        if (pod) {
            pod->unit = NULL;
            pod->overtaken_ms = 0;
            pod_info_refile(core, pod);
        }
        unit_free(core, unit);
    }
    /* Its holds alone had made it count as running. */
    if (!app->has_run && !app->placed.count)
        app_stop(core, app);
}

int64_t *unit_overtaken_ms(struct pod_info *pod)
{
    return unit_is_gang(pod->unit) ? &pod->unit->overtaken_ms : &pod->overtaken_ms;
}

void unit_forget(struct core *core, struct pod_info *pod)
{
    struct scheduling_unit *unit = pod->unit;
    if (!unit)
        return;
    pod->unit = NULL;
    if (!unit_is_gang(unit)) {
        unit_free(core, unit);
        return;
    }
    if (pod->counterpart)
        unit_drop_reservation(core, pod->counterpart);
    /* The review that follows every such change gathers them again. */
    unit->leader = NULL;
    unit->members.count = 0;
}

int32_t unit_priority(const struct scheduling_unit *unit)
{
    const struct pod_info *pod =
        unit->leader ? unit->leader : LIST_FIRST(&unit->app->placed, struct pod_info, in_app);
    return pod ? pod->priority : 0;
}

const struct pod_info *unit_blocked_member(const struct scheduling_unit *unit)
{
    VEC_EACH (member, &unit->members) {
        if ((*member)->disruption.cannot_bind)
            return *member;
    }
    return NULL;
}
