#include "core/cycle/rebalance.h"

enum { PASS_EVERY_MS = 10000, LANDING_BUDGET = 4 * PASS_BUDGET };

bool rebalance_land(struct rebalance_pass *pass, struct pod_info *pod, enum move_kind kind,
                    const struct landing *landing)
{
    struct nodes *nodes = &pass->plan.core->nodes;
    uint64_t before = nodes->work;
    /* The caller has been through the nodes to say which will do. */
    nodes->work += nodes->sorted.count;
    SCOPED(bitmap_clear) struct bitmap within = {0};
    struct landing narrowed = *landing;
    if (selector_size(&pass->rule->nodes)) {
        VEC_EACH (node, &nodes->sorted) {
            if (bitmap_has(landing->within, (*node)->slot) &&
                selector_matches(&pass->rule->nodes, &(*node)->spec.labels))
                bitmap_add(&within, (*node)->slot);
        }
        narrowed.within = &within;
    }
    bool lands = move_land(&pass->plan, move_remove(&pass->plan, pod, kind), &narrowed);
    pass->budget -= (int64_t)(nodes->work - before);
    return lands;
}

enum stay_reason rebalance_guard(struct rebalance_pass *pass, const struct pod_info *pod,
                                 enum move_kind kind)
{
    bool only_once = kind == MOVE_POD_AFFINITY || kind == MOVE_SKEW || kind == MOVE_NEIGHBOURS ||
                     kind == MOVE_DUPLICATES ||
                     (kind == MOVE_SPREAD && pass->plan.core->policy->moves.rules[kind].next);
    return only_once && pod->was_moved ? STAY_MOVED_ONCE
                                       : move_guard_under(&pass->plan, pod, kind, pass->rule);
}

static enum stay_reason try_move(struct rebalance_pass *pass, struct pod_info *pod,
                                 enum move_kind kind, const struct landing *landing)
{
    struct plan *plan = &pass->plan;
    enum stay_reason reason = rebalance_guard(pass, pod, kind);
    if (reason)
        return reason;
    int64_t allowance = moves_allowance(plan->core, &pod->footprint, &plan->retry_ms);
    if (move_has_sibling(plan, &pod->footprint))
        return STAY_REPLICA_MOVES;
    if (pass->allowance <= 0 || allowance <= 0)
        return STAY_RATE_LIMIT;
    if (pass->budget <= 0)
        return STAY_NOT_EXAMINED;
    struct plan_mark mark = plan_mark(plan);
    if (rebalance_land(pass, pod, kind, landing))
        return STAY_NONE;
    plan_undo_to(plan, mark);
    return landing->gain >= GAIN_PREFERENCE ? STAY_NO_BETTER_NODE : STAY_NO_SUITABLE_NODE;
}

enum stay_reason rebalance_move(struct rebalance_pass *pass, struct finding *finding,
                                const struct landing *landing)
{
    finding->reason = try_move(pass, finding->pod, finding->kind, landing);
    if (!finding->reason) {
        pass->allowance--;
        finding->destination = pass->plan.moves.items[pass->plan.moves.count - 1].node;
    }
    return finding->reason;
}

bool rebalance_try(struct rebalance_pass *pass, struct finding finding,
                   const struct landing *landing)
{
    rebalance_move(pass, &finding, landing);
    rebalance_report(pass, finding);
    return !finding.reason;
}

void rebalance_run(struct rebalance_pass *pass, const bool kinds[MOVE_KINDS])
{
    struct plan *plan = &pass->plan;
    size_t mark = undo_mark(plan->core);
    pass->allowance = moves_allowance(plan->core, NULL, &plan->retry_ms);
    pass->budget = LANDING_BUDGET;
    plan_set_aside(plan);
    rebalance_unhealthy(pass, kinds);
    rebalance_pods(pass, kinds);
    for (enum move_kind kind = MOVE_SPREAD; kind <= MOVE_PACK; kind++) {
        EACH_MOVE_RULE(rule, &plan->core->policy->moves, kind)
        {
            pass->rule = rule;
            if (kinds[kind])
                (kind == MOVE_SPREAD ? rebalance_spread : rebalance_pack)(pass);
        }
    }
    undo_to(plan->core, mark);
}

bool rebalance(struct core *core)
{
    struct moves *moves = &core->moves;
    bool kinds[MOVE_KINDS] = {false}, any = false;
    for (enum move_kind kind = MOVE_MAKE_ROOM + 1; kind < MOVE_FAILED; kind++)
        any |= kinds[kind] = core->policy->moves.rules[kind].on;
    /* A queued move takes room on two nodes, so neither node's load can be judged. */
    if (!any || moves->rebalanced_generation == core->generation ||
        moves->groups[MOVE_QUEUED].size ||
        !core_wait_until(core, moves->rebalanced_ms + PASS_EVERY_MS))
        return false;
    moves->rebalanced_generation = core->generation;
    moves->rebalanced_ms = core->now_ms;
    struct rebalance_pass pass = {plan_empty(core, AIM_MOVE)};
    rebalance_run(&pass, kinds);
    core_wake_at(core, TIMER_REBALANCE, pass.plan.retry_ms);
    moves_commit(&pass.plan);
    bool acted = pass.plan.moves.count > 0;
    plan_clear(&pass.plan);
    return acted;
}
