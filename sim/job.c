/* The Job controller. It replaces a lost pod at once, where the real one would back off. */
#include "sim/failure_policy.h"
#include "sim/operators.h"

#define INDEX "batch.kubernetes.io/job-completion-index"

enum { DEFAULT_BACKOFF_LIMIT = 6 };

/* Returns the pod's completion index, or -1. */
static int64_t index_of(const struct entry *pod)
{
    int64_t index = -1;
    text_to_int(text_or(object_annotation(entry_tree(pod), INDEX), ""), &index);
    return index < SIM_PODS_MAX ? index : -1;
}

/* It is published together with the count of failures. */
static void note_failed_index(struct entry *job, int64_t index)
{
    struct tree *status = tree_ensure(entry_tree(job), "status", TREE_MAP);
    const char *earlier = tree_text_at(status, "failedIndexes");
    SCOPED_TEXT char *all =
        xasprintf("%s%s%lld", text_or(earlier, ""), earlier ? "," : "", (long long)index);
    tree_set_text(status, "failedIndexes", all);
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
        note_failed_index(job, index_of(pod));
    }
}

void controller_note_loss(struct sim *sim, struct entry *pod)
{
    struct entry *job = entry_owner(sim, pod);
    if (job && job->kind == KIND_JOB && !pod->counted)
        count_failure(job, pod);
    else if (job && job->kind == KIND_STATEFUL_SET && !pod->counted)
        job->memory->failed++; /* A LeaderWorkerSet then makes the whole group anew. */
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

static enum job_ending find_ending(const struct operation *operation, int64_t active)
{
    const struct memory *memory = operation->job->memory;
    int64_t completions = number_at(operation->spec, "completions", -1);
    if (memory->failed_by_rule ||
        memory->failed > number_at(operation->spec, "backoffLimit", DEFAULT_BACKOFF_LIMIT))
        return JOB_FAILED;
    if (completions < 0 ? memory->succeeded && !active
                        : memory->succeeded + memory->indexes_failed >= completions)
        return memory->indexes_failed ? JOB_FAILED : JOB_SUCCEEDED;
    return operator_is_overdue(operation, "activeDeadlineSeconds") ? JOB_FAILED : JOB_NOT_ENDED;
}

static int64_t wanted_active(const struct operation *operation, int64_t active)
{
    const struct memory *memory = operation->job->memory;
    int64_t parallelism = number_at(operation->spec, "parallelism", 1),
            completions = number_at(operation->spec, "completions", -1);
    if (completions < 0)
        return memory->succeeded ? active : parallelism;
    return MAX(MIN(parallelism, completions - memory->succeeded - memory->indexes_failed), 0);
}

static void report(struct sim *sim, struct entry *job)
{
    struct {
        const char *key;
        int64_t value;
    } fields[] = {{"active"},
                  {"ready"},
                  {"succeeded", job->memory->succeeded},
                  {"failed", job->memory->failed}};
    LIST_EACH (pod, entry_children(sim, job), struct entry, in_family) {
        fields[0].value += pod_is_active(pod);
        fields[1].value += pod_is_ready(pod);
    }
    struct tree *tree = entry_tree(job);
    for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
        if (number_at(tree_get(tree, "status"), fields[i].key, 0) == fields[i].value)
            continue;
        tree_set_int(tree_ensure(tree, "status", TREE_MAP), fields[i].key, fields[i].value);
        entry_changed(sim, job);
    }
}

/* The node label that the Job's first pod chooses a value of for all of them, or NULL. */
static const char *exclusive_level(const struct entry *job)
{
    const struct tree *tree = entry_tree(job);
    return object_label(tree, JOB_KEY) && !object_annotation(tree, NODE_SELECTOR_STRATEGY)
               ? object_annotation(tree, EXCLUSIVE_TOPOLOGY)
               : NULL;
}

static bool create(struct sim *sim, struct entry *job, int64_t index, const struct entry *placed)
{
    struct tree *pod = controller_draft(sim, job, NULL);
    set_label(pod, "job-name", job->name);
    set_label(pod, "batch.kubernetes.io/job-name", job->name);
    if (index >= 0) {
        SCOPED_TEXT char *text = xasprintf("%lld", (long long)index);
        set_label(pod, INDEX, text);
        annotate(pod, INDEX, text);
    }
    if (exclusive_level(job) && placed)
        exclusive_follow(sim, pod, exclusive_level(job), placed);
    else if (exclusive_level(job))
        exclusive_lead(pod, exclusive_level(job), JOB_KEY, true);
    return controller_create(sim, job, pod);
}

void batch_job_operate(struct operation *operation)
{
    struct sim *sim = operation->sim;
    struct entry *job = operation->job;
    SCOPED(entries_clear) entries_t pods = controller_pods(sim, job);
    SCOPED(bitmap_clear) struct bitmap taken = {0};
    bool indexed = text_equal(tree_text_at(entry_tree(job), "spec.completionMode"), "Indexed");
    bool awaits_termination =
        tree_at(entry_tree(job), "spec.podFailurePolicy") ||
        text_equal(tree_text_at(entry_tree(job), "spec.podReplacementPolicy"), "Failed");
    int64_t active = 0, occupied = 0;
    const struct entry *placed = NULL;
    VEC_EACH (each, &pods) {
        struct entry *pod = *each;
        bool occupies = pod_is_active(pod) || (awaits_termination && !pod->finished);
        active += pod_is_active(pod);
        placed = pod_is_placed(pod) ? pod : placed;
        occupied += occupies;
        if (indexed && occupies && index_of(pod) >= 0)
            bitmap_add(&taken, (size_t)index_of(pod));
        if (pod->finished)
            count_finished(sim, job, pod);
    }
    /* A dump's status also counts pods that have since been removed. */
    job->memory->succeeded =
        MAX(job->memory->succeeded, number_at(entry_tree(job), "status.succeeded", 0));

    enum job_ending ending = find_ending(operation, active);
    int64_t wanted = ending || operation->is_suspended ? 0 : wanted_active(operation, active);
    if (active > wanted)
        controller_shed(sim, job, (size_t)(active - wanted),
                        operation->is_suspended ? SIM_EVICTED : SIM_DELETED);
    /* JobSet's webhook refuses the other pods until the first has chosen the domain. */
    if (!placed && exclusive_level(job))
        wanted = MIN(wanted, 1);
    for (size_t index = 0; occupied < wanted; occupied++, index++) {
        while (indexed &&
               (bitmap_has(&taken, index) || bitmap_has(&job->memory->indexes_done, index)))
            index++;
        if (!create(sim, job, indexed ? (int64_t)index : -1, placed))
            break;
    }
    report(sim, job);
    if (ending)
        operator_end(operation, ending);
}
