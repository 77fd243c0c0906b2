/* Makes a job's suspend field and annotations agree with its stage. One patch changes both, so a
 * crash leaves no job that is resumed without its record, or the reverse. */
#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/placement.h"
#include "shim/jobs/job.h"
#include "shim/jobs/record.h"
#include "shim/jobs/time_limit.h"

enum { SERVER_ERRORS_MAX = 2 };

static void add_annotation(struct tree *patch, const char *key, const char *value)
{
    tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), key, value);
}

static bool is_unwritten(const struct job *job)
{
    const struct job_progress *progress = job_progress(job);
    if (!job_uses_suspend(job) || !job_is_active(job) || !progress->serial)
        return false;
    /* A waiting job that someone has resumed is left to wait as a gang of pending pods. */
    return progress->serial != job->facts.common->serial ||
           (job->stage != JOB_WAITING && job->facts.is_suspended == (job->stage == JOB_ADMITTED));
}

void job_note_unwritten(struct shim *shim, struct job *job)
{
    if (is_unwritten(job) && !timer_is_set(&job->progress->write_timer))
        list_append(&shim->unwritten_jobs, &job->progress->unwritten);
    if (job->facts.is_suspended || job->facts.is_marked)
        outbox_report(shim, &job->object, 0);
}

/* Partial admission lowers the Job's parallelism, and eviction puts it back. */
static void add_parallelism(const struct job *job, struct tree *patch)
{
    const struct job_progress *progress = job_progress(job);
    if (!progress->full_count || job->stage == JOB_QUOTA_RESERVED ||
        (job->stage == JOB_ADMITTED && !progress->assignments.count))
        return;
    int64_t count =
        job->stage == JOB_ADMITTED ? progress->assignments.items[0].count : progress->full_count;
    SCOPED_TREE struct tree *source = job_source_parse(job, job->facts.source);
    tree_add_int(tree_get(patch, "spec"), "parallelism", count);
    if (job_cuts_completions(source))
        tree_add_int(tree_get(patch, "spec"), "completions", count);
}

static struct tree *compose_record(const struct job *job)
{
    bool admits = job->stage == JOB_ADMITTED;
    /* Only the spec that room was found for may start. Any other patch requires just the same uid,
     * since a busy job's resourceVersion keeps changing. */
    struct tree *patch = admits && job->facts.is_suspended ? outbox_new_patch(&job->object)
                                                           : tree_add_map(NULL, NULL);
    tree_set_text(tree_ensure(patch, "metadata", TREE_MAP), "uid", job->object.uid);
    SCOPED_TEXT char *record = job_record_format(job);
    add_annotation(patch, ADMISSION, record);
    SCOPED_TEXT char *time_record = job_time_record(job);
    if (time_record)
        add_annotation(patch, TIME_RECORD, time_record);
    add_annotation(patch, SUSPENSION, admits ? "resumed" : "queued");
    job_write_suspend(job->object.kind, patch, !admits);
    add_parallelism(job, patch);
    return patch;
}

static void write_again(struct timer *timer, void *context)
{
    struct job *job = CONTAINER_OF(timer, struct job_progress, write_timer)->job;
    if (!is_unwritten(job))
        atom_assign(&job->progress->write_refusal, NULL);
    store_touch(&((struct shim *)context)->store, &job->object);
}

/* A job that cannot be resumed gives up its room. It stays out of line until that has been written,
 * so it evicts nobody meanwhile. One that cannot be suspended has its pods evicted in the end. */
static void take_refusal(struct shim *shim, struct job *job, const char *message)
{
    atom_assign(&job->progress->write_refusal, message);
    if (job->facts.is_suspended)
        job_evict(shim, job, "Inadmissible", "because the API server refused monoq's patch");
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct job *job = as_job(object);
    struct job_progress *progress = job->progress;
    progress->is_writing = false;
    store_touch(&shim->store, object);
    /* After a conflict or a deletion, the watch delivers the change, which brings another try. */
    if (reply_ok(reply) || reply->status == 409 || reply->status == 404) {
        atom_assign(&progress->write_refusal, NULL);
        /* Only the patch that resumes it may be refused, and that must keep backing off. */
        if (job->stage == JOB_ADMITTED)
            progress->write_failures = 0;
        return;
    }
    log_limited(LOG_WARNING, "cannot patch %s %s: %s", kinds[object->kind].name, object->key,
                reply->message);
    progress->sent_hash = 0;
    timer_set(&shim->timers, &progress->write_timer,
              shim->now_ms + backoff_ms(progress->write_failures++, SECOND_MS, 5 * MINUTE_MS),
              write_again);
    /* The API server answers 500 for as long as an operator's webhook is down. */
    if ((reply->status / 100 == 4 && reply->status != 429) ||
        (reply->status == 500 && progress->write_failures > SERVER_ERRORS_MAX))
        take_refusal(shim, job, reply->message);
}

void jobs_send(struct shim *shim)
{
    while (shim->unwritten_jobs.count && shim->cluster->room(shim->cluster)) {
        struct job_progress *progress =
            LIST_FIRST(&shim->unwritten_jobs, struct job_progress, unwritten);
        struct job *job = progress->job;
        list_remove(&progress->unwritten);
        /* Until our own write comes back on the watch, the job still seems to need it. */
        SCOPED_TEXT char *version = object_version(&job->object);
        uint64_t hash = (uint64_t)progress->serial;
        hash_add_text(&hash, version);
        if (progress->is_writing || !is_unwritten(job) || hash == progress->sent_hash)
            continue;
        SCOPED_TREE struct tree *patch = compose_record(job);
        progress->sent_hash = hash;
        progress->is_writing = true;
        outbox_send(shim, VERB_PATCH, &job->object, NULL, patch, &job->object, on_reply);
    }
}

/* Whether it was suspended for monoq, and must now make its pods without an admission. */
static bool is_due_to_resume(const struct shim *shim, const struct job *job)
{
    /* It may only seem not to be queued, since its LocalQueue cannot be read. */
    if (job->mode == JOB_PODLESS || shim->policy->leave_to_kueue ||
        shim->store.unreadable[KIND_LOCAL_QUEUE] || job->facts.hold == HOLD_ON)
        return false;
    return !job_and_owners(shim, job).gated;
}

struct tree *job_compose_patch(struct shim *shim, struct object *object)
{
    const struct job *job = as_job(object);
    const struct job_facts *facts = &job->facts;
    if (!job->is_ours || !facts->source || facts->is_deleted || facts->has_other_manager ||
        facts->control != JOB_SUSPENDS || job_progress(job)->fault || object->fault ||
        job_is_out_of_time(job))
        return NULL;
    /* A mark that stayed on a running job would have monoq undo its owner's next suspension. */
    bool resumes = (facts->is_suspended || facts->is_marked) && is_due_to_resume(shim, job);
    /* Without the mark, an edit of its spec would make it look as if a person had suspended it. */
    if (!resumes && (!facts->is_suspended || facts->is_marked || job_progress(job)->serial))
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    add_annotation(patch, SUSPENSION, resumes ? "resumed" : "queued");
    if (resumes) {
        add_annotation(patch, ADMISSION, NULL);
        job_write_suspend(job->object.kind, patch, false);
    }
    return patch;
}
