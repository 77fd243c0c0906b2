/* Moves by how full nodes are: off those that are too full, or to empty nearly idle ones. */
#include "core/cycle/rebalance.h"

static double percent_used(const struct node *node, atom_t resource, amount_t added)
{
    amount_t whole = resources_get(&node->spec.allocatable, resource);
    amount_t used = resources_get(&node->used, resource) + added;
    return whole ? amount_to_double(used) * 100 / amount_to_double(whole) : 0;
}

static double as_percent(amount_t amount)
{
    return amount_to_double(amount) / 1000;
}

/* The first threshold that the node would be above, or NULL. `added` may be NULL. */
static const struct resource *excess_on(const struct node *node, const resources_t *thresholds,
                                        const resources_t *added, int sign)
{
    VEC_EACH (threshold, thresholds) {
        amount_t change = added ? sign * resources_get(added, threshold->name) : 0;
        if (percent_used(node, threshold->name, change) > as_percent(threshold->amount))
            return threshold;
    }
    return NULL;
}

/* Turns thresholds that are distances from the mean into plain ones. */
static void resolve_thresholds(const struct core *core, const struct thresholds *given, int sign,
                               resources_t *thresholds)
{
    resources_copy(thresholds, sign < 0 ? &given->low : &given->high);
    if (!given->from_mean)
        return;
    VEC_EACH (threshold, thresholds) {
        double sum = 0, nodes = 0;
        VEC_EACH (node, &core->nodes.sorted) {
            bool counts = move_covers_node(core, *node);
            sum += counts ? percent_used(*node, threshold->name, 0) : 0;
            nodes += counts;
        }
        amount_t mean = (int64_t)(sum * 1000 / MAX(nodes, 1));
        threshold->amount = MIN(MAX(mean + sign * threshold->amount, 0), 100 * AMOUNT_ONE);
    }
}

struct load {
    struct node *node;
    double fullness;
};
typedef VEC(struct load) loads_t;

static int compare_loads(const void *left, const void *right)
{
    const struct load *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->fullness, b->fullness),
                            strcmp(a->node->name, b->node->name));
}

/* Emptiest first, by the fullest of the resources that have a threshold. */
static void find_loads(const struct core *core, const resources_t *thresholds, loads_t *loads)
{
    VEC_EACH (node, &core->nodes.sorted) {
        struct load load = {*node};
        VEC_EACH (threshold, thresholds)
            load.fullness = MAX(load.fullness, percent_used(*node, threshold->name, 0));
        if (move_covers_node(core, *node))
            VEC_PUSH(loads, load);
    }
    VEC_SORT(loads, compare_loads);
}

static struct finding level_of(enum move_kind kind, int what, const struct node *node,
                               const struct resource *threshold)
{
    return (struct finding){kind,
                            what,
                            node,
                            .resource = threshold->name,
                            .percent = percent_used(node, threshold->name, 0),
                            .threshold = as_percent(threshold->amount)};
}

struct movable {
    struct footprint *pod;
    double size;
    bool is_enough; /* Without it, its node is within the thresholds. */
};
typedef VEC(struct movable) movables_t;

/* Of the lowest priority, the smallest pod that is enough comes first, or else the largest. */
static int compare_movable(const void *left, const void *right)
{
    const struct movable *a = left, *b = right;
    return FIRST_DIFFERENCE(
        COMPARE(b->is_enough, a->is_enough), COMPARE(a->pod->priority, b->pod->priority),
        COMPARE(a->size, b->size) * (a->is_enough ? 1 : -1), strcmp(a->pod->name, b->pod->name),
        COMPARE(a->pod->serial, b->pod->serial));
}

static bool occupies(const struct footprint *footprint)
{
    return !footprint->is_removed && !footprint->disruption->daemon &&
           !footprint->disruption->is_static;
}

static void find_movable(const struct core *core, const struct node *node, const resources_t *high,
                         movables_t *movable)
{
    EACH_ON_NODE (pod, node) {
        if (as_pod(pod) && occupies(pod))
            VEC_PUSH(movable, {pod, dominant_share(core, request_of(pod), NULL),
                               high && !excess_on(node, high, request_of(pod), -1)});
    }
    VEC_SORT(movable, compare_movable);
}

/* The nodes that would stay within the thresholds with one kind of pod. */
struct takers {
    const struct requirements *requirements;
    struct bitmap nodes;
    size_t changes_seen;
};

/* Thresholds that no move may take a node above. */
struct ceiling {
    resources_t high;
    VEC(struct takers) takers;
    struct counts numbers;            /* Of those, from 1, by requirements. */
    VEC(const struct node *) changed; /* By the moves that have been made or undone. */
};

static void ceiling_clear(struct ceiling *ceiling)
{
    resources_clear(&ceiling->high);
    VEC_EACH (takers, &ceiling->takers)
        bitmap_clear(&takers->nodes);
    VEC_CLEAR(&ceiling->takers);
    counts_clear(&ceiling->numbers);
    VEC_CLEAR(&ceiling->changed);
}

/* Call it after the plan's moves from `first` on were made, and again if they are undone. */
static void note_moves(struct ceiling *ceiling, const struct plan *plan, size_t first)
{
    for (size_t i = first; i < plan->moves.count; i++) {
        VEC_PUSH(&ceiling->changed, plan->moves.items[i].pod->footprint.node);
        if (plan->moves.items[i].node)
            VEC_PUSH(&ceiling->changed, plan->moves.items[i].node);
    }
}

static void judge_taker(const struct ceiling *ceiling, struct takers *takers,
                        const struct node *node)
{
    if (excess_on(node, &ceiling->high, &takers->requirements->request, 1))
        bitmap_remove(&takers->nodes, node->slot);
    else
        bitmap_add(&takers->nodes, node->slot);
}

/* Those of the nodes that would stay within the thresholds with the pod. */
static void keep_within(const struct core *core, const struct bitmap *nodes,
                        struct ceiling *ceiling, const struct footprint *pod, struct bitmap *within)
{
    if (!counts_get(&ceiling->numbers, pod->requirements)) {
        struct takers fresh = {pod->requirements, .changes_seen = ceiling->changed.count};
        VEC_EACH (node, &core->nodes.sorted)
            judge_taker(ceiling, &fresh, *node);
        VEC_PUSH(&ceiling->takers, fresh);
        counts_add(&ceiling->numbers, pod->requirements, ceiling->takers.count);
    }
    struct takers *takers =
        &ceiling->takers.items[counts_get(&ceiling->numbers, pod->requirements) - 1];
    while (takers->changes_seen < ceiling->changed.count)
        judge_taker(ceiling, takers, ceiling->changed.items[takers->changes_seen++]);
    bitmap_add_all(within, nodes);
    bitmap_keep_only(within, &takers->nodes);
}

static void relieve(struct rebalance_pass *pass, const struct node *node, struct ceiling *ceiling,
                    const struct bitmap *receivers)
{
    const resources_t *high = &ceiling->high;
    SCOPED_VEC movables_t movable = {0};
    find_movable(pass->plan.core, node, high, &movable);
    VEC_EACH (each, &movable) {
        const struct resource *over = excess_on(node, high, NULL, 0);
        if (!over || !resources_get(request_of(each->pod), over->name))
            continue;
        SCOPED(bitmap_clear) struct bitmap within = {0};
        if (pass->allowance > 0 && pass->budget > 0 &&
            !rebalance_guard(pass, as_pod(each->pod), MOVE_SPREAD))
            keep_within(pass->plan.core, receivers, ceiling, each->pod, &within);
        struct finding finding = level_of(MOVE_SPREAD, FOUND_POD, node, over);
        finding.pod = as_pod(each->pod);
        if (rebalance_try(pass, finding, &(struct landing){&within, GAIN_NO_LOSS}))
            note_moves(ceiling, &pass->plan, pass->plan.moves.count - 1);
    }
}

void rebalance_spread(struct rebalance_pass *pass)
{
    const struct core *core = pass->plan.core;
    const struct thresholds *thresholds = &pass->rule->thresholds;
    SCOPED(resources_clear) resources_t low = {0};
    SCOPED(ceiling_clear) struct ceiling ceiling = {0};
    resources_t *high = &ceiling.high;
    SCOPED(bitmap_clear) struct bitmap receivers = {0};
    SCOPED_VEC loads_t loads = {0};
    resolve_thresholds(core, thresholds, -1, &low);
    resolve_thresholds(core, thresholds, 1, high);
    move_find_destinations(&pass->plan, &receivers);
    find_loads(core, high, &loads);
    int64_t under = 0;
    VEC_EACH (load, &loads) {
        bool is_under = !excess_on(load->node, &low, NULL, 0) && !load->node->spec.cordon.count;
        under += is_under;
        if (!is_under)
            bitmap_remove(&receivers, load->node->slot);
    }
    for (size_t i = high->count ? loads.count : 0; i-- > 0;) {
        const struct node *node = loads.items[i].node;
        const struct resource *over = excess_on(node, high, NULL, 0);
        if (!over)
            rebalance_report(pass, level_of(MOVE_SPREAD, FOUND_NOT_ABOVE, node, high->items));
        else if (under <= thresholds->idle_nodes)
            rebalance_report(pass, level_of(MOVE_SPREAD, FOUND_ABOVE, node, over));
        else
            relieve(pass, node, &ceiling, &receivers);
    }
}

static bool expects_pods(const struct plan *plan, const struct node *node)
{
    return node->reservation_count || VEC_ANY(move, &plan->moves, move->node == node);
}

static enum stay_reason move_off(struct rebalance_pass *pass, struct pod_info *pod,
                                 const struct bitmap *fuller, struct ceiling *ceiling)
{
    const struct core *core = pass->plan.core;
    enum stay_reason reason = rebalance_guard(pass, pod, MOVE_PACK);
    if (reason)
        return reason;
    SCOPED(bitmap_clear) struct bitmap within = {0};
    keep_within(core, fuller, ceiling, &pod->footprint, &within);
    struct landing landing = {&within, GAIN_NO_LOSS, !core->policy->binpacking};
    bool lands = rebalance_land(pass, pod, MOVE_PACK, &landing);
    note_moves(ceiling, &pass->plan, pass->plan.moves.count - 1);
    if (lands)
        return STAY_NONE;
    if (pass->plan.landing_stay)
        return pass->plan.landing_stay;
    return pass->would_strand ? STAY_WOULD_STRAND : STAY_NO_FULLER_NODE;
}

/* Moves all the node's pods, or none. */
static void empty(struct rebalance_pass *pass, const struct node *node, const struct bitmap *fuller,
                  struct ceiling *ceiling)
{
    struct plan *plan = &pass->plan;
    if (expects_pods(plan, node) || pass->allowance <= 0 || pass->budget <= 0) {
        int what = expects_pods(plan, node) ? FOUND_EXPECTS_PODS : FOUND_ENOUGH_MOVING;
        rebalance_report(pass, (struct finding){MOVE_PACK, what, node});
        return;
    }
    SCOPED_VEC movables_t movable = {0};
    find_movable(plan->core, node, NULL, &movable);
    struct plan_mark mark = plan_mark(plan);
    VEC_EACH (each, &movable) {
        enum stay_reason reason = move_off(pass, as_pod(each->pod), fuller, ceiling);
        if (reason) {
            note_moves(ceiling, plan, mark.moves);
            plan_undo_to(plan, mark);
            rebalance_report(pass, (struct finding){MOVE_PACK, FOUND_POD, node, NULL,
                                                    as_pod(each->pod), reason});
            return;
        }
    }
    for (size_t i = mark.moves; i < plan->moves.count; i++) {
        const struct relocation *move = &plan->moves.items[i];
        pass->allowance--;
        rebalance_report(pass, (struct finding){MOVE_PACK, FOUND_POD, node, move->node, move->pod,
                                                .no_surge = move->no_surge});
    }
}

/* Packing stays within what every rule for spreading allows. */
static void find_lowest_targets(const struct core *core, resources_t *lowest)
{
    EACH_MOVE_RULE(rule, &core->policy->moves, MOVE_SPREAD)
    {
        SCOPED(resources_clear) resources_t high = {0};
        if (rule->on)
            resolve_thresholds(core, &rule->thresholds, 1, &high);
        VEC_EACH (target, &high) {
            const struct resource *other = resources_find(lowest, target->name);
            if (!other || other->amount > target->amount)
                resources_set(lowest, target->name, target->amount);
        }
    }
}

void rebalance_pack(struct rebalance_pass *pass)
{
    const struct core *core = pass->plan.core;
    const struct thresholds *thresholds = &pass->rule->thresholds;
    SCOPED(ceiling_clear) struct ceiling ceiling = {0};
    SCOPED(bitmap_clear) struct bitmap fuller = {0};
    SCOPED_VEC loads_t loads = {0};
    find_lowest_targets(core, &ceiling.high);
    move_find_destinations(&pass->plan, &fuller);
    find_loads(core, &thresholds->low, &loads);
    int64_t under = 0;
    VEC_EACH (load, &loads) {
        under += !excess_on(load->node, &thresholds->low, NULL, 0);
        if (!ANY_ON_NODE(pod, load->node, occupies(pod)))
            bitmap_remove(&fuller, load->node->slot);
    }
    VEC_EACH (load, &loads) {
        const struct resource *over = excess_on(load->node, &thresholds->low, NULL, 0);
        if (over) {
            rebalance_report(pass, level_of(MOVE_PACK, FOUND_ABOVE, load->node, over));
        } else if (under <= thresholds->idle_nodes) {
            rebalance_report(pass, (struct finding){MOVE_PACK, FOUND_TOO_FEW_UNDER, load->node});
        } else if (ANY_ON_NODE(pod, load->node, occupies(pod))) {
            /* A node that cannot be emptied may as well be filled. */
            bool was_destination = bitmap_has(&fuller, load->node->slot);
            bitmap_remove(&fuller, load->node->slot);
            empty(pass, load->node, &fuller, &ceiling);
            if (was_destination && ANY_ON_NODE(pod, load->node, occupies(pod)))
                bitmap_add(&fuller, load->node->slot);
        }
    }
}
