#include "shim/jobs/start_notes.h"

#include "shim/apps/countdown.h"
#include "shim/apps/expected_start.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/workload.h"

#define REVIEW_EVERY_MS (10 * SECOND_MS)
/* If nothing changes, only the passing of time moves a start, and a smaller move is not written. */
#define QUIET_REVIEW_EVERY_MS (5 * MINUTE_MS)

static void note_application(struct shim *shim, const struct expected_starts *starts,
                             struct application *application)
{
    EACH_ACTIVE_JOB (job, application) {
        if (job->workload && job->stage == JOB_WAITING &&
            start_note_update(&job_time_ensure(job)->start_note, shim,
                              expected_start_of_job(starts, job), job->object.namespace))
            workload_update(shim, job);
    }
    struct application_object *object = application_object_of(application);
    if (object && start_note_update(&application->progress->start_note, shim,
                                    expected_start_of_application(starts, application),
                                    application->namespace))
        outbox_report(shim, &object->object, 0);
}

static void wake(struct timer *timer UNUSED, void *context UNUSED)
{
}

void start_notes_outdate(struct shim *shim)
{
    shim->countdowns.has_news = true;
}

/* Nobody reads the statuses of a simulation. */
static bool may_have_readers(const struct shim *shim)
{
    const struct map *objects = shim->store.objects;
    return shim->countdowns.count && !shim->options.simulated && core_has_waiters(shim->core) &&
           (objects[KIND_WORKLOAD].count || objects[KIND_APPLICATION].count ||
            objects[KIND_YUNIKORN_APPLICATION].count);
}

void start_notes_review(struct shim *shim)
{
    struct countdowns *all = &shim->countdowns;
    bool has_readers = may_have_readers(shim);
    if (!has_readers && !all->wanting_more.count)
        return;
    all->has_news |= all->reviewed_policy_version != shim->policy_version;
    int64_t due_ms = all->reviewed_ms + (all->has_news ? REVIEW_EVERY_MS : QUIET_REVIEW_EVERY_MS);
    if (all->reviewed_ms && shim->now_ms < due_ms) {
        timer_set(&shim->timers, &all->review_timer, due_ms, wake);
        return;
    }
    SCOPED(expected_starts_clear) struct expected_starts starts;
    all->reviewed_ms = shim->now_ms;
    all->reviewed_policy_version = shim->policy_version;
    all->has_news = !expected_starts_find(&starts, shim, shim->now_ms, NULL, PASS_BUDGET);
    if (all->has_news)
        return;
    countdowns_extend(shim, starts.latest_ms);
    if (!has_readers)
        return;
    MAP_EACH (application, &shim->applications, struct application)
        note_application(shim, &starts, application);
}
