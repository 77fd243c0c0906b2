/* The handler of every kind of job, which ties a job to its application. */
#include "shim/jobs/job.h"

#include "shim/apps/job_gang.h"
#include "shim/jobs/record.h"
#include "shim/jobs/time_limit.h"
#include "shim/jobs/workload.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/preference.h"
#include "shim/usage/usage.h"

/* The core must not keep a pointer to a job that has ended or gone. */
static void leave_core(struct shim *shim, struct job *job)
{
    if (job->gang && core_app_job(job_gang_app(job->gang)))
        IN_CORE(shim, core_app_set_gang(shim->core, job_gang_app(job->gang), NULL));
    job_set_reason(shim, job, REASON_NONE, NULL);
    demand_pods_review_job(shim, job);
    preference_review_job(shim, job, false);
    job->holds_pods = false;
    if (!job->progress)
        return;
    timer_cancel(&shim->timers, &job->progress->stop_timer);
    list_remove(&job->progress->unwritten);
}

static void leave_application(struct shim *shim, struct job *job)
{
    leave_core(shim, job);
    if (!job->application)
        return;
    job->gang->object = NULL;
    job_gang_touch(shim, job->gang);
    job_gang_touch_pods(shim, job->gang);
    job->gang = NULL;
    job->application = NULL;
}

static void join_application(struct shim *shim, struct job *job)
{
    const struct job_set *named = VEC_FIND(set, &job->sets,
                                           set->facts.common->membership.is_named &&
                                               !set->facts.common->membership.is_spark_id);
    if (job->stage != JOB_ADMITTED || !job->application) {
        bool is_own = !named || !job->mode, was_own = job->names_application;
        job->names_application = is_own;
        if (atom_assign(&job->application_name,
                        is_own ? job->object.name : named->facts.common->membership.application) ||
            (is_own != was_own && job->object.uid))
            leave_application(shim, job);
    }
    if (!job->mode || job->application)
        return;
    struct application_ref app_ref = job_app_ref(job);
    struct owner_reference reference = {job->object.kind, atom_new(job->object.name),
                                        job->object.uid};
    job->application =
        application_for_ref(shim, job->object.namespace, &app_ref, job->facts.created_ms);
    job->gang = job_gang_for(job->application, &reference, NULL);
    job->gang->object = job;
    atom_drop(reference.name);
}

static void finish(struct shim *shim, struct job *job)
{
    struct application_ref app_ref = job_app_ref(job);
    struct application *own = app_ref.owner_uid && !job->application
                                  ? application_find(shim, job->object.namespace, &app_ref)
                                  : NULL;
    if (own)
        application_note_job(shim, own, job);
    if (!job_is_active(job))
        return;
    usage_end_job_wait(shim, job, false);
    leave_core(shim, job);
    job->stage = JOB_FINISHED;
    job->stage_since_ms = shim->now_ms;
    job->application->is_out_of_time |= job_is_out_of_time(job);
    if (job_ending_of(job) && job_gang_is_whole(job->gang))
        job->application->job_result =
            job_ending_of(job) == JOB_FAILED ? JOB_RESULT_FAILED : JOB_RESULT_SUCCEEDED;
}

static void update(struct shim *shim, struct job *job)
{
    const struct job_facts *facts = &job->facts;
    bool was_active = job_is_active(job);
    if (facts->common->serial > job_progress(job)->serial ||
        (!was_active && job->stage != JOB_FINISHED) || shim->options.standby)
        job_record_load(job);
    else if (!was_active)
        job->stage = JOB_WAITING;
    /* The patch that has suspended it has also put its parallelism back. */
    if (job->stage == JOB_WAITING && job->progress &&
        job->progress->serial == facts->common->serial)
        job->progress->full_count = 0;
    job_choose_mode(shim, job);
    if (!job->mode) {
        leave_application(shim, job);
        job_clear_assignments(job);
        job->stage = JOB_NOT_QUEUED;
        /* From now on, only a person suspends it. */
        job->is_ours &= facts->is_suspended || facts->is_marked;
    }
    join_application(shim, job);
    if (job->application)
        job->application->job_result = JOB_RESULT_NONE;
    job_note_unwritten(shim, job);
    job_warn_if_stranded(shim, job);
    if (facts->common->ignored && !job->told_ignored && !shim->policy->leave_to_kueue)
        outbox_event(shim, &job->object, EVENT_WARNING, "FeatureIgnored",
                     "monoq does not honour %s", facts->common->ignored);
    job->told_ignored = true;
}

static void drop_progress(struct shim *shim, struct job *job)
{
    struct job_progress *progress = job->progress;
    if (!progress)
        return;
    timer_cancel(&shim->timers, &progress->write_timer);
    atom_drop(progress->eviction_reason);
    atom_drop(progress->eviction_message);
    atom_drop(progress->write_refusal);
    atom_drop(progress->pod_group);
    free(progress->fault);
    free(progress);
    job->progress = NULL;
}

static void forget(struct shim *shim, struct job *job)
{
    usage_end_job_wait(shim, job, false);
    leave_application(shim, job);
    job_time_end(shim, job);
    job_clear_sets(shim, job);
    job_clear_assignments(job);
    atom_drop(job->application_name);
    drop_progress(shim, job);
}

/* Its TrainJob's pod sets are read from it, unless that job already runs. */
static void follow_job_set(struct shim *shim, struct job *child)
{
    finish(shim, child);
    struct job *parent =
        owner_find(&shim->store, child->object.namespace, &child->facts.owner->owner);
    if (parent && child->read_hash != child->facts.source_hash) {
        parent->defaults_version = shim->defaults_version - 1;
        store_touch(&shim->store, &parent->object);
    }
    child->read_hash = child->facts.source_hash;
}

static void apply_job(struct shim *shim, struct object *object)
{
    struct job *job = as_job(object);
    job->first_seen_ms = job->first_seen_ms ? job->first_seen_ms : shim->now_ms;
    if (!object->gone)
        job_time_restore(shim, job);
    if (object->gone)
        forget(shim, job);
    else if (job->facts.is_of_train_job)
        follow_job_set(shim, job);
    else if (job->facts.source && !job->facts.is_deleted && !job_is_out_of_time(job))
        update(shim, job);
    else
        finish(shim, job);
    if (!object->gone)
        job_time_observe(shim, job);
    if (object->gone || !job_is_active(job))
        workload_update(shim, job);
    if (job->application)
        job_gang_touch(shim, job->gang);
    owner_apply(shim, object);
}

const struct handler job_handler = {HANDLER_OF(struct job), job_read,
                                    job_facts_clear,        apply_job,
                                    job_compose_patch,      .patches_spec = true};

void jobs_reconsider(struct shim *shim, bool always)
{
    if (!always && shim->jobs_policy_version == shim->policy_version)
        return;
    shim->jobs_policy_version = shim->policy_version;
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        store_touch_all(&shim->store, kind);
}
