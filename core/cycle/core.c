/* The core as a whole, and the changes that reach across its parts. */
#include "core/pending/service.h"
#include "core/pending/state.h"

struct core *core_new(void)
{
    struct core *core = xcalloc(1, sizeof *core);
    core->deadline_ms = core->demand_turn_ms = core->wake_ms = core->moves.due_ms = INT64_MAX;
    queue_tree_init(&core->queues);
    nodes_init(&core->nodes);
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    vacancies_clear(core);
    assert(core->apps.count == 0 && core->topology.groups.pods.count == 0);
    moves_clear(&core->moves);
    shapes_clear(core);
    map_clear(&core->eclasses_by_key);
    flavors_clear(&core->flavors);
    topology_clear(&core->topology);
    budgets_clear(&core->budgets);
    counts_clear(&core->priorities);
    counts_clear(&core->reservation_priorities);
    map_clear(&core->replicas);
    bitmap_clear(&core->recent.nodes);
    node_index_clear(&core->index);
    nodes_clear(&core->nodes);
    map_clear(&core->accounts.accounts);
    map_clear(&core->accounts.chains);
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
        account_open(&core->accounts, app);
        pending_reorder(core, app);
    }
    node_index_set_policy(&core->index, policy);
    core->demand_patience_ms = policy->demand_patience_ms;
    core->overtake_patience_ms = policy->overtake_patience_ms;
    core->collect_patience_ms = policy->collect_patience_ms;
    core->budget_patience_ms = policy->budget_patience_ms;
    core->gang_recovery_ms = policy->gang_recovery_ms;
    core->plans_outdated = true;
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
    core->plans_outdated |= budgets_set(&core->budgets, namespace, name, selector, status);
}

void core_app_set_queue_quota(struct core *core, struct app *app, atom_t source,
                              const struct quota *quota)
{
    /* Lanes hold on to the limit that refused them, so they go before it changes. */
    if (!queue_takes_overlay(app->queue, source, quota))
        return;
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        for (size_t left = eclass->queue == app->queue ? eclass->pods.count : 0; left > 0; left--)
            pod_info_refile(core, eclass_first(eclass));
    }
    queue_set_overlay(app->queue, source, quota);
}

static void count_node(struct core *core, const struct node *node, int sign)
{
    /* Spreads count an ask only while its node is in their scope. */
    if (sign > 0)
        topology_count_node(&core->topology, node, sign);
    LIST_EACH (pod, &node->pods, struct pod_info, member)
        pod_info_count_topology(pod, sign);
    if (sign < 0)
        topology_count_node(&core->topology, node, sign);
}

void core_set_node(struct core *core, atom_t name, const struct node_spec *spec)
{
    struct node *node = nodes_node(&core->nodes, name);
    if (!node_has_spec(node, spec)) {
        core->index.current = false;
        count_node(core, node, -1);
        nodes_set_spec(&core->nodes, node, spec);
        count_node(core, node, 1);
        /* Its gangs' other members may be tied to its domain. */
        LIST_EACH (pod, &node->pods, struct pod_info, member)
            gang_touch(core, pod->app);
        filter_cache_update(&core->shapes.cache, node);

        core->changed = core->capacity_changed = core->shapes.recheck_cross_node = true;
        core->plans_outdated = true;
    }
    nodes_tidy(&core->nodes, node);
}

void core_set_namespace(struct core *core, atom_t name, const labels_t *labels)
{
    struct selector_groups *groups = &core->topology.groups;
    if (!groups_set_namespace(groups, name, labels))
        return;
    VEC(struct pod_info *) pods = {0};
    LIST_EACH (pod, &groups->pods, struct pod_info, enrolled) {
        if (pod->namespace == name)
            VEC_PUSH(&pods, pod);
    }
    VEC_EACH (each, &pods) {
        struct pod_info *pod = *each;
        if (pod->node)
            topology_count(pod, -1);
        groups_withdraw(pod);
        groups_enrol(groups, pod);
        if (pod->node)
            topology_count(pod, 1);
        else if (!pod->is_reservation)
            pod_info_refile(core, pod);
        core->changed = core->plans_outdated = core->shapes.recheck_cross_node = true;
    }
    VEC_CLEAR(&pods);
}

atom_t core_next_reserved_node(struct core *core)
{
    struct node *node =
        LIST_FIRST(&core->nodes.reservations_changed, struct node, reservations_changed);
    if (node)
        list_remove(&node->reservations_changed);
    return node ? node->name : NULL;
}

bool core_node_reservations(const struct core *core, const char *name, resources_t *unnominated)
{
    const struct node *node = map_get(&core->nodes.by_name, name);
    if (!node || !node->present || (!node->reservation_count && !node->is_awaited))
        return false;
    LIST_EACH (pod, &node->pods, struct pod_info, member) {
        if (pod->is_reservation && !core_pod_nomination(pod->counterpart))
            resources_add(unnominated, &pod->requirements->request, 1);
    }
    return true;
}
