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

static int64_t members_of(const struct app *app, const struct pod_set *pod_set,
                          enum reservations reservations)
{
    int64_t count = 0;
    LIST_EACH (pod, &app->placed, struct pod_info, in_app)
        count += pod->pod_set == pod_set->name &&
                 (pod->is_reservation
                      ? reservations == WITH_RESERVATIONS && pod->unit->purpose == RESERVED_SEATS
                      : !pod->disruption.leaves_by_ms);
    return count;
}

static bool has_members(const struct app *app, enum reservations reservations)
{
    VEC_EACH (pod_set, &app->gang->pod_sets) {
        if (members_of(app, pod_set, reservations))
            return true;
    }
    return false;
}

static bool is_whole(const struct app *app)
{
    VEC_EACH (pod_set, &app->gang->pod_sets) {
        if (members_of(app, pod_set, WITH_RESERVATIONS) + pod_set->succeeded < pod_set->least)
            return false;
    }
    return true;
}

static void judge_limit(const struct decision_in_hand *decision, const struct pod_info *pod,
                        const struct debtor *debtor, const struct quota *quota)
{
    const char *who = debtor->name ? debtor->name : "everyone";
    SCOPED(resources_clear) resources_t usage = {0};
    plain_add_usage(decision->core, debtor, WITHOUT_RESERVATIONS, &usage);
    VEC_EACH (max, &quota->max) {
        /* After a reload, a queue may still use what it keeps though its parent is above its max.
         */
        if (resources_get(requirements_charge(pod->requirements), max->name) &&
            resources_get(&usage, max->name) > max->amount &&
            (debtor->queue == pod->app->queue || !pod->app->chain->keeps))
            violation("%s exceeds the max of %s for %s in %s", pod->name, max->name, who,
                      debtor->queue->spec.path);
    }
    if (quota->max_applications && !counts_get(&decision->running, pod->app) &&
        !counts_get(&decision->running, pod->app->revision_group) &&
        plain_running(decision->core, debtor) > quota->max_applications)
        violation("%s exceeds max_applications for %s in %s", pod->name, who,
                  debtor->queue->spec.path);
}

/* A replacement overlooks collectors, and what is held for its own service's other pods. */
static const char *filter_failure_as_replacement(struct core *core, const struct pod_info *pod)
{
    struct spot {
        struct pod_info *reservation;
        struct node *node;
    };
    VEC(struct spot) spots = {0};
    LIST_EACH (unit, &core->units, struct scheduling_unit, link) {
        bool is_overlooked = unit->purpose == RESERVED_COLLECTED ||
                             (unit->vacancy && unit->vacancy->service == pod->service);
        for (size_t i = 0; is_overlooked && i < unit->reservations.count; i++)
            VEC_PUSH(&spots, {unit->reservations.items[i], unit->reservations.items[i]->node});
    }
    VEC_EACH (spot, &spots) {
        list_remove(&spot->reservation->member);
        spot->reservation->node = NULL;
    }
    const char *failure = plain_filter_failure(core, pod, pod->node);
    VEC_EACH (spot, &spots) {
        list_append(&spot->node->pods, &spot->reservation->member);
        spot->reservation->node = spot->node;
    }
    VEC_CLEAR(&spots);
    return failure;
}

static void judge_binding(const struct decision_in_hand *decision, const struct pod_info *pod)
{
    const struct app *app = pod->app;
    const char *failure = plain_filter_failure(decision->core, pod, pod->node);
    if (failure && pod->service)
        failure = filter_failure_as_replacement(decision->core, pod);
    /* Members that share a claim may hope to reach its volume; the server sees if they do. */
    if (failure && !(app->gang && strcmp(failure, OUT_OF_REACH) == 0))
        violation("%s is placed on %s in spite of %s", pod->name, pod->node->name, failure);
    for (const struct queue *queue = app->queue; queue; queue = queue->parent) {
        judge_limit(decision, pod, &(struct debtor){queue, ACCOUNT_QUEUE}, queue->account.quota);
        struct debtor debtors[] = {
            {queue, ACCOUNT_USER, app->user},
            {queue, ACCOUNT_GROUP, account_group_of(app->queue, &app->groups)}};
        for (size_t i = 0; i < ARRAY_COUNT(debtors); i++) {
            const struct limit *limit =
                debtors[i].name ? account_limit_of(queue, debtors[i].kind, debtors[i].name) : NULL;
            if (limit)
                judge_limit(decision, pod, &debtors[i], &limit->quota);
        }
    }
}

static void judge_action(const struct action *action, void *context)
{
    struct decision_in_hand *decision = context;
    const struct pod_info *pod = ((const struct pod *)action->owner)->info;
    if (action->kind == ACTION_BIND) {
        bindings_seen++;
        judge_binding(decision, pod);
        counts_add(&decision->bound, pod->app, 1);
    } else if (action->kind == ACTION_EVICT) {
        if (!pod->app)
            violation("%s is evicted, but is another scheduler's", pod->name);
        counts_add(&decision->evicted, pod->app, 1);
    }
    decision->act(action, decision->context);
}

static void judge_gang(const struct decision_in_hand *decision, const struct app *app)
{
    if (is_whole(app) || !has_members(app, WITHOUT_RESERVATIONS))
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
            counts_add(&decision.running,
                       app->revision_group ? app->revision_group : (const void *)app, 1);
        if (app->running && app->revision_group)
            counts_add(&decision.running, app, 1);
        if (app->gang && (has_members(app, WITH_RESERVATIONS) || app->gang->started_ms))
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
        twins_check_blocked(core);
    struct counts *sets[] = {&decision.running, &decision.started, &decision.whole, &decision.bound,
                             &decision.evicted};
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        counts_clear(sets[i]);
    return progress;
}
