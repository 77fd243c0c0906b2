/* Takes each move that is under way to its next state; see core/pending/move.h. */
#include "core/plan/relocation.h"

#define WINDOW_MS INT64_C(60000)

void moves_commit(const struct plan *plan)
{
    VEC_EACH (move, &plan->moves)
        move_begin(plan->core, move->pod, move->kind, move->assignment, move->node, plan->unit);
    if (plan->moves.count)
        moves_advance(plan->core);
}

int64_t moves_allowance(struct core *core, const struct footprint *pod, int64_t *retry_ms)
{
    struct moves *moves = &core->moves;
    moves_forget_evictions(moves, core->now_ms - WINDOW_MS);
    int64_t left = core->policy->moves.per_minute - (int64_t)moves->recent.count;
    int64_t on_node = core->policy->moves.per_node,
            in_namespace = core->policy->moves.per_namespace;
    for (size_t i = 0; pod && i < moves->recent.count; i++) {
        on_node -= moves->recent.items[i].node == pod->node->name;
        in_namespace -= moves->recent.items[i].namespace == pod->namespace;
    }
    left = pod ? MIN(left, MIN(on_node, in_namespace)) : left;
    if (left <= 0 && moves->recent.count)
        *retry_ms = MIN(*retry_ms, moves->recent.items[0].at_ms + WINDOW_MS);
    return left;
}

/* Its group is left alone for a while, so that a move that cannot work is not repeated. */
static void give_up(struct core *core, struct move *move)
{
    move_release(core, move);
    move_set_state(&core->moves, move, MOVE_BACKOFF);
    move->app = NULL;
    move->deadline_ms = core->now_ms + core->policy->moves.rest_ms;
    core_wake_by(core, TIMER_REVIEW, move->deadline_ms);
}

/* Whether its budget allows the eviction, and quota would admit its replacement. */
static bool may_evict(struct core *core, const struct move *move)
{
    struct footprint *pod = &move->pod->footprint;
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_MOVE);
    size_t mark = undo_mark(core);
    plan_set_aside(&plan);
    try_remove(core, pod, REMOVE_ONLY);
    bool may =
        budgets_allow(&core->budgets, pod) &&
        account_admits(pod->app, charge_of(&move->unit->reservations.items[0]->footprint), NULL);
    undo_to(core, mark);
    return may;
}

static void evict(struct core *core, struct move *move)
{
    const struct footprint *pod = &move->pod->footprint;
    struct scheduling_unit *waiter = move->waiter;
    struct reservation *reservation = move->unit->reservations.items[0];
    reservation->is_unpaid = false;
    account_charge(move->app, charge_of(&reservation->footprint), 1);
    pending_reorder(core, move->app);
    VEC_PUSH(&core->moves.recent,
             {core->now_ms, atom_hold(move->source), atom_hold(pod->namespace)});
    struct action action = {.beneficiary = waiter && waiter->leader ? waiter->leader->owner : NULL,
                            .rule = EVICT_MOVE,
                            .destination = move->destination,
                            .move = move->kind};
    pod_info_evict(core, move->pod, action);
    move_set_state(&core->moves, move, MOVE_EVICTED);
    move_set_waiter(move, NULL);
    move->deadline_ms = pod->disruption.leaves_by_ms + core->policy->moves.patience_ms;
    core_wake_by(core, TIMER_REVIEW, move->deadline_ms);
    if (waiter) {
        waiter->deadline_ms = MAX(waiter->deadline_ms, pod->disruption.leaves_by_ms);
        core_wake_by(core, TIMER_REVIEW, waiter->deadline_ms);
    }
}

static bool is_still_possible(const struct core *core, const struct move *move)
{
    const struct disruption *pod = move->pod ? &move->pod->footprint.disruption : NULL;
    return pod && move->unit && !pod->leaves_by_ms && !pod->unmovable_reason && pod->evictable &&
           pod->stays_until_ms <= core->now_ms && core->policy->moves.rules[move->kind].on &&
           !counts_get(&core->moves.groups[MOVE_BACKOFF], move->group);
}

/* True if it evicted. */
static bool advance_queued(struct core *core, struct move *move)
{
    int64_t retry_ms = NEVER;
    if (!is_still_possible(core, move)) {
        move_end(core, move);
        return false;
    }
    if (counts_get(&core->moves.groups[MOVE_EVICTED], move->group) ||
        counts_get(&core->moves.groups[MOVE_REPLACED], move->group) ||
        moves_allowance(core, &move->pod->footprint, &retry_ms) <= 0) {
        core_wake_by(core, TIMER_REVIEW, retry_ms);
        return false;
    }
    if (may_evict(core, move)) {
        evict(core, move);
        return true;
    }
    /* A budget's status lags behind a replacement that has just turned Ready. */
    if (!move->deadline_ms)
        move->deadline_ms = core->now_ms + core->policy->moves.patience_ms;
    if (core_wait_until(core, move->deadline_ms))
        give_up(core, move);
    return false;
}

static void advance_started(struct core *core, struct move *move)
{
    const struct footprint *pod = move->pod ? &move->pod->footprint : NULL;
    bool was_refused = move->state == MOVE_EVICTED && pod && !pod->disruption.leaves_by_ms;
    bool is_ready = move->state == MOVE_REPLACED && pod && pod->node && !pod->disruption.unready;
    bool is_late = !is_ready && core_wait_until(core, move->deadline_ms);
    if (is_ready || (is_late && move->state == MOVE_BACKOFF))
        move_end(core, move);
    else if (is_late || was_refused)
        give_up(core, move);
}

bool moves_advance(struct core *core)
{
    bool acted = false;
    core->nodes.work += core->moves.active.count * WORK_TO_JUDGE;
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state != MOVE_QUEUED)
            advance_started(core, move);
    }
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state == MOVE_QUEUED)
            acted |= advance_queued(core, move);
    }
    return acted;
}
