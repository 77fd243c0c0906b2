/* Finds the reasons to keep a job out of line, or to take away what it was given. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/apps/pod_group.h"
#include "shim/devices/claim_user.h"
#include "shim/jobs/admission_checks.h"
#include "shim/jobs/job.h"
#include "shim/jobs/time_limit.h"
#include "shim/pods/unreadable.h"

static enum reason check_queue(struct shim *shim, const struct job *job, const struct job_set *set,
                               struct buffer *message)
{
    const struct application *application = job->application;
    struct queue_request named = queue_request_choose(shim, &set->facts.common->queues,
                                                      &(struct inheritance){job->object.namespace});
    if (!application->record->queue || !shim->policy->placement.strict ||
        application_matches_request(shim, application, &named))
        return REASON_NONE;
    buffer_printf(
        message,
        "its pod set %s names queue %.200s, but the job is in queue %s, and a job has only one "
        "queue. Remove the %s from that template",
        set->name, named.name, application->record->queue, named.spelling);
    return REASON_QUEUE_MISMATCH;
}

static enum reason check_set(struct shim *shim, const struct job *job, const struct job_set *set,
                             struct buffer *message)
{
    const struct pod_common *common = set->facts.common;
    enum reason reason = unreadable_check(shim, job->application, POD_FACTS_OF(set), message);
    reason = reason ? reason : application_check(job->application, &common->membership, message);
    reason = reason ? reason : check_queue(shim, job, set, message);
    const char *unsupported = text_or(common->unsupported, common->unsupported_of_kueue);
    unsupported =
        text_or(unsupported,
                job_set_rare(set)->claim_user ? job_set_rare(set)->claim_user->unsupported : NULL);
    if (reason || !unsupported)
        return reason;
    buffer_printf(message, "in its pod set %s, monoq cannot honour %s", set->name, unsupported);
    return REASON_UNSUPPORTED;
}

static bool is_held(const struct job *job, struct buffer *message)
{
    if (job->facts.hold == HOLD_ON)
        describe_hold(&job->object, message);
    bool is_aborted = job->facts.control == JOB_WAITS_FOR_POD_GROUP && job->facts.is_suspended;
    if (is_aborted && job->facts.hold != HOLD_ON)
        buffer_add(message, "it is aborted");
    return is_aborted || job->facts.hold == HOLD_ON;
}

/* Only the PodGroup of Volcano's Job is checked. Other operators delete the group on suspension, so
 * the obstacle would vanish and the job be admitted again, in a loop. */
static enum reason check_pod_group(const struct shim *shim, const struct job *job,
                                   struct buffer *message)
{
    const struct pod_group *group =
        job->facts.control == JOB_WAITS_FOR_POD_GROUP ? pod_group_of_job(shim, job) : NULL;
    return group ? pod_group_find_obstacle(shim, group, NULL, message) : REASON_NONE;
}

static enum reason find_gate(const struct job *job, const struct inheritance *owners,
                             struct buffer *message)
{
    const struct job_set *gated = VEC_FIND(set, &job->sets, set->facts.common->admission_gate),
                         *held = VEC_FIND(set, &job->sets, set->facts.common->is_held);
    if (is_held(job, message))
        return REASON_WAITING_FOR_ADMISSION;
    if (owners->gated) {
        SCOPED_TEXT char *gate = kueue_describe_gate(owners->admission_gate, owners->gated);
        buffer_add(message, gate);
    } else if (job->facts.is_suspended && job->facts.has_unknown_owner && !job->is_ours) {
        buffer_add(message, "the controller that owns it has suspended it");
    } else if (job->facts.is_suspended && !job->is_ours) {
        buffer_add(message,
                   "it was suspended by someone else, and stays so; to queue it, annotate it " HOLD
                   ": \"false\"");
    } else if (gated && job_is_suspended(job)) {
        buffer_printf(
            message,
            "the template of its pod set %s is gated by %.200s, with the annotation " KUEUE
            "admission-gated-by",
            gated->name, gated->facts.common->admission_gate);
    } else if (held && job_is_suspended(job)) {
        buffer_printf(message,
                      "it is held until the annotation " HOLD
                      " is removed from the template of its pod set %s",
                      held->name);
    }
    return message->size ? REASON_WAITING_FOR_ADMISSION : REASON_NONE;
}

enum reason job_find_obstacle(struct shim *shim, struct job *job, struct buffer *message)
{
    const struct application *application = job->application;
    const char *fault = text_or(job->object.fault, job_progress(job)->fault);
    if (fault) {
        buffer_printf(message, "monoq cannot read %s", fault);
        return REASON_UNSUPPORTED;
    }
    enum reason reason = check_pod_group(shim, job, message);
    for (size_t i = 0; !reason && i < job->sets.count; i++)
        reason = check_set(shim, job, &job->sets.items[i], message);
    reason = reason ? reason : job_time_check(shim, job, message);
    struct inheritance owners = job_and_owners(shim, job);
    reason = reason ? reason : find_gate(job, &owners, message);
    reason =
        reason ? reason : kueue_check(shim, application, job_priority_class(job, &owners), message);
    if (reason)
        return reason;
    if (kueue_stop_of(shim, application)) {
        kueue_describe_stop(shim, application, message);
        return REASON_WAITING_IN_LINE;
    }
    if (!job_progress(job)->write_refusal)
        return REASON_NONE;
    buffer_printf(message, "the API server refused monoq's patch of the job: %s",
                  job_progress(job)->write_refusal);
    return REASON_SCHEDULER_ERROR;
}

/* Its checks have approved, or bought nodes for, only the pods that it was admitted with. */
static bool has_outgrown_checks(const struct shim *shim, const struct job *job,
                                struct buffer *message)
{
    /* A JobSet seems to grow whenever a pod that has succeeded is deleted. */
    bool forgets_successes = job->facts.keeps_successes && job->object.kind != KIND_JOB;
    if (job->stage != JOB_ADMITTED || job->is_elastic || job->facts.is_suspended ||
        forgets_successes || !checks_next(shim, job, NULL))
        return false;
    VEC_EACH (set, &job->sets) {
        const struct job_assignment *given = job_assignment_of(job, set->name);
        int64_t pods = MIN(set->least, job_set_left(job, set));
        if (!given || pods <= given->count)
            continue;
        buffer_printf(
            message,
            "its pod set %s has grown to %lld pods, and its admission checks were for %lld",
            set->name, (long long)pods, (long long)given->count);
        return true;
    }
    return false;
}

static bool has_pod_that_awaits_checks(const struct job *job, const struct job_set *set)
{
    struct pod *pod = job_next_pod(job, NULL);
    while (pod && (pod->job_set != set->name || pod_node(pod) ||
                   pod->reason != REASON_WAITING_FOR_ADMISSION))
        pod = job_next_pod(job, pod);
    return pod != NULL;
}

/* A job may have been admitted with no flavor that its queue now has. Its new pods would wait for
 * ever, since only a suspended job can pass checks. */
static bool lacks_checks(const struct shim *shim, const struct job *job, struct buffer *message)
{
    if (job->stage != JOB_ADMITTED || job->mode != JOB_PODLESS)
        return false;
    VEC_EACH (set, &job->sets) {
        /* An elastic job waits with the size that it had, which gets an empty set no flavor. */
        int64_t pods = job->is_elastic ? job_set_least(job, set, &(int64_t){0})
                                       : MIN(set->least, job_set_left(job, set));
        if (!pods || !core_app_needs_checks(shim->core, job_gang_app(job->gang), set->name) ||
            !has_pod_that_awaits_checks(job, set))
            continue;
        buffer_printf(message,
                      "a pod of its pod set %s cannot start until the job has passed "
                      "admission checks",
                      set->name);
        return true;
    }
    return false;
}

static bool has_pod_on_node(const struct job *job)
{
    struct pod *pod = job_next_pod(job, NULL);
    while (pod && !pod_node(pod))
        pod = job_next_pod(job, pod);
    return pod != NULL;
}

const char *job_find_cause_to_stop(struct shim *shim, struct job *job, struct buffer *message)
{
    const struct application *application = job->application;
    if (is_held(job, message))
        return "Deactivated";
    enum stop stop = kueue_stop_of(shim, application);
    const char *stopped = application->app && core_app_traits(application->app)->stop
                              ? "ClusterQueueStopped"
                              : "LocalQueueStopped";
    /* The core drains a job that has pods on nodes, since it knows their disruption budgets. */
    if (stop == STOP_DRAIN && !has_pod_on_node(job)) {
        kueue_describe_stop(shim, application, message);
        return stopped;
    }
    /* Its group may come after its admission. */
    if (!job_next_pod(job, NULL) && check_pod_group(shim, job, message))
        return "Inadmissible";
    if (has_outgrown_checks(shim, job, message) || lacks_checks(shim, job, message))
        return "Changed";
    if (job->stage == JOB_ADMITTED || !job_find_obstacle(shim, job, message))
        return NULL;
    return stop ? stopped : "Inadmissible";
}
