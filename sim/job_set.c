/* The JobSet controller, and Kubeflow's trainer, which makes a JobSet of each TrainJob. */
#include "shim/kinds/pod_defaults.h"
#include "sim/operators.h"

#define JOB_SET "jobset.sigs.k8s.io/"

/* What has become of one item of replicatedJobs. */
struct progress {
    const struct tree *item;
    const char *name;
    int64_t replicas, ready, succeeded, failed;
};

typedef VEC(struct progress) progresses_t;

static char *child_name(const struct operation *operation, const struct progress *progress,
                        int64_t index)
{
    return xasprintf("%s-%s-%lld", operation->job->name, progress->name, (long long)index);
}

static struct entry *find_child(const struct operation *operation, const char *name)
{
    struct entry *child = entry_find(operation->sim, KIND_JOB, operation->job->namespace, name);
    return child && entry_owner(operation->sim, child) == operation->job ? child : NULL;
}

static bool is_ready(const struct tree *job)
{
    int64_t parallelism = number_at(job, "spec.parallelism", 1);
    return !flag_at(job, "spec.suspend") &&
           number_at(job, "status.ready", 0) + number_at(job, "status.succeeded", 0) >=
               MIN(parallelism, number_at(job, "spec.completions", parallelism));
}

static progresses_t measure(const struct operation *operation)
{
    progresses_t all = {0};
    TREE_EACH (item, tree_get(operation->spec, "replicatedJobs"))
        VEC_PUSH(&all, {item, tree_text_at(item, "name"), number_at(item, "replicas", 1)});
    LIST_EACH (child, entry_children(operation->sim, operation->job), struct entry, in_family) {
        const char *name = object_label(entry_tree(child), JOB_SET "replicatedjob-name");
        struct progress *progress = VEC_FIND(each, &all, text_equal(each->name, name));
        if (!progress)
            continue;
        enum job_ending ending = ending_of(child);
        progress->ready += ending || is_ready(entry_tree(child));
        progress->succeeded += ending == JOB_SUCCEEDED;
        progress->failed += ending == JOB_FAILED;
    }
    return all;
}

static bool has_succeeded(const struct tree *policy, const progresses_t *all)
{
    const struct tree *targets = tree_get(policy, "targetReplicatedJobs");
    int64_t wanted = 0, succeeded = 0;
    VEC_EACH (progress, all) {
        bool is_target = !tree_first(targets);
        TREE_EACH (target, targets)
            is_target |= text_equal(tree_text(target), progress->name);
        wanted += is_target ? progress->replicas : 0;
        succeeded += is_target ? progress->succeeded : 0;
    }
    return succeeded &&
           (succeeded >= wanted || text_equal(tree_text_at(policy, "operator"), "Any"));
}

static bool has_what_it_depends_on(const struct progress *progress, const progresses_t *all)
{
    TREE_EACH (dependency, tree_get(progress->item, "dependsOn")) {
        const struct progress *other =
            VEC_FIND(each, all, text_equal(each->name, tree_text_at(dependency, "name")));
        bool must_complete = text_equal(tree_text_at(dependency, "status"), "Complete");
        if (other && (must_complete ? other->succeeded : other->ready) < other->replicas)
            return false;
    }
    return true;
}

static void pass_on_exclusion(const struct tree *set, struct tree *job, const char *key)
{
    for (const char *const *each = WORDS(EXCLUSIVE_TOPOLOGY, NODE_SELECTOR_STRATEGY); *each;
         each++) {
        if (object_annotation(set, *each) && !object_annotation(job, *each))
            annotate(job, *each, object_annotation(set, *each));
    }
    if (!object_annotation(job, EXCLUSIVE_TOPOLOGY) ||
        !object_annotation(job, NODE_SELECTOR_STRATEGY))
        return;
    struct tree *spec = tree_ensure(job, "spec.template.spec", TREE_MAP);
    tree_set_text(tree_ensure(spec, "nodeSelector", TREE_MAP), "alpha." JOB_SET "namespaced-job",
                  key);
    add_toleration(spec, "alpha." JOB_SET "no-schedule", "NoSchedule", 0);
}

static bool create(const struct operation *operation, const struct progress *progress,
                   int64_t index, const char *name)
{
    struct entry *set = operation->job;
    struct tree *job = manifest_from(KIND_JOB, name, set, tree_get(progress->item, "template"));
    struct tree *template = tree_at(job, "spec.template"), *spec = tree_get(job, "spec");
    SCOPED_TEXT char *number = xasprintf("%lld", (long long)index);
    SCOPED_TEXT char *key = xasprintf("%s_%s", set->namespace, name);
    for (struct tree *labelled = job; labelled; labelled = labelled == job ? template : NULL) {
        set_label(labelled, JOB_SET "jobset-name", set->name);
        set_label(labelled, JOB_SET "replicatedjob-name", progress->name);
        set_label(labelled, JOB_SET "job-index", number);
        set_label(labelled, JOB_KEY, hash_format(hash_bytes(key, strlen(key))).text);
    }
    pass_on_exclusion(entry_tree(set), job, key);
    if (tree_get(spec, "completions") && !tree_get(spec, "completionMode"))
        tree_set_text(spec, "completionMode", "Indexed");
    tree_unset(spec, "suspend");
    tree_add_bool(spec, "suspend", operation->is_suspended);
    return operator_create(operation->sim, set, KIND_JOB, job);
}

/* A suspended JobSet has its Jobs already, but for those that depend on others. */
static void review_jobs(const struct operation *operation, const struct progress *progress,
                        bool may_exist, bool may_run)
{
    for (int64_t index = 0; index < MIN(progress->replicas, SIM_OBJECTS_MAX); index++) {
        SCOPED_TEXT char *name = child_name(operation, progress, index);
        struct entry *child = find_child(operation, name);
        if (child && (may_run || operation->is_suspended))
            operator_set_suspended(operation->sim, child, operation->is_suspended);
        else if (!child && (!may_exist || !create(operation, progress, index, name)))
            return;
    }
}

static void end(const struct operation *operation, enum job_ending ending)
{
    LIST_EACH (child, entry_children(operation->sim, operation->job), struct entry, in_family) {
        if (!ending_of(child))
            sim_delete(operation->sim, child);
    }
    operator_end(operation, ending);
}

/* Replaces a list in the job's status. An empty one is left out. */
static void report(const struct operation *operation, const char *key, const struct tree *list)
{
    struct tree *job = entry_tree(operation->job);
    const struct tree *old = tree_get(tree_get(job, "status"), key);
    if (tree_first(list) ? old && tree_hash(old) == tree_hash(list) : !old)
        return;
    tree_unset(tree_get(job, "status"), key);
    tree_add_copy(tree_ensure(job, "status", TREE_MAP), key, tree_first(list) ? list : NULL);
    entry_changed(operation->sim, operation->job);
}

/* Only the replicated jobs that are done bear on scheduling. */
static void report_finished(const struct operation *operation, const progresses_t *all)
{
    SCOPED_TREE struct tree *list = tree_add_list(NULL, NULL);
    VEC_EACH (progress, all) {
        if (!progress->succeeded || progress->succeeded < progress->replicas)
            continue;
        struct tree *status = tree_add_map(list, NULL);
        tree_add_text(status, "name", progress->name);
        tree_add_int(status, "succeeded", progress->succeeded);
    }
    report(operation, "replicatedJobsStatus", list);
}

void job_set_operate(struct operation *operation)
{
    struct memory *memory = operation->job->memory;
    SCOPED_VEC progresses_t all = measure(operation);
    report_finished(operation, &all);
    if (VEC_ANY(progress, &all, progress->failed)) {
        if (memory->failed++ < number_at(operation->spec, "failurePolicy.maxRestarts", 0))
            operator_delete_children(operation->sim, operation->job, SIM_DELETED);
        else
            end(operation, JOB_FAILED);
        return;
    }
    if (has_succeeded(tree_get(operation->spec, "successPolicy"), &all)) {
        end(operation, JOB_SUCCEEDED);
        return;
    }
    bool is_in_order =
        text_equal(tree_text_at(operation->spec, "startupPolicy.startupPolicyOrder"), "InOrder");
    bool is_its_turn = true;
    VEC_EACH (progress, &all) {
        bool is_free = has_what_it_depends_on(progress, &all);
        review_jobs(operation, progress, is_free && (is_its_turn || operation->is_suspended),
                    is_free && is_its_turn);
        is_its_turn &= !is_in_order || progress->ready >= progress->replicas;
    }
}

/* The runtime gives the stages and the policies, and the layout gives the pods. */
static void create_job_set(const struct operation *operation)
{
    struct entry *job = operation->job;
    bool is_namespaced =
        text_equal(tree_text_at(operation->spec, "runtimeRef.kind"), "TrainingRuntime");
    const struct entry *runtime = entry_find(
        operation->sim, is_namespaced ? KIND_TRAINING_RUNTIME : KIND_CLUSTER_TRAINING_RUNTIME,
        job->namespace, tree_text_at(operation->spec, "runtimeRef.name"));
    if (!runtime)
        return;
    struct tree *manifest =
        manifest_from(KIND_JOB_SET, job->name, job, tree_at(entry_tree(runtime), "spec.template"));
    struct tree *spec = tree_ensure(manifest, "spec", TREE_MAP);
    TREE_EACH (item, tree_get(spec, "replicatedJobs")) {
        const struct job_pod_set *set = operator_pod_set(operation, tree_text_at(item, "name"));
        if (!set)
            continue;
        struct tree *job_spec = tree_ensure(item, "template.spec", TREE_MAP);
        tree_set_int(item, "replicas", 1);
        tree_set_int(job_spec, "parallelism", set->count);
        tree_set_int(job_spec, "completions", MAX(set->completions, set->count));
        tree_set_copy(job_spec, "template", set->pod);
    }
    tree_unset(spec, "suspend");
    tree_add_bool(spec, "suspend", operation->is_suspended);
    operator_create(operation->sim, job, KIND_JOB_SET, manifest);
}

void train_job_operate(struct operation *operation)
{
    struct entry *child = operator_child(operation->sim, operation->job, KIND_JOB_SET);
    if (child)
        report(operation, "jobsStatus", tree_at(entry_tree(child), "status.replicatedJobsStatus"));
    if (ending_of(child))
        operator_end(operation, ending_of(child));
    else if (child)
        operator_set_suspended(operation->sim, child, operation->is_suspended);
    else
        create_job_set(operation);
}
