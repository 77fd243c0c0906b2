/* The Job controller. It replaces a lost pod at once, where the real one would back off. */
#include "sim/controllers.h"
#include "sim/failure_policy.h"

#define INDEX "batch.kubernetes.io/job-completion-index"

enum { DEFAULT_BACKOFF_LIMIT = 6 };

/* Returns the pod's completion index, or -1. */
static int64_t index_of(const struct entry *pod)
{
    int64_t index = -1;
    text_to_int(text_or(object_annotation(entry_tree(pod), INDEX), ""), &index);
    return index < SIM_PODS_MAX ? index : -1;
}

static void count_failure(struct entry *job, const struct entry *pod)
{
    struct memory *memory = job->memory;
    enum failure_action action = failure_action(entry_tree(job), pod);
    memory->failed += action != FAILURE_IGNORE;
    memory->failed_by_rule |= action == FAILURE_FAIL_JOB;
    if (action == FAILURE_FAIL_INDEX && index_of(pod) >= 0 &&
        !bitmap_has(&memory->indexes_done, (size_t)index_of(pod))) {
        bitmap_add(&memory->indexes_done, (size_t)index_of(pod));
        memory->indexes_failed++;
    }
}

void controller_note_loss(struct sim *sim, struct entry *pod)
{
    struct entry *job = entry_owner(sim, pod);
    if (job && job->kind == KIND_JOB && !pod->counted)
        count_failure(job, pod);
    pod->counted = true;
}

static void count_finished(struct sim *sim, struct entry *job, struct entry *pod)
{
    bool succeeded = pod->pod->state == SIM_SUCCEEDED;
    if (!pod->counted && succeeded)
        job->memory->succeeded++;
    else if (!pod->counted)
        count_failure(job, pod);
    if (succeeded && index_of(pod) >= 0)
        bitmap_add(&job->memory->indexes_done, (size_t)index_of(pod));
    pod->counted = true;
    entry_leave_family(sim, pod);
}

static bool was_given_finished(const struct entry *job)
{
    TREE_EACH (condition, tree_at(entry_tree(job), "status.conditions")) {
        if (flag_at(condition, "status") &&
            words_find(WORDS("Complete", "Failed"), tree_text(tree_get(condition, "type"))) >= 0)
            return true;
    }
    return false;
}

static int64_t wanted_active(const struct entry *job, int64_t active)
{
    const struct tree *spec = tree_get(entry_tree(job), "spec");
    const struct memory *memory = job->memory;
    int64_t parallelism = number_at(spec, "parallelism", 1),
            completions = number_at(spec, "completions", -1);
    if (flag_at(spec, "suspend") || was_given_finished(job) || memory->failed_by_rule ||
        memory->failed > number_at(spec, "backoffLimit", DEFAULT_BACKOFF_LIMIT))
        return 0;
    if (completions < 0)
        return memory->succeeded ? active : parallelism;
    return MAX(MIN(parallelism, completions - memory->succeeded - memory->indexes_failed), 0);
}

static bool create(struct sim *sim, struct entry *job, int64_t index)
{
    struct tree *pod = controller_draft(sim, job, NULL);
    set_label(pod, "job-name", job->name);
    set_label(pod, "batch.kubernetes.io/job-name", job->name);
    if (index >= 0) {
        SCOPED_TEXT char *text = xasprintf("%lld", (long long)index);
        set_label(pod, INDEX, text);
        tree_set_text(tree_ensure(pod, "metadata.annotations", TREE_MAP), INDEX, text);
    }
    return controller_create(sim, job, pod);
}

void job_reconcile(struct sim *sim, struct entry *job)
{
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, job);
    SCOPED(bitmap_clear) struct bitmap taken = {0};
    bool indexed = text_equal(tree_text_at(entry_tree(job), "spec.completionMode"), "Indexed");
    bool awaits_termination =
        tree_at(entry_tree(job), "spec.podFailurePolicy") ||
        text_equal(tree_text_at(entry_tree(job), "spec.podReplacementPolicy"), "Failed");
    int64_t active = 0, occupied = 0;
    VEC_EACH (each, &pods) {
        struct entry *pod = *each;
        bool occupies = pod_is_active(pod) || (awaits_termination && !pod->finished);
        active += pod_is_active(pod);
        occupied += occupies;
        if (indexed && occupies && index_of(pod) >= 0)
            bitmap_add(&taken, (size_t)index_of(pod));
        if (pod->finished)
            count_finished(sim, job, pod);
    }
    /* A dump's status also counts pods that have since been removed. */
    job->memory->succeeded =
        MAX(job->memory->succeeded, number_at(entry_tree(job), "status.succeeded", 0));

    int64_t wanted = wanted_active(job, active);
    if (active > wanted)
        controller_shed(sim, job, (size_t)(active - wanted),
                        flag_at(entry_tree(job), "spec.suspend") ? SIM_EVICTED : SIM_DELETED);
    for (size_t index = 0; occupied < wanted; occupied++, index++) {
        while (indexed &&
               (bitmap_has(&taken, index) || bitmap_has(&job->memory->indexes_done, index)))
            index++;
        if (!create(sim, job, indexed ? (int64_t)index : -1))
            break;
    }
}
