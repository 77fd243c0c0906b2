/* Takes a job from stage to stage. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/placement.h"
#include "shim/apps/pod_group.h"
#include "shim/jobs/job.h"
#include "shim/jobs/record.h"
#include "shim/jobs/time_limit.h"
#include "shim/jobs/workload.h"
#include "shim/pods/demand_pod.h"
#include "shim/pods/eviction.h"
#include "shim/pods/preference.h"
#include "shim/store/journal.h"
#include "shim/usage/usage.h"

/* How long it may take to suspend a job and have its operator stop the pods. Then they are evicted.
 */
enum { SUSPENSION_PATIENCE_MS = 30 * SECOND_MS };

static void set_stage(struct shim *shim, struct job *job, enum job_stage stage)
{
    struct job_progress *progress = job_progress_ensure(job);
    job->stage = stage;
    job->stage_since_ms = shim->now_ms;
    progress->serial = MAX(progress->serial, job->facts.common->serial) + 1;
    job_set_reason(shim, job, REASON_NONE, NULL);
    preference_review_job(shim, job, stage == JOB_QUOTA_RESERVED);
    demand_pods_review_job(shim, job);
    if (stage == JOB_ADMITTED) {
        atom_assign(&progress->eviction_reason, NULL);
        atom_assign(&progress->eviction_message, NULL);
        application_pin(shim, job->application);
    }
    job_time_review(shim, job);
    job_note_unwritten(shim, job);
    job_gang_touch(shim, job->gang);
}

static void evict(struct shim *shim, struct job *job, const char *reason, const char *message,
                  const struct action *action)
{
    if (job->stage != JOB_QUOTA_RESERVED && job->stage != JOB_ADMITTED)
        return;
    struct job_progress *progress = job_progress_ensure(job);
    job_revoke_assignments(job);
    atom_assign(&progress->eviction_reason, reason);
    atom_assign(&progress->eviction_message, message);
    outbox_event(shim, &job->object, EVENT_WARNING, reason, "%s %s",
                 job_uses_suspend(job) ? "Suspended" : "Stopped", message);
    journal_note_suspension(shim, &job->object, job->application,
                            &(struct suspension){progress->eviction_reason,
                                                 progress->eviction_message, action->beneficiary,
                                                 action->rule});
    set_stage(shim, job, JOB_WAITING);
}

void job_evict(struct shim *shim, struct job *job, const char *reason, const char *message)
{
    evict(shim, job, reason, message, &(struct action){0});
}

/* What it is given room for. If that changes before it has been resumed, it must queue again. */
static uint64_t hash_request(const struct job *job)
{
    uint64_t hash = 0;
    hash_add_text(&hash, job->application->record->queue);
    VEC_EACH (set, &job->sets) {
        uint64_t parts[] = {hash, (uint64_t)set->count, set->hash};
        hash = hash_bytes(parts, sizeof parts);
    }
    return hash | 1;
}

/* Notes the flavors and nodes of the set's reservations. */
static struct job_assignment *add_assignment(struct job *job, const struct job_set *set)
{
    struct job_assignment given = {atom_hold(set->name)};
    const labels_t *flavors = NULL;
    given.count = core_app_assignment(job_gang_app(job->gang), set->name, &flavors, &given.nodes);
    if (flavors)
        labels_copy(&given.flavors, flavors);
    VEC_EACH (entry, &given.nodes)
        atom_hold(entry->node);
    struct job_progress *progress = job_progress_ensure(job);
    VEC_PUSH(&progress->assignments, given);
    return &progress->assignments.items[progress->assignments.count - 1];
}

static void take_assignments(struct job *job)
{
    struct job_progress *progress = job_progress_ensure(job);
    int64_t full_count = job->stage == JOB_QUOTA_RESERVED ? progress->full_count : 0;
    job_clear_assignments(job);
    progress->full_count = full_count;
    VEC_EACH (set, &job->sets) {
        int64_t most = 0;
        job_set_least(job, set, &most);
        if (add_assignment(job, set)->count < most)
            progress->full_count = set->count;
    }
    progress->admitted_hash = hash_request(job);
}

static void note_admission(struct shim *shim, const struct job *job)
{
    usage_end_job_wait(shim, job, true);
    journal_note_admission(shim, &job->object, job->application, job_waiting_since_ms(job));
}

static void announce_admission(struct shim *shim, const struct job *job)
{
    int64_t pods = 0;
    VEC_EACH (given, &job_progress(job)->assignments)
        pods += given->count;
    outbox_event(shim, &job->object, EVENT_NORMAL, "Admitted",
                 "Admitted to queue %s, with room for %lld pod%s", job->application->record->queue,
                 (long long)pods, plural((size_t)pods));
}

void job_act(struct shim *shim, const struct action *action)
{
    struct job *job = action->owner;
    if (action->kind == ACTION_SUSPEND) {
        SCOPED_TEXT char *cause = eviction_describe(action);
        evict(shim, job, action->rule == EVICT_UNWANTED ? "ClusterQueueStopped" : "Preempted",
              cause, action);
        return;
    }
    if (action->kind == ACTION_ADMIT)
        note_admission(shim, job);
    take_assignments(job);
    set_stage(shim, job, action->kind == ACTION_ADMIT ? JOB_ADMITTED : JOB_QUOTA_RESERVED);
    if (action->kind == ACTION_ADMIT)
        announce_admission(shim, job);
    workload_update(shim, job);
}

static bool runs(const struct pod *pod)
{
    return pod_node(pod) && !pod->facts.terminating && !pod_rare(pod)->leaves_by_ms;
}

void job_admit_as_it_is(struct shim *shim, struct job *job)
{
    job_clear_assignments(job);
    VEC_EACH (set, &job->sets) {
        struct job_assignment *given = add_assignment(job, set);
        given->count = set->least;
        /* Flavors may share nodes, so only Kueue's Workload knows which it gave. */
        if (job->is_inherited && !given->flavors.count)
            workload_read_flavors(job, set->name, &given->flavors);
    }
    for (struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        struct job_assignment *given =
            VEC_FIND(each, &job_progress(job)->assignments, each->pod_set == pod->job_set);
        if (given && runs(pod) && !given->flavors.count)
            labels_copy(&given->flavors, &pod->flavors);
        else if (given && runs(pod) && job->is_inherited && !pod->flavors.count)
            labels_copy(&pod->flavors, &given->flavors);
    }
    /* One that was running before this process saw it has not been admitted just now. */
    if (job->facts.created_ms + SECOND_MS > job->first_seen_ms || job->first_seen_ms < shim->now_ms)
        note_admission(shim, job);
    set_stage(shim, job, JOB_ADMITTED);
}

static bool has_running_pod(const struct job *job)
{
    struct pod *pod = job_next_pod(job, NULL);
    while (pod && !(runs(pod) && pod->facts.node))
        pod = job_next_pod(job, pod);
    return pod != NULL;
}

static bool is_held(const struct job *job)
{
    return job->facts.hold == HOLD_ON || job->is_held_by_workload;
}

void job_stop_group(struct shim *shim, const struct job *job, const struct job_gang *group)
{
    if (!is_held(job))
        return;
    ORDERED_EACH (pod, &job_gang_pods(group)->live, struct pod, in_job_gang) {
        if (pod_node(pod) && !pod->facts.terminating)
            eviction_begin_with_job(shim, pod, "because its job is held");
    }
}

static void review_later(struct timer *timer, void *context)
{
    store_touch(&((struct shim *)context)->store,
                &CONTAINER_OF(timer, struct job_progress, stop_timer)->job->object);
}

bool job_stop_pods(struct shim *shim, struct job *job)
{
    const struct job_progress *progress = job_progress(job);
    int64_t due_ms = job->stage_since_ms + SUSPENSION_PATIENCE_MS;
    bool is_due = shim->now_ms >= due_ms ||
                  (progress->serial == job->facts.common->serial && !job->facts.is_suspended);
    bool must_go = progress->eviction_message &&
                   (job->stage_since_ms == shim->now_ms || job_is_suspended(job) || is_held(job));
    bool has_pods = false;
    for (struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        if (!pod_node(pod) || pod->facts.terminating)
            continue;
        has_pods = true;
        if (must_go)
            eviction_begin_with_job(shim, pod, progress->eviction_message);
        if (is_due)
            eviction_insist(shim, pod);
    }
    if (has_pods && !is_due)
        timer_set(&shim->timers, &job_progress_ensure(job)->stop_timer, due_ms, review_later);
    return has_pods;
}

/* A pod set that has no pod just now must keep the flavors that its checks have approved. */
static void admit_as_shown(struct shim *shim, struct job *job)
{
    job_admit_as_it_is(shim, job);
    VEC_EACH (given, &job_progress(job)->assignments) {
        if (!given->flavors.count)
            workload_read_flavors(job, given->pod_set, &given->flavors);
    }
}

static void reserve_quota_as_shown(struct shim *shim, struct job *job)
{
    job_clear_assignments(job);
    VEC_EACH (set, &job->sets) {
        struct job_assignment *given = add_assignment(job, set);
        given->count = set->least;
        workload_read_flavors(job, set->name, &given->flavors);
    }
    if (VEC_ANY(given, &job_progress(job)->assignments, given->flavors.count))
        set_stage(shim, job, JOB_QUOTA_RESERVED);
    else
        job_clear_assignments(job);
}

/* Volcano's Job is never patched, so its PodGroup's phase and its Workload are all that is stored
 * of its stage. Tenants can write those too, so they count only for a job that this process has not
 * yet queued. */
static void restore_from_pod_group(struct shim *shim, struct job *job)
{
    if (job->was_reviewed || !job->application->app || !job->sets.count)
        return;
    job->was_reviewed = true;
    if (job->stage != JOB_WAITING || job->mode != JOB_PODLESS ||
        job->facts.control != JOB_WAITS_FOR_POD_GROUP)
        return;
    if (pod_group_is_enqueued(shim, job) || has_running_pod(job))
        admit_as_shown(shim, job);
    else if (workload_shows_quota(job))
        reserve_quota_as_shown(shim, job);
}

void job_advance_stage(struct shim *shim, struct job *job)
{
    restore_from_pod_group(shim, job);
    bool is_being_held =
        is_held(job) && job_progress(job)->eviction_reason && !job_uses_suspend(job);
    if (job->stage == JOB_WAITING && !job_is_suspended(job) && !is_being_held && job->sets.count &&
        has_running_pod(job))
        job_admit_as_it_is(shim, job);
    if (job->stage == JOB_WAITING)
        return;
    SCOPED_BUFFER struct buffer why = {0};
    const char *reason = job_find_cause_to_stop(shim, job, &why);
    bool is_resumed =
        job->stage == JOB_ADMITTED && (!job_uses_suspend(job) || !job->facts.is_suspended);
    struct job_progress *progress = job_progress_ensure(job);
    if (is_resumed)
        progress->admitted_hash = 0;
    SCOPED_TEXT char *message = reason ? xasprintf("because %s", why.data) : NULL;
    if (reason)
        job_evict(shim, job, reason, message);
    else if (progress->admitted_hash && progress->admitted_hash != hash_request(job))
        job_evict(shim, job, "Changed", "because its queue or its pod sets have changed");
}
