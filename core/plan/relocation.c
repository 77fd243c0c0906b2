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
        LIST_EACH (pod, &app->placed, struct pod_info, in_app)
            unready |=
                !pod->is_reservation && pod->disruption.unready && !pod->disruption.leaves_by_ms;
        counts_add(&plan->app_states, app, unready ? UNSETTLED : SETTLED);
    }
    return counts_get(&plan->app_states, app) == UNSETTLED;
}

static bool moves_revision_group(const struct plan *plan, atom_t revision_group)
{
    VEC_EACH (move, &plan->moves) {
        if (move_revision_group_of(move->pod) == revision_group)
            return true;
    }
    return false;
}

static const char *lasting_guard(const struct pod_info *pod, const struct move_rule *rule)
{
    const struct disruption *disruption = &pod->disruption;
    if (disruption->daemon || disruption->is_static)
        return "belongs to its node";
    if (!pod->app)
        return "is another scheduler's";
    if (!pod->controller)
        return "has no controller to replace it";
    if (disruption->anchor)
        return disruption->anchor;
    if (pod->app->gang)
        return "is in a gang";
    if (pod_info_is_critical(pod))
        return "is system-critical";
    if (pod->app->queue->spec.traits.preemption.exempt)
        return "is in a queue that is exempt from evictions";
    return disruption->has_local_storage && !rule->takes_local_storage && !disruption->wants_moving
               ? "has local storage, such as an emptyDir"
               : NULL;
}

static const char *policy_guard(const struct core *core, const struct pod_info *pod,
                                const struct move_rule *rule)
{
    if ((rule->only_namespaces.count && !atoms_have(&rule->only_namespaces, pod->namespace)) ||
        atoms_have(&rule->spared_namespaces, pod->namespace) ||
        !selector_matches(&rule->namespace_labels,
                          groups_namespace_labels(&core->topology.groups, pod->namespace)))
        return "is in a namespace that the policy leaves out";
    if (!selector_matches(&rule->labels, pod->labels))
        return "does not match the policy's label selector";
    VEC_EACH (kind, &rule->spared_owner_kinds) {
        size_t size = strlen(*kind);
        if (strncmp(pod->controller, *kind, size) == 0 && pod->controller[size] == '/')
            return "has a kind of owner that the policy leaves out";
    }
    if (pod->disruption.wants_moving)
        return NULL;
    if (rule->has_priority_limit && pod->priority >= rule->priority_limit)
        return "is at or above the policy's priority threshold";
    if (rule->spares_pvcs && pod->storage)
        return "has a volume claim, which the policy spares";
    if (rule->spares_unbudgeted && !budgets_cover(&core->budgets, pod))
        return "has no disruption budget, which the policy demands";
    return (int64_t)pod->app->pod_count < rule->least_replicas
               ? "has fewer replicas than the policy demands"
               : NULL;
}

static const char *passing_guard(struct plan *plan, const struct pod_info *pod)
{
    struct core *core = plan->core;
    atom_t revision_group = move_revision_group_of(pod);
    if (pod->disruption.leaves_by_ms || pod->move || pod->lifted)
        return "is already on its way";
    if (!pod->disruption.evictable)
        return "cannot be evicted for now";
    if (counts_get(&core->moves.revision_groups[MOVE_RESTING], revision_group))
        return "is left alone for a while, since a move failed";
    for (enum move_state state = 0; state < MOVE_RESTING; state++) {
        if (counts_get(&core->moves.revision_groups[state], revision_group))
            return "waits for another replica's move";
    }
    if (has_unready_pod(plan, pod->app))
        return "waits for all its replicas to be ready";
    /* Replicas go one after another, so only the first draws on the budget now. */
    return moves_revision_group(plan, revision_group) || budgets_allow(&core->budgets, pod)
               ? NULL
               : "is protected by its disruption budget";
}

bool core_pod_is_movable(const struct core *core, const struct pod_info *pod, enum move_kind kind)
{
    const struct move_rule *rule = &core->moves.policy.rules[kind];
    return !lasting_guard(pod, rule) && !policy_guard(core, pod, rule);
}

bool move_covers_node(const struct core *core, const struct node *node)
{
    return node->present && selector_matches(&core->moves.policy.nodes, &node->spec.labels);
}

const char *move_guard(struct plan *plan, const struct pod_info *pod, enum move_kind kind)
{
    struct core *core = plan->core;
    struct moves *moves = &core->moves;
    const struct move_rule *rule = &moves->policy.rules[kind];
    const char *guard = lasting_guard(pod, rule);
    guard = guard ? guard : policy_guard(core, pod, rule);
    guard = guard ? guard : passing_guard(plan, pod);
    if (guard)
        return guard;
    if (!move_covers_node(core, pod->node))
        return "is on a node that the policy leaves out";
    if (MIN(moves->policy.per_minute, MIN(moves->policy.per_node, moves->policy.per_namespace)) <=
        0)
        return "falls under a limit of 0 evictions";
    int64_t old_enough_ms = MAX(pod->disruption.started_ms, pod->created_ms) + rule->least_age_ms;
    int64_t free_ms = MAX(old_enough_ms, pod->disruption.stays_until_ms);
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
    plan->core->work += plan->core->nodes.sorted.count;
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if (move_covers_node(plan->core, *node))
            bitmap_add(nodes, (*node)->slot);
    }
    VEC_EACH (move, &plan->moves)
        bitmap_remove(nodes, move->pod->node->slot);
}

static void lift(const struct plan *plan, const struct relocation *move, int sign)
{
    pod_info_lift(plan->core, move->pod, sign);
    if (move->draws)
        budgets_draw(&plan->core->budgets, move->pod, sign);
}

void move_lift(struct plan *plan, struct pod_info *pod, enum move_kind kind)
{
    VEC_PUSH(&plan->moves, {pod, kind, !moves_revision_group(plan, move_revision_group_of(pod))});
    lift(plan, &plan->moves.items[plan->moves.count - 1], 1);
}

/* Negative if the first is better, in the keys that this gain looks at. */
static int compare_merits(const struct node_score *a, const struct node_score *b,
                          enum move_gain gain)
{
    int order = COMPARE(b->preference_score, a->preference_score);
    if (order || gain == GAIN_PREFERENCE)
        return order;
    return a->affinity != b->affinity ? COMPARE(a->affinity, b->affinity)
                                      : COMPARE(a->spread, b->spread);
}

static struct node *find_node(const struct plan *plan, const struct relocation *move,
                              const struct landing *landing, bool in_own_flavor)
{
    struct core *core = plan->core;
    const struct pod_info *body = move->body;
    if (!account_admits(body->app, requirements_charge(body->requirements), &(struct refusal){0}))
        return NULL;
    const struct bitmap *within = landing->within;
    SCOPED(bitmap_clear) struct bitmap tolerable = {0};
    if (!in_own_flavor) {
        core->work += (uint64_t)core->nodes.sorted.count * WORK_TO_JUDGE;
        VEC_EACH (node, &core->nodes.sorted) {
            if ((!within || bitmap_has(within, (*node)->slot)) &&
                !assignment_leans_on(&core->flavors, body->requirements, move->pod->requirements,
                                     *node))
                bitmap_add(&tolerable, (*node)->slot);
        }
        within = &tolerable;
    }
    struct shape *shape = shape_for(core, body);
    struct node *node = landing->tightly ? fit_choose_tightest(core, shape, body, within, NULL)
                                         : fit_choose(core, shape, body, within);
    if (node && in_own_flavor && landing->gain != GAIN_ANY) {
        struct node_score there = fit_score(core, shape, body, node),
                          here = fit_score(core, shape, body, move->pod->node);
        if (compare_merits(&there, &here, landing->gain) >= (landing->gain == GAIN_NO_LOSS))
            node = NULL;
    }
    shape_drop(core, shape);
    return node;
}

bool move_land(struct plan *plan, struct relocation *move, const struct landing *landing)
{
    move->body = pod_info_new_like(plan->core, move->pod);
    SCOPED(assignments_clear) assignments_t assignments = {0};
    assignments_find(&plan->core->flavors, move->body, &assignments, NULL);
    VEC_EACH (assignment, &assignments) {
        bool is_own = labels_equal(&(*assignment)->flavors, &move->pod->requirements->flavors);
        pod_info_wear(move->body, *assignment);
        if ((move->node = find_node(plan, move, landing, is_own))) {
            move->body->node = move->node;
            pod_info_weigh(plan->core, move->body, 1);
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
        pod_info_weigh(plan->core, move->body, -1);
        move->body->node = NULL;
    }
}

void move_unland(struct plan *plan, struct relocation *move)
{
    take_off(plan, move);
    if (move->body)
        pod_info_delete(plan->core, move->body);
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
    return dominant_share(request, &(resources_t){0}, &core->nodes.capacity);
}
