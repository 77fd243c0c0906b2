/* Volcano's job controller. It makes a PodGroup, and no pod until the scheduler has moved that out
 * of Pending. Of a job's policies it knows only that a completed task completes the job. */
#include "sim/operators.h"

static int64_t min_available(const struct operation *operation)
{
    int64_t sum = 0;
    VEC_EACH (set, &operation->layout.pod_sets)
        sum += set->least;
    return sum;
}

static struct entry *ensure_pod_group(const struct operation *operation)
{
    struct entry *job = operation->job;
    struct entry *group = operator_child(operation->sim, job, KIND_VOLCANO_POD_GROUP);
    if (group)
        return group;
    SCOPED_TEXT char *name =
        xasprintf("%s-%s", job->name, tree_text_at(entry_tree(job), "metadata.uid"));
    struct tree *manifest = manifest_new(KIND_VOLCANO_POD_GROUP, job->namespace, name, job),
                *spec = tree_add_map(manifest, "spec");
    tree_add_copy(tree_get(manifest, "metadata"), "labels",
                  tree_at(entry_tree(job), "metadata.labels"));
    tree_add_int(spec, "minMember", min_available(operation));
    tree_add_text(spec, "queue", text_or(tree_text_at(operation->spec, "queue"), "default"));
    tree_add_copy(spec, "priorityClassName", tree_get(operation->spec, "priorityClassName"));
    return operator_create(operation->sim, job, KIND_VOLCANO_POD_GROUP, manifest);
}

static bool completes_job(const struct tree *holder)
{
    const struct tree *policy = tree_find(tree_get(holder, "policies"), "event", "TaskCompleted");
    return text_equal(tree_text_at(policy, "action"), "CompleteJob");
}

static enum job_ending find_ending(const struct operation *operation, const tallies_t *tallies)
{
    int64_t succeeded = 0, left = 0;
    const struct tree *task = tree_first(tree_get(operation->spec, "tasks"));
    VEC_EACH (tally, tallies) {
        if (tally->succeeded && tally->succeeded >= tally->set->count &&
            (completes_job(task) || completes_job(operation->spec)))
            return JOB_SUCCEEDED;
        succeeded += tally->succeeded;
        left += MAX(tally->set->count - tally->finished.count, 0);
        task = task ? task->next : NULL;
    }
    if (left || !VEC_ANY(tally, tallies, tally->finished.count))
        return JOB_NOT_ENDED;
    return succeeded >= min_available(operation) ? JOB_SUCCEEDED : JOB_FAILED;
}

void volcano_job_operate(struct operation *operation)
{
    /* It has been aborted. */
    if (operation->is_suspended) {
        operator_delete_children(operation->sim, operation->job, SIM_DELETED);
        return;
    }
    struct entry *group = ensure_pod_group(operation);
    if (!group)
        return;
    SCOPED(tallies_clear) tallies_t tallies = tallies_count(operation);
    enum job_ending ending = find_ending(operation, &tallies);
    if (ending) {
        operator_stop_pods(operation->sim, operation->job, SIM_DELETED);
        sim_delete(operation->sim, group);
        operator_end(operation, ending);
        return;
    }
    if (text_equal(text_or(tree_text_at(entry_tree(group), "status.phase"), "Pending"), "Pending"))
        return;
    bool is_ready = tallies_are_ready(&tallies);
    VEC_EACH (tally, &tallies) {
        annotate(tally->set->pod, "scheduling.k8s.io/group-name", group->name);
        if (is_ready || !tally->set->comes_later)
            tally_fill(operation, tally, operation->job, "volcano.sh/task-index");
    }
}
