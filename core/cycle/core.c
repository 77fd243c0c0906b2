/* The core as a whole, and the changes that reach across its parts. */
#include "core/pending/service.h"
#include "core/pending/state.h"
#include "core/plan/node_costs.h"
#include "core/quota/cohort.h"

struct core *core_new(void)
{
    struct core *core = xcalloc(1, sizeof *core);
    static const struct core_policy none;
    core->has_autoscaler = true;
    queue_tree_init(&core->queues);
    nodes_init(&core->nodes);
    core->policy = core->nodes.index.policy = core->flavors.policy = &none;
    core->accounts.past = (struct past_usages){&none, &core->nodes.capacity};
    return core;
}

void core_free(struct core *core)
{
    if (!core)
        return;
    vacancies_clear(core);
    assert(core->apps.count == 0 && core->nodes.topology.groups.pods.count == 0);
    past_usages_clear(&core->accounts.past);
    moves_clear(core);
    failed_searches_clear(&core->failed_searches);
    node_costs_clear(core);
    nodes_clear(&core->nodes);
    flavors_clear(&core->flavors);
    budgets_clear(&core->budgets);
    queue_tree_clear(&core->queues);
    map_clear(&core->accounts.by_key);
    map_clear(&core->accounts.chains);
    map_clear(&core->eclasses_by_key);
    waitlists_clear(&core->waitlists);
    map_clear(&core->backoffs);
    map_clear(&core->set_templates);
    worklist_clear(&core->incoming);
    worklist_clear(&core->unreported);
    worklist_clear(&core->stale_gangs);
    map_clear(&core->submitters);
    counts_clear(&core->priorities);
    counts_clear(&core->reservation_priorities);
    VEC_CLEAR(&core->advances.all);
    timers_clear(&core->timers);
    VEC_CLEAR(&core->undo);
    free(core);
}

static bool shifts_priority(const struct queue_traits *traits)
{
    return traits->priority_offset || traits->priority_fence;
}

void core_set_policy(struct core *core, const struct core_policy *policy)
{
    /* Every app is taken off its accounts, and charged again under the new limits. */
    LIST_EACH (app, &core->apps, struct app, link)
        app_requeue(core, app);
    LIST_EACH (app, &core->apps, struct app, link)
        account_close(app);
    queue_tree_apply(&core->queues, policy);
    flavors_set(&core->flavors, policy);
    core->policy = core->nodes.index.policy = policy;
    core->nodes.index.current = false;
    past_usages_set_policy(&core->accounts.past, policy);
    packing_clear(&core->nodes);
    core->plans_outdated = true;
    core->has_offsets = false;
    VEC_EACH (spec, &policy->queues)
        core->has_offsets |=
            shifts_priority(&spec->traits) || shifts_priority(&spec->template_traits);
    LIST_EACH (app, &core->apps, struct app, link) {
        account_open(&core->accounts, app);
        pending_reorder(core, app);
    }
}

void core_restore_draining(struct core *core, const struct queue_spec *specs, size_t count)
{
    for (size_t i = 0; i < count; i++)
        queue_define(&core->queues, &specs[i], QUEUE_DRAINING);
    cohorts_update(core->queues.root);
}

void core_release_draining(struct core *core, const char *path)
{
    struct queue *queue = map_get(&core->queues.by_path, path);
    if (queue)
        queue_release(&core->queues, queue);
}

void core_set_has_autoscaler(struct core *core, bool has_autoscaler)
{
    if (has_autoscaler && !core->has_autoscaler) {
        core->plans_outdated = true;
        outdated_note_all(core);
    }
    core->has_autoscaler = has_autoscaler;
}

void core_pause_admissions(struct core *core, bool is_paused)
{
    core->plans_outdated |= core->admissions_paused && !is_paused;
    core->admissions_paused = is_paused;
}

void core_set_budget(struct core *core, atom_t namespace, const char *name,
                     const struct selector *selector, struct budget_status status)
{
    core->plans_outdated |= budgets_set(&core->budgets, namespace, name, selector, status);
}

void core_app_set_queue_quota(struct core *core, struct app *app, atom_t source,
                              const struct quota *quota)
{
    if (!queue_takes_overlay(app->queue, source, quota))
        return;
    /* A blocked class points into the limit that refused it, so it must go before that changes. */
    EACH_ECLASS (eclass, core) {
        for (size_t left = eclass->queue == app->queue ? eclass->pods.count : 0; left > 0; left--)
            pod_info_requeue(core, eclass_first(eclass));
    }
    queue_set_overlay(app->queue, source, quota);
    /* Under a lower guarantee or max, its pods may now be victims. */
    core->plans_outdated |= app->queue->account.usage.count > 0;
}

void core_set_node(struct core *core, atom_t name, const struct node_spec *spec)
{
    struct node *node = nodes_ensure(&core->nodes, name);
    if (!node_has_spec(node, spec)) {
        advances_note_node(core, node);
        nodes_set_spec(&core->nodes, node, spec);
        /* The other members of its gangs may be tied to its topology domain. */
        EACH_ON_NODE (footprint, node)
            gang_touch(core, footprint->app);
        core->reasons_outdated = core->shares_outdated = core->plans_outdated = true;
    }
    nodes_tidy(&core->nodes, node);
}

void core_set_namespace(struct core *core, atom_t name, const labels_t *labels)
{
    struct selector_groups *groups = &core->nodes.topology.groups;
    /* Rules for moves select namespaces too. */
    core->plans_outdated |= labels && !labels_equal(groups_namespace_labels(groups, name), labels);
    if (!groups_set_namespace(groups, name, labels))
        return;
    SCOPED_VEC footprints_t pods = {0};
    LIST_EACH (pod, &groups->pods, struct footprint, enrolled) {
        if (pod->namespace == name)
            VEC_PUSH(&pods, pod);
    }
    VEC_EACH (each, &pods) {
        struct footprint *pod = *each;
        if (pod->node)
            topology_count(pod, -1);
        groups_withdraw(pod);
        groups_enrol(groups, pod);
        if (pod->node)
            topology_count(pod, 1);
        else if (as_pod(pod))
            pod_info_requeue(core, as_pod(pod));
        core->reasons_outdated = core->plans_outdated = core->nodes.shapes.recheck_cross_node =
            true;
    }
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
    const struct node *node = nodes_find(&core->nodes, name);
    if (!node || (!node->reservation_count && !node->is_awaited && !node->spares.count))
        return false;
    EACH_ON_NODE (footprint, node) {
        if (as_reservation(footprint) &&
            !core_pod_nomination(as_reservation(footprint)->reserved_for))
            requirements_asked(footprint->requirements, unnominated);
    }
    return true;
}
