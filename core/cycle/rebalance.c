#include "core/cycle/rebalance.h"

enum { PASS_EVERY_MS = 10000, LANDING_BUDGET = 4 * PASS_BUDGET };

/* A threshold on an accelerator asks for just such scattering, and a pod that takes its own
 * accelerators to a fuller node helps to leave a whole one free. */
static bool must_keep_packing(const struct rebalance_pass *pass, const struct footprint *pod,
                              enum move_kind kind, enum move_gain gain)
{
    const struct packing *packing = &pass->plan.core->nodes.packing;
    if (!packing_is_on(packing) || gain != GAIN_NO_LOSS || kind == MOVE_RESTARTS)
        return false;
    if (kind == MOVE_SPREAD)
        return !mix_names_accelerator(&packing->mix, &pass->rule->thresholds.high);
    return kind != MOVE_PACK || !mix_names_accelerator(&packing->mix, request_of(pod));
}

/* Leaves out the nodes that packing ranks below the pod's own, from which it has been removed. */
static void keep_packing(struct rebalance_pass *pass, const struct footprint *pod,
                         enum move_kind kind, struct bitmap *within)
{
    struct nodes *nodes = &pass->plan.core->nodes;
    SCOPED(shape_drop) struct shape *shape = shape_for(nodes, pod, pod->requirements);
    packing_ask(nodes, request_of(pod));
    struct node_score here = score_packed(shape, pod, pod->node);
    nodes->work += (uint64_t)nodes->sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &nodes->sorted) {
        if (here.has_all_replicas || !bitmap_has(within, (*node)->slot))
            continue;
        struct stranding there = packing_judge(&nodes->packing, *node);
        if (kind == MOVE_PACK ? there.loss <= here.stranding.loss
                              : stranding_compare(there, here.stranding) <= 0)
            continue;
        bitmap_remove(within, (*node)->slot);
        pass->would_strand = pass->would_strand || !filter_node(shape, pod, *node).cause;
    }
}

bool rebalance_land(struct rebalance_pass *pass, struct pod_info *pod, enum move_kind kind,
                    const struct landing *landing)
{
    struct nodes *nodes = &pass->plan.core->nodes;
    uint64_t before = nodes->work;
    /* The caller has been through the nodes to say which will do. */
    nodes->work += nodes->sorted.count;
    SCOPED(bitmap_clear) struct bitmap within = {0};
    struct landing narrowed = *landing;
    narrowed.within = &within;
    bitmap_add_all(&within, landing->within);
    if (selector_size(&pass->rule->nodes)) {
        VEC_EACH (node, &nodes->sorted) {
            if (bitmap_has(&within, (*node)->slot) &&
                !selector_matches(&pass->rule->nodes, &(*node)->spec.labels))
                bitmap_remove(&within, (*node)->slot);
        }
    }
    struct relocation *move = move_remove(&pass->plan, pod, kind);
    pass->would_strand = false;
    if (must_keep_packing(pass, &pod->footprint, kind, landing->gain))
        keep_packing(pass, &pod->footprint, kind, &within);
    bool lands = move_land(&pass->plan, move, &narrowed);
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
    if (pass->would_strand && kind != MOVE_LIFETIME)
        return STAY_WOULD_STRAND;
    if (plan->landing_stay)
        return plan->landing_stay;
    return landing->gain >= GAIN_PREFERENCE ? STAY_NO_BETTER_NODE : STAY_NO_SUITABLE_NODE;
}

enum stay_reason rebalance_move(struct rebalance_pass *pass, struct finding *finding,
                                const struct landing *landing)
{
    finding->reason = try_move(pass, finding->pod, finding->kind, landing);
    if (!finding->reason) {
        pass->allowance--;
        const struct relocation *move = &pass->plan.moves.items[pass->plan.moves.count - 1];
        finding->destination = move->node;
        finding->no_surge = move->no_surge;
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

/* Nodes are judged by the load that they will have. */
static void set_surging_pods_aside(struct core *core)
{
    LIST_EACH (move, &core->moves.active, struct move, link) {
        if (move->state == MOVE_SURGING && move->pod && !move->pod->footprint.is_removed)
            try_remove(core, &move->pod->footprint, REMOVE_ONLY);
    }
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
    set_surging_pods_aside(plan->core);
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
