#include "shim/jobs/start_notes.h"

#include "shim/apps/countdown.h"
#include "shim/apps/expected_start.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/workload.h"

#define REVIEW_EVERY_MS (10 * SECOND_MS)

static void note_application(struct shim *shim, const struct expected_starts *starts,
                             struct application *application)
{
    ORDERED_EACH (gang, &application->active_jobs, struct job_gang, in_active_jobs) {
        struct job *job = gang->object;
        if (job->workload && job->stage == JOB_WAITING &&
            start_note_update(&job->start_note, shim, expected_start_of_job(starts, job),
                              job->object.namespace))
            workload_update(shim, job);
    }
    struct application_object *object = application_object_of(application);
    if (object && start_note_update(&application->start_note, shim,
                                    expected_start_of_application(starts, application),
                                    application->namespace))
        outbox_report(shim, &object->object, 0);
}

static void wake(struct timer *timer UNUSED, void *context UNUSED)
{
}

void start_notes_review(struct shim *shim)
{
    struct countdowns *all = &shim->countdowns;
    /* Nobody reads the statuses of a simulation. */
    bool has_readers = all->count && !shim->options.simulated && core_has_waiters(shim->core);
    if (!has_readers && !all->wanting_more.count)
        return;
    if (shim->now_ms < all->next_review_ms) {
        timer_set(&shim->timers, &all->review_timer, all->next_review_ms, wake);
        return;
    }
    SCOPED(expected_starts_clear) struct expected_starts starts;
    all->next_review_ms = shim->now_ms + REVIEW_EVERY_MS;
    if (!expected_starts_find(&starts, shim, shim->now_ms, PASS_BUDGET))
        return;
    countdowns_extend(shim, starts.latest_ms);
    if (!has_readers)
        return;
    MAP_EACH (application, &shim->applications, struct application)
        note_application(shim, &starts, application);
}
