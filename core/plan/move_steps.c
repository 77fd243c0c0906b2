/* Takes each move that is under way to its next state; see core/pending/move.h. */
#include "core/plan/surge.h"

#define WINDOW_MS INT64_C(60000)
/* How long a controller gets to take its pod back, and to delete the one that is too many. */
#define WITHDRAWAL_MS INT64_C(30000)
#define RECOVERY_MS INT64_C(1000)

/* Planning stops when this many minutes' worth of workloads wait to move, and goes on at half. */
enum { BACKLOG_MINUTES = 6 };

void moves_commit(const struct plan *plan)
{
    VEC_EACH (each, &plan->moves) {
        const struct footprint *pod = &each->pod->footprint;
        struct move *move =
            move_new(plan->core, &(struct move){.kind = each->kind,
                                                .surges = each->surges,
                                                .app = pod->app,
                                                .controller = footprint_controller(pod),
                                                .group = move_group_of(pod),
                                                .source = pod->node->name,
                                                .destination = each->node->name});
        move_reserve(plan->core, move, pod, each->assignment, each->node);
        move_set_waiter(move, plan->unit);
        move_set_pod(move, each->pod);
    }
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

bool moves_are_backed_up(struct core *core)
{
    struct moves *moves = &core->moves;
    int64_t most = core->policy->moves.per_minute * BACKLOG_MINUTES / (moves->is_backed_up ? 2 : 1);
    moves->is_backed_up = moves->groups[MOVE_QUEUED].size > most &&
                          moves_allowance(core, NULL, &(int64_t){NEVER}) <= 0;
    return moves->is_backed_up;
}

void moves_find_aside(const struct plan *plan, footprints_t *aside)
{
    const struct scheduling_unit *unit = plan->unit;
    /* Room that is reserved for when pods have gone counts on top of those pods, which may in turn
     * be waiting for this replacement. */
    if (unit && unit->is_confined && unit_reservations(unit)->count && plan->aim == AIM_START) {
        EACH_ON_NODE (other, unit_reservations(unit)->items[0]->footprint.node) {
            if (as_reservation(other) && unit_progress(as_reservation(other)->unit)->queued_moves)
                VEC_PUSH(aside, other);
        }
    }
    /* After a restart, the moves that make room for it are under way before it has a plan. */
    if (unit && unit_progress(unit)->queued_moves && plan->aim == AIM_AWAIT) {
        LIST_EACH (move, &plan->core->moves.active, struct move, link) {
            if (move->waiter == unit && move->pod && !move->pod->footprint.disruption->leaves_by_ms)
                VEC_PUSH(aside, &move->pod->footprint);
        }
    }
}

bool move_reserve_again(struct core *core, struct move *move)
{
    const struct pod_info *like = move->replacement ? move->replacement : move->pod;
    struct node *node = nodes_find(&core->nodes, move->destination);
    if (!like || !node || like->unit)
        return false;
    SCOPED(bitmap_clear) struct bitmap only = {0};
    SCOPED(choices_clear) choices_t choices = {0};
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_MOVE);
    bitmap_add(&only, node->slot);
    choices_find(&core->flavors, &like->footprint, &choices, NULL);
    struct placing placing = {core, &like->footprint, .within = &only};
    size_t mark = undo_mark(core);
    plan_set_aside(&plan);
    if (move->pod && move->state != MOVE_SURGING && !move->pod->footprint.is_removed)
        try_remove(core, &move->pod->footprint, REMOVE_ONLY);
    bool fits = place_pod(&placing, &choices);
    undo_to(core, mark);
    if (fits)
        move_reserve(core, move, &like->footprint, placing.assignment, node);
    return fits;
}

/* The waiter's other moves would now be for nothing, so they end too. */
static void abandon_plan(struct core *core, const struct move *move)
{
    if (move->waiter)
        moves_note_release(core, move->waiter);
}

/* From now on the waiter waits for the pod as for any victim. */
static void release_waiter(struct core *core, struct move *move)
{
    struct scheduling_unit *waiter = move->waiter;
    if (!waiter)
        return;
    int64_t gone_ms = move->pod ? move->pod->footprint.disruption->leaves_by_ms : 0;
    waiter->progress->deadline_ms =
        MAX(unit_progress(waiter)->deadline_ms, MAX(gone_ms, core->now_ms + LEAVING_SLACK_MS));
    move_set_waiter(move, NULL);
}

static void rest(struct core *core, struct move *move)
{
    move_release(core, move);
    move_set_replacement(core, move, NULL);
    move_set_state(core, move, MOVE_BACKOFF);
    move->app = NULL;
    if (core_wait_until(core, move->rest_until_ms))
        move_end(core, move);
}

/* Its group is left alone for a while, so that a move that cannot work is not repeated. */
static void give_up(struct core *core, struct move *move)
{
    abandon_plan(core, move);
    move->rest_until_ms = core->now_ms + core->policy->moves.rest_ms;
    rest(core, move);
}

static struct action action_for(const struct move *move)
{
    const struct scheduling_unit *waiter = move->waiter;
    return (struct action){.owner = move->pod->owner,
                           .node = move->source,
                           .beneficiary = waiter && waiter->leader ? waiter->leader->owner : NULL,
                           .rule = EVICT_MOVE,
                           .destination = move->destination,
                           .move = move->kind};
}

static void withdraw(struct core *core, struct move *move, enum surge_failure failure)
{
    struct action action = action_for(move);
    action.kind = ACTION_WITHDRAW;
    action.failure = failure;
    abandon_plan(core, move);
    move_release(core, move);
    move_set_state(core, move, MOVE_WITHDRAWN);
    move->deadline_ms = core->now_ms + WITHDRAWAL_MS;
    move->rest_until_ms =
        failure == SURGE_NOT_WANTED ? 0 : core->now_ms + core->policy->moves.rest_ms;
    core_wake_by(core, TIMER_REVIEW, move->deadline_ms);
    core->act(&action, core->act_context);
}

static void start(struct core *core, struct move *move, enum move_state state)
{
    move->started_ms = core->now_ms;
    move->surges = state == MOVE_SURGING;
    move_set_state(core, move, state);
    VEC_PUSH(&core->moves.recent,
             {core->now_ms, atom_hold(move->source), atom_hold(move->pod->footprint.namespace)});
}

static void begin_surge(struct core *core, struct move *move)
{
    const struct footprint *pod = &move->pod->footprint;
    start(core, move, MOVE_SURGING);
    move->ready_replicas = surge_other_ready_replicas(core, pod, INT64_MAX) + 1;
    move->deadline_ms =
        core->now_ms + core->policy->moves.patience_ms + pod->disruption->min_ready_ms;
    core_wake_by(core, TIMER_REVIEW, move->deadline_ms);
    struct action action = action_for(move);
    action.kind = ACTION_SURGE;
    core->act(&action, core->act_context);
}

static void begin_eviction(struct core *core, struct move *move)
{
    start(core, move, MOVE_EVICTED);
    pod_info_evict(core, move->pod, action_for(move));
    move->deadline_ms =
        move->pod->footprint.disruption->leaves_by_ms + core->policy->moves.patience_ms;
    core_wake_by(core, TIMER_REVIEW, move->deadline_ms);
}

static const resources_t *reserved_charge(const struct move *move)
{
    return charge_of(&unit_reservations(move->unit)->items[0]->footprint);
}

/* Whether its budget allows the eviction, and quota would admit a replacement that has none yet. */
static bool may_evict(struct core *core, const struct move *move)
{
    struct footprint *pod = &move->pod->footprint;
    SCOPED(plan_clear) struct plan plan = plan_empty(core, AIM_MOVE);
    size_t mark = undo_mark(core);
    plan_set_aside(&plan);
    try_remove(core, pod, REMOVE_ONLY);
    bool may =
        budgets_allow(&core->budgets, pod) &&
        (move->state != MOVE_QUEUED || account_admits(pod->app, reserved_charge(move), NULL));
    undo_to(core, mark);
    return may;
}

/* After a restart, the waiter gets its reservations back only once its moves are known. */
static bool awaits_recovery(struct core *core, const struct move *move)
{
    return move->waiter && !unit_reservations(move->waiter)->count &&
           core->startup < STARTUP_FIRST_PASS && !core_wait_until(core, core->now_ms + RECOVERY_MS);
}

static bool is_still_wanted(const struct core *core, const struct move *move)
{
    const struct disruption *pod = move->pod->footprint.disruption;
    return !pod->unmovable_reason && pod->stays_until_ms <= core->now_ms &&
           core->policy->moves.rules[move->kind].on &&
           (move->kind != MOVE_MAKE_ROOM ||
            (move->waiter && unit_reservations(move->waiter)->count));
}

static bool is_still_possible(const struct core *core, const struct move *move)
{
    const struct disruption *pod = move->pod ? move->pod->footprint.disruption : NULL;
    return pod && move->unit && !pod->leaves_by_ms && pod->evictable &&
           is_still_wanted(core, move) &&
           !counts_get(&core->moves.groups[MOVE_BACKOFF], move->group);
}

static bool has_turn(struct core *core, const struct move *move)
{
    for (enum move_state state = MOVE_SURGING; state < MOVE_BACKOFF; state++) {
        if (counts_get(&core->moves.groups[state], move->group))
            return false;
    }
    int64_t retry_ms = NEVER, allowance = moves_allowance(core, &move->pod->footprint, &retry_ms);
    core_wake_by(core, TIMER_REVIEW, retry_ms);
    return allowance > 0;
}

/* What stops it is usually brief: a budget's status lags behind a replacement that has just turned
 * Ready, and the pod that moved last keeps its quota until it has stopped. */
static bool has_waited_enough(struct core *core, struct move *move)
{
    if (!move->deadline_ms ||
        LIST_ANY(other, &core->moves.active, struct move, link,
                 other->state == MOVE_SURGING && other->app->queue == move->app->queue))
        move->deadline_ms = core->now_ms + core->policy->moves.patience_ms;
    return core_wait_until(core, move->deadline_ms);
}

/* These three return true if they acted. */
static bool advance_queued(struct core *core, struct move *move)
{
    if (!is_still_possible(core, move)) {
        if (move->pod && !move->pod->footprint.disruption->leaves_by_ms)
            abandon_plan(core, move);
        release_waiter(core, move);
        move_end(core, move);
        return false;
    }
    if (!has_turn(core, move))
        return false;
    const struct footprint *pod = &move->pod->footprint;
    bool surges = move->surges && surge_suits(pod);
    if (surges && budgets_allow_surge(&core->budgets, pod) &&
        account_admits(pod->app, reserved_charge(move), NULL)) {
        begin_surge(core, move);
        return true;
    }
    if ((!surges || has_waited_enough(core, move)) && surge_is_dispensable(core, pod) &&
        may_evict(core, move)) {
        begin_eviction(core, move);
        return true;
    }
    if (has_waited_enough(core, move))
        give_up(core, move);
    return false;
}

static bool is_ready(const struct pod_info *pod)
{
    return pod && pod->footprint.node && !pod->footprint.disruption->unready &&
           !pod->footprint.disruption->leaves_by_ms;
}

/* The count also holds if another replica has failed meanwhile, or was mistaken for the new one. */
static bool is_replaced(struct core *core, struct move *move)
{
    const struct footprint *pod = &move->pod->footprint;
    if (!is_ready(move->replacement)) {
        move->available_ms = 0;
        return false;
    }
    if (!move->available_ms)
        move->available_ms = core->now_ms + pod->disruption->min_ready_ms;
    return core_wait_until(core, move->available_ms) && pod->disruption->is_detached &&
           surge_other_ready_replicas(core, pod, move->ready_replicas) >= move->ready_replicas;
}

static enum surge_failure find_failure(struct core *core, struct move *move)
{
    const struct disruption *pod = move->pod->footprint.disruption;
    const struct footprint *new = move->replacement ? &move->replacement->footprint : NULL;
    if (!is_still_wanted(core, move) || pod->surge_obstacle)
        return SURGE_NOT_WANTED;
    if (!pod->evictable && !pod->is_detached)
        return SURGE_NOT_DETACHED;
    if (new ? new->disruption->leaves_by_ms != 0 : move->had_replacement)
        return SURGE_REPLACEMENT_LOST;
    if (!move->unit && !(new &&new->node) && !move_reserve_again(core, move))
        return SURGE_ROOM_LOST;
    if (!core_wait_until(core, move->deadline_ms))
        return SURGE_GOES_ON;
    if (!new)
        return SURGE_NO_REPLACEMENT;
    return is_replaced(core, move) ? SURGE_NOT_EVICTED : SURGE_NOT_READY;
}

static bool advance_surge(struct core *core, struct move *move)
{
    const struct disruption *pod = move->pod->footprint.disruption;
    if (is_replaced(core, move) && is_still_wanted(core, move) && pod->evictable &&
        may_evict(core, move)) {
        move_set_state(core, move, MOVE_EVICTED);
        pod_info_evict(core, move->pod, action_for(move));
        return true;
    }
    enum surge_failure failure = find_failure(core, move);
    if (failure)
        withdraw(core, move, failure);
    return failure != SURGE_GOES_ON;
}

static bool advance_started(struct core *core, struct move *move)
{
    const struct footprint *pod = move->pod ? &move->pod->footprint : NULL;
    bool stays = pod && !pod->disruption->leaves_by_ms, is_stopping = !pod || pod->terminating;
    /* An eviction may be refused, and a pod that surges may be stopped for another cause. */
    enum move_state state = move->surges && stays ? MOVE_SURGING : MOVE_EVICTED;
    if (state != move->state)
        move_set_state(core, move, state);
    if (state == MOVE_SURGING)
        return advance_surge(core, move);
    if (is_stopping)
        release_waiter(core, move);
    /* If a pod were given back while its eviction is on the way, two replicas would be lost. */
    int64_t deadline_ms = MAX(move->deadline_ms, pod ? pod->disruption->leaves_by_ms : 0);
    if (is_stopping && is_ready(move->replacement)) {
        move_end(core, move);
    } else if (stays || core_wait_until(core, deadline_ms)) {
        if (move->surges && !is_stopping) {
            withdraw(core, move, SURGE_NOT_EVICTED);
            return true;
        }
        give_up(core, move);
    }
    return false;
}

bool moves_advance(struct core *core)
{
    bool acted = false;
    core->nodes.work += core->moves.active.count * WORK_TO_JUDGE;
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state == MOVE_WITHDRAWN && core_wait_until(core, move->deadline_ms))
            rest(core, move);
        else if (move->state == MOVE_BACKOFF && core_wait_until(core, move->rest_until_ms))
            move_end(core, move);
        else if ((move->state == MOVE_SURGING || move->state == MOVE_EVICTED) &&
                 !awaits_recovery(core, move))
            acted |= advance_started(core, move);
    }
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state == MOVE_QUEUED && !awaits_recovery(core, move))
            acted |= advance_queued(core, move);
    }
    return acted;
}
