/* One step of the scheduler: apply what has arrived, ask the core for decisions, and send them. */
#include "shim/step.h"
#include "shim/apps/application.h"
#include "shim/apps/governance.h"
#include "shim/apps/time_terms.h"
#include "shim/config/config.h"
#include "shim/devices/devices.h"
#include "shim/jobs/job.h"
#include "shim/jobs/start_notes.h"
#include "shim/jobs/time_writer.h"
#include "shim/jobs/workload.h"
#include "shim/nodes/node.h"
#include "shim/pods/binding.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/eviction.h"
#include "shim/pods/move_record.h"
#include "shim/pods/nominated.h"
#include "shim/pods/pod.h"
#include "shim/pods/surge.h"
#include "shim/pods/termination.h"
#include "shim/pods/time_limit.h"
#include "shim/usage/usage.h"

static void apply_kind(struct shim *shim, enum kind kind)
{
    for (struct object *object;
         (object = WORKLIST_FIRST(&shim->store.dirty[kind], struct object, dirty));) {
        if (shim->store.handlers[kind]->apply)
            shim->store.handlers[kind]->apply(shim, object);
        store_settle(&shim->store, object);
    }
}

/* A first list can bring 150,000 pods, and the event loop must get to renew the Lease meanwhile. */
enum { PODS_IN_A_STEP_MAX = 20000 };

static void settle_pod(struct shim *shim, struct pod *pod)
{
    usage_review_pod(shim, pod);
    if (pod->facts.is_demand)
        demand_pod_observe(shim, pod);
    if (!pod_is_live(pod)) {
        nominated_pod_review(shim, pod);
        termination_review(shim, pod);
        pod_retire(shim, pod);
    }
    store_settle(&shim->store, &pod->object);
}

/* Applies at most `most` pods. Returns the first pod that it did not get to, or NULL. */
static const struct pod *apply_live_pods(struct shim *shim, size_t most)
{
    WORKLIST_EACH_GROWING (pod, &shim->store.dirty[KIND_POD], struct pod, object.dirty) {
        if (!pod_is_live(pod))
            continue;
        if (!most--)
            return pod;
        nominated_pod_review(shim, pod);
        termination_review(shim, pod);
        pod_apply(shim, pod);
    }
    return NULL;
}

/* A pod that an earlier step has joined but not applied may have changed or gone since. So those
 * that this step will get to join again. It gets to the ones that have ended only if it is the
 * last. */
static void forget_earlier_joins(struct worklist *dirty, size_t most)
{
    WORKLIST_EACH (pod, dirty, struct pod, object.dirty) {
        if (!pod_is_live(pod))
            continue;
        if (!most--)
            return;
        pod->progress = TO_JOIN;
    }
    WORKLIST_EACH (pod, dirty, struct pod, object.dirty)
        pod->progress = TO_JOIN;
}

/* Pods and applications depend on each other, so they are applied in alternating passes. Pods that
 * leave go last, so that an application whose pod is replaced at once does not lose its place.
 * Returns false if some pods are left for the next step. */
static bool apply_pods(struct shim *shim, size_t most)
{
    struct worklist *dirty = &shim->store.dirty[KIND_POD];
    forget_earlier_joins(dirty, most);
    /* Joining may append more dirty pods, and this loop must reach those too. */
    WORKLIST_EACH_GROWING (pod, dirty, struct pod, object.dirty)
        pod_join(shim, pod);
    WORKLIST_EACH (application, &shim->dirty_applications, struct application, dirty) {
        application_resolve(shim, application);
        jobs_review(shim, application);
    }
    pods_review_time(shim);
    const struct pod *next = apply_live_pods(shim, most);
    WORKLIST_EACH (pod, dirty, struct pod, object.dirty) {
        if (pod == next)
            return false;
        if (!next || pod_is_live(pod))
            settle_pod(shim, pod);
    }
    WORKLIST_EACH (application, &shim->dirty_applications, struct application, dirty)
        application_settle(shim, application);
    if (!shim->deciding_since_ms && !shim->options.standby)
        shim->deciding_since_ms = shim->now_ms;
    return true;
}

/* Frees deleted objects while there is no policy. Nothing has been applied yet, so there is nothing
 * to undo. */
static void forget_gone(struct shim *shim)
{
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_WATCHED_COUNT; kind++) {
        WORKLIST_EACH (object, &shim->store.dirty[kind], struct object, dirty) {
            if (object->gone)
                store_settle(&shim->store, object);
        }
    }
}

static bool has_changes(const struct shim *shim)
{
    for (enum kind kind = 0; kind < KIND_WATCHED_COUNT; kind++) {
        if (shim->store.dirty[kind].count)
            return true;
    }
    return shim->dirty_applications.count || shim->countdowns.dirty.count;
}

static bool apply_changes(struct shim *shim, size_t most_pods)
{
    if (has_changes(shim))
        start_notes_outdate(shim);
    for (enum kind kind = 0; kind <= KIND_LOCAL_QUEUE; kind++)
        apply_kind(shim, kind);
    if (!shim->closing)
        config_reload(shim);
    if (!shim->policy && !shim->closing) {
        forget_gone(shim);
        return true;
    }
    /* The first policy may have added kinds of job, which are yet to be listed. */
    if (!shim->closing && !store_is_complete(&shim->store))
        return true;
    governance_review(shim);
    jobs_reconsider(shim, false);
    time_terms_reconsider(shim);
    /* A node is given to the core with its devices, so those come first. */
    for (enum kind kind = KIND_DEVICE_CLASS; kind <= KIND_DEVICE_TAINT_RULE; kind++)
        apply_kind(shim, kind);
    devices_review(shim);
    for (enum kind kind = KIND_LOCAL_QUEUE + 1; kind < KIND_POD; kind++)
        apply_kind(shim, kind);
    /* A PodGroup may change how its job is queued, and the job's pods must not get ahead of that.
     */
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        apply_kind(shim, kind);
    bool is_done = apply_pods(shim, most_pods);
    claims_review(shim);
    return is_done;
}

void shim_apply_changes(struct shim *shim)
{
    apply_changes(shim, SIZE_MAX);
}

static void pass_time(struct shim *shim, int64_t now_ms)
{
    shim->now_ms = now_ms;
    outbox_handle_replies(shim);
    timers_fire(&shim->timers, now_ms, shim);
}

void shim_catch_up(struct shim *shim, int64_t now_ms)
{
    pass_time(shim, now_ms);
    if (store_is_complete(&shim->store))
        shim_apply_changes(shim);
}

void shim_report(struct shim *shim)
{
    do
        bindings_announce_next(shim);
    while (outbox_send_next(shim));
}

static void act(const struct action *action, void *context)
{
    struct shim *shim = context;
    meter_leave(&shim->core_meter);
    shim->evictions_decided += action->kind == ACTION_EVICT;
    if (action->kind == ACTION_BIND)
        binding_begin(shim, action->owner, action->node);
    else if (action->kind == ACTION_NOMINATE)
        eviction_nominate(shim, action->owner, action->node);
    else if (action->kind == ACTION_EVICT)
        eviction_begin(shim, action);
    else if (action->kind == ACTION_SURGE || action->kind == ACTION_WITHDRAW)
        surge_act(shim, action);
    else
        job_act(shim, action);
    meter_enter(&shim->core_meter);
}

static void on_reason(void *owner, enum wait_reason reason, atom_t message, void *context)
{
    struct shim *shim = context;
    meter_leave(&shim->core_meter);
    if (as_job(owner))
        job_take_reason(shim, owner, reason, message);
    else
        pod_take_reason(owner, reason, message, shim);
    meter_enter(&shim->core_meter);
}

/* Asks the core for decisions. Returns PROGRESS_DECIDED if it stopped because the cluster can take
 * no more writes. */
static enum progress decide(struct shim *shim, int64_t *budget)
{
    size_t room = shim->cluster->room(shim->cluster);
    enum progress progress = PROGRESS_DECIDED;
    core_set_has_autoscaler(shim->core, !shim->cluster->lacks_autoscaler);
    while (progress == PROGRESS_DECIDED &&
           shim->ready_to_bind.count + shim->ready_to_nominate.count + shim->ready_to_evict.count <
               room)
        progress = core_schedule(shim->core, shim->now_ms, budget, act, shim);
    return progress;
}

static int64_t explain_ms(const struct shim *shim)
{
    return core_has_new_reasons(shim->core) ? shim->explain_after_ms : NEVER;
}

/* Asks the core why pods wait. Returns false if the core ran out of budget and has more to
 * report. */
static bool explain(struct shim *shim)
{
    int64_t budget = PASS_BUDGET;
    if (explain_ms(shim) > shim->now_ms)
        return true;
    if (!core_report_reasons(shim->core, &budget, on_reason, shim))
        return false;
    shim->explain_after_ms = shim->now_ms + shim->cluster->pace_ms;
    return true;
}

/* A job or a timer could otherwise have pods evicted for room that is long free. */
static bool sees_pods(const struct cluster *cluster)
{
    return !cluster->has_lost_pods || !cluster->has_lost_pods(cluster);
}

int64_t shim_step(struct shim *shim, int64_t now_ms)
{
    meter_begin(&shim->core_meter);
    pass_time(shim, now_ms);
    bool applied = !store_is_complete(&shim->store) || apply_changes(shim, PODS_IN_A_STEP_MAX);
    if (shim->options.standby)
        return shim_is_ready(shim) && has_changes(shim) ? now_ms : timers_next_ms(&shim->timers);
    bool is_blind = !sees_pods(shim->cluster);
    bool ready = shim_is_ready(shim) && !shim->stopping && !is_blind;
    if (ready && applied)
        usage_begin(shim);
    /* What the last leader's record changes is applied before the first decision. */
    if (ready && applied && move_record_restore(shim))
        applied = !has_changes(shim);
    /* A Binding that has just failed has let go of its claims, which other pods must first see. */
    applied &= !ready || !shim->store.dirty[KIND_PVC].count;
    enum progress progress = applied ? PROGRESS_IDLE : PROGRESS_MORE;
    if (ready && applied)
        IN_CORE(shim, progress = decide(shim, &(int64_t){PASS_BUDGET}));
    bool explained = true;
    if (ready && progress == PROGRESS_IDLE)
        IN_CORE(shim, explained = explain(shim));
    meter_end(&shim->core_meter);

    move_record_review(shim);
    reserved_nodes_review(shim);
    bindings_send(shim);
    if (ready && applied)
        claims_send(shim);
    jobs_send(shim);
    if (ready && applied && progress == PROGRESS_IDLE)
        start_notes_review(shim);
    time_writes_send(shim);
    evictions_send(shim);
    bool has_workloads = ready && applied && workloads_send(shim);
    if (progress == PROGRESS_IDLE && !shim->stopping) {
        demand_pods_send(shim);
        shim_report(shim);
    }
    if (ready && (has_changes(shim) || progress == PROGRESS_MORE || !explained || has_workloads))
        return now_ms;
    /* No event says that a watch has had its time to catch up. */
    int64_t timer_ms =
        MIN(timers_next_ms(&shim->timers), is_blind ? now_ms + SECOND_MS / 4 : NEVER);
    if (!ready || progress != PROGRESS_IDLE)
        return timer_ms;
    return MIN(timer_ms, MIN(core_next_ms(shim->core), explain_ms(shim)));
}
