/* Hands a job to its operator, and does what all operators do alike. */
#include "base/os/log.h"
#include "sim/operators.h"

void operator_reconcile(struct sim *sim, struct entry *job)
{
    static operator_fn *const operators[KIND_COUNT] = {
        [KIND_JOB] = batch_job_operate,
        [KIND_JOB_SET] = job_set_operate,
        [KIND_RAY_CLUSTER] = ray_cluster_operate,
        [KIND_RAY_JOB] = ray_job_operate,
        [KIND_RAY_SERVICE] = ray_service_operate,
        [KIND_MPI_JOB] = mpi_job_operate,
        [KIND_TRAIN_JOB] = train_job_operate,
        [KIND_SPARK_APPLICATION] = spark_operate,
        [KIND_LEADER_WORKER_SET] = leader_worker_set_operate,
        [KIND_APP_WRAPPER] = app_wrapper_operate,
        [KIND_VOLCANO_JOB] = volcano_job_operate,
    };
    const struct tree *tree = entry_tree(job);
    struct job_state state = job_state_read(job->kind, tree);
    history_of_job(sim, job)->is_over = state.ending != JOB_NOT_ENDED;
    if (state.ending && job->kind == KIND_JOB)
        operator_stop_pods(sim, job, SIM_DELETED);
    if (state.ending || state.has_other_manager)
        return;
    struct operation operation = {sim, job, tree_get(tree, "spec"), state.is_suspended};
    struct job_lookup lookup = sim_lookup(sim);
    SCOPED(faults_clear) struct faults reported_by_the_scheduler = {0};
    if (job->kind == KIND_JOB ||
        job_layout_read(job->kind, tree, &lookup, &reported_by_the_scheduler, &operation.layout))
        (operators[job->kind] ? operators[job->kind] : plain_job_operate)(&operation);
    job_layout_clear(&operation.layout);
}

void operator_end(const struct operation *operation, enum job_ending ending)
{
    struct entry *job = operation->job;
    job_write_ending(job->kind, entry_tree(job), ending);
    timer_cancel(&operation->sim->timers, &job->memory->alarm);
    /* A kind from `job_kinds` may have no way to say so. */
    if (job_state_read(job->kind, entry_tree(job)).ending)
        entry_changed(operation->sim, job);
}

enum job_ending ending_of(const struct entry *child)
{
    if (child && kind_is_job(child->kind))
        return job_state_read(child->kind, entry_tree(child)).ending;
    if (!child || !child->finished)
        return JOB_NOT_ENDED;
    return child->pod->state == SIM_SUCCEEDED ? JOB_SUCCEEDED : JOB_FAILED;
}

bool operator_is_overdue(const struct operation *operation, const char *path)
{
    struct sim *sim = operation->sim;
    struct entry *job = operation->job;
    struct memory *memory = job->memory;
    if (operation->is_suspended) {
        memory->started_ms = 0;
        memory->was_suspended = true;
        timer_cancel(&sim->timers, &memory->alarm);
        return false;
    }
    if (!memory->started_ms &&
        (memory->was_suspended || !tree_at(entry_tree(job), "status.startTime"))) {
        tree_set_text(tree_ensure(entry_tree(job), "status", TREE_MAP), "startTime",
                      timestamp_format(sim->now_ms).text);
        entry_changed(sim, job);
    }
    memory->started_ms = memory->started_ms ? memory->started_ms : dump_start_ms(job, sim->now_ms);
    int64_t seconds = number_at(operation->spec, path, -1);
    return seconds >= 0 &&
           controller_is_due(sim, job, memory->started_ms + MIN(seconds, INT32_MAX) * SECOND_MS);
}

bool operator_notes_change(struct entry *job, const struct tree *part)
{
    uint64_t old = job->memory->template_hash;
    job->memory->template_hash = tree_hash(part);
    return old && old != job->memory->template_hash;
}

void operator_stop_pods(struct sim *sim, struct entry *job, enum sim_state outcome)
{
    SCOPED(entries_clear) entries_t below = entry_descendants(sim, job);
    /* The lowest go first, since deleting a pod may delete the pods that it controls. */
    for (size_t i = below.count; i--;) {
        if (pod_is_active(below.items[i])) {
            below.items[i]->counted = true;
            pod_stop(sim, below.items[i], outcome);
        }
    }
}

void operator_delete_children(struct sim *sim, struct entry *job, enum sim_state outcome)
{
    operator_stop_pods(sim, job, outcome);
    LIST_EACH (child, entry_children(sim, job), struct entry, in_family) {
        /* The job controls its Workload too, but its operator did not make that. */
        if (child->kind != KIND_WORKLOAD)
            sim_delete(sim, child);
    }
}

struct entry *operator_child(const struct sim *sim, const struct entry *owner, enum kind kind)
{
    LIST_EACH (child, entry_children(sim, owner), struct entry, in_family) {
        if (child->kind == kind)
            return child;
    }
    return NULL;
}

static void accept_all(enum kind kind UNUSED, const struct tree *object UNUSED,
                       struct faults *faults UNUSED)
{
}

static bool is_refused(struct sim *sim, struct entry *job, enum kind kind,
                       const struct tree *manifest)
{
    if (sim->objects_made >= SIM_OBJECTS_MAX) {
        if (sim->objects_made++ == SIM_OBJECTS_MAX)
            log_say(LOG_WARNING,
                    "the simulation's CronJobs and operators have made %d objects other than pods, "
                    "and make no more",
                    SIM_OBJECTS_MAX);
        return true;
    }
    SCOPED(faults_clear) struct faults faults = {0};
    check_manifest(kind, manifest, accept_all, &faults);
    const struct entry *namesake =
        entry_find(sim, kind, job->namespace, tree_text_at(manifest, "metadata.name"));
    /* A pod that is terminating will give up its name. */
    if (faults.errors || (namesake && !namesake->terminating))
        controller_note_refusal(sim, job, "A %s is refused: %s", kinds[kind].name,
                                text_or(faults_first_error(&faults), "its name is taken"));
    return faults.errors || namesake;
}

struct entry *operator_create(struct sim *sim, struct entry *job, enum kind kind,
                              struct tree *manifest)
{
    if (is_refused(sim, job, kind, manifest)) {
        tree_free(manifest);
        return NULL;
    }
    if (kind == KIND_POD)
        return controller_create(sim, job, manifest);
    controller_pass_on_timing(job, manifest);
    sim->objects_made++;
    admit_other(sim, kind, manifest);
    return entry_create(sim, kind, manifest);
}

struct entry *operator_create_job(const struct operation *operation, const char *name,
                                  const struct job_pod_set *set, int64_t backoff_limit)
{
    struct entry *job = operation->job;
    struct tree *manifest = manifest_new(KIND_JOB, job->namespace, name, job),
                *spec = tree_add_map(manifest, "spec");
    tree_add_bool(spec, "suspend", operation->is_suspended);
    tree_add_int(spec, "backoffLimit", backoff_limit);
    tree_add_copy(spec, "template", set->pod);
    return operator_create(operation->sim, job, KIND_JOB, manifest);
}

void operator_set_suspended(struct sim *sim, struct entry *child, bool suspended)
{
    if (flag_at(entry_tree(child), "spec.suspend") == suspended || ending_of(child))
        return;
    struct tree *spec = tree_ensure(entry_tree(child), "spec", TREE_MAP);
    tree_unset(spec, "suspend");
    tree_add_bool(spec, "suspend", suspended);
    entry_count_generation(child);
    entry_changed(sim, child);
}

const struct job_pod_set *operator_pod_set(const struct operation *operation, const char *name)
{
    return VEC_FIND(set, &operation->layout.pod_sets, !strcasecmp(set->name, text_or(name, "")));
}
