#include "shim/jobs/pods_ready.h"

#include "base/text.h"
#include "shim/store/condition.h"

#define TIMED_OUT "PodsReadyTimeout"

static bool blocks(const struct readiness *readiness)
{
    return readiness->phase == PODS_STARTING || readiness->phase == PODS_RECOVERING;
}

static void enter(struct shim *shim, struct readiness *readiness, int phase, int64_t since_ms)
{
    shim->workloads.unready -= blocks(readiness);
    readiness->phase = phase;
    readiness->since_ms = since_ms;
    shim->workloads.unready += blocks(readiness);
    core_pause_admissions(shim->core,
                          shim->workloads.unready && shim->policy->pods_ready.blocks_admission);
}

static void back_off(const struct shim *shim, struct job_workload *own, int64_t evicted_ms)
{
    const struct retry_policy *retries = &shim->policy->pods_ready.retries;
    struct workload_progress *progress = workload_progress_ensure(own);
    struct readiness *readiness = &progress->readiness;
    readiness->timed_out_ms = evicted_ms;
    if (readiness->timeouts < retries->limit) {
        progress->requeue_ms = evicted_ms + backoff_ms((unsigned)readiness->timeouts++,
                                                       retries->base_ms, retries->max_ms);
        return;
    }
    SCOPED_TEXT char *why =
        xasprintf("its pods were not Ready in time, and it has had its %lld retries",
                  (long long)retries->limit);
    atom_assign(&progress->deactivation, why);
}

void pods_ready_restore(struct shim *shim, struct job_workload *own, const struct tree *status)
{
    const struct tree *condition = tree_find(tree_get(status, "conditions"), "type", "PodsReady"),
                      *evicted = condition_with(status, "Evicted", "True");
    int64_t since_ms = status_time(condition, "lastTransitionTime");
    struct readiness *readiness = &workload_progress_ensure(own)->readiness;
    readiness->timeouts = (int32_t)status_number(tree_get(status, "requeueState"), "count");
    if (text_equal(tree_text_at(evicted, "reason"), TIMED_OUT))
        readiness->timed_out_ms = status_time(evicted, "lastTransitionTime");
    if (text_equal(tree_text_at(condition, "status"), "True"))
        enter(shim, readiness, PODS_READY, since_ms);
    else if (text_equal(tree_text_at(condition, "reason"), "WaitForRecovery"))
        enter(shim, readiness, PODS_RECOVERING, since_ms);
    else if (condition)
        enter(shim, readiness, PODS_STARTING, since_ms);
}

/* Pods that an elastic job adds may wait for quota, so only those of its admission count. */
static bool are_ready(const struct job *job)
{
    int64_t ready[JOB_POD_SETS_MAX] = {0};
    for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        const struct job_set *set = job_set_of(job, pod);
        if (set && pod->facts.status.ready && !pod->facts.terminating)
            ready[set - job->sets.items]++;
    }
    VEC_EACH (set, &job->sets) {
        const struct job_assignment *assignment = job_assignment_of(job, set->name);
        if (assignment && ready[set - job->sets.items] + job_succeeded_pods(job, set->name) <
                              MIN(assignment->count, set->least))
            return false;
    }
    return true;
}

void pods_ready_observe(struct shim *shim, struct job_workload *own)
{
    const struct job *job = own->job;
    if (job->object.gone || job->stage != JOB_ADMITTED || !shim->policy->pods_ready.timeout_ms ||
        !workload_local_queue(job)) {
        enter(shim, own->progress ? &own->progress->readiness : &(struct readiness){0},
              PODS_UNWATCHED, 0);
        return;
    }
    struct readiness *readiness = &workload_progress_ensure(own)->readiness;
    /* A status has whole seconds, and may be from an earlier admission. */
    if (readiness->phase == PODS_UNWATCHED ||
        readiness->since_ms + SECOND_MS <= job->stage_since_ms)
        enter(shim, readiness, PODS_STARTING, job->stage_since_ms);
    bool is_ready = are_ready(job), was_ready = readiness->phase == PODS_READY;
    if (is_ready == was_ready)
        enter(shim, readiness, readiness->phase, readiness->since_ms); /* The policy may be new. */
    else
        enter(shim, readiness, is_ready ? PODS_READY : PODS_RECOVERING, shim->now_ms);
}

void pods_ready_enforce(struct shim *shim, struct job_workload *own)
{
    const struct pods_ready_policy *policy = &shim->policy->pods_ready;
    struct job *job = own->job;
    /* The last process stopped after it had evicted the job, but before it could count that. */
    if (blocks(&workload_progress(own)->readiness) && job->stage == JOB_WAITING &&
        text_equal(job_progress(job)->eviction_reason, TIMED_OUT) && !shim->options.standby)
        back_off(shim, own, job->stage_since_ms);
    pods_ready_observe(shim, own);
    const struct readiness *readiness = &workload_progress(own)->readiness;
    bool is_start = readiness->phase == PODS_STARTING;
    int64_t timeout_ms = is_start ? policy->timeout_ms : policy->recovery_timeout_ms,
            due_ms = readiness->since_ms + timeout_ms;
    if (!blocks(readiness) || !timeout_ms)
        return;
    /* A process that has just started has yet to see the pods. */
    if (shim->now_ms < due_ms || !shim->deciding_since_ms) {
        workload_wake_at(shim, own, due_ms > shim->now_ms ? due_ms : shim->now_ms + SECOND_MS);
        return;
    }
    SCOPED_TEXT char *message =
        xasprintf("its pods were not all Ready %s after %s", duration_format(timeout_ms).text,
                  is_start ? "its admission" : "one of them was lost");
    if (!workload_evict(shim, job, TIMED_OUT, message))
        return;
    enter(shim, &own->progress->readiness, PODS_UNWATCHED, 0);
    back_off(shim, own, shim->now_ms);
}

void pods_ready_write(const struct job_workload *own, struct tree *status)
{
    static const char *const texts[][2] = {
        [PODS_STARTING] = {"WaitForStart", "Not all pods are Ready or have succeeded"},
        [PODS_READY] = {"Started", "All pods are Ready or have succeeded"},
        [PODS_RECOVERING] = {"WaitForRecovery", "A pod was lost or is no longer Ready"},
    };
    const struct readiness *readiness = &workload_progress(own)->readiness;
    if (readiness->phase != PODS_UNWATCHED)
        condition_add(status, NULL, "PodsReady", readiness->phase == PODS_READY,
                      texts[readiness->phase][0], texts[readiness->phase][1], readiness->since_ms);
}
