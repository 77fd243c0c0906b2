#include "tests/sim/twins.h"

#include "core/nodes/fit.h"
#include "core/pending/strict.h"
#include "core/pending/unit.h"
#include "tests/sim/plain.h"
#include "tests/sim/violation.h"

static void compare_nodes(const struct core *core)
{
    SCOPED(resources_clear) resources_t capacity = {0};
    MAP_EACH (node, &core->nodes.by_name, struct node) {
        SCOPED(resources_clear) resources_t used = {0};
        size_t reservations = 0;
        LIST_EACH (pod, &node->pods, struct pod_info, member) {
            if (pod->lifted || pod->node != node)
                violation("a trial did not put %s back on node %s", pod->name, node->name);
            resources_add(&used, &pod->requirements->request, 1);
            reservations += pod->is_reservation;
        }
        if (!resources_equal(&used, &node->used) || reservations != node->reservation_count)
            violation("the usage of node %s differs from its recount", node->name);
        resources_add(&capacity, &node->spec.allocatable, 1);
    }
    if (!resources_equal(&capacity, core_capacity(core)))
        violation("the cluster's capacity differs from its recount");
}

static void compare_apps(const struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        SCOPED(resources_clear) resources_t usage = {0};
        LIST_EACH (pod, &app->placed, struct pod_info, in_app)
            resources_add(&usage, requirements_charge(pod->requirements), !pod->is_unpaid);
        if (!resources_equal(&usage, core_app_usage(app)))
            violation("the usage of application %s differs from its recount", app->name);
    }
}

static void compare_account(const struct core *core, const struct account *account,
                            const struct debtor *debtor)
{
    SCOPED(resources_clear) resources_t usage = {0};
    plain_add_usage(core, debtor, WITH_RESERVATIONS, &usage);
    if (!resources_equal(&usage, &account->usage) ||
        plain_running(core, debtor) != account->running)
        violation("the account of %s in %s differs from its recount",
                  debtor->name ? debtor->name : "everyone", debtor->queue->spec.path);
}

/* Adds to `idle` what the subtree keeps and does not use. */
static void compare_queue(const struct core *core, const struct queue *queue, resources_t *idle)
{
    compare_account(core, &queue->account, &(struct debtor){queue, ACCOUNT_QUEUE});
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
                           const struct pod_info *pod)
{
    const struct node *chosen = fit_choose(core, shape, pod, NULL);
    VEC_EACH (each, &core->nodes.sorted) {
        const struct node *node = *each;
        const char *failure = plain_filter_failure(core, pod, node);
        if (!failure != !fit_judge(core, shape, pod, node).cause)
            violation("the filters for %s on %s differ from the plain verdict: %s", pod->name,
                      node->name, failure ? failure : "it fits");
        if (failure ? node == chosen
                    : node != chosen && (!chosen || plain_prefers(core, policy, pod, node, chosen)))
            violation("the index picks %s for %s, but a plain scan %s %s",
                      chosen ? chosen->name : "no node", pod->name, failure ? "refuses" : "prefers",
                      node->name);
    }
}

void twins_compare(struct core *core, const struct core_policy *policy)
{
    compare_nodes(core);
    compare_apps(core);
    SCOPED(resources_clear) resources_t idle = {0};
    compare_queue(core, core->queues.root, &idle);
    MAP_EACH (account, &core->accounts.accounts, struct account)
        compare_account(core, account,
                        &(struct debtor){account->queue, account->kind, account->name});
    LIST_EACH (eclass, &core->eclasses, struct equivalence_class, link) {
        struct pod_info *pod = eclass_first(eclass);
        if (pod->news.list == &core->unfiled)
            continue;
        VEC_EACH (choice, &eclass->choices) {
            pod_info_wear(pod, choice->shape->requirements);
            compare_choice(core, policy, choice->shape, pod);
        }
        pod_info_wear(pod, requirements_base(pod->requirements));
    }
}

static bool stands_behind_another(const struct pod_info *pod)
{
    LIST_EACH (app, &pod->app->queue->apps, struct app, in_queue) {
        LIST_EACH (other, &app->waiting, struct pod_info, member) {
            if (pending_pod_before(other, pod))
                return true;
        }
    }
    return false;
}

static void check_waiter(struct core *core, struct pod_info *pod)
{
    if (!pod->eclass && !unit_is_gang(pod->unit))
        violation("%s waits in no lane", pod->name);
    /* Parties go by plans; a restart is their twin. */
    if (pod->unit || (pod->app->queue->spec.traits.strict && stands_behind_another(pod)))
        return;
    SCOPED(assignments_clear) assignments_t assignments = {0};
    assignments_find(&core->flavors, pod, &assignments, NULL);
    VEC_EACH (assignment, &assignments) {
        if (!strict_admits(pod, requirements_charge(*assignment), &(struct refusal){0}))
            continue;
        pod_info_wear(pod, *assignment);
        VEC_EACH (node, &core->nodes.sorted) {
            if (!plain_filter_failure(core, pod, *node))
                violation("%s stays parked, though it has quota and fits %s", pod->name,
                          (*node)->name);
        }
    }
    pod_info_wear(pod, requirements_base(pod->requirements));
}

void twins_check_blocked(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (pod, &app->waiting, struct pod_info, member)
            check_waiter(core, pod);
    }
}
