/* KubeRay. Ray's autoscaler is not played, so a cluster keeps the size that its spec gives. */
#include "sim/operators.h"

#define SUBMITTER "submitter"

enum { SUBMITTER_BACKOFF_LIMIT = 2 };

static void report_state(const struct operation *operation, const char *state)
{
    struct tree *status = tree_ensure(entry_tree(operation->job), "status", TREE_MAP);
    if (text_equal(text_or(tree_text_at(status, "state"), ""), state))
        return;
    tree_set_text(status, "state", state);
    entry_changed(operation->sim, operation->job);
}

void ray_cluster_operate(struct operation *operation)
{
    struct entry *cluster = operation->job;
    if (operation->is_suspended) {
        operator_delete_children(operation->sim, cluster, SIM_EVICTED);
        report_state(operation, "suspended");
        return;
    }
    const struct entry *owner = entry_owner(operation->sim, cluster);
    SCOPED(tallies_clear) tallies_t tallies = tallies_count(operation);
    VEC_EACH (tally, &tallies) {
        /* In a RayJob, a pod's run-for says when the work ends. */
        tally_discard(operation->sim, tally, owner && owner->kind == KIND_RAY_JOB);
        tally_fill(operation, tally, cluster, NULL);
    }
    bool has_exited = tallies.count && tallies.items[0].succeeded;
    if (has_exited != cluster->memory->head_has_exited && owner)
        controller_wake(operation->sim, entry_owner(operation->sim, cluster));
    cluster->memory->head_has_exited = has_exited;
    report_state(operation, tallies_are_ready(&tallies) ? "ready" : "");
}

/* KubeRay copies the labels too, so the cluster looks like a job that asks for the same queue. */
static struct tree *draft_cluster(const struct operation *operation, const char *name,
                                  const struct tree *spec)
{
    struct entry *job = operation->job;
    SCOPED_TEXT char *drawn =
        xasprintf("%s-%05llu", job->name, (unsigned long long)++job->memory->names_drawn);
    struct tree *cluster =
        manifest_new(KIND_RAY_CLUSTER, job->namespace,
                     job->memory->was_suspended ? drawn : text_or(name, drawn), job);
    tree_add_copy(tree_get(cluster, "metadata"), "labels",
                  tree_at(entry_tree(job), "metadata.labels"));
    tree_add_copy(cluster, "spec", spec);
    return cluster;
}

static void create_cluster_of_job(const struct operation *operation)
{
    struct tree *cluster =
        draft_cluster(operation, tree_text_at(entry_tree(operation->job), "status.rayClusterName"),
                      tree_get(operation->spec, "rayClusterSpec"));
    struct tree *containers = tree_at(cluster, "spec.headGroupSpec.template.spec.containers");
    const struct tree *sidecar =
        tree_find(tree_at(operation->layout.pod_sets.items[0].pod, "spec.containers"), "name",
                  "ray-job-submitter");
    if (containers && !tree_find(containers, "name", "ray-job-submitter"))
        tree_add_copy(containers, NULL, sidecar);
    operator_create(operation->sim, operation->job, KIND_RAY_CLUSTER, cluster);
}

static void delete_cluster(struct timer *timer, void *context)
{
    struct entry *job = CONTAINER_OF(timer, struct memory, alarm)->entry;
    struct entry *cluster = operator_child(context, job, KIND_RAY_CLUSTER);
    if (cluster)
        sim_delete(context, cluster);
}

static void end(const struct operation *operation, struct entry *submitter, enum job_ending ending)
{
    struct sim *sim = operation->sim;
    struct timer *alarm = &operation->job->memory->alarm;
    struct entry *pod = submitter ? operator_child(sim, submitter, KIND_POD) : NULL;
    if (pod && pod_is_placed(pod) && ending == JOB_SUCCEEDED)
        pod_succeed(sim, pod);
    else if (submitter && !ending_of(submitter))
        sim_delete(sim, submitter);
    operator_end(operation, ending);
    if (!flag_at(operation->spec, "shutdownAfterJobFinishes"))
        return;
    int64_t seconds = MIN(number_at(operation->spec, "ttlSecondsAfterFinished", 0), INT32_MAX);
    if (seconds > 0)
        timer_set(&sim->timers, alarm, sim->now_ms + seconds * SECOND_MS, delete_cluster);
    else
        delete_cluster(alarm, sim);
}

/* The RayJob's own run-for counts from when its cluster is first ready. */
static bool has_run_its_time(const struct operation *operation)
{
    struct entry *job = operation->job;
    int64_t run_ms = annotated_duration(job, SIM "run-for", -1);
    return job->memory->submitted_ms && run_ms >= 0 &&
           controller_is_due(operation->sim, job, job->memory->submitted_ms + run_ms);
}

void ray_job_operate(struct operation *operation)
{
    struct sim *sim = operation->sim;
    struct entry *job = operation->job;
    bool is_overdue = operator_is_overdue(operation, "activeDeadlineSeconds");
    if (operation->is_suspended) {
        job->memory->submitted_ms = 0;
        operator_delete_children(sim, job, SIM_EVICTED);
        if (job_state_read(job->kind, entry_tree(job)).control == JOB_CANNOT_SUSPEND) {
            tree_set_text(tree_ensure(entry_tree(job), "status", TREE_MAP), "jobDeploymentStatus",
                          "ValidationFailed");
            entry_changed(sim, job);
        }
        return;
    }
    struct entry *cluster = operator_child(sim, job, KIND_RAY_CLUSTER),
                 *submitter = operator_child(sim, job, KIND_JOB);
    bool is_ready =
        tree_first(tree_get(operation->spec, "clusterSelector")) ||
        (cluster && text_equal(tree_text_at(entry_tree(cluster), "status.state"), "ready"));
    if (is_ready && !job->memory->submitted_ms)
        job->memory->submitted_ms = sim->now_ms;
    const struct job_pod_set *set = operator_pod_set(operation, SUBMITTER);
    if (ending_of(submitter))
        end(operation, submitter, ending_of(submitter));
    else if (has_run_its_time(operation) || (cluster && cluster->memory->head_has_exited))
        end(operation, submitter, JOB_SUCCEEDED);
    else if (is_overdue)
        end(operation, submitter, JOB_FAILED);
    else if (!cluster && !is_ready)
        create_cluster_of_job(operation);
    else if (is_ready && set && !submitter)
        operator_create_job(
            operation, job->name, set,
            number_at(operation->spec, "submitterConfig.backoffLimit", SUBMITTER_BACKOFF_LIMIT));
}

/* An edit changes the cluster in place, where the real operator may start a second one. */
void ray_service_operate(struct operation *operation)
{
    struct entry *service = operation->job;
    struct entry *cluster = operator_child(operation->sim, service, KIND_RAY_CLUSTER);
    const struct tree *spec = tree_get(operation->spec, "rayClusterConfig");
    bool has_changed = operator_notes_change(service, spec);
    if (operation->is_suspended) {
        service->memory->was_suspended = true;
        operator_delete_children(operation->sim, service, SIM_EVICTED);
    } else if (!cluster) {
        const char *name =
            tree_text_at(entry_tree(service), "status.activeServiceStatus.rayClusterName");
        operator_create(operation->sim, service, KIND_RAY_CLUSTER,
                        draft_cluster(operation, name, spec));
    } else if (has_changed) {
        tree_set_copy(entry_tree(cluster), "spec", spec);
        entry_count_generation(cluster);
        entry_changed(operation->sim, cluster);
    }
}
