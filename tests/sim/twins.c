#include "tests/sim/twins.h"

#include "core/nodes/fit.h"
#include "core/pending/strict.h"
#include "core/pending/unit.h"
#include "tests/sim/plain.h"
#include "tests/sim/violation.h"

static void compare_nodes(const struct core *core)
{
    SCOPED(resources_clear) resources_t capacity = {0};
    MAP_EACH (node, &core->fleet.by_name, struct node) {
        SCOPED(resources_clear) resources_t used = {0};
        size_t holds = 0;
        LIST_EACH (ask, &node->asks, struct ask, member) {
            if (ask->lifted || ask->node != node)
                violation("a trial did not put %s back on node %s", ask->name, node->name);
            resources_add(&used, &ask->needs->request, 1);
            holds += ask->is_hold;
        }
        if (!resources_equal(&used, &node->used) || holds != node->hold_count)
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
        LIST_EACH (ask, &app->placed, struct ask, in_app)
            resources_add(&usage, needs_charge(ask->needs), !ask->is_unpaid);
        if (!resources_equal(&usage, core_app_usage(app)))
            violation("the usage of application %s differs from its recount", app->name);
    }
}

static void compare_account(const struct core *core, const struct account *account,
                            const struct debtor *debtor)
{
    SCOPED(resources_clear) resources_t usage = {0};
    plain_add_usage(core, debtor, WITH_HOLDS, &usage);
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
                           const struct ask *ask)
{
    const struct node *chosen = fit_choose(core, shape, ask, NULL);
    VEC_EACH (each, &core->fleet.sorted) {
        const struct node *node = *each;
        const char *misfit = plain_misfit(core, ask, node);
        if (!misfit != !fit_judge(core, shape, ask, node).cause)
            violation("the filters for %s on %s differ from the plain verdict: %s", ask->name,
                      node->name, misfit ? misfit : "it fits");
        if (misfit ? node == chosen
                   : node != chosen && (!chosen || plain_prefers(core, policy, ask, node, chosen)))
            violation("the index picks %s for %s, but a plain scan %s %s",
                      chosen ? chosen->name : "no node", ask->name, misfit ? "refuses" : "prefers",
                      node->name);
    }
}

void twins_compare(struct core *core, const struct core_policy *policy)
{
    compare_nodes(core);
    compare_apps(core);
    SCOPED(resources_clear) resources_t idle = {0};
    compare_queue(core, core->queues.root, &idle);
    MAP_EACH (account, &core->ledger.accounts, struct account)
        compare_account(core, account,
                        &(struct debtor){account->queue, account->kind, account->name});
    LIST_EACH (lane, &core->lanes, struct lane, link) {
        struct ask *ask = lane_first(lane);
        if (ask->news.list == &core->unfiled)
            continue;
        VEC_EACH (choice, &lane->choices) {
            ask_wear(ask, choice->shape->needs);
            compare_choice(core, policy, choice->shape, ask);
        }
        ask_wear(ask, needs_base(ask->needs));
    }
}

static bool stands_behind_another(const struct ask *ask)
{
    LIST_EACH (app, &ask->app->queue->apps, struct app, in_queue) {
        LIST_EACH (other, &app->waiting, struct ask, member) {
            if (line_ask_before(other, ask))
                return true;
        }
    }
    return false;
}

static void check_waiter(struct core *core, struct ask *ask)
{
    if (!ask->lane && !party_is_gang(ask->party))
        violation("%s waits in no lane", ask->name);
    /* Parties go by plans; a restart is their twin. */
    if (ask->party || (ask->app->queue->spec.traits.strict && stands_behind_another(ask)))
        return;
    SCOPED(variants_clear) variants_t variants = {0};
    variants_find(&core->flavors, ask, &variants, NULL);
    VEC_EACH (variant, &variants) {
        if (!strict_admits(ask, needs_charge(*variant), &(struct refusal){0}))
            continue;
        ask_wear(ask, *variant);
        VEC_EACH (node, &core->fleet.sorted) {
            if (!plain_misfit(core, ask, *node))
                violation("%s stays parked, though it has quota and fits %s", ask->name,
                          (*node)->name);
        }
    }
    ask_wear(ask, needs_base(ask->needs));
}

void twins_check_parked(struct core *core)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        LIST_EACH (ask, &app->waiting, struct ask, member)
            check_waiter(core, ask);
    }
}
