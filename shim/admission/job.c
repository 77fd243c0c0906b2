/* Warns of what would keep a job from starting, and of edits that come too late. */
#include "shim/jobs/job.h"
#include "base/text.h"
#include "shim/admission/forecast.h"
#include "shim/apps/kueue.h"

static void warn_of_scheduler(struct review *review, const struct job *job)
{
    const struct job_set *set =
        VEC_FIND(each, &job->sets, !review_takes_scheduler(review, each->facts.common->scheduler));
    if (set)
        review_warn_of_scheduler(review, set->facts.common->scheduler);
}

static void warn_of_obstacle(struct review *review, struct job *job)
{
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_place_job(&forecast, review, job);
    SCOPED_BUFFER struct buffer message = {0};
    job->is_ours = true;
    enum reason reason = job_find_obstacle(review->shim, job, &message);
    /* A hold, a gate or a stopped queue is meant, and an Application may be about to arrive. */
    if (reason && reason != REASON_WAITING_FOR_ADMISSION && reason != REASON_WAITING_IN_LINE &&
        reason != REASON_APPLICATION_NOT_FOUND)
        review_warn(review, "it will wait: %s", message.data);
    job->application = NULL;
}

static struct queue_request request_of(const struct review *review, const struct job *job)
{
    struct inheritance owners = job_and_owners(review->shim, job);
    struct queue_request request = job_queue_request(review->shim, job, &owners);
    return request.name ? request : kueue_default_request(review->shim, review->namespace);
}

static void warn_of_late_change(struct review *review, const struct job *stored,
                                const struct job *job)
{
    const struct application *application = stored->application;
    struct queue_request request = request_of(review, job);
    if (application && application->record->queue &&
        request.name != request_of(review, stored).name &&
        !(request.name && application_matches_request(review->shim, application, &request)))
        review_warn(review,
                    "it names %s%.200s, but was admitted to %s, where it stays while it runs; to "
                    "move it now, annotate it " HOLD "=true, and then remove that",
                    request.name ? "queue " : "no queue", text_or(request.name, ""),
                    application->record->queue);
}

void review_job(struct review *review)
{
    SCOPED_TREE struct tree *manifest = tree_add_copy(NULL, NULL, review->result);
    tree_unset(manifest, "status");
    SCOPED(job_clear_manifest) struct job job;
    job_read_manifest(review->shim, review->kind, review->namespace, manifest, &job);
    job.object.name = review_name(review);
    const struct job *stored = review->old ? store_find(&review->shim->store, review->kind,
                                                        review->namespace, job.object.name)
                                           : NULL;
    /* Operators and controllers edit their jobs too, and nobody reads their warnings. */
    if (!job.facts.source || job.facts.has_other_manager || review->is_trusted ||
        (stored && (stored->facts.ending || stored->facts.source_hash == job.facts.source_hash)))
        return;
    job_read_sets(review->shim, &job, true);
    review_job_time_limit(review, &job, stored);
    if (stored && stored->stage == JOB_ADMITTED)
        warn_of_late_change(review, stored, &job);
    else if (review->is_queued_whole)
        warn_of_obstacle(review, &job);
    else if (review->kind != KIND_JOB)
        warn_of_scheduler(review, &job);
}
