/* Works out an application's phase, and how it ended. */
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"

static bool is_busy(const struct application *application)
{
    return application_count_of(application, CATEGORY_RUNNING) ||
           application_count_of(application, CATEGORY_WAITING) || application_job(application);
}

/* Terminating pods do not count, since a kubelet reports a deleted pod as Failed just before it
 * disappears. */
static bool has_failed_pod(const struct application *application)
{
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod->facts.phase == PHASE_FAILED && !pod->facts.terminating)
            return true;
    }
    return false;
}

static bool is_driver(const struct shim *shim, const struct pod *pod)
{
    return text_equal(labels_lookup(pod->facts.labels, "spark-role"), "driver") ||
           (!pod_is_controlled_by_pod(pod) &&
            dependents_find(shim, KIND_POD, pod->object.namespace, pod->object.uid));
}

void application_note_ending(const struct shim *shim, const struct pod *pod)
{
    struct application *application = pod->application;
    bool is_lost = pod->facts.common->is_disrupted;
    /* The loss does not count if a pod has succeeded, since the controller's replacement may have
     * finished the work meanwhile. */
    application->lost_last_pod =
        is_lost &&
        !(pod->facts.common->controlled && application_count_of(application, CATEGORY_SUCCEEDED));
    application->lost_driver |= is_lost && is_driver(shim, pod);
}

/* Whether the latest driver failed, even if its executors succeeded. A resubmitted driver overrules
 * an earlier one. */
static bool has_failed_driver(const struct shim *shim, const struct application *application)
{
    const struct pod *latest = NULL;
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod->facts.phase != PHASE_LIVE && !pod->facts.terminating && is_driver(shim, pod) &&
            (!latest || pod_is_older(latest, pod)))
            latest = pod;
    }
    return latest && latest->facts.phase == PHASE_FAILED;
}

static bool has_lost_work(const struct shim *shim, const struct application *application)
{
    return application->lost_last_pod || application->lost_driver || application->is_out_of_time ||
           (application_count_of(application, CATEGORY_FAILED) &&
            (application_count_of(application, CATEGORY_SUCCEEDED)
                 ? has_failed_driver(shim, application)
                 : has_failed_pod(application)));
}

void application_note_job(struct shim *shim, struct application *application, const struct job *job)
{
    if (job->facts.ending != JOB_FAILED || application->job_result ||
        !text_equal(application->owner_uid, job->object.uid))
        return;
    application->job_result = JOB_RESULT_FAILED;
    application_touch(shim, application);
}

void application_review_outcome(const struct shim *shim, struct application *application)
{
    const struct application_object *object = application_object_of(application);
    const char *stored = object ? application_object_stored_phase(object) : NULL;
    /* The outcome is decided once, so that deleting the finished pods does not change it. */
    if (is_busy(application) || application->gang_failed)
        application->outcome = OUTCOME_OPEN;
    else if (application->job_result)
        application->outcome =
            application->job_result == JOB_RESULT_FAILED ? OUTCOME_FAILED : OUTCOME_COMPLETED;
    else if (application->outcome == OUTCOME_UNKNOWN && text_equal(stored, "Failed"))
        application->outcome = OUTCOME_FAILED;
    else if (application->outcome == OUTCOME_UNKNOWN && text_equal(stored, "Completed"))
        application->outcome = OUTCOME_COMPLETED;
    else if (application->outcome <= OUTCOME_OPEN)
        application->outcome =
            has_lost_work(shim, application) ? OUTCOME_FAILED : OUTCOME_COMPLETED;
}

/* Returns why its job or its only pods are rejected, or NULL. */
static const char *find_rejection(const struct application *application)
{
    const struct job *job = application_job(application);
    const struct pod *leader = application_leader(application);
    if (application_count_of(application, CATEGORY_RUNNING))
        return NULL;
    if (job && job_gang_is_whole(job->gang) &&
        (job->reason == REASON_QUEUE_MISMATCH || job->reason == REASON_APPLICATION_REJECTED))
        return job->message;
    return leader && leader->has_bad_limit && !is_busy(application) ? leader->message : NULL;
}

const char *application_phase(const struct application *application)
{
    const struct job *job =
        application_count_of(application, CATEGORY_RUNNING) ? NULL : application_job(application);
    if (application_refusal(application) || find_rejection(application))
        return "Rejected";
    if (application->gang_failed ||
        (application->outcome == OUTCOME_FAILED && !is_busy(application)))
        return "Failed";
    if (!application->pinned || (job && job->stage != JOB_ADMITTED))
        return "Accepted";
    return is_busy(application) ? "Running" : "Completed";
}

static bool has_timed_out(const struct application *application)
{
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod->facts.timed_out)
            return true;
    }
    return application->gang_failed;
}

char *application_describe_phase(const struct application *application, const char **reason)
{
    const char *phase = *reason = application_phase(application);
    if (application_refusal(application))
        return xstrdup(application_refusal(application));
    if (text_equal(phase, "Failed") && has_timed_out(application)) {
        *reason = "GangTimedOut";
        return gang_describe_failure(application);
    }
    if (text_equal(phase, "Failed") && application->is_out_of_time) {
        *reason = "TimeLimitReached";
        return xstrdup("it was stopped at its time limit");
    }
    if (text_equal(phase, "Failed") && application->job_result) {
        *reason = "JobFailed";
        return xstrdup("its job has failed");
    }
    if (text_equal(phase, "Rejected"))
        return xstrdup(find_rejection(application));
    if (text_equal(phase, "Failed") && (application->lost_last_pod || application->lost_driver)) {
        *reason = "PodsEvicted";
        return xstrdup("its driver or its last pod was evicted, and has not been replaced");
    }
    if (text_equal(phase, "Failed")) {
        *reason = "PodsFailed";
        return xstrdup(application_count_of(application, CATEGORY_SUCCEEDED) ||
                               !application_count_of(application, CATEGORY_FAILED)
                           ? "its driver has failed, or its work was cut short"
                           : "its pods have failed, and none has succeeded");
    }
    if (text_equal(phase, "Completed"))
        return xstrdup("none of its pods runs or waits any more");
    return xasprintf("the application %s in queue %s", application->pinned ? "runs" : "is",
                     application->record->queue);
}
