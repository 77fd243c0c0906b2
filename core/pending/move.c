#include "core/pending/state.h"

void move_set_pod(struct move *move, struct pod_info *pod)
{
    if (move->pod)
        move->pod->move = NULL;
    move->pod = pod;
    if (pod)
        pod->move = move;
}

void move_set_waiter(struct move *move, struct scheduling_unit *waiter)
{
    if (move->waiter)
        move->waiter->queued_moves--;
    move->waiter = waiter;
    if (waiter)
        waiter->queued_moves++;
}

void move_set_state(struct moves *moves, struct move *move, enum move_state state)
{
    counts_add(&moves->groups[move->state], move->group, -1);
    move->state = state;
    counts_add(&moves->groups[state], move->group, 1);
}

void move_begin(struct core *core, struct pod_info *pod, enum move_kind kind,
                struct requirements *assignment, struct node *node, struct scheduling_unit *waiter)
{
    struct scheduling_unit draft = {
        .purpose = RESERVED_AFTER_EVICTION, .deadline_ms = NEVER, .is_confined = true};
    struct move *move = xmalloc(sizeof *move);
    *move = (struct move){
        .kind = kind,
        .app = pod->footprint.app,
        .controller = atom_hold(pod->footprint.controller),
        .group = atom_hold(move_group_of(&pod->footprint)),
        .source = atom_hold(pod->footprint.node->name),
        .destination = atom_hold(node->name),
        .unit = unit_for_absent(core, &draft, &pod->footprint, assignment, node),
    };
    counts_add(&core->moves.groups[MOVE_QUEUED], move->group, 1);
    move_set_waiter(move, waiter);
    move_set_pod(move, pod);
    list_append(&core->moves.active, &move->link);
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
    counts_add(&core->moves.groups[move->state], move->group, -1);
    list_remove(&move->link);
    atom_drop(move->controller);
    atom_drop(move->group);
    atom_drop(move->source);
    atom_drop(move->destination);
    free(move);
}

void moves_note_arrival(struct core *core, struct pod_info *pod)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state != MOVE_EVICTED || move->app != pod->footprint.app ||
            move->controller != pod->footprint.controller)
            continue;
        move_set_pod(move, pod);
        move_set_state(&core->moves, move, MOVE_REPLACED);
        pod->was_moved = true;
        if (move->unit) {
            move->unit->deadline_ms = move->deadline_ms;
            unit_adopt(core, move->unit, pod);
        }
        return;
    }
}

void moves_note_release(struct core *core, const struct scheduling_unit *unit)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->unit == unit)
            move->unit = NULL;
        /* A queued move that has no pod ends when the moves next advance. */
        if (move->waiter == unit) {
            move_set_waiter(move, NULL);
            move_set_pod(move, NULL);
        }
    }
}

void moves_forget_app(struct core *core, const struct app *app)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->app == app)
            move_end(core, move);
    }
}

void moves_forget_failures(struct moves *moves)
{
    VEC_EACH (failed, &moves->failed)
        requirements_drop(failed->requirements);
    VEC_CLEAR(&moves->failed);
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
    moves_forget_failures(moves);
    moves_forget_evictions(moves, NEVER);
    VEC_CLEAR(&moves->recent);
}
