#include "shim/jobs/workload.h"

#include "base/text.h"
#include "shim/apps/placement.h"
#include "shim/jobs/admission_checks.h"
#include "shim/jobs/job.h"
#include "shim/jobs/pods_ready.h"
#include "shim/jobs/provisioning.h"

struct job_workload *job_workload_ensure(struct job *job)
{
    if (!job->workload) {
        job->workload = xcalloc(1, sizeof *job->workload);
        job->workload->job = job;
    }
    return job->workload;
}

struct workload_progress *workload_progress_ensure(struct job_workload *own)
{
    if (!own->progress) {
        own->progress = xcalloc(1, sizeof *own->progress);
        own->progress->job = own->job;
    }
    return own->progress;
}

atom_t workload_local_queue(const struct job *job)
{
    const struct application *application = job->application;
    /* A LeaderWorkerSet's groups are admitted singly, which one Workload cannot show. */
    if (!application || job->stage == JOB_NOT_QUEUED || job->object.kind == KIND_LEADER_WORKER_SET)
        return NULL;
    if (application->record->queue)
        return application->record->local_queue;
    return application->request->is_local_queue ? application->request->name : NULL;
}

bool workload_is_deactivated(const struct job_workload *own)
{
    return workload_progress(own)->deactivation ||
           (own->seen && !own->seen->facts.common->is_active);
}

bool workload_is_of_kueue(const struct job *job)
{
    const struct kueue_workload *seen = job->workload ? job->workload->seen : NULL;
    return seen && seen->facts.common->is_of_kueue && !seen->facts.common->is_finished;
}

bool workload_shows_quota(const struct job *job)
{
    return job->workload && job->workload->seen && job->workload->seen->facts.common->is_reserved;
}

void workload_read_flavors(const struct job *job, atom_t pod_set, labels_t *flavors)
{
    const struct kueue_workload *seen = job->workload ? job->workload->seen : NULL;
    SCOPED_TREE struct tree *status = json_parse_text(seen ? seen->facts.status : NULL);
    SCOPED(faults_clear) struct faults ignored = {0};
    if (text_equal(tree_text_at(status, "admission.clusterQueue"),
                   job->application->record->cluster_queue))
        field_labels(&ignored,
                     tree_find(tree_at(status, "admission.podSetAssignments"), "name",
                               workload_pod_set_name(pod_set).text),
                     "flavors", flavors);
}

static void wake(struct timer *timer, void *context)
{
    struct shim *shim = context;
    store_touch(&shim->store, &CONTAINER_OF(timer, struct workload_progress, timer)->job->object);
}

void workload_wake_at(struct shim *shim, struct job_workload *own, int64_t at_ms)
{
    timer_set(&shim->timers, &workload_progress_ensure(own)->timer, at_ms, wake);
}

bool workload_evict(struct shim *shim, struct job *job, const char *reason, const char *cause)
{
    if (!job_has_quota(job) || job_progress(job)->write_refusal || shim->options.standby)
        return false;
    SCOPED_TEXT char *message = xasprintf("because %s", cause);
    job_evict(shim, job, reason, message);
    return true;
}

static bool obey_deactivation(struct shim *shim, struct job_workload *own, struct buffer *message)
{
    const struct tree *rejected = checks_find(own, "Rejected");
    bool is_stored = own->seen && !own->seen->facts.common->is_active;
    SCOPED_BUFFER struct buffer text = {0};
    if (is_stored) {
        atom_assign(&workload_progress_ensure(own)->deactivation, NULL);
    } else if (rejected) {
        checks_describe(rejected, &text);
        atom_assign(&workload_progress_ensure(own)->deactivation, text.data);
    }
    if (!workload_is_deactivated(own))
        return false;
    atom_t cause =
        is_stored ? own->seen->facts.common->deactivation : workload_progress(own)->deactivation;
    own->progress->requeue_ms = own->progress->readiness.timeouts = 0;
    buffer_printf(message, "it is deactivated%s%.800s", cause ? ", since " : "",
                  text_or(cause, ""));
    workload_evict(shim, own->job, "Deactivated", message->data);
    if (own->seen)
        buffer_printf(message, "; to queue it again, set spec.active of Workload %s to true",
                      own->seen->object.name);
    else
        buffer_add(message, "; to queue it again, create it again");
    return true;
}

static bool obey_retry(struct shim *shim, struct job_workload *own, struct buffer *message)
{
    const struct tree *retry = checks_find(own, "Retry");
    if (!retry)
        return false;
    struct workload_progress *progress = workload_progress_ensure(own);
    progress->requeue_ms = MAX(progress->requeue_ms, checks_retry_ms(shim, own));
    checks_describe(retry, message);
    workload_evict(shim, own->job, "AdmissionCheck", message->data);
    return true;
}

static bool backs_off(struct shim *shim, struct job_workload *own, struct buffer *message)
{
    const struct job *job = own->job;
    if (workload_progress(own)->requeue_ms <= shim->now_ms)
        return false;
    workload_wake_at(shim, own, workload_progress(own)->requeue_ms);
    buffer_printf(message, "it backs off until %s%s%s",
                  timestamp_format(workload_progress(own)->requeue_ms).text,
                  job_progress(job)->eviction_message ? "; it was evicted " : "",
                  text_or(job_progress(job)->eviction_message, ""));
    return true;
}

/* A new reservation must not be mistaken for the last one, by a controller or after a restart. */
static bool awaits_clean_up(const struct shim *shim, const struct job *job, struct buffer *message)
{
    if (!checks_await_reset(shim, job) &&
        (shim->options.dry_run || !provisioning_has_objects(shim, job)))
        return false;
    buffer_add(message, "the admission checks of its last reservation are being reset");
    workload_describe_fault(shim, job, message);
    return true;
}

static void follow_quota(struct job_workload *own)
{
    bool is_shown = own->seen && own->seen->facts.common->is_reserved;
    own->lost_quota = !job_has_quota(own->job) && is_shown && (own->had_quota || own->lost_quota);
    own->had_quota = job_has_quota(own->job);
}

struct workload_verdict workload_consult(struct shim *shim, struct job *job, struct buffer *message)
{
    struct workload_verdict verdict = {.checks_passed = true};
    if (shim->policy->leave_to_kueue || (!job->workload && !workload_local_queue(job)))
        return verdict;
    struct job_workload *own = job_workload_ensure(job);
    if (own->progress)
        timer_cancel(&shim->timers, &own->progress->timer);
    follow_quota(own);
    pods_ready_enforce(shim, own);
    verdict.holds = obey_deactivation(shim, own, message) || obey_retry(shim, own, message) ||
                    (!job_has_quota(job) &&
                     (backs_off(shim, own, message) || awaits_clean_up(shim, job, message)));
    if (!verdict.holds && job->stage == JOB_QUOTA_RESERVED)
        verdict.checks_passed = checks_have_passed(shim, job, message);
    verdict.updates_hash = checks_hash_updates(job);
    if (!shim->policy->pods_ready.keeps_age)
        verdict.queued_ms = workload_progress(own)->readiness.timed_out_ms;
    if ((verdict.has_priority = workload_overrides_priority(shim, job)))
        verdict.priority = MIN(own->seen->facts.common->priority, SYSTEM_CRITICAL_PRIORITY - 1);
    return verdict;
}

static uint64_t hash_inputs(const struct shim *shim, const struct job *job)
{
    const struct job_workload *own = job->workload;
    bool is_pending = workload_is_pending(job);
    int64_t values[] = {job->stage,
                        job_ending_of(job),
                        job->stage_since_ms,
                        job_time(job)->start_note.at_ms,
                        job_time(job)->start_note.is_after_unlimited,
                        job->priority,
                        job->facts.owner->limit.kueue_ms,
                        is_pending ? !job->reason : 2,
                        workload_progress(own)->readiness.phase,
                        workload_progress(own)->readiness.timeouts,
                        workload_progress(own)->requeue_ms > shim->now_ms,
                        (int64_t)shim->workloads.generation,
                        job_has_quota(job) ? (int64_t)shim->policy_version : 0};
    uint64_t hash = hash_bytes(values, sizeof values);
    hash_add_text(&hash, is_pending ? NULL : job->message);
    hash_add_text(&hash, job_progress(job)->eviction_reason);
    hash_add_text(&hash, workload_progress(own)->deactivation);
    hash_add_text(&hash, workload_local_queue(job));
    hash_add_text(&hash, workload_priority_class(shim, job).name);
    VEC_EACH (set, &job->sets) {
        int64_t counts[] = {(int64_t)hash, (int64_t)set->hash, set->count, set->min_count,
                            workload_admitted_count(job, set)};
        hash = hash_bytes(counts, sizeof counts);
    }
    VEC_EACH (parameter, job->facts.common->provisioning_parameters)
        hash_add_text(&hash, parameter->value);
    return hash;
}

static void forget(struct shim *shim, struct job_workload *own)
{
    if (own->seen)
        own->seen->job = NULL;
    workload_stop_writing(shim, own);
    if (own->progress) {
        timer_cancel(&shim->timers, &own->progress->timer);
        atom_drop(own->progress->deactivation);
        free(own->progress);
    }
    own->job->workload = NULL;
    free(own);
}

void workload_update(struct shim *shim, struct job *job)
{
    if (!job->workload && (job->object.gone || !workload_local_queue(job)))
        return;
    struct job_workload *own = job_workload_ensure(job);
    pods_ready_observe(shim, own);
    if (job->object.gone) {
        forget(shim, own);
        return;
    }
    follow_quota(own);
    own->was_queued |= workload_local_queue(job) != NULL;
    uint64_t inputs = hash_inputs(shim, job);
    if (inputs != own->inputs)
        workload_queue(shim, own);
    own->inputs = inputs;
}
