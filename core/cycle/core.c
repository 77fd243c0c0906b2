/* The core as a whole, and the changes that reach across its parts. */
#include "core/pending/service.h"
#include "core/pending/state.h"

struct core *core_new(void)
{
    struct core *core = xcalloc(1, sizeof *core);
    core->deadline_ms = core->demand_turn_ms = core->wake_ms = core->moves.due_ms = INT64_MAX;
    queue_tree_init(&core->queues);
    fleet_init(&core->fleet);
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    vacancies_clear(core);
    assert(core->apps.count == 0 && core->census.groups.asks.count == 0);
    moves_clear(&core->moves);
    shapes_clear(core);
    map_clear(&core->lanes_by_key);
    flavors_clear(&core->flavors);
    census_clear(&core->census);
    budgets_clear(&core->budgets);
    counts_clear(&core->priorities);
    counts_clear(&core->hold_priorities);
    map_clear(&core->replicas);
    bitmap_clear(&core->recent.nodes);
    node_index_clear(&core->index);
    fleet_clear(&core->fleet);
    map_clear(&core->ledger.accounts);
    map_clear(&core->ledger.payers);
    queue_tree_clear(&core->queues);
    free(core);
}

void core_wake_at(struct core *core, int64_t at_ms)
{
    core->wake_ms = MIN(core->wake_ms, at_ms);
}

bool core_has_come(struct core *core, int64_t at_ms)
{
    if (at_ms > core->now_ms)
        core_wake_at(core, at_ms);
    return at_ms <= core->now_ms;
}

void core_act(const struct core *core, const struct action *action)
{
    core->act(action, core->act_context);
}

void core_set_policy(struct core *core, const struct core_policy *policy)
{
    /* Everything is taken off the books and entered again under the new limits. */
    LIST_EACH (app, &core->apps, struct app, link)
        app_refile(core, app);
    LIST_EACH (app, &core->apps, struct app, link)
        account_close(app);
    queue_tree_apply(&core->queues, policy);
    flavors_set(&core->flavors, policy);
    move_policy_copy(&core->moves.policy, &policy->moves);
    core->fair_sharing = policy->fair_sharing;
    LIST_EACH (app, &core->apps, struct app, link) {
        account_open(&core->ledger, app);
        line_reorder(core, app);
    }
    node_index_set_policy(&core->index, policy);
    core->demand_patience_ms = policy->demand_patience_ms;
    core->overtake_patience_ms = policy->overtake_patience_ms;
    core->collect_patience_ms = policy->collect_patience_ms;
    core->budget_patience_ms = policy->budget_patience_ms;
    core->gang_recovery_ms = policy->gang_recovery_ms;
    core->prospects_changed = true;
    core->has_offsets = false;
    VEC_EACH (spec, &policy->queues) {
        core->has_offsets |= spec->traits.priority_offset || spec->traits.priority_fence;
        core->has_offsets |=
            spec->template_traits.priority_offset || spec->template_traits.priority_fence;
    }
}

void core_set_budget(struct core *core, atom_t namespace, const char *name,
                     const struct selector *selector, struct budget_status status)
{
    core->prospects_changed |= budgets_set(&core->budgets, namespace, name, selector, status);
}

void core_app_set_queue_quota(struct core *core, struct app *app, atom_t source,
                              const struct quota *quota)
{
    /* Lanes hold on to the limit that refused them, so they go before it changes. */
    if (!queue_takes_overlay(app->queue, source, quota))
        return;
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        for (size_t left = lane->queue == app->queue ? lane->asks.count : 0; left > 0; left--)
            ask_refile(core, lane_first(lane));
    }
    queue_set_overlay(app->queue, source, quota);
}

static void count_node(struct core *core, const struct node *node, int sign)
{
    /* Spreads count an ask only while its node is in their scope. */
    if (sign > 0)
        census_count_node(&core->census, node, sign);
    LIST_EACH (ask, &node->asks, struct ask, member)
        ask_count_topology(ask, sign);
    if (sign < 0)
        census_count_node(&core->census, node, sign);
}

void core_set_node(struct core *core, atom_t name, const struct node_spec *spec)
{
    struct node *node = fleet_node(&core->fleet, name);
    if (!node_has_spec(node, spec)) {
        core->index.current = false;
        count_node(core, node, -1);
        fleet_set_spec(&core->fleet, node, spec);
        count_node(core, node, 1);
        /* Its gangs' other members may be tied to its domain. */
        LIST_EACH (ask, &node->asks, struct ask, member)
            gang_touch(core, ask->app);
        verdicts_update(&core->shapes.verdicts, node);

        core->changed = core->capacity_changed = core->shapes.disentangle = true;
        core->prospects_changed = true;
    }
    fleet_tidy(&core->fleet, node);
}

void core_set_namespace(struct core *core, atom_t name, const labels_t *labels)
{
    struct groups *groups = &core->census.groups;
    if (!groups_set_namespace(groups, name, labels))
        return;
    VEC(struct ask *) asks = {0};
    LIST_EACH (ask, &groups->asks, struct ask, enrolled) {
        if (ask->namespace == name)
            VEC_PUSH(&asks, ask);
    }
    VEC_EACH (each, &asks) {
        struct ask *ask = *each;
        if (ask->node)
            census_count(ask, -1);
        groups_withdraw(ask);
        groups_enrol(groups, ask);
        if (ask->node)
            census_count(ask, 1);
        else if (!ask->is_hold)
            ask_refile(core, ask);
        core->changed = core->prospects_changed = core->shapes.disentangle = true;
    }
    VEC_CLEAR(&asks);
}

atom_t core_next_reheld_node(struct core *core)
{
    struct node *node = LIST_FIRST(&core->fleet.reheld, struct node, reheld);
    if (node)
        list_remove(&node->reheld);
    return node ? node->name : NULL;
}

bool core_node_holds(const struct core *core, const char *name, resources_t *unnominated)
{
    const struct node *node = map_get(&core->fleet.by_name, name);
    if (!node || !node->present || (!node->hold_count && !node->is_awaited))
        return false;
    LIST_EACH (ask, &node->asks, struct ask, member) {
        if (ask->is_hold && !core_ask_nomination(ask->twin))
            resources_add(unnominated, &ask->needs->request, 1);
    }
    return true;
}
