/* Tells the core what each of an application's jobs now is: in line, admitted, a gang of pending
 * pods, or nothing. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/placement.h"
#include "shim/apps/pod_group.h"
#include "shim/jobs/job.h"
#include "shim/jobs/time_limit.h"
#include "shim/jobs/workload.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/preference.h"
#include "shim/store/namespace_limit.h"
#include "shim/store/template.h"

static bool needs_no_room(const struct job *job)
{
    return VEC_ALL(set, &job->sets, !job_set_least(job, set, &(int64_t){0}));
}

static int32_t find_priority(struct shim *shim, const struct job *job)
{
    struct inheritance owners = job_and_owners(shim, job);
    struct job_lookup lookup = job_lookup_of(shim);
    const struct pod_group *group = pod_group_of_job(shim, job);
    atom_t name =
        text_or(job->facts.common->priority_class, group ? group->facts.priority_class : NULL);
    const struct tree *class =
        name ? lookup.find(lookup.context, KIND_PRIORITY_CLASS, NULL, name) : NULL;
    const struct job_set *set = VEC_FIND(each, &job->sets, each->facts.common->priority_class);
    set = set || !job->sets.count ? set : job->sets.items;
    int64_t own = set ? set->facts.common->priority : 0;
    /* A class may be deleted while the job runs, and its pods still show what it was worth. */
    const struct pod *pod = set && job_set_rare(set)->lacks_class ? job_next_pod(job, NULL) : NULL;
    while (pod && pod->job_set != set->name)
        pod = job_next_pod(job, pod);
    own = pod ? pod->facts.common->priority : own;
    if (class)
        text_to_int(text_or(tree_text_at(class, "value"), ""), &own);
    /* A job's pods all have its priority, and a critical pod would pass over reservations. */
    return kueue_priority(shim, job->application, job_priority_class(job, &owners),
                          (int32_t)MIN(own, SYSTEM_CRITICAL_PRIORITY - 1));
}

/* Makes the pods a gang with the job's age and priority, or with a NULL job no gang. */
static void prepare_gang(struct shim *shim, struct job_gang *gang, const struct job *job)
{
    struct application *application = gang->application;
    bool changed = gang->is_gang != (job != NULL) || (job && gang->priority != job->priority);
    gang->is_gang = job != NULL;
    if (job) {
        gang->created_ms = MAX(job->facts.created_ms, job_progress(job)->queued_ms);
        gang->priority = job->priority;
    }
    bool needs_app = job && application->app && !job_gang_is_whole(gang);
    changed |= needs_app != (gang->app != NULL);
    if (!needs_app)
        application_retire_app(application, &gang->app);
    if (needs_app && !gang->app) {
        SCOPED_TEXT char *name = xasprintf("%s %s %s", job->object.key,
                                           kinds[job->object.kind].name, text_or(gang->group, ""));
        gang->app = application_new_app(shim, application, name, gang->created_ms);
    }
    if (changed)
        job_gang_touch_pods(shim, gang);
}

static struct job_spec spec_for_core(struct job *job)
{
    enum admission admission = job->is_checked ? ADMISSION_CHECKED : ADMISSION_IN_CHECKS;
    if (job->stage != JOB_QUOTA_RESERVED)
        admission = job->stage == JOB_ADMITTED ? ADMISSION_DONE : ADMISSION_PENDING;
    return (struct job_spec){job->object.name,
                             job->priority,
                             job->gang->created_ms,
                             admission,
                             job->stage_since_ms,
                             .never_preempts =
                                 VEC_ANY(set, &job->sets, set->facts.common->never_preempts),
                             .backoff_until_ms = job_progress(job)->backoff_until_ms,
                             .waits_for_preferred = job->in_prefer_wait,
                             .owner = job};
}

/* A job that waits again has no pod to tie it to its queue, so it is placed like a new one. */
static void release_queue(struct shim *shim, struct job *job)
{
    struct application *application = job->application;
    if (!application->pinned || application_has_members(application) ||
        application_has_object(application) || !job_gang_is_whole(job->gang))
        return;
    application_unpin(application);
    application_resolve(shim, application);
}

static void set_own_reason(struct shim *shim, struct job *job, enum reason reason,
                           const char *message, bool is_in_line)
{
    /* A reason that the core gave stands until the core gives another. */
    if (reason || !is_in_line || !job->is_reason_cores) {
        job->is_reason_cores = false;
        job_set_reason(shim, job, reason, message);
    }
    demand_pods_review_job(shim, job);
}

/* If the Workload holds the job, or a check has not passed, `message` says why. */
static void obey_workload(struct shim *shim, struct job *job, struct buffer *message)
{
    struct workload_verdict verdict = workload_consult(shim, job, message);
    job->is_held_by_workload = verdict.holds;
    job->is_checked = job->stage == JOB_QUOTA_RESERVED && verdict.checks_passed && !verdict.holds;
    if (verdict.queued_ms != job_progress(job)->queued_ms)
        job_progress_ensure(job)->queued_ms = verdict.queued_ms;
    /* A job that runs keeps its updates, even if its Workload is deleted. */
    if (verdict.updates_hash != job_progress(job)->updates_hash &&
        (verdict.updates_hash || job->stage != JOB_ADMITTED)) {
        job_progress_ensure(job)->updates_hash = verdict.updates_hash;
        job_read_sets(shim, job, true);
        job_refresh_claims(shim, job);
    }
    job->priority = verdict.has_priority ? verdict.priority : find_priority(shim, job);
}

static void review(struct shim *shim, struct job *job)
{
    struct application *application = job->application;
    bool decides = !shim->options.standby;
    job_refresh_claims(shim, job);
    if (decides)
        job_advance_stage(shim, job);
    if (job->stage == JOB_WAITING)
        release_queue(shim, job);
    else if (job->stage == JOB_ADMITTED && application->app && !application_refusal(application) &&
             !application->pinned)
        application_pin(shim, application);
    SCOPED_BUFFER struct buffer message = {0}, verdict = {0};
    obey_workload(shim, job, &verdict);
    job_time_review(shim, job);
    prepare_gang(shim, job->gang, job);
    bool waits = job->stage == JOB_WAITING,
         is_podless = job->mode == JOB_PODLESS && job_is_suspended(job);
    enum reason reason = waits ? job_find_obstacle(shim, job, &message) : REASON_NONE;
    if (waits && !reason && job->is_held_by_workload) {
        reason = REASON_WAITING_FOR_ADMISSION;
        buffer_add(&message, verdict.data);
    }
    bool is_stopping = waits && decides && job_stop_pods(shim, job) && job_is_suspended(job);
    is_stopping |=
        waits && job_uses_suspend(job) && job_progress(job)->serial > job->facts.common->serial;
    bool is_in_line = waits && is_podless && !reason && !is_stopping && application->app;
    if (is_in_line && decides && needs_no_room(job)) {
        job_admit_as_it_is(shim, job);
        waits = is_in_line = false;
    }
    preference_review_job(shim, job, is_in_line || job->stage == JOB_QUOTA_RESERVED);
    struct job_spec spec = spec_for_core(job);
    bool has_place = !waits || is_in_line, is_pending = waits && !reason && !job_is_suspended(job);
    job_gang_give(shim, job->gang, has_place || is_pending ? job : NULL, has_place ? &spec : NULL);
    const char *limit = namespace_limit_refusal(job->gang->limit_usage);
    if (!reason && limit && job->stage != JOB_ADMITTED) {
        reason = REASON_UNSUPPORTED;
        buffer_printf(&message, "the job is over a limit: %s", limit);
    } else if (!reason && job->stage == JOB_QUOTA_RESERVED && !job->is_checked) {
        reason = REASON_WAITING_FOR_ADMISSION;
        buffer_add(&message, verdict.data);
    }
    set_own_reason(shim, job, reason, message.data, is_in_line || job->stage == JOB_QUOTA_RESERVED);
    /* A job that has only quota has no node for its pods, even if it has slipped by the webhook. */
    bool holds_pods = job->stage == JOB_QUOTA_RESERVED ||
                      (job->stage != JOB_ADMITTED && (reason || job_is_suspended(job)));
    if (holds_pods != job->holds_pods) {
        job_gang_touch_pods(shim, job->gang);
        pod_group_note_job(shim, job);
    }
    job->holds_pods = holds_pods;
    job_note_unwritten(shim, job);
    workload_update(shim, job);
}

static void note_size(const struct job *job)
{
    SCOPED_VEC pod_set_specs_t sets = {0};
    VEC_EACH (set, &job->sets)
        VEC_PUSH(&sets, {.least = set->min_count ? set->min_count : set->least,
                         .requirements = job_set_requirements(set)});
    application_note_gang(job->application, &sets);
}

/* Reviews a group, or the pods that are left of a job that has ended or gone. */
static void review_gang(struct shim *shim, struct job_gang *gang)
{
    struct job *job = job_of_gang(shim, gang);
    job = job && job_is_active(job) ? job : NULL;
    if (gang->job.kind == KIND_POD || (job && !gang->group))
        return;
    if (job)
        job_refresh_claims(shim, job);
    prepare_gang(shim, gang, job);
    if (job && !shim->options.standby)
        job_stop_group(shim, job, gang);
    if (gang->app)
        job_gang_give(shim, gang, job, NULL);
    else
        namespace_limit_release(shim, &gang->limit_usage);
}

void jobs_review(struct shim *shim, struct application *application)
{
    if (shim->closing)
        return;
    const struct job *first = application_job(application);
    /* This replaces the core's apps, so it comes before any is given a gang. */
    if (application->has_groups || application_job_at(application, 1) ||
        (first && !job_gang_is_whole(first->gang)))
        application_share_slot(shim, application);
    EACH_JOB_GANG (gang, application) {
        if ((application->has_changed || gang->has_changed) && gang->object &&
            job_is_active(gang->object))
            review(shim, gang->object);
    }
    EACH_JOB_GANG (gang, application) {
        if (application->has_changed || gang->has_changed)
            review_gang(shim, gang);
        gang->has_changed = false;
    }
    application->has_changed = false;
    if (first)
        note_size(first);
}
