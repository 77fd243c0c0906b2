#include "tests/sim/referee.h"

#include "core/pending/service.h"
#include "shim/pods/pod.h"
#include "tests/sim/plain.h"
#include "tests/sim/twins.h"
#include "tests/sim/violation.h"

typedef enum progress scheduler(struct core *core, int64_t now_ms, int64_t *budget,
                                action_receiver *act, void *context);
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
scheduler __real_core_schedule, __wrap_core_schedule;

struct decision_in_hand {
    struct core *core;
    action_receiver *act;
    void *context;
    /* Sets of apps: as they were before, and as the decision touched them. */
    struct counts running, started, whole, bound, evicted;
};

static size_t bindings_seen;

size_t referee_bindings_seen(void)
{
    return bindings_seen;
}

static int64_t members_of(const struct app *app, const struct role *role, enum holds holds)
{
    int64_t count = 0;
    LIST_EACH (ask, &app->placed, struct ask, in_app)
        count += ask->role == role->name &&
                 (ask->is_hold ? holds == WITH_HOLDS && ask->party->holding == HOLDING_SEATS
                               : !ask->conduct.leaves_by_ms);
    return count;
}

static bool has_members(const struct app *app, enum holds holds)
{
    VEC_EACH (role, &app->gang->roles) {
        if (members_of(app, role, holds))
            return true;
    }
    return false;
}

static bool is_whole(const struct app *app)
{
    VEC_EACH (role, &app->gang->roles) {
        if (members_of(app, role, WITH_HOLDS) + role->succeeded < role->least)
            return false;
    }
    return true;
}

static void judge_limit(const struct decision_in_hand *decision, const struct ask *ask,
                        const struct debtor *debtor, const struct quota *quota)
{
    const char *who = debtor->name ? debtor->name : "everyone";
    SCOPED(resources_clear) resources_t usage = {0};
    plain_add_usage(decision->core, debtor, WITHOUT_HOLDS, &usage);
    VEC_EACH (max, &quota->max) {
        /* After a reload, a queue may still use what it keeps though its parent is above its max.
         */
        if (resources_get(needs_charge(ask->needs), max->name) &&
            resources_get(&usage, max->name) > max->amount &&
            (debtor->queue == ask->app->queue || !ask->app->payer->keeps))
            violation("%s exceeds the max of %s for %s in %s", ask->name, max->name, who,
                      debtor->queue->spec.path);
    }
    if (quota->max_applications && !counts_get(&decision->running, ask->app) &&
        !counts_get(&decision->running, ask->app->workload) &&
        plain_running(decision->core, debtor) > quota->max_applications)
        violation("%s exceeds max_applications for %s in %s", ask->name, who,
                  debtor->queue->spec.path);
}

/* A replacement overlooks collectors, and what is held for its own service's other pods. */
static const char *misfit_as_replacement(struct core *core, const struct ask *ask)
{
    struct spot {
        struct ask *hold;
        struct node *node;
    };
    VEC(struct spot) spots = {0};
    LIST_EACH (party, &core->parties, struct party, link) {
        bool is_overlooked = party->holding == HOLDING_COLLECTED ||
                             (party->vacancy && party->vacancy->service == ask->service);
        for (size_t i = 0; is_overlooked && i < party->holds.count; i++)
            VEC_PUSH(&spots, {party->holds.items[i], party->holds.items[i]->node});
    }
    VEC_EACH (spot, &spots) {
        list_remove(&spot->hold->member);
        spot->hold->node = NULL;
    }
    const char *misfit = plain_misfit(core, ask, ask->node);
    VEC_EACH (spot, &spots) {
        list_append(&spot->node->asks, &spot->hold->member);
        spot->hold->node = spot->node;
    }
    VEC_CLEAR(&spots);
    return misfit;
}

static void judge_binding(const struct decision_in_hand *decision, const struct ask *ask)
{
    const struct app *app = ask->app;
    const char *misfit = plain_misfit(decision->core, ask, ask->node);
    if (misfit && ask->service)
        misfit = misfit_as_replacement(decision->core, ask);
    /* Members that share a claim may hope to reach its volume; the server sees if they do. */
    if (misfit && !(app->gang && strcmp(misfit, OUT_OF_REACH) == 0))
        violation("%s is placed on %s in spite of %s", ask->name, ask->node->name, misfit);
    for (const struct queue *queue = app->queue; queue; queue = queue->parent) {
        judge_limit(decision, ask, &(struct debtor){queue, ACCOUNT_QUEUE}, queue->account.quota);
        struct debtor debtors[] = {
            {queue, ACCOUNT_USER, app->user},
            {queue, ACCOUNT_GROUP, account_group_of(app->queue, &app->groups)}};
        for (size_t i = 0; i < ARRAY_COUNT(debtors); i++) {
            const struct limit *limit =
                debtors[i].name ? account_limit_of(queue, debtors[i].kind, debtors[i].name) : NULL;
            if (limit)
                judge_limit(decision, ask, &debtors[i], &limit->quota);
        }
    }
}

static void judge_action(const struct action *action, void *context)
{
    struct decision_in_hand *decision = context;
    const struct ask *ask = ((const struct pod *)action->owner)->ask;
    if (action->kind == ACTION_BIND) {
        bindings_seen++;
        judge_binding(decision, ask);
        counts_add(&decision->bound, ask->app, 1);
    } else if (action->kind == ACTION_EVICT) {
        if (!ask->app)
            violation("%s is evicted, but is another scheduler's", ask->name);
        counts_add(&decision->evicted, ask->app, 1);
    }
    decision->act(action, decision->context);
}

static void judge_gang(const struct decision_in_hand *decision, const struct app *app)
{
    if (is_whole(app) || !has_members(app, WITHOUT_HOLDS))
        return;
    if (counts_get(&decision->bound, app) && !counts_get(&decision->started, app))
        violation("gang %s starts in part", app->name);
    if (counts_get(&decision->evicted, app) && counts_get(&decision->whole, app))
        violation("gang %s is evicted in part", app->name);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
enum progress __wrap_core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                                   action_receiver *act, void *context)
{
    struct decision_in_hand decision = {core, act, context};
    LIST_EACH (app, &core->apps, struct app, link) {
        if (app->running)
            counts_add(&decision.running, app->workload ? app->workload : (const void *)app, 1);
        if (app->running && app->workload)
            counts_add(&decision.running, app, 1);
        if (app->gang && (has_members(app, WITH_HOLDS) || app->gang->started_ms))
            counts_add(&decision.started, app, 1);
        if (app->gang && is_whole(app))
            counts_add(&decision.whole, app, 1);
    }
    enum progress progress = __real_core_schedule(core, now_ms, budget, judge_action, &decision);
    LIST_EACH (app, &core->apps, struct app, link) {
        if (app->gang)
            judge_gang(&decision, app);
    }
    if (progress == PROGRESS_IDLE)
        twins_check_parked(core);
    struct counts *sets[] = {&decision.running, &decision.started, &decision.whole, &decision.bound,
                             &decision.evicted};
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        counts_clear(sets[i]);
    return progress;
}
