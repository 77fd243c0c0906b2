/* Suspends a new job that is queued whole, and keeps others from changing what monoq writes on it.
 *
 * The API server may call the webhook again with the result of the first call, so each edit must
 * leave its own result as it is. */
#include "base/text.h"
#include "shim/admission/review.h"
#include "shim/jobs/job.h"
#include "shim/jobs/record.h"

#define QUEUED "queued"

static bool is_marked(const struct tree *job)
{
    return text_equal(object_annotation(job, SUSPENSION), QUEUED);
}

/* A request may bring the status of another job along, which the API server then drops. */
static struct tree *without_status(const struct tree *job)
{
    struct tree *manifest = tree_add_copy(NULL, NULL, job);
    tree_unset(manifest, "status");
    return manifest;
}

static bool is_queued_whole(const struct review *review, const struct tree *job)
{
    /* Nothing would resume a job in a version that monoq does not watch, or cannot list. */
    if (!review->shim->policy || review->shim->store.unreadable[review->kind] ||
        !text_equal(tree_text_at(job, "apiVersion"), kinds[review->kind].api_version))
        return false;
    SCOPED_TREE struct tree *manifest = without_status(job);
    /* This suspension is monoq's, and must not be taken for that of the job's controller. */
    if (is_marked(job) && job_suspend_path(review->kind))
        job_write_suspend(review->kind, manifest, false);
    return job_manifest_is_queued_whole(review->shim, review->kind, review->namespace, manifest);
}

static struct job_state requested_state(const struct review *review)
{
    SCOPED_TREE struct tree *manifest = without_status(review->result);
    struct job_state state = job_state_read(review->kind, manifest);
    return (struct job_state){
        .control = state.control, .obstacle = state.obstacle, .is_suspended = state.is_suspended};
}

/* Suspending such a job would fail it for good, whoever does it. */
static void leave_unsuspended(struct review *review, const struct job_state *state)
{
    if (state->is_suspended)
        job_write_suspend(review->kind, review->result, false);
    review_warn(review, "this %s cannot be suspended, so it waits as a gang of pending pods%s%s",
                kinds[review->kind].name, state->obstacle ? "; to wait without pods, " : "",
                text_or(state->obstacle, ""));
}

static void review_creation(struct review *review)
{
    struct tree *job = review->result;
    review->is_queued_whole = is_queued_whole(review, job);
    set_annotation(job, ADMISSION, NULL);
    set_annotation(job, TIME_RECORD, NULL);
    set_annotation(job, SUSPENSION, NULL);
    struct job_state state = requested_state(review);
    if (review->is_queued_whole && state.control == JOB_CANNOT_SUSPEND) {
        leave_unsuspended(review, &state);
    } else if (review->is_queued_whole && state.control == JOB_SUSPENDS) {
        job_write_suspend(review->kind, job, true);
        set_annotation(job, SUSPENSION, QUEUED);
    }
}

/* Gives the field exactly its old value, since some operators tell `false` from an absent field,
 * and restart a job whose spec has changed at all. */
static void restore(struct review *review, const char *path)
{
    const struct tree *old = tree_at(review->old, path);
    SCOPED_TEXT char *parent = xstrdup(path);
    char *key = strrchr(parent, '.');
    *key++ = '\0';
    if (old)
        tree_set_copy(tree_ensure(review->result, parent, TREE_MAP), key, old);
    else
        tree_free(tree_at(review->result, path));
}

static void keep_partial_admission(struct review *review, const struct job_facts *old)
{
    int64_t full_count = old->is_suspended ? 0 : job_record_full_count(old->common->admission),
            asked = 0;
    if (!full_count)
        return;
    const char *text = tree_text_at(review->result, "spec.parallelism"),
               *given = tree_text_at(review->old, "spec.parallelism");
    if (!text_equal(text, given) && text && text_to_int(text, &asked) && asked != full_count)
        review_warn(review,
                    "spec.parallelism stays %s, with which the Job was admitted; to change it, "
                    "first annotate the Job " HOLD "=true",
                    given);
    restore(review, "spec.parallelism");
    if (job_cuts_completions(review->old))
        restore(review, "spec.completions");
}

static void keep_suspension(struct review *review, const struct job_facts *old, bool suspends,
                            bool brings_mark)
{
    const char *path = job_suspend_path(review->kind), *kind = kinds[review->kind].name;
    restore(review, path);
    /* One that a person has suspended stays so until they resume it, and then takes its turn. */
    if (old->is_suspended && !old->is_marked && (old->is_untouched || !suspends || brings_mark))
        set_annotation(review->result, SUSPENSION, QUEUED);
    if (suspends == old->is_suspended || old->ending)
        return;
    if (suspends)
        review_warn(review,
                    "monoq owns %s, so the %s is not suspended; to stop it, annotate it " HOLD
                    "=true",
                    path, kind);
    else if (old->hold == HOLD_ON)
        review_warn(review,
                    "monoq owns %s, so the %s stays suspended; to queue it, remove its "
                    "annotation " HOLD,
                    path, kind);
    else
        review_warn(review,
                    "monoq owns %s, and resumes the %s when its queue admits it; to keep it from "
                    "starting, annotate it " HOLD "=true",
                    path, kind);
}

static bool may_own(const struct review *review, const struct job_facts *old)
{
    const struct policy *policy = review->shim->policy;
    bool is_child = old->owner->owner.name && kind_is_job(old->owner->owner.kind);
    return job_suspend_path(review->kind) && !is_child && !old->has_other_manager &&
           !(policy && policy->leave_to_kueue);
}

static void review_update(struct review *review)
{
    struct tree *job = review->result;
    SCOPED(job_clear_manifest) struct job stored;
    job_read_manifest(review->shim, review->kind, review->namespace, review->old, &stored);
    const struct job_facts *old = &stored.facts;
    bool brings_mark = is_marked(job);
    review->is_queued_whole = is_queued_whole(review, job);
    set_annotation(job, ADMISSION, object_annotation(review->old, ADMISSION));
    set_annotation(job, SUSPENSION, object_annotation(review->old, SUSPENSION));
    set_annotation(job, TIME_RECORD, object_annotation(review->old, TIME_RECORD));
    /* monoq itself resumes a marked job that is no longer queued whole. */
    if (!may_own(review, old) || !(old->is_marked || review->is_queued_whole))
        return;
    struct job_state state = requested_state(review);
    if (state.control == JOB_CANNOT_SUSPEND && (state.is_suspended || old->is_suspended)) {
        leave_unsuspended(review, &state);
    } else if (old->is_marked || old->is_suspended || is_queued_whole(review, review->old)) {
        keep_suspension(review, old, state.is_suspended, brings_mark);
        keep_partial_admission(review, old);
    } else if (state.is_suspended) {
        /* It ran outside any line, and this edit both names its queue and stops it. */
        set_annotation(job, SUSPENSION, QUEUED);
    }
}

void review_suspension(struct review *review)
{
    if (review->old)
        review_update(review);
    else
        review_creation(review);
}
