#include "core/plan/relocation.h"

#include "base/text.h"
#include "core/plan/surge.h"
#include "core/plan/victims.h"

enum { ALL_READY = 1, SOME_UNREADY };

static bool has_unready_pod(struct plan *plan, const struct app *app)
{
    if (!counts_get(&plan->app_readiness, app)) {
        bool unready = false;
        EACH_PLACED (pod, app)
            unready |= pod->disruption->unready && !pod->disruption->leaves_by_ms;
        counts_add(&plan->app_readiness, app, unready ? SOME_UNREADY : ALL_READY);
    }
    return counts_get(&plan->app_readiness, app) == SOME_UNREADY;
}

bool move_has_sibling(const struct plan *plan, const struct footprint *pod)
{
    return VEC_ANY(move, &plan->moves, move_group_of(&move->pod->footprint) == move_group_of(pod));
}

static bool loses_data(const struct disruption *pod, const struct move_rule *rule)
{
    return pod->has_local_storage && !rule->takes_local_storage && !pod->wants_moving;
}

static enum stay_reason stays_by_nature(const struct footprint *pod, const struct move_rule *rule)
{
    const struct disruption *disruption = pod->disruption;
    if (disruption->daemon || disruption->is_static)
        return STAY_OWNED_BY_NODE;
    if (!pod->app)
        return STAY_FOREIGN;
    if (!footprint_controller(pod))
        return STAY_NO_CONTROLLER;
    if (disruption->unmovable_reason)
        return disruption->unmovable_reason;
    if (pod->app->gang)
        return STAY_IN_GANG;
    if (is_critical(pod))
        return STAY_CRITICAL;
    if (pod->app->queue->spec.traits.preemption.exempt)
        return STAY_EXEMPT_QUEUE;
    return loses_data(disruption, rule) ? STAY_LOCAL_STORAGE : STAY_NONE;
}

static bool has_owner_among(const struct footprint *pod, const atoms_t *kinds)
{
    return footprint_controller(pod) &&
           VEC_ANY(kind, kinds,
                   text_starts(footprint_controller(pod), *kind) &&
                       footprint_controller(pod)[strlen(*kind)] == '/');
}

static enum stay_reason stays_by_policy(const struct core *core, const struct footprint *pod,
                                        const struct move_rule *rule)
{
    if ((rule->only_namespaces.count && !atoms_have(&rule->only_namespaces, pod->namespace)) ||
        atoms_have(&rule->spared_namespaces, pod->namespace) ||
        !selector_matches(&rule->namespace_labels,
                          groups_namespace_labels(&core->nodes.topology.groups, pod->namespace)))
        return STAY_NAMESPACE;
    if (!selector_matches(&rule->labels, pod->labels))
        return STAY_LABELS;
    if (has_owner_among(pod, &rule->spared_owner_kinds) ||
        (rule->only_owner_kinds.count && !has_owner_among(pod, &rule->only_owner_kinds)))
        return STAY_OWNER_KIND;
    if (pod->disruption->wants_moving)
        return STAY_NONE;
    if (rule->has_priority_limit && pod->priority >= rule->priority_limit)
        return STAY_PRIORITY;
    if (rule->spares_pvcs && pod->storage)
        return STAY_HAS_PVC;
    if (rule->spares_claims && pod->disruption->has_claims)
        return STAY_HAS_CLAIMS;
    if (rule->spares_unbudgeted && !budgets_cover(&core->budgets, pod))
        return STAY_NO_BUDGET;
    return pod->app && (int64_t)pod->app->pod_count < rule->least_replicas ? STAY_FEW_REPLICAS
                                                                           : STAY_NONE;
}

/* Replicas go one after another, so only the first draws on the budget now. */
static bool has_budget(const struct plan *plan, const struct footprint *pod)
{
    return move_has_sibling(plan, pod) || budgets_allow(&plan->core->budgets, pod);
}

static bool may_surge(const struct core *core, const struct footprint *pod)
{
    return surge_suits(pod) && budgets_allow_surge(&core->budgets, pod);
}

/* In another flavor there may be quota for a second pod, which only the landing can tell. */
static enum stay_reason stays_to_serve(struct core *core, const struct footprint *pod)
{
    enum stay_reason obstacle = pod->disruption->surge_obstacle;
    if (!obstacle && !pod->requirements->base && !account_admits(pod->app, charge_of(pod), NULL))
        obstacle = STAY_LONE_QUOTA;
    return obstacle && !surge_is_dispensable(core, pod) ? obstacle : STAY_NONE;
}

static enum stay_reason stays_for_now(struct plan *plan, const struct footprint *pod,
                                      enum move_kind kind)
{
    const struct counts *groups = plan->core->moves.groups;
    if (pod->disruption->leaves_by_ms || pod_info_rare(as_pod(pod))->move || pod->is_removed)
        return STAY_LEAVING;
    if (!pod->disruption->evictable)
        return STAY_NOT_EVICTABLE;
    for (enum move_state state = MOVE_STATES; state-- > 0;) {
        if (counts_get(&groups[state], move_group_of(pod)))
            return state == MOVE_BACKOFF ? STAY_BACKOFF : STAY_REPLICA_MOVES;
    }
    /* A pod that is replaced for not working must not wait for itself. */
    if (!(kind >= MOVE_RESTARTS && pod->disruption->unready) && has_unready_pod(plan, pod->app))
        return STAY_REPLICA_UNREADY;
    if (!has_budget(plan, pod) && !may_surge(plan->core, pod))
        return STAY_BUDGET;
    return stays_to_serve(plan->core, pod);
}

static enum stay_reason stays_under(const struct core *core, const struct footprint *pod,
                                    const struct move_rule *rule)
{
    enum stay_reason reason = stays_by_nature(pod, rule);
    reason = reason ? reason : stays_by_policy(core, pod, rule);
    return reason || selector_matches(&rule->nodes, &pod->node->spec.labels) ? reason : STAY_NODE;
}

static bool lists_taint(const atoms_t *list, const struct taint *taint)
{
    size_t size = strlen(taint->key);
    return VEC_ANY(each, list,
                   strncmp(*each, taint->key, size) == 0 &&
                       (!(*each)[size] ||
                        ((*each)[size] == '=' && text_equal(*each + size + 1, taint->value))));
}

/* A cordon means that what runs may stay, and NoExecute is for the cluster to act on. */
static bool breaks_taint(const struct move_rule *rule, const struct footprint *pod)
{
    return VEC_ANY(taint, &pod->node->spec.taints,
                   taint->effect == EFFECT_NO_SCHEDULE &&
                       !text_equal(taint->key, "node.kubernetes.io/unschedulable") &&
                       !taint_tolerated(taint, &pod->requirements->nodes->tolerations) &&
                       !lists_taint(&rule->ignored_taints, taint) &&
                       (!rule->only_taints.count || lists_taint(&rule->only_taints, taint)));
}

const struct move_rule *move_rule_for(const struct core *core, const struct footprint *pod,
                                      enum move_kind kind)
{
    const struct move_rule *nearest = NULL;
    enum stay_reason nearest_reason = STAY_NONE;
    EACH_MOVE_RULE(rule, &core->policy->moves, kind)
    {
        if ((kind == MOVE_TAINT && !breaks_taint(rule, pod)) ||
            (kind >= MOVE_RESTARTS && !(rule->health.bit & pod->disruption->health_filters)))
            continue;
        enum stay_reason reason = stays_under(core, pod, rule);
        if (!reason)
            return rule;
        if (!nearest || nearest_reason == STAY_NAMESPACE || nearest_reason == STAY_LABELS) {
            nearest = rule;
            nearest_reason = reason;
        }
    }
    return nearest;
}

bool core_pod_is_movable(const struct core *core, const struct pod_info *pod, enum move_kind kind)
{
    const struct move_rule *rule = move_rule_for(core, &pod->footprint, kind);
    return rule && !stays_under(core, &pod->footprint, rule);
}

enum stay_reason core_judge_ended_pod(const struct core *core, const struct pod_info_spec *spec,
                                      const struct move_rule *rule)
{
    /* It has no app here, since it is none of that app's replicas any more. */
    const struct footprint pod = {.namespace = spec->namespace,
                                  .labels = spec->labels,
                                  .replicas = &(struct replicas){.controller = spec->controller},
                                  .priority = spec->priority,
                                  .disruption = &spec->disruption};
    const labels_t *node = nodes_labels(&core->nodes, spec->node);
    enum stay_reason reason = stays_by_policy(core, &pod, rule);
    if (reason)
        return reason;
    if (pod.disruption->daemon || pod.disruption->is_static)
        return STAY_OWNED_BY_NODE;
    if (is_critical(&pod))
        return STAY_CRITICAL;
    if (spec->app && spec->app->queue->spec.traits.preemption.exempt)
        return STAY_EXEMPT_QUEUE;
    /* A gang counts its members that have ended, for as long as others run. */
    if (spec->app && spec->app->gang && spec->app->pod_count)
        return STAY_IN_GANG;
    if (loses_data(pod.disruption, rule))
        return STAY_LOCAL_STORAGE;
    static const labels_t none;
    node = node ? node : &none;
    return selector_matches(&core->policy->moves.nodes, node) &&
                   selector_matches(&rule->nodes, node)
               ? STAY_NONE
               : STAY_NODE;
}

bool move_covers_node(const struct core *core, const struct node *node)
{
    return node->present && selector_matches(&core->policy->moves.nodes, &node->spec.labels);
}

enum stay_reason move_guard(struct plan *plan, const struct pod_info *running, enum move_kind kind)
{
    return move_guard_under(plan, running, kind,
                            move_rule_for(plan->core, &running->footprint, kind));
}

enum stay_reason move_guard_under(struct plan *plan, const struct pod_info *running,
                                  enum move_kind kind, const struct move_rule *rule)
{
    const struct footprint *pod = &running->footprint;
    const struct move_policy *policy = &plan->core->policy->moves;
    enum stay_reason reason = stays_under(plan->core, pod, rule);
    reason = reason ? reason : stays_for_now(plan, pod, kind);
    if (reason)
        return reason;
    if (!move_covers_node(plan->core, pod->node))
        return STAY_NODE;
    if (MIN(policy->per_minute, MIN(policy->per_node, policy->per_namespace)) <= 0)
        return STAY_ZERO_LIMIT;
    int64_t old_enough_ms = MAX(pod->disruption->started_ms, pod->created_ms) + rule->least_age_ms;
    old_enough_ms = MAX(old_enough_ms, victim_spared_until_ms(plan->core, pod));
    int64_t free_ms = MAX(old_enough_ms, pod->disruption->stays_until_ms);
    if (time_has_come(plan->core, free_ms, &plan->retry_ms))
        return STAY_NONE;
    return free_ms > old_enough_ms ? STAY_DO_NOT_DISRUPT : STAY_TOO_YOUNG;
}

void move_find_destinations(const struct plan *plan, struct bitmap *nodes)
{
    plan->core->nodes.work += plan->core->nodes.sorted.count;
    VEC_EACH (node, &plan->core->nodes.sorted) {
        if (move_covers_node(plan->core, *node))
            bitmap_add(nodes, (*node)->slot);
    }
    VEC_EACH (move, &plan->moves)
        bitmap_remove(nodes, move->pod->footprint.node->slot);
    /* The room of a pod that surges may not be free for minutes. */
    LIST_EACH (move, &plan->core->moves.active, struct move, link) {
        if (move->state == MOVE_SURGING && move->pod && move->pod->footprint.is_removed)
            bitmap_remove(nodes, move->pod->footprint.node->slot);
    }
}

struct relocation *move_remove(struct plan *plan, struct pod_info *pod, enum move_kind kind)
{
    bool draws = !move_has_sibling(plan, &pod->footprint);
    VEC_PUSH(&plan->moves, {pod, kind, .has_budget = has_budget(plan, &pod->footprint)});
    try_remove(plan->core, &pod->footprint, draws ? REMOVE_DISRUPTED : REMOVE_ONLY);
    return &plan->moves.items[plan->moves.count - 1];
}

static bool is_own_flavor(const struct footprint *pod, const struct choice *choice)
{
    return labels_equal(&choice->assignment->flavors, &pod->requirements->flavors);
}

static bool gains(const struct footprint *pod, const struct shape *shape, const struct node *there,
                  enum move_gain gain)
{
    const struct node_rules *rules = shape->requirements->nodes;
    int64_t after = node_rules_preference(rules, there),
            before = node_rules_preference(rules, pod->node);
    if (after != before || gain == GAIN_PREFERENCE)
        return after > before;
    struct node_score a = score_neighbours(shape, pod, there),
                      b = score_neighbours(shape, pod, pod->node);
    int order = FIRST_DIFFERENCE(COMPARE(a.affinity, b.affinity), COMPARE(a.spread, b.spread));
    return gain == GAIN_NO_LOSS ? order <= 0 : order < 0;
}

static struct node *find_destination(const struct placing *placing, const struct choice *choice)
{
    struct core *core = placing->core;
    const struct footprint *pod = placing->pod;
    if (is_own_flavor(pod, choice)) {
        enum move_gain gain = ((const struct landing *)placing->context)->gain;
        struct node *node = place_find_node(placing, choice->shape);
        return node && (gain == GAIN_ANY || gains(pod, choice->shape, node, gain)) ? node : NULL;
    }
    SCOPED(bitmap_clear) struct bitmap tolerable = {0};
    core->nodes.work += (uint64_t)core->nodes.sorted.count * WORK_TO_JUDGE;
    VEC_EACH (node, &core->nodes.sorted) {
        if (bitmap_has(placing->within, (*node)->slot) &&
            !assignment_loses_toleration(&core->flavors, choice->assignment, pod->requirements,
                                         &(*node)->spec.taints))
            bitmap_add(&tolerable, (*node)->slot);
    }
    struct placing narrowed = *placing;
    narrowed.within = &tolerable;
    return place_find_node(&narrowed, choice->shape);
}

/* The destination must suit the replacement both beside the pod and once that has gone. */
static struct node *find_surge_destination(const struct placing *placing,
                                           const struct choice *choice)
{
    struct core *core = placing->core;
    struct footprint *pod = &as_pod(placing->pod)->footprint;
    struct node *node =
        surge_has_quota(core, pod, choice) ? find_destination(placing, choice) : NULL;
    if (!node || surge_fits(core, pod, choice->shape, node))
        return node;
    SCOPED(bitmap_clear) struct bitmap beside = {0};
    VEC_EACH (word, &placing->within->words)
        VEC_PUSH(&beside.words, *word);
    surge_narrow(core, pod, choice->shape, &beside);
    struct placing narrowed = *placing;
    narrowed.within = &beside;
    return find_destination(&narrowed, choice);
}

/* For a pod that has found a destination. It looks for another if a surge needs that. */
static enum stay_reason try_surge(struct placing *placing, choices_t *choices)
{
    struct core *core = placing->core;
    struct footprint *pod = &as_pod(placing->pod)->footprint;
    if (!may_surge(core, pod))
        return pod->disruption->surge_obstacle ? pod->disruption->surge_obstacle : STAY_BUDGET;
    const struct choice *found = VEC_FIND(each, choices, each->assignment == placing->assignment);
    bool has_quota = surge_has_quota(core, pod, found);
    if (has_quota && surge_fits(core, pod, found->shape, placing->node))
        return STAY_NONE;
    struct placing beside = *placing;
    beside.find_node = find_surge_destination;
    if (!place_pod(&beside, choices))
        return has_quota ? STAY_LONE_ROOM : STAY_LONE_QUOTA;
    *placing = beside;
    return STAY_NONE;
}

bool move_land(struct plan *plan, struct relocation *move, const struct landing *landing)
{
    const struct footprint *pod = &move->pod->footprint;
    SCOPED(choices_clear) choices_t choices = {0};
    choices_find(&plan->core->flavors, pod, &choices, NULL);
    /* The choices after its own are worse flavors. */
    for (size_t i = 0; landing->gain != GAIN_ANY && i < choices.count; i++) {
        if (is_own_flavor(pod, &choices.items[i]))
            choices_truncate(&choices, i + 1);
    }
    struct placing placing = {plan->core,
                              pod,
                              .binding.nodes = plan->core->advances.bits,
                              .within = landing->within,
                              .tightly = landing->tightly,
                              .find_node = find_destination,
                              .context = landing};
    plan->landing_stay = STAY_NONE;
    if (!place_pod(&placing, &choices))
        return false;
    /* The pods that have yet to land keep their quota while this one surges. */
    size_t mark = undo_mark(plan->core);
    for (struct relocation *later = move + 1; later < plan->moves.items + plan->moves.count;
         later++)
        try_charge(plan->core, later->pod->footprint.app, charge_of(&later->pod->footprint), 1);
    enum stay_reason obstacle = try_surge(&placing, &choices);
    undo_to(plan->core, mark);
    move->surges = !obstacle;
    move->no_surge = pod->disruption->unready ? STAY_NONE : obstacle;
    if (obstacle && !(move->has_budget && surge_is_dispensable(plan->core, pod))) {
        plan->landing_stay = move->has_budget ? obstacle : STAY_BUDGET;
        /* The same pod may be tried many times. */
        plan->stays[plan->landing_stay] = MAX(plan->stays[plan->landing_stay], 1);
        return false;
    }
    requirements_set(&move->assignment, placing.assignment);
    move->node = placing.node;
    try_place_copy(plan->core, pod, move->assignment, move->node);
    return true;
}
