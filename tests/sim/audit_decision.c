#include "tests/sim/audit_decision.h"

#include "core/pending/service.h"
#include "shim/pods/pod.h"
#include "tests/sim/audit_backfill.h"
#include "tests/sim/audit_gangs.h"
#include "tests/sim/audit_state.h"
#include "tests/sim/changes.h"
#include "tests/sim/reference.h"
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

/* When a running core last got another policy. */
static struct {
    const struct core *core;
    const struct core_policy *policy;
    int64_t at_ms;
} reload;

static void note_reload(const struct core *core, int64_t now_ms)
{
    if (core == reload.core && core->policy != reload.policy)
        reload.at_ms = now_ms;
    reload.core = core;
    reload.policy = core->policy;
}

/* A job keeps the quota that it was admitted with, though a reload lowers a max before its pods
 * come. */
static bool was_admitted_before_reload(const struct footprint *pod)
{
    const struct workload *gang = pod->app->gang;
    return job_is(gang, ADMISSION_DONE) && gang_progress(gang)->admitted_ms <= reload.at_ms;
}

size_t audit_bindings_seen(void)
{
    return bindings_seen;
}

static int64_t members_of(const struct app *app, const struct pod_set *pod_set,
                          enum reservations reservations)
{
    int64_t count = 0;
    EACH_PLACED (pod, app)
        count += pod->pod_set == pod_set->name &&
                 (is_settled(pod) && (as_pod(pod) || reservations == WITH_RESERVATIONS));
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

static void judge_limit(const struct decision_in_hand *decision, const struct footprint *pod,
                        const struct payer *payer, const struct quota *quota)
{
    const char *who = payer->name ? payer->name : "everyone";
    SCOPED(resources_clear) resources_t usage = {0};
    reference_add_usage(decision->core, payer, WITHOUT_RESERVATIONS, &usage);
    VEC_EACH (max, &quota->max) {
        /* After a reload, a queue may still use what it keeps though its parent is above its max.
         */
        if (resources_get(requirements_charge(pod->requirements), max->name) &&
            resources_get(&usage, max->name) > max->amount && !was_admitted_before_reload(pod) &&
            (payer->queue == pod->app->queue || !pod->app->chain->keeps))
            violation("%s exceeds the max of %s for %s in %s", pod->name, max->name, who,
                      payer->queue->spec.path);
    }
    if (quota->max_applications && !counts_get(&decision->running, pod->app) &&
        !counts_get(&decision->running, app_progress(pod->app)->revision_group) &&
        reference_running(decision->core, payer) > quota->max_applications)
        violation("%s exceeds max_applications for %s in %s", pod->name, who,
                  payer->queue->spec.path);
}

/* A member that comes while its gang waits for victims has won its place with the others. */
static bool has_won(const struct footprint *pod)
{
    return pod->won_ms || (pod->app->gang && LIST_ANY(member, app_placed(pod->app),
                                                      struct footprint, in_app, member->won_ms));
}

/* A replacement may use the room that is reserved for its own service's other pods.
 * A job's pod has its own room, whatever has since been reserved for when others have
 * stopped. So has a pod that has won its place, and a move's replacement, for when others have
 * moved. */
static const char *failure_with_right_of_way(struct core *core, const struct footprint *pod)
{
    struct spot {
        struct footprint *reservation;
        struct node *node;
    };
    VEC(struct spot) spots = {0};
    EACH_UNIT (unit, core) {
        bool is_replaced = unit_progress(unit)->vacancy &&
                           unit_progress(unit)->vacancy->service == as_pod(pod)->service;
        bool is_overlooked =
            is_replaced || ((core_app_job(pod->app) || has_won(pod)) && unit_awaits_victims(unit));
        is_overlooked |= pod_info_rare(as_pod(pod))->move && unit_progress(unit)->queued_moves;
        for (size_t i = 0; is_overlooked && i < unit_reservations(unit)->count; i++)
            VEC_PUSH(&spots, {&unit_reservations(unit)->items[i]->footprint,
                              unit_reservations(unit)->items[i]->footprint.node});
    }
    VEC_EACH (spot, &spots) {
        list_remove(&spot->reservation->on_node);
        spot->reservation->node = NULL;
    }
    const char *failure = reference_failure(core, pod, pod->node);
    VEC_EACH (spot, &spots) {
        list_append(&spot->node->footprints, &spot->reservation->on_node);
        spot->reservation->node = spot->node;
    }
    VEC_CLEAR(&spots);
    return failure;
}

static void judge_binding(const struct decision_in_hand *decision, const struct footprint *pod)
{
    const struct app *app = pod->app;
    const char *failure = reference_failure(decision->core, pod, pod->node);
    if (failure)
        failure = failure_with_right_of_way(decision->core, pod);
    /* Members that share a claim may hope to reach its volume; the server sees if they do. */
    if (failure && !(app->gang && strcmp(failure, OUT_OF_REACH) == 0))
        violation("%s is placed on %s in spite of %s", pod->name, pod->node->name, failure);
    for (const struct queue *queue = app->queue; queue; queue = queue->parent) {
        judge_limit(decision, pod, &(struct payer){queue, ACCOUNT_QUEUE}, queue->account.quota);
        struct payer payers[] = {
            {queue, ACCOUNT_USER, app->submitter->user},
            {queue, ACCOUNT_GROUP, account_group_of(app->queue, &app->submitter->groups)}};
        for (size_t i = 0; i < ARRAY_COUNT(payers); i++) {
            const struct limit *limit =
                payers[i].name ? account_limit_of(queue, payers[i].kind, payers[i].name) : NULL;
            if (limit)
                judge_limit(decision, pod, &payers[i], &limit->quota);
        }
    }
}

static const struct pod_info *job_of(const struct core *core, const void *owner)
{
    LIST_EACH (app, &core->apps, struct app, link) {
        if (core_app_job(app) && core_app_job(app)->owner == owner)
            return core_app_job(app);
    }
    violation("a job that the core does not have is admitted");
    return NULL;
}

static void judge_action(const struct action *action, void *context)
{
    struct decision_in_hand *decision = context;
    const struct footprint *pod =
        action->kind < ACTION_CHECK ? &((const struct pod *)action->owner)->info->footprint : NULL;
    if (action->kind == ACTION_BIND) {
        bindings_seen++;
        judge_binding(decision, pod);
        audit_backfill(decision->core, as_pod(pod));
        counts_add(&decision->bound, pod->app, 1);
    } else if (action->kind == ACTION_ADMIT) {
        audit_backfill(decision->core, job_of(decision->core, action->owner));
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

static void audit_idle_core(struct core *core)
{
    static struct core_watch watch;
    if (!core_watch_is_due(&watch, core))
        return;
    if (core->reasons_outdated)
        audit_expected_starts(core);
    audit_blocked_pods(core);
    audit_waiting_gangs(core);
    core_watch_note(&watch, core);
}

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
enum progress __wrap_core_schedule(struct core *core, int64_t now_ms, int64_t *budget,
                                   action_receiver *act, void *context)
{
    struct decision_in_hand decision = {core, act, context};
    note_reload(core, now_ms);
    LIST_EACH (app, &core->apps, struct app, link) {
        if (app->running)
            counts_add(&decision.running,
                       app_progress(app)->revision_group ? app_progress(app)->revision_group
                                                         : (const void *)app,
                       1);
        if (app->running && app_progress(app)->revision_group)
            counts_add(&decision.running, app, 1);
        if (app->gang &&
            (has_members(app, WITH_RESERVATIONS) || gang_progress(app->gang)->started_ms))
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
        audit_idle_core(core);
    struct counts *sets[] = {&decision.running, &decision.started, &decision.whole, &decision.bound,
                             &decision.evicted};
    for (size_t i = 0; i < ARRAY_COUNT(sets); i++)
        counts_clear(sets[i]);
    return progress;
}
