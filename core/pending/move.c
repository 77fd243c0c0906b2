#include "core/pending/state.h"

static void link_pod(struct move *move, struct pod_info **slot, struct pod_info *pod)
{
    if (*slot)
        (*slot)->rare->move = NULL;
    *slot = pod;
    if (pod)
        pod_info_ensure_rare(pod)->move = move;
}

void move_set_pod(struct move *move, struct pod_info *pod)
{
    link_pod(move, &move->pod, pod);
}

void move_set_replacement(struct core *core, struct move *move, struct pod_info *pod)
{
    link_pod(move, &move->replacement, pod);
    if (!pod)
        return;
    pod->was_moved = move->had_replacement = true;
    moves_remember(core, pod);
    if (move->unit && pod->footprint.node)
        unit_release(core, move->unit);
    else if (move->unit)
        unit_adopt(core, move->unit, pod);
}

void move_set_waiter(struct move *move, struct scheduling_unit *waiter)
{
    if (move->waiter)
        move->waiter->progress->queued_moves--;
    move->waiter = waiter;
    if (waiter)
        unit_progress_ensure(waiter)->queued_moves++;
}

/* The pod had the quota until now, or shares it from now on. */
static void pay_reservation(struct core *core, const struct move *move)
{
    struct reservation *reservation = move->unit ? unit_reservations(move->unit)->items[0] : NULL;
    if (!reservation || !reservation->is_unpaid || move->state == MOVE_QUEUED)
        return;
    reservation->is_unpaid = false;
    account_charge(move->app, charge_of(&reservation->footprint), 1);
    pending_reorder(core, move->app);
    outdated_note_usage(core, move->app->queue);
}

void move_set_state(struct core *core, struct move *move, enum move_state state)
{
    counts_add(&core->moves.groups[move->state], move->group, -1);
    move->state = state;
    counts_add(&core->moves.groups[state], move->group, 1);
    core->moves.version++;
    pay_reservation(core, move);
}

struct move *move_new(struct core *core, const struct move *draft)
{
    struct move *move = xmalloc(sizeof *move);
    *move = *draft;
    atom_hold(move->controller);
    atom_hold(move->group);
    atom_hold(move->source);
    atom_hold(move->destination);
    counts_add(&core->moves.groups[move->state], move->group, 1);
    list_append(&core->moves.active, &move->link);
    core->moves.version++;
    return move;
}

void move_reserve(struct core *core, struct move *move, const struct footprint *like,
                  struct requirements *assignment, struct node *node)
{
    struct scheduling_unit draft = {.purpose = RESERVED_AFTER_EVICTION, .is_confined = true};
    move->unit = unit_for_absent(core, &draft, like, assignment, node);
    move->unit->progress->deadline_ms = NEVER;
    pay_reservation(core, move);
    move_set_replacement(core, move, move->replacement);
}

void move_release(struct core *core, struct move *move)
{
    struct scheduling_unit *unit = move->unit;
    move_set_pod(move, NULL);
    move_set_waiter(move, NULL);
    move->unit = NULL;
    if (unit)
        unit_release(core, unit);
    core->plans_outdated = true;
}

void move_end(struct core *core, struct move *move)
{
    move_release(core, move);
    move_set_replacement(core, move, NULL);
    counts_add(&core->moves.groups[move->state], move->group, -1);
    list_remove(&move->link);
    core->moves.version++;
    atom_drop(move->controller);
    atom_drop(move->group);
    atom_drop(move->source);
    atom_drop(move->destination);
    free(move);
}

bool core_pod_is_surging(const struct pod_info *pod)
{
    const struct move *move = pod ? pod_info_rare(pod)->move : NULL;
    return move && move->pod == pod && move->surges && move->state != MOVE_QUEUED;
}

void moves_remember(struct core *core, const struct pod_info *pod)
{
    if (pod && (pod->was_moved || pod->footprint.won_ms) &&
        !counts_get(&core->moves.remembered, pod))
        counts_add(&core->moves.remembered, pod, 1);
}

void moves_note_arrival(struct core *core, struct pod_info *pod)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state != MOVE_QUEUED && !move->replacement && move->app == pod->footprint.app &&
            move->controller == footprint_controller(&pod->footprint)) {
            move_set_replacement(core, move, pod);
            return;
        }
    }
}

void moves_note_departure(struct core *core, const struct pod_info *pod, struct pod_info *successor)
{
    struct move *move = pod_info_rare(pod)->move;
    if (!move)
        return;
    bool stays_in_app = successor && successor->footprint.app == move->app;
    link_pod(move, move->pod == pod ? &move->pod : &move->replacement,
             stays_in_app ? successor : NULL);
    core->review_is_due = true;
}

void moves_note_release(struct core *core, const struct scheduling_unit *unit)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        core->review_is_due |= move->waiter == unit;
        if (move->unit == unit)
            move->unit = NULL;
        if (move->waiter == unit)
            move_set_waiter(move, NULL);
    }
}

void moves_forget_app(struct core *core, const struct app *app)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->app == app)
            move_end(core, move);
    }
}

void moves_forget_evictions(struct moves *moves, int64_t up_to_ms)
{
    while (moves->recent.count && moves->recent.items[0].at_ms <= up_to_ms) {
        atom_drop(moves->recent.items[0].node);
        atom_drop(moves->recent.items[0].namespace);
        VEC_ERASE(&moves->recent, moves->recent.items);
    }
}

void moves_clear(struct core *core)
{
    struct moves *moves = &core->moves;
    /* Once the apps are gone, only moves that are backing off are left, and they have no app. */
    moves_forget_app(core, NULL);
    for (enum move_state state = 0; state < MOVE_STATES; state++)
        counts_clear(&moves->groups[state]);
    moves_forget_evictions(moves, NEVER);
    VEC_CLEAR(&moves->recent);
    counts_clear(&moves->remembered);
}
