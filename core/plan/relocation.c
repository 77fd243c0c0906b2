/* Moves in a trial: who may move, and where each would land. */
#include "core/nodes/fit.h"
#include "core/pending/state.h"
#include "core/plan/move.h"
#include "core/plan/plan.h"

enum { SETTLED = 1, UNSETTLED };

static bool has_unready_pod(struct plan *plan, const struct app *app)
{
    if (!counts_get(&plan->app_states, app)) {
        bool unready = false;
        LIST_EACH (ask, &app->placed, struct ask, in_app)
            unready |= !ask->is_hold && ask->conduct.unready && !ask->conduct.leaves_by_ms;
        counts_add(&plan->app_states, app, unready ? UNSETTLED : SETTLED);
    }
    return counts_get(&plan->app_states, app) == UNSETTLED;
}

static bool moves_workload(const struct plan *plan, atom_t workload)
{
    VEC_EACH (move, &plan->moves) {
        if (move_workload_of(move->ask) == workload)
            return true;
    }
    return false;
}

static const char *lasting_guard(const struct ask *ask, const struct move_rule *rule)
{
    const struct conduct *conduct = &ask->conduct;
    if (conduct->daemon || conduct->fixture)
        return "belongs to its node";
    if (!ask->app)
        return "is another scheduler's";
    if (!ask->controller)
        return "has no controller to replace it";
    if (conduct->anchor)
        return conduct->anchor;
    if (ask->app->gang)
        return "is in a gang";
    if (ask_is_critical(ask))
        return "is system-critical";
    if (ask->app->queue->spec.traits.preemption.exempt)
        return "is in a queue that is exempt from evictions";
    return conduct->has_local_storage && !rule->takes_local_storage && !conduct->wants_moving
               ? "has local storage, such as an emptyDir"
               : NULL;
}

static const char *policy_guard(const struct core *core, const struct ask *ask,
                                const struct move_rule *rule)
{
    if ((rule->only_namespaces.count && !atoms_have(&rule->only_namespaces, ask->namespace)) ||
        atoms_have(&rule->spared_namespaces, ask->namespace) ||
        !selector_matches(&rule->namespace_labels,
                          groups_namespace_labels(&core->census.groups, ask->namespace)))
        return "is in a namespace that the policy leaves out";
    if (!selector_matches(&rule->labels, ask->labels))
        return "does not match the policy's label selector";
    VEC_EACH (kind, &rule->spared_owner_kinds) {
        size_t size = strlen(*kind);
        if (strncmp(ask->controller, *kind, size) == 0 && ask->controller[size] == '/')
            return "has a kind of owner that the policy leaves out";
    }
    if (ask->conduct.wants_moving)
        return NULL;
    if (rule->has_priority_limit && ask->priority >= rule->priority_limit)
        return "is at or above the policy's priority threshold";
    if (rule->spares_claims && ask->storage)
        return "has a volume claim, which the policy spares";
    if (rule->spares_unbudgeted && !budgets_cover(&core->budgets, ask))
        return "has no disruption budget, which the policy demands";
    return (int64_t)ask->app->ask_count < rule->least_replicas
               ? "has fewer replicas than the policy demands"
               : NULL;
}

static const char *passing_guard(struct plan *plan, const struct ask *ask)
{
    struct core *core = plan->core;
    atom_t workload = move_workload_of(ask);
    if (ask->conduct.leaves_by_ms || ask->move || ask->lifted)
        return "is already on its way";
    if (!ask->conduct.evictable)
        return "cannot be evicted for now";
    if (counts_get(&core->moves.workloads[MOVE_RESTING], workload))
        return "is left alone for a while, since a move failed";
    for (enum move_state state = 0; state < MOVE_RESTING; state++) {
        if (counts_get(&core->moves.workloads[state], workload))
            return "waits for another replica's move";
    }
    if (has_unready_pod(plan, ask->app))
        return "waits for all its replicas to be ready";
    /* Replicas go one after another, so only the first draws on the budget now. */
    return moves_workload(plan, workload) || budgets_allow(&core->budgets, ask)
               ? NULL
               : "is protected by its disruption budget";
}

bool core_ask_is_movable(const struct core *core, const struct ask *ask, enum move_kind kind)
{
    const struct move_rule *rule = &core->moves.policy.rules[kind];
    return !lasting_guard(ask, rule) && !policy_guard(core, ask, rule);
}

bool move_covers_node(const struct core *core, const struct node *node)
{
    return node->present && selector_matches(&core->moves.policy.nodes, &node->spec.labels);
}

const char *move_guard(struct plan *plan, const struct ask *ask, enum move_kind kind)
{
    struct core *core = plan->core;
    struct moves *moves = &core->moves;
    const struct move_rule *rule = &moves->policy.rules[kind];
    const char *guard = lasting_guard(ask, rule);
    guard = guard ? guard : policy_guard(core, ask, rule);
    guard = guard ? guard : passing_guard(plan, ask);
    if (guard)
        return guard;
    if (!move_covers_node(core, ask->node))
        return "is on a node that the policy leaves out";
    if (MIN(moves->policy.per_minute, MIN(moves->policy.per_node, moves->policy.per_namespace)) <=
        0)
        return "falls under a limit of 0 evictions";
    int64_t old_enough_ms = MAX(ask->conduct.started_ms, ask->created_ms) + rule->least_age_ms;
    int64_t free_ms = MAX(old_enough_ms, ask->conduct.stays_until_ms);
    if (core_has_come(core, free_ms))
        return NULL;
    moves->due_ms = MIN(moves->due_ms, free_ms);
    if (free_ms > old_enough_ms && (!moves->unmarked_ms || free_ms < moves->unmarked_ms))
        moves->unmarked_ms = free_ms;
    return free_ms > old_enough_ms ? "is marked not to be disrupted for now"
                                   : "has not run for long enough";
}

void move_find_destinations(const struct plan *plan, struct bitmap *nodes)
{
    plan->core->work += plan->core->fleet.sorted.count;
    VEC_EACH (node, &plan->core->fleet.sorted) {
        if (move_covers_node(plan->core, *node))
            bitmap_add(nodes, (*node)->slot);
    }
    VEC_EACH (move, &plan->moves)
        bitmap_remove(nodes, move->ask->node->slot);
}

static void lift(const struct plan *plan, const struct relocation *move, int sign)
{
    ask_lift(plan->core, move->ask, sign);
    if (move->draws)
        budgets_draw(&plan->core->budgets, move->ask, sign);
}

void move_lift(struct plan *plan, struct ask *ask, enum move_kind kind)
{
    VEC_PUSH(&plan->moves, {ask, kind, !moves_workload(plan, move_workload_of(ask))});
    lift(plan, &plan->moves.items[plan->moves.count - 1], 1);
}

/* Negative if the first is better, in the keys that this gain looks at. */
static int compare_merits(const struct merit *a, const struct merit *b, enum move_gain gain)
{
    int order = COMPARE(b->liking, a->liking);
    if (order || gain == GAIN_PREFERENCE)
        return order;
    return a->affinity != b->affinity ? COMPARE(a->affinity, b->affinity)
                                      : COMPARE(a->spread, b->spread);
}

static struct node *find_node(const struct plan *plan, const struct relocation *move,
                              const struct landing *landing, bool in_own_flavor)
{
    struct core *core = plan->core;
    const struct ask *body = move->body;
    if (!account_admits(body->app, needs_charge(body->needs), &(struct refusal){0}))
        return NULL;
    const struct bitmap *within = landing->within;
    SCOPED(bitmap_clear) struct bitmap tolerable = {0};
    if (!in_own_flavor) {
        core->work += (uint64_t)core->fleet.sorted.count * WORK_TO_JUDGE;
        VEC_EACH (node, &core->fleet.sorted) {
            if ((!within || bitmap_has(within, (*node)->slot)) &&
                !variant_leans_on(&core->flavors, body->needs, move->ask->needs, *node))
                bitmap_add(&tolerable, (*node)->slot);
        }
        within = &tolerable;
    }
    struct shape *shape = shape_for(core, body);
    struct node *node = landing->tightly ? fit_choose_tightest(core, shape, body, within, NULL)
                                         : fit_choose(core, shape, body, within);
    if (node && in_own_flavor && landing->gain != GAIN_ANY) {
        struct merit there = fit_merit(core, shape, body, node),
                     here = fit_merit(core, shape, body, move->ask->node);
        if (compare_merits(&there, &here, landing->gain) >= (landing->gain == GAIN_NO_LOSS))
            node = NULL;
    }
    shape_drop(core, shape);
    return node;
}

bool move_land(struct plan *plan, struct relocation *move, const struct landing *landing)
{
    move->body = ask_new_like(plan->core, move->ask);
    SCOPED(variants_clear) variants_t variants = {0};
    variants_find(&plan->core->flavors, move->body, &variants, NULL);
    VEC_EACH (variant, &variants) {
        bool is_own = labels_equal(&(*variant)->flavors, &move->ask->needs->flavors);
        ask_wear(move->body, *variant);
        if ((move->node = find_node(plan, move, landing, is_own))) {
            move->body->node = move->node;
            ask_weigh(plan->core, move->body, 1);
            return true;
        }
        if (is_own && landing->gain != GAIN_ANY)
            break;
    }
    move_unland(plan, move);
    return false;
}

static void take_off(const struct plan *plan, const struct relocation *move)
{
    if (move->body && move->body->node) {
        ask_weigh(plan->core, move->body, -1);
        move->body->node = NULL;
    }
}

void move_unland(struct plan *plan, struct relocation *move)
{
    take_off(plan, move);
    if (move->body)
        ask_delete(plan->core, move->body);
    move->body = NULL;
    move->node = NULL;
}

void moves_restore(struct plan *plan, size_t count)
{
    while (plan->moves.count > count) {
        struct relocation *move = &plan->moves.items[--plan->moves.count];
        move_unland(plan, move);
        lift(plan, move, -1);
    }
}

void moves_put_back_for_now(struct plan *plan)
{
    VEC_EACH (move, &plan->moves) {
        take_off(plan, move);
        lift(plan, move, -1);
    }
}

void moves_drop(struct plan *plan)
{
    VEC_EACH (move, &plan->moves)
        move_unland(plan, move);
    plan->moves.count = 0;
}

double move_size(const struct core *core, const resources_t *request)
{
    return dominant_share(request, &(resources_t){0}, &core->fleet.capacity);
}
