#include "shim/jobs/time_limit.h"

#include "shim/apps/countdown.h"
#include "shim/apps/expected_start.h"
#include "shim/apps/time_terms.h"

static void set_terms(struct shim *shim, struct job *job)
{
    struct time_terms terms = job_time_terms(shim, job);
    /* A Job that is resumed may have its pods before it has a new startTime. */
    if (job->facts.is_suspended &&
        job->facts.common->started_ms != job_progress(job)->stale_start_ms)
        job_progress_ensure(job)->stale_start_ms = job->facts.common->started_ms;
    if (job->mode != JOB_PODLESS &&
        job->facts.common->started_ms != job_progress(job)->stale_start_ms)
        terms.deadline_since_ms = job->facts.common->started_ms;
    if (job_time(job)->countdown || time_terms_are_set(&terms))
        job_countdown(shim, job)->terms = terms;
    countdown_touch(shim, job_time(job)->countdown);
}

void job_time_restore(struct shim *shim, struct job *job)
{
    struct time_record record;
    /* Once this process keeps the job's time, an edit of the record is only undone. */
    if ((!job_time(job)->countdown || shim->options.standby) &&
        time_record_parse(job->facts.common->time_record, job->object.uid, &record))
        countdown_restore(shim, job_countdown(shim, job), &record);
}

void job_time_observe(struct shim *shim, struct job *job)
{
    const struct owner_reference *owner = &job->facts.owner->owner;
    if (job_time(job)->countdown)
        time_writes_queue(shim, job->time->writes);
    /* A child's limit is for each of its pods. */
    if (job->facts.source && !job_is_limited_whole(job) &&
        !(owner->name && kind_is_job(owner->kind)))
        set_terms(shim, job);
    countdown_touch(shim, job_time(job)->countdown);
}

void job_time_review(struct shim *shim, struct job *job)
{
    set_terms(shim, job);
    if (job->stage != JOB_WAITING && job->time)
        start_note_clear(&job->time->start_note);
    /* One that waits as a gang of pending pods goes by those, which have yet to join. */
    if (job_time(job)->countdown && (job->mode == JOB_PODLESS || job_time(job)->countdown->running))
        countdown_update(shim, job_time(job)->countdown);
}

void job_time_end(struct shim *shim, struct job *job)
{
    struct job_time *time = job->time;
    if (!time)
        return;
    start_note_clear(&time->start_note);
    if (time->countdown) {
        time_writes_end(shim, time->writes);
        free(time->writes);
        countdown_touch(shim, time->countdown);
        time->countdown->job = NULL;
    }
    free(time);
    job->time = NULL;
}

enum reason job_time_check(const struct shim *shim, const struct job *job, struct buffer *message)
{
    struct time_request request = job_time_request(shim, job);
    return time_request_check(shim, &request, job->application->record->queue, message)
               ? REASON_NONE
               : REASON_APPLICATION_REJECTED;
}

struct time_limit job_time_limit(const struct shim *shim, const struct job *job)
{
    struct time_limit limit = countdown_limit(job_time(job)->countdown);
    for (size_t i = 0; (limit.run_ms || limit.stops_at_ms) && i < job->sets.count; i++)
        limit.grace_ms =
            MAX(limit.grace_ms, time_limit_grace_ms(shim, job->sets.items[i].facts.common,
                                                    job->application->record->queue));
    return limit;
}

char *job_time_record(const struct job *job)
{
    const struct countdown *countdown = job_time(job)->countdown;
    if (!countdown)
        return NULL;
    const struct time_record *state = &countdown->state;
    /* Its controller keeps its activeDeadlineSeconds, so that alone is not worth a write. */
    bool matters = countdown->terms.own_ms || countdown->terms.queue_ms || job_uses_suspend(job) ||
                   job->facts.common->time_record;
    return state->is_over || (matters && (state->since_ms || state->used_ms))
               ? time_record_format(state, job->object.uid)
               : NULL;
}
