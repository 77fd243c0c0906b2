#include "shim/jobs/time_writer.h"

#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/placement.h"
#include "shim/apps/time_terms.h"
#include "shim/jobs/time_limit.h"
#include "shim/pods/time_limit.h"

/* How long a job's operator has to begin stopping its pods. */
#define OPERATOR_PATIENCE_MS (10 * SECOND_MS)

struct time_write {
    enum verb verb;
    struct tree *body; /* NULL if nothing needs writing now. */
    int64_t again_ms;  /* When that may change, or 0. */
};

static struct time_writes *writes_of(struct object *object)
{
    struct pod_time *time = as_job(object) ? NULL : ((struct pod *)object)->time;
    if (as_job(object))
        return job_time(as_job(object))->writes;
    return time ? &time->writes : NULL;
}

/* A busy object's resourceVersion keeps changing, so only the same uid is required. */
static struct tree *new_patch(const struct object *object)
{
    struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", object->uid);
    return patch;
}

static struct tree *record_patch(const struct object *object, const char *record)
{
    struct tree *patch = new_patch(object);
    tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), TIME_RECORD, record);
    return patch;
}

static void set_deadline(struct tree *patch, int64_t deadline_ms)
{
    tree_add_int(tree_ensure(patch, "spec", TREE_MAP), "activeDeadlineSeconds",
                 deadline_ms / SECOND_MS);
}

/* Returns false if the job already is as it must be to make no more pods. */
static bool add_stop(const struct job *job, struct tree *patch)
{
    const struct job_facts *facts = &job->facts;
    if (facts->control != JOB_SUSPENDS || facts->is_suspended)
        return false;
    if (job->object.kind != KIND_JOB) {
        job_write_suspend(job->object.kind, patch, true);
        return true;
    }
    /* The longest that has passed, so that a copy of the Job is not born with a second to live. */
    int64_t ran_ms = facts->common->started_ms
                         ? job_time(job)->countdown->over_since_ms - facts->common->started_ms
                         : 0,
            deadline_ms = MAX(ran_ms / SECOND_MS, 1) * SECOND_MS,
            present_ms = facts->owner->limit.deadline_ms;
    if (!present_ms || present_ms > deadline_ms)
        set_deadline(patch, deadline_ms);
    return tree_get(patch, "spec") != NULL;
}

static struct time_write write_for_job(const struct job *job)
{
    SCOPED_TEXT char *record = job_time_record(job);
    /* The patch that resumes or suspends it brings the record along. */
    if (!record || job->facts.ending || job->facts.is_deleted ||
        (job_is_active(job) && job_uses_suspend(job) &&
         job_progress(job)->serial > job->facts.common->serial))
        return (struct time_write){0};
    struct tree *patch = record_patch(&job->object, record);
    if ((countdown_is_over(job_time(job)->countdown) && add_stop(job, patch)) ||
        !text_equal(record, job->facts.common->time_record))
        return (struct time_write){VERB_PATCH, patch};
    tree_free(patch);
    return (struct time_write){0};
}

static struct time_write deletion_at(const struct shim *shim, const struct pod *pod, int64_t due_ms,
                                     int64_t grace_ms)
{
    if (shim->now_ms < due_ms)
        return (struct time_write){.again_ms = due_ms};
    struct tree *options = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(options, "preconditions"), "uid", pod->object.uid);
    tree_add_int(options, "gracePeriodSeconds", grace_ms / SECOND_MS);
    return (struct time_write){VERB_DELETE, options};
}

static struct time_write stop_pod(const struct shim *shim, const struct pod *pod, int64_t over_ms)
{
    const struct pod_common *common = pod->facts.common;
    int64_t grace_ms = time_limit_grace_ms(shim, common, pod->charged_queue),
            gone_ms = over_ms + grace_ms + LEAVING_SLACK_MS;
    bool is_cut_short = grace_ms < common->grace_ms || common->lingers;
    const struct job *job = pod->time->is_service ? NULL : job_above(shim, pod);
    if (pod->facts.terminating)
        return pod->facts.deleted_ms > gone_ms || common->lingers
                   ? deletion_at(shim, pod, 0, grace_ms)
                   : (struct time_write){0};
    if (job && job->facts.control == JOB_SUSPENDS && !job->facts.ending)
        return deletion_at(shim, pod, over_ms + OPERATOR_PATIENCE_MS, grace_ms);
    /* A controller that keeps pods running would leave the failed ones lying about. */
    if (job || pod->time->is_service || common->owner.kind == KIND_REPLICA_SET || is_cut_short)
        return deletion_at(shim, pod, 0, grace_ms);
    /* The kubelet fails the pod, which stays with its logs. */
    if (common->limit.deadline_ms == SECOND_MS || shim->now_ms >= gone_ms)
        return deletion_at(shim, pod, gone_ms, grace_ms);
    struct tree *patch = new_patch(&pod->object);
    set_deadline(patch, SECOND_MS);
    return (struct time_write){VERB_PATCH, patch, gone_ms};
}

static struct time_write write_for_pod(const struct shim *shim, const struct pod *pod)
{
    const struct countdown *expired = pod_expired_countdown(pod);
    if (!pod_is_live(pod))
        return (struct time_write){0};
    if (expired)
        return stop_pod(shim, pod, expired->over_since_ms);
    SCOPED_TEXT char *record = pod_time_record(pod);
    return record && !pod->facts.terminating && !text_equal(record, pod->facts.time_record)
               ? (struct time_write){VERB_PATCH, record_patch(&pod->object, record)}
               : (struct time_write){0};
}

static void write_again(struct timer *timer, void *context)
{
    time_writes_queue(context, CONTAINER_OF(timer, struct time_writes, timer));
}

static void on_reply(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct time_writes *writes = writes_of(object);
    if (!writes || object->gone)
        return;
    writes->is_writing = false;
    if (reply_ok(reply) || reply->status == 404 || reply->status == 409) {
        writes->failures = 0;
        time_writes_queue(shim, writes);
        return;
    }
    log_limited(LOG_WARNING, "cannot record or enforce the time limit of %s %s: %s",
                kinds[object->kind].name, object->key, reply->message);
    writes->sent = 0;
    timer_set(&shim->timers, &writes->timer,
              shim->now_ms + backoff_ms(writes->failures++, SECOND_MS, MINUTE_MS), write_again);
}

static void send_write(struct shim *shim, struct time_writes *writes)
{
    struct object *object = writes->object;
    struct time_write write =
        as_job(object) ? write_for_job(as_job(object)) : write_for_pod(shim, (struct pod *)object);
    SCOPED_TREE struct tree *body = write.body;
    if (write.again_ms)
        timer_set(&shim->timers, &writes->timer, write.again_ms, write_again);
    /* Until our own write comes back on the watch, the object still seems to need it. */
    uint64_t hash = tree_hash(body);
    SCOPED_TEXT char *version = object_version(object);
    hash_add_text(&hash, version);
    if (!body || hash == writes->sent)
        return;
    writes->sent = hash;
    writes->is_writing = true;
    outbox_send(shim, write.verb, object, NULL, body, object, on_reply);
}

void time_writes_send(struct shim *shim)
{
    struct list *unsent = &shim->countdowns.unsent;
    while (unsent->count && shim->cluster->room(shim->cluster)) {
        struct time_writes *writes = LIST_FIRST(unsent, struct time_writes, unsent);
        list_remove(&writes->unsent);
        bool backs_off = writes->failures && timer_is_set(&writes->timer);
        if (!writes->is_writing && !backs_off && !writes->object->gone)
            send_write(shim, writes);
    }
}
