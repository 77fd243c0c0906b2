/* Moves by how full nodes are: off those that are too full, or to empty those that are idle. */
#include "core/cycle/rebalance.h"
#include "core/pending/state.h"

static double percent_used(const struct node *node, atom_t resource, amount_t added)
{
    amount_t whole = resources_get(&node->spec.allocatable, resource);
    return whole ? amount_to_double(resources_get(&node->used, resource) + added) * 100 /
                       amount_to_double(whole)
                 : 0;
}

static double as_percent(amount_t amount)
{
    return amount_to_double(amount) / 1000;
}

/* The first resource that would be above its bound, or NULL. `added` may be NULL. */
static const struct resource *excess_on(const struct node *node, const resources_t *bounds,
                                        const resources_t *added, int sign)
{
    VEC_EACH (bound, bounds) {
        amount_t change = added ? sign * resources_get(added, bound->name) : 0;
        if (percent_used(node, bound->name, change) > as_percent(bound->amount))
            return bound;
    }
    return NULL;
}

static void resolve_bounds(const struct core *core, const resources_t *given, bool from_mean,
                           int sign, resources_t *bounds)
{
    resources_copy(bounds, given);
    VEC_EACH (bound, from_mean ? bounds : &(resources_t){0}) {
        double sum = 0, nodes = 0;
        VEC_EACH (node, &core->nodes.sorted) {
            bool counts = move_covers_node(core, *node);
            sum += counts ? percent_used(*node, bound->name, 0) : 0;
            nodes += counts;
        }
        amount_t mean = (int64_t)(sum * 1000 / MAX(nodes, 1));
        bound->amount = MIN(MAX(mean + sign * bound->amount, 0), 100 * AMOUNT_ONE);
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
    return a->fullness != b->fullness ? COMPARE(a->fullness, b->fullness)
                                      : strcmp(a->node->name, b->node->name);
}

/* Emptiest first, by the fullest of the resources that have a threshold. */
static void find_loads(const struct core *core, const resources_t *bounds, loads_t *loads)
{
    VEC_EACH (node, &core->nodes.sorted) {
        struct load load = {*node};
        VEC_EACH (bound, bounds)
            load.fullness = MAX(load.fullness, percent_used(*node, bound->name, 0));
        if (move_covers_node(core, *node))
            VEC_PUSH(loads, load);
    }
    VEC_SORT(loads, compare_loads);
}

static void note_level(const struct survey *survey, enum move_kind kind, const struct node *node,
                       const struct resource *bound, const char *relation, const char *outcome)
{
    survey_note(survey, (struct move_note){kind, .node = node->name},
                "its %s is at %.1f%%, %s %.4g%%, so %s", bound->name,
                percent_used(node, bound->name, 0), relation, as_percent(bound->amount), outcome);
}

static int compare_by_size(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    int order = COMPARE(b->score, a->score);
    order = order ? order : COMPARE(a->pod->priority, b->pod->priority);
    /* The smallest that is enough, else the largest. */
    order = order ? order : COMPARE(a->use, b->use) * (a->score ? 1 : -1);
    order = order ? order : strcmp(a->pod->name, b->pod->name);
    return order ? order : COMPARE(a->pod->serial, b->pod->serial);
}

static void find_tenants(const struct core *core, const struct node *node, const resources_t *high,
                         candidates_t *node_pods)
{
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        const resources_t *request = &pod->requirements->request;
        if (!pod->is_reservation && !pod->lifted && !pod->disruption.daemon &&
            !pod->disruption.is_static)
            VEC_PUSH(node_pods, {pod, move_size(core, request),
                                 .score = high && !excess_on(node, high, request, -1)});
    }
    VEC_SORT(node_pods, compare_by_size);
}

static void keep_within(const struct core *core, const struct bitmap *nodes,
                        const resources_t *high, const struct pod_info *pod, struct bitmap *within)
{
    VEC_EACH (node, &core->nodes.sorted) {
        if (bitmap_has(nodes, (*node)->slot) &&
            !excess_on(*node, high, &pod->requirements->request, 1))
            bitmap_add(within, (*node)->slot);
    }
}

static void relieve(struct survey *survey, const struct node *node, const resources_t *high,
                    const struct bitmap *receivers)
{
    SCOPED(candidates_clear) candidates_t node_pods = {0};
    find_tenants(survey->plan.core, node, high, &node_pods);
    VEC_EACH (node_pod, &node_pods) {
        const struct resource *over = excess_on(node, high, NULL, 0);
        if (!over || !resources_get(&node_pod->pod->requirements->request, over->name))
            continue;
        SCOPED(bitmap_clear) struct bitmap within = {0};
        if (survey->allowance > 0 && survey->budget > 0)
            keep_within(survey->plan.core, receivers, high, node_pod->pod, &within);
        SCOPED_TEXT char *aim =
            xasprintf("to a node that stays within the threshold, from one whose %s is at %.1f%%",
                      over->name, percent_used(node, over->name, 0));
        survey_try(survey, node_pod->pod, MOVE_SPREAD, &(struct landing){&within, GAIN_NO_LOSS},
                   aim);
    }
}

void survey_spread(struct survey *survey)
{
    const struct core *core = survey->plan.core;
    const struct thresholds *thresholds = &core->moves.policy.spread;
    SCOPED(resources_clear) resources_t low = {0}, high = {0};
    SCOPED(bitmap_clear) struct bitmap receivers = {0};
    resolve_bounds(core, &thresholds->low, thresholds->from_mean, -1, &low);
    resolve_bounds(core, &thresholds->high, thresholds->from_mean, 1, &high);
    move_find_destinations(&survey->plan, &receivers);
    loads_t loads = {0};
    find_loads(core, &high, &loads);
    int64_t under = 0;
    VEC_EACH (load, &loads) {
        bool is_under = !excess_on(load->node, &low, NULL, 0) && !load->node->spec.cordon.count;
        under += is_under;
        if (!is_under)
            bitmap_remove(&receivers, load->node->slot);
    }
    for (size_t i = high.count ? loads.count : 0; i-- > 0;) {
        const struct node *node = loads.items[i].node;
        const struct resource *over = excess_on(node, &high, NULL, 0);
        if (!over)
            note_level(survey, MOVE_SPREAD, node, high.items, "not above", "it gives up no pod");
        else if (under <= thresholds->idle_nodes)
            note_level(survey, MOVE_SPREAD, node, over, "above",
                       "it would give up pods, but too few nodes are under the lower threshold");
        else
            relieve(survey, node, &high, &receivers);
    }
    VEC_CLEAR(&loads);
}

static bool is_occupied(const struct node *node)
{
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        if (!pod->lifted && !pod->disruption.daemon && !pod->disruption.is_static)
            return true;
    }
    return false;
}

static bool expects_pods(const struct plan *plan, const struct node *node)
{
    VEC_EACH (move, &plan->moves) {
        if (move->node == node)
            return true;
    }
    return node->reservation_count > 0;
}

/* Returns why one of them stays, and sets `*stuck` to that one; NULL if all have landed. */
static const char *land_tenants(struct survey *survey, const candidates_t *node_pods,
                                const struct bitmap *fuller, const resources_t *high,
                                const struct pod_info **stuck)
{
    struct plan *plan = &survey->plan;
    VEC_EACH (node_pod, node_pods) {
        const char *guard = move_guard(plan, node_pod->pod, MOVE_PACK);
        *stuck = node_pod->pod;
        if (guard)
            return guard;
        SCOPED(bitmap_clear) struct bitmap within = {0};
        keep_within(plan->core, fuller, high, node_pod->pod, &within);
        if (!survey_land(survey, node_pod->pod, MOVE_PACK,
                         &(struct landing){&within, GAIN_NO_LOSS, !plan->core->index.binpacking}))
            return "finds no suitable node with room among the fuller ones";
    }
    return NULL;
}

static void empty(struct survey *survey, const struct node *node, const struct bitmap *fuller,
                  const resources_t *high)
{
    struct plan *plan = &survey->plan;
    struct move_note note = {MOVE_PACK, .node = node->name};
    if (expects_pods(plan, node) || survey->allowance <= 0 || survey->budget <= 0) {
        survey_note(survey, note, "it is under the threshold, but %s",
                    expects_pods(plan, node) ? "pods are to land on it"
                                             : "enough is moving for now");
        return;
    }
    SCOPED(candidates_clear) candidates_t node_pods = {0};
    find_tenants(plan->core, node, NULL, &node_pods);
    size_t before = plan->moves.count;
    const struct pod_info *stuck = NULL;
    const char *obstacle = land_tenants(survey, &node_pods, fuller, high, &stuck);
    if (obstacle) {
        moves_restore(plan, before);
        note.owner = stuck->owner;
        survey_note(survey, note, "its node would be emptied, but it %s", obstacle);
    }
    for (size_t i = before; i < plan->moves.count; i++) {
        const struct relocation *move = &plan->moves.items[i];
        survey->allowance--;
        survey_note(survey,
                    (struct move_note){MOVE_PACK, move->pod->owner, node->name, move->node->name},
                    "to empty its node");
    }
}

void survey_pack(struct survey *survey)
{
    const struct core *core = survey->plan.core;
    const struct move_policy *policy = &core->moves.policy;
    SCOPED(resources_clear) resources_t high = {0};
    SCOPED(bitmap_clear) struct bitmap fuller = {0};
    if (policy->rules[MOVE_SPREAD].on)
        resolve_bounds(core, &policy->spread.high, policy->spread.from_mean, 1, &high);
    move_find_destinations(&survey->plan, &fuller);
    loads_t loads = {0};
    find_loads(core, &policy->pack.low, &loads);
    int64_t under = 0;
    VEC_EACH (load, &loads) {
        under += !excess_on(load->node, &policy->pack.low, NULL, 0);
        if (!is_occupied(load->node))
            bitmap_remove(&fuller, load->node->slot);
    }
    VEC_EACH (load, &loads) {
        const struct resource *over = excess_on(load->node, &policy->pack.low, NULL, 0);
        if (over) {
            note_level(survey, MOVE_PACK, load->node, over, "above", "it is not emptied");
        } else if (under <= policy->pack.idle_nodes) {
            survey_note(survey, (struct move_note){MOVE_PACK, .node = load->node->name},
                        "it is under the threshold, but too few nodes are");
        } else if (is_occupied(load->node)) {
            /* A node that cannot be emptied may as well be filled. */
            bool was_destination = bitmap_has(&fuller, load->node->slot);
            bitmap_remove(&fuller, load->node->slot);
            empty(survey, load->node, &fuller, &high);
            if (was_destination && is_occupied(load->node))
                bitmap_add(&fuller, load->node->slot);
        }
    }
    VEC_CLEAR(&loads);
}
