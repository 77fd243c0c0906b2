/* Refuses work whose time limit cannot be read, or is above its queue's max. */
#include "base/text.h"
#include "shim/admission/forecast.h"
#include "shim/apps/time_terms.h"

static void check(struct review *review, const struct time_request *request, const char *queue)
{
    SCOPED_BUFFER struct buffer message = {0};
    if (!review->refusal.size && !time_request_check(review->shim, request, queue, &message))
        review_refuse(review, REFUSED_REJECTED, message.data);
}

static struct declared_limit read_limit(const struct tree *object)
{
    SCOPED(faults_clear) struct faults told_otherwise = {0};
    struct declared_limit limit = {0};
    declared_limit_read(&(struct reading){&told_otherwise, .metadata = tree_get(object, "metadata"),
                                          .spec = tree_get(object, "spec")},
                        &limit);
    return limit;
}

void review_pod_time_limit(const struct forecast *forecast)
{
    struct review *review = forecast->review;
    if (kind_is_job(review->kind))
        return;
    struct time_request request =
        pod_time_request(review->shim, &forecast->pod, &(struct job *){0});
    struct declared_limit own = read_limit(review->is_template ? review->object : NULL),
                          of_jobs = read_limit(tree_at(review->object, "spec.jobTemplate"));
    time_request_add(review->shim, &request, &own);
    time_request_add(review->shim, &request, &of_jobs);
    request.other_ms = request.other_ms ? request.other_ms : of_jobs.deadline_ms;
    request.is_service |= review->is_template && review->kind != KIND_CRON_JOB;
    check(review, &request,
          forecast_lacks_object(forecast) ? NULL : forecast->application->record->queue);
    atom_drop(own.fault);
    atom_drop(of_jobs.fault);
}

static bool asks_the_same(const struct time_request *a, const struct time_request *b)
{
    return a->own_ms == b->own_ms && a->deadline_ms == b->deadline_ms && a->fault == b->fault;
}

void review_job_time_limit(struct review *review, struct job *job, const struct job *stored)
{
    struct time_request request = job_time_request(review->shim, job),
                        old = stored ? job_time_request(review->shim, stored)
                                     : (struct time_request){0};
    /* An edit of something else is never refused, even if the queue's max has fallen since. */
    if ((review->old && (!stored || asks_the_same(&request, &old))) ||
        !VEC_ALL(set, &job->sets, review_takes_scheduler(review, set->facts.common->scheduler)))
        return;
    if (stored && stored->stage == JOB_ADMITTED) {
        check(review, &request, stored->application->record->queue);
        return;
    }
    /* The queue of an application that its pods name is not the job's to choose. */
    if (request.fault || !review->shim->countdowns.queues_hash ||
        VEC_ANY(set, &job->sets, set->facts.common->membership.is_named)) {
        check(review, &request, NULL);
        return;
    }
    SCOPED(forecast_clear) struct forecast forecast;
    forecast_place_job(&forecast, review, job);
    check(review, &request, forecast.application->record->queue);
    job->application = NULL;
}
