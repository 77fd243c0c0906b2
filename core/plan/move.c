#include "core/plan/move.h"

#include "core/pending/state.h"
#include "core/plan/plan.h"

#define WINDOW_MS INT64_C(60000)

static void set_subject(struct move *move, struct pod_info *pod)
{
    if (move->subject)
        move->subject->move = NULL;
    move->subject = pod;
    if (pod)
        pod->move = move;
}

static void set_waiter(struct move *move, struct scheduling_unit *waiter)
{
    if (move->waiter)
        move->waiter->queued_moves--;
    move->waiter = waiter;
    if (waiter)
        waiter->queued_moves++;
}

static void set_state(struct moves *moves, struct move *move, enum move_state state)
{
    counts_add(&moves->revision_groups[move->state], move->revision_group, -1);
    move->state = state;
    counts_add(&moves->revision_groups[state], move->revision_group, 1);
}

static void release(struct core *core, struct move *move)
{
    struct scheduling_unit *unit = move->unit;
    set_subject(move, NULL);
    set_waiter(move, NULL);
    move->unit = NULL;
    if (unit)
        unit_disband(core, unit);
    core->plans_outdated = true;
}

static void move_free(struct moves *moves, struct move *move)
{
    counts_add(&moves->revision_groups[move->state], move->revision_group, -1);
    list_remove(&move->link);
    atom_drop(move->controller);
    atom_drop(move->revision_group);
    atom_drop(move->source);
    atom_drop(move->destination);
    free(move);
}

static void end(struct core *core, struct move *move)
{
    release(core, move);
    move_free(&core->moves, move);
}

static void give_up(struct core *core, struct move *move)
{
    release(core, move);
    set_state(&core->moves, move, MOVE_RESTING);
    move->app = NULL;
    move->deadline_ms = core->now_ms + core->moves.policy.rest_ms;
    core_wake_at(core, move->deadline_ms);
}

void moves_commit(const struct plan *plan)
{
    struct core *core = plan->core;
    VEC_EACH (each, &plan->moves) {
        struct move *move = xmalloc(sizeof *move);
        *move = (struct move){
            .kind = each->kind,
            .app = each->pod->app,
            .controller = atom_hold(each->pod->controller),
            .revision_group = atom_hold(move_revision_group_of(each->pod)),
            .source = atom_hold(each->pod->node->name),
            .destination = atom_hold(each->node->name),
            .unit = unit_for_move(core, each->body, each->node),
        };
        counts_add(&core->moves.revision_groups[MOVE_QUEUED], move->revision_group, 1);
        set_waiter(move, plan->unit);
        set_subject(move, each->pod);
        list_append(&core->moves.active, &move->link);
    }
    if (plan->moves.count)
        moves_advance(core);
}

static void forget_departure(struct moves *moves)
{
    atom_drop(moves->recent.items[0].node);
    atom_drop(moves->recent.items[0].namespace);
    VEC_ERASE(&moves->recent, moves->recent.items);
}

int64_t moves_allowance(struct core *core, const struct pod_info *pod)
{
    struct moves *moves = &core->moves;
    while (moves->recent.count && moves->recent.items[0].at_ms + WINDOW_MS <= core->now_ms)
        forget_departure(moves);
    int64_t left = moves->policy.per_minute - (int64_t)moves->recent.count;
    int64_t on_node = moves->policy.per_node, in_namespace = moves->policy.per_namespace;
    for (size_t i = 0; pod && i < moves->recent.count; i++) {
        on_node -= moves->recent.items[i].node == pod->node->name;
        in_namespace -= moves->recent.items[i].namespace == pod->namespace;
    }
    left = pod ? MIN(left, MIN(on_node, in_namespace)) : left;
    if (left <= 0 && moves->recent.count) {
        moves->due_ms = MIN(moves->due_ms, moves->recent.items[0].at_ms + WINDOW_MS);
        core_wake_at(core, moves->recent.items[0].at_ms + WINDOW_MS);
    }
    return left;
}

/* The state of another move of its workload that is past queuing; else MOVE_QUEUED. */
static enum move_state state_of_siblings(const struct core *core, const struct move *move)
{
    for (enum move_state state = MOVE_RESTING; state > MOVE_QUEUED; state--) {
        if (counts_get(&core->moves.revision_groups[state], move->revision_group))
            return state;
    }
    return MOVE_QUEUED;
}

/* Whether its budget allows it, and quota would admit its replacement. */
static bool may_depart(struct core *core, const struct move *move)
{
    struct pod_info *pod = move->subject;
    SCOPED(plan_clear) struct plan plan = {.core = core, .aim = AIM_MOVE};
    plan_set_aside(&plan);
    pod_info_lift(core, pod, 1);
    bool allow = budgets_allow(&core->budgets, pod) &&
                 account_admits(
                     pod->app, requirements_charge(move->unit->reservations.items[0]->requirements),
                     &(struct refusal){0});
    pod_info_lift(core, pod, -1);
    plan_bring_back(&plan);
    return allow;
}

static void depart(struct core *core, struct move *move)
{
    struct pod_info *pod = move->subject;
    struct scheduling_unit *waiter = move->waiter;
    struct pod_info *reservation = move->unit->reservations.items[0];
    reservation->is_unpaid = false;
    account_charge(reservation->app, requirements_charge(reservation->requirements), 1);
    pending_reorder(core, reservation->app);
    VEC_PUSH(&core->moves.recent,
             {core->now_ms, atom_hold(move->source), atom_hold(pod->namespace)});
    pod_info_evict(
        core, pod,
        &(struct action){.beneficiary = waiter && waiter->leader ? waiter->leader->owner : NULL,
                         .rule = EVICT_MOVE,
                         .destination = move->destination,
                         .move = move->kind});
    set_state(&core->moves, move, MOVE_EVICTED);
    set_waiter(move, NULL);
    move->deadline_ms = pod->disruption.leaves_by_ms + core->moves.policy.patience_ms;
    core_wake_at(core, move->deadline_ms);
    if (waiter) {
        waiter->deadline_ms = MAX(waiter->deadline_ms, pod->disruption.leaves_by_ms);
        core_wake_at(core, waiter->deadline_ms);
    }
}

/* True if it evicted. */
static bool advance_queued(struct core *core, struct move *move)
{
    const struct pod_info *pod = move->subject;
    enum move_state siblings = state_of_siblings(core, move);
    if (!pod || !move->unit || pod->disruption.leaves_by_ms || pod->disruption.anchor ||
        !pod->disruption.evictable || pod->disruption.stays_until_ms > core->now_ms ||
        siblings == MOVE_RESTING || !core->moves.policy.rules[move->kind].on) {
        end(core, move);
        return false;
    }
    if (siblings != MOVE_QUEUED || moves_allowance(core, NULL) <= 0 ||
        moves_allowance(core, pod) <= 0)
        return false;
    if (may_depart(core, move)) {
        depart(core, move);
        return true;
    }
    /* A budget's status lags behind the replacement that has just turned ready. */
    if (!move->deadline_ms)
        move->deadline_ms = core->now_ms + core->moves.policy.patience_ms;
    if (core_has_come(core, move->deadline_ms))
        give_up(core, move);
    return false;
}

static void advance_started(struct core *core, struct move *move)
{
    const struct pod_info *pod = move->subject;
    bool was_refused = move->state == MOVE_EVICTED && pod && !pod->disruption.leaves_by_ms;
    bool is_ready = move->state == MOVE_REPLACED && pod && pod->node && !pod->disruption.unready;
    bool is_late = !is_ready && core_has_come(core, move->deadline_ms);
    if (is_ready || (is_late && move->state == MOVE_RESTING))
        end(core, move);
    else if (is_late || was_refused)
        give_up(core, move);
}

bool moves_advance(struct core *core)
{
    bool acted = false;
    core->work += core->moves.active.count * WORK_TO_JUDGE;
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state != MOVE_QUEUED)
            advance_started(core, move);
    }
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): a move that ends has left the list. */
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state == MOVE_QUEUED)
            acted |= advance_queued(core, move);
    }
    return acted;
}

void moves_forget_failures(struct moves *moves)
{
    VEC_EACH (failed, &moves->failed)
        requirements_drop(failed->requirements);
    VEC_CLEAR(&moves->failed);
}

void moves_note_arrival(struct core *core, struct pod_info *pod)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state != MOVE_EVICTED || move->app != pod->app ||
            move->controller != pod->controller)
            continue;
        set_subject(move, pod);
        set_state(&core->moves, move, MOVE_REPLACED);
        pod->was_moved = true;
        if (move->unit)
            unit_adopt(core, move->unit, pod, move->deadline_ms);
        return;
    }
}

void moves_note_successor(struct pod_info *pod, struct pod_info *successor)
{
    if (pod->move)
        set_subject(pod->move, successor);
}

void moves_note_release(struct core *core, const struct scheduling_unit *unit)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->unit == unit)
            move->unit = NULL;
        /* With no subject, it ends when the moves next advance. */
        if (move->waiter == unit) {
            set_waiter(move, NULL);
            set_subject(move, NULL);
        }
    }
}

void moves_forget_app(struct core *core, const struct app *app)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->app == app)
            end(core, move);
    }
}

void moves_clear(struct moves *moves)
{
    LIST_EACH (move, &moves->active, struct move, link)
        move_free(moves, move);
    for (enum move_state state = 0; state < MOVE_STATES; state++)
        counts_clear(&moves->revision_groups[state]);
    moves_forget_failures(moves);
    while (moves->recent.count)
        forget_departure(moves);
    VEC_CLEAR(&moves->recent);
    move_policy_clear(&moves->policy);
}
