/* Reads the tasks of Volcano's Job, and which of their pods must start together. */
#include "shim/kinds/pod_defaults.h"
#include "shim/kinds/row.h"

struct task {
    size_t index; /* Of its pod set. */
    int64_t priority, own_least;
};

typedef VEC(struct task) tasks_t;

static int compare_tasks(const void *a, const void *b)
{
    const struct task *one = a, *other = b;
    return one->priority != other->priority ? COMPARE(other->priority, one->priority)
                                            : COMPARE(one->index, other->index);
}

/* A `minAvailable` below the sum of the tasks' own overrules those, and the first pods by priority
 * count. A higher one adds pods in the same order. */
static void divide_gang(struct job_layout *layout, tasks_t *tasks, int64_t min_available)
{
    int64_t sum = 0;
    VEC_EACH (task, tasks)
        sum += task->own_least;
    bool overrules = min_available && min_available < sum;
    int64_t left = overrules ? min_available : MAX(min_available - sum, 0);
    VEC_SORT(tasks, compare_tasks);
    VEC_EACH (task, tasks) {
        struct job_pod_set *set = &layout->pod_sets.items[task->index];
        int64_t own = overrules ? 0 : task->own_least, more = MIN(left, set->count - own);
        set->least = own + more;
        left -= more;
    }
}

static int64_t own_least(struct layout_reader *reader, const struct tree *task, int64_t replicas)
{
    int64_t partitions = layout_count(reader, task, "partitionPolicy.minPartitions", 0);
    int64_t fallback = partitions * layout_count(reader, task, "partitionPolicy.partitionSize", 0);
    return MIN(replicas,
               layout_count(reader, task, "minAvailable", fallback ? fallback : replicas));
}

static void inherit(struct layout_reader *reader, struct job_pod_set *set, const struct tree *spec)
{
    const struct tree *own = tree_get(set->pod, "spec");
    if (text_is_empty(tree_text_at(own, "schedulerName")))
        pod_set_field(set, "schedulerName",
                      text_or(layout_text(reader, spec, "schedulerName"), "volcano"));
    if (text_is_empty(tree_text_at(own, "priorityClassName")))
        pod_set_field(set, "priorityClassName", layout_text(reader, spec, "priorityClassName"));
    /* The operator makes the other claims itself, under names that are not known yet. */
    size_t count = 0;
    TREE_EACH (volume, layout_maps(reader, spec, "volumes")) {
        const char *claim = layout_text(reader, volume, "volumeClaimName");
        if (!claim || tree_get(volume, "volumeClaim") || ++count > FIELD_LABELS_MAX)
            continue;
        struct tree *added = tree_add_map(tree_ensure(set->pod, "spec.volumes", TREE_LIST), NULL);
        SCOPED_TEXT char *name = xasprintf("job-volume-%zu", count);
        tree_add_text(added, "name", name);
        tree_add_text(tree_add_map(added, "persistentVolumeClaim"), "claimName", claim);
    }
}

void volcano_job_read(struct layout_reader *reader, const struct tree *job)
{
    size_t errors_before = reader->faults->errors;
    const struct tree *spec = layout_map(reader, job, "spec");
    tasks_t tasks = {0};
    TREE_EACH (task, layout_maps(reader, spec, "tasks")) {
        SCOPED_TEXT char *fallback = xasprintf("default%u", tasks.count);
        const char *name = text_or(layout_text(reader, task, "name"), fallback);
        struct job_pod_set *set = layout_add_template(reader, task, "template", name,
                                                      layout_count(reader, task, "replicas", 0));
        if (!set)
            break;
        VEC_PUSH(&tasks, {reader->layout->pod_sets.count - 1,
                          priority_of_class(reader->lookup,
                                            tree_text_at(set->pod, "spec.priorityClassName")),
                          own_least(reader, task, set->count)});
        set->comes_later = tree_first(tree_at(task, "dependsOn.name"));
        inherit(reader, set, spec);
        pod_set_label(set, VOLCANO_TASK_LABEL, name);
        pod_set_label(set, "volcano.sh/job-name", tree_text_at(job, "metadata.name"));
    }
    if (!tasks.count && reader->faults->errors == errors_before)
        fault(reader->faults, job, "has no spec.tasks; add one");
    divide_gang(reader->layout, &tasks, layout_count(reader, spec, "minAvailable", 0));
    VEC_CLEAR(&tasks);
}

void volcano_job_amend_state(const struct tree *job, struct job_state *state)
{
    state->control = JOB_WAITS_FOR_POD_GROUP;
    state->is_suspended =
        words_find(WORDS("Aborting", "Aborted"), tree_text_at(job, "status.state.phase")) >= 0;
}
