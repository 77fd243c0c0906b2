#include "tests/sim/audit_state.h"

#include "core/cycle/attempt.h"
#include "core/cycle/shortfall.h"
#include "core/plan/endings.h"
#include "tests/sim/reference.h"
#include "tests/sim/violation.h"

static void compare_nodes(const struct core *core)
{
    SCOPED(resources_clear) resources_t capacity = {0};
    MAP_EACH (node, &core->nodes.by_name, struct node) {
        SCOPED(resources_clear) resources_t used = {0};
        size_t reservations = 0;
        EACH_ON_NODE (pod, node) {
            if (pod->is_removed || pod->node != node)
                violation("a trial did not put %s back on node %s", pod->name, node->name);
            resources_add(&used, &pod->requirements->request, 1);
            reservations += !as_pod(pod);
        }
        if (!resources_equal(&used, &node->used) || reservations != node->reservation_count)
            violation("the usage of node %s differs from its recount", node->name);
        resources_add(&capacity, &node->spec.allocatable, 1);
    }
    if (!resources_equal(&capacity, &core->nodes.capacity))
        violation("the cluster's capacity differs from its recount");
}

static void compare_apps(const struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        SCOPED(resources_clear) resources_t usage = {0};
        EACH_PLACED (pod, app)
            resources_add(&usage, requirements_charge(pod->requirements), is_paid(pod));
        if (!resources_equal(&usage, core_app_usage(app)))
            violation("the usage of application %s differs from its recount", app->name);
    }
}

static void compare_account(const struct core *core, const struct account *account,
                            const struct payer *payer)
{
    SCOPED(resources_clear) resources_t usage = {0};
    reference_add_usage(core, payer, WITH_RESERVATIONS, &usage);
    if (!resources_equal(&usage, &account->usage) ||
        reference_running(core, payer) != account->running)
        violation("the account of %s in %s differs from its recount",
                  payer->name ? payer->name : "everyone", payer->queue->spec.path);
}

static void compare_holdings(const struct queue *queue)
{
    const struct holding_sums *own = &queue->holdings.own;
    SCOPED(resources_clear) resources_t leaving = {0}, staying = {0};
    resources_add(&leaving, &own->leaving, 1);
    resources_add(&staying, &own->critical, 1);
    VEC_EACH (sum, &own->by_priority)
        resources_add(&staying, &sum->charge, 1);
    LIST_EACH (app, &queue->apps, struct app, in_queue) {
        EACH_PLACED (pod, app)
            resources_add(pod->disruption->leaves_by_ms ? &leaving : &staying, charge_of(pod), -1);
    }
    if (leaving.count || staying.count)
        violation("what %s holds differs from its recount", queue->spec.path);
}

/* Adds to `idle` what the subtree keeps and does not use. */
static void compare_queue(const struct core *core, const struct queue *queue, resources_t *idle)
{
    compare_account(core, &queue->account, &(struct payer){queue, ACCOUNT_QUEUE});
    compare_holdings(queue);
    SCOPED(resources_clear) resources_t below = {0};
    ORDERED_EACH (child, &queue->children, struct queue, sibling)
        compare_queue(core, child, &below);
    if (!resources_equal(&below, &queue->account.idle_below))
        violation("what is kept below %s differs from its recount", queue->spec.path);
    resources_add(idle, &below, 1);
    VEC_EACH (kept, &queue->spec.quota.kept) {
        struct resource unused = {kept->name,
                                  kept->amount - account_charged(&queue->account, kept->name)};
        if (unused.amount > 0)
            resources_add(idle, &(resources_t){&unused, 1}, 1);
    }
}

static void compare_choice(struct core *core, const struct core_policy *policy, struct shape *shape,
                           const struct footprint *pod)
{
    const struct node *chosen = score_best_node(shape, pod, NULL);
    VEC_EACH (each, &core->nodes.sorted) {
        const struct node *node = *each;
        const char *failure = reference_failure(core, pod, node);
        if (!failure != !filter_node(shape, pod, node).cause)
            violation("the filters for %s on %s differ from a plain scan: %s", pod->name,
                      node->name, failure ? failure : "it fits");
        if (failure
                ? node == chosen
                : node != chosen && (!chosen || reference_prefers(core, policy, pod, node, chosen)))
            violation("the index picks %s for %s, but a plain scan %s %s",
                      chosen ? chosen->name : "no node", pod->name, failure ? "refuses" : "prefers",
                      node->name);
    }
}

void audit_state(struct core *core, const struct core_policy *policy)
{
    compare_nodes(core);
    compare_apps(core);
    /* Packing's weights may lag a little, and a plain scan's do not. This has them made afresh. */
    core->nodes.packing.nodes_version = 0;
    packing_learn(&core->nodes);
    SCOPED(resources_clear) resources_t idle = {0};
    compare_queue(core, core->queues.root, &idle);
    MAP_EACH (account, &core->accounts.by_key, struct account)
        compare_account(core, account,
                        &(struct payer){account->queue, account->kind, account->name});
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        struct pod_info *pod = eclass_first(eclass);
        if (worklist_has(&core->incoming, &pod->news))
            continue;
        VEC_EACH (choice, &eclass->choices) {
            struct requirements *own = pod->footprint.requirements;
            pod->footprint.requirements = choice->assignment;
            compare_choice(core, policy, choice->shape, &pod->footprint);
            pod->footprint.requirements = own;
        }
    }
}

static bool stands_behind_another(const struct pod_info *pod)
{
    LIST_EACH (app, &pod->footprint.app->queue->apps, struct app, in_queue) {
        EACH_WAITING (other, app) {
            if (pending_before(other, pod))
                return true;
        }
    }
    return false;
}

void audit_blocked_pod(struct core *core, struct pod_info *waiting)
{
    struct footprint *pod = &waiting->footprint;
    if (!waiting->eclass && !as_gang(waiting->unit))
        violation("%s waits in no equivalence class", pod->name);
    /* Gangs and pods with reservations are skipped. The check after a restart covers them, and
     * tests/cli compares gangs with a search by brute force. */
    if (waiting->unit || (pod->app->queue->spec.traits.strict && stands_behind_another(waiting)))
        return;
    SCOPED(choices_clear) choices_t choices = {0};
    struct requirements *own = pod->requirements;
    choices_find(&core->flavors, pod, &choices, NULL);
    VEC_EACH (choice, &choices) {
        struct placing placing = {core, pod,
                                  .binding = place_binding(core, waiting, choice_charge(choice))};
        if (!place_has_quota(&placing, choice_charge(choice), &choice->refusal))
            continue;
        pod->requirements = choice->assignment;
        VEC_EACH (node, &core->nodes.sorted) {
            bool is_reserved = VEC_ANY(
                spare, &(*node)->spares,
                spare->advance & placing.binding.nodes &&
                    (spare_lacking(spare, request_of(pod)) || selection_of(pod)->terms.count ||
                     selection_of(spare->holder)->terms.count || pod->requirements->ports.count ||
                     pod->requirements->claims));
            is_reserved |=
                pod->requirements->claims && pod->requirements->claims->is_cross_node &&
                VEC_ANY(spare, &core->nodes.remote_spares, spare->advance & placing.binding.nodes);
            if (!is_reserved && !reference_failure(core, pod, *node))
                violation("%s stays blocked, though it has quota and fits %s", pod->name,
                          (*node)->name);
        }
        pod->requirements = own;
    }
}

static bool fits_empty_nodes(struct plan *plan)
{
    SCOPED_VEC footprints_t placed = {0};
    endings_list_placed(plan->core, &placed);
    VEC_EACH (each, &placed)
        try_end(plan->core, *each);
    plan->ignores_advances = true;
    bool fits = plan_choose(plan, AIM_FORESEE, AIM_FORESEE);
    undo_to(plan->core, 0);
    return fits;
}

/* What a bound has ruled out is planned all the same. */
static void check_shortfall(struct core *core, struct equivalence_class *eclass)
{
    struct pod_info *leader = eclass_first(eclass);
    if (!as_gang(leader->unit) || !unit_failure(leader->unit)->shortfall.bounds)
        return;
    SCOPED(plan_clear) struct plan plan;
    if (!plan_init(&plan, core, leader->unit, leader))
        violation("the gang of %s has changed without a review", leader->footprint.name);
    plan.ignores_min_run_time = true;
    struct equivalence_class copy = *eclass;
    bool remains = shortfall_of_quota_remains(core, &copy);
    if (remains && (plan_choose(&plan, AIM_START, AIM_START) || plan.failure.admitted.count))
        violation("%s is not planned, though it has quota", leader->footprint.name);
    if (!unit_awaits_victims(leader->unit) && (remains || shortfall_is_beyond_victims(&plan)) &&
        (plan_choose(&plan, AIM_PREEMPT, AIM_PREEMPT) || plan.failure.evicting.count))
        violation("%s is not planned, though victims would free its quota", leader->footprint.name);
    /* A failure to start would overwrite the reason, and a look ahead does not. */
    if (shortfall_of_room_remains(core, &copy, false) &&
        plan_choose(&plan, AIM_FORESEE, AIM_FORESEE))
        violation("%s is not planned, though it has room", leader->footprint.name);
    if (shortfall_is_permanent(leader->unit) && fits_empty_nodes(&plan))
        violation("%s is given up on, though it fits on empty nodes", leader->footprint.name);
}

void audit_blocked_pods(struct core *core)
{
    EACH_ECLASS (eclass, core)
        check_shortfall(core, eclass);
    LIST_EACH (app, &core->apps, struct app, link) {
        EACH_WAITING (pod, app)
            audit_blocked_pod(core, pod);
    }
}
