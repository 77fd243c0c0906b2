/* Makes a Workload's status from its job. */
#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/apps/expected_start.h"
#include "shim/jobs/admission_checks.h"
#include "shim/jobs/job.h"
#include "shim/jobs/pods_ready.h"
#include "shim/store/condition.h"

const struct tree *condition_with(const struct tree *status, const char *type, const char *value)
{
    const struct tree *condition = tree_find(tree_get(status, "conditions"), "type", type);
    return text_equal(tree_text_at(condition, "status"), value) ? condition : NULL;
}

int64_t status_number(const struct tree *map, const char *key)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    return field_int(&ignored, map, key, 0, INT32_MAX, 0);
}

int64_t status_time(const struct tree *map, const char *key)
{
    SCOPED(faults_clear) struct faults ignored = {0};
    return field_timestamp(&ignored, map, key);
}

int64_t workload_admitted_count(const struct job *job, const struct job_set *set)
{
    const struct job_assignment *assignment = job_assignment_of(job, set->name);
    int64_t given = assignment ? assignment->count : 0, bound = 0;
    if (given >= set->count || set->min_count || job->stage != JOB_ADMITTED)
        return MIN(given, set->count);
    for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));)
        bound += pod_node(pod) && pod->job_set == set->name;
    return MIN(MAX(given, bound), set->count);
}

static void add_assignment(const struct shim *shim, const struct job *job,
                           const struct job_set *set, struct tree *entry)
{
    static const labels_t none;
    const struct job_assignment *assignment = job_assignment_of(job, set->name);
    const labels_t *flavors = assignment ? &assignment->flavors : &none;
    int64_t count = workload_admitted_count(job, set);
    SCOPED(resources_clear) resources_t total = {0};
    SCOPED(resources_clear) resources_t scratch = {0};
    resources_add(&total,
                  transformations_apply(&shim->policy->core.transformations,
                                        requirements_charge(job_set_requirements(set)), &scratch),
                  (int)count);
    tree_add_text(entry, "name", workload_pod_set_name(set->name).text);
    tree_add_int(entry, "count", count);
    VEC_EACH (flavor, flavors)
        tree_add_text(tree_ensure(entry, "flavors", TREE_MAP), flavor->key, flavor->value);
    struct tree *usage = tree_add_map(entry, "resourceUsage");
    resources_write(&total, usage);
    if (!labels_lookup(flavors, "pods"))
        tree_unset(usage, "pods");
}

struct tree *workload_admission(const struct shim *shim, const struct job *job)
{
    struct tree *admission = tree_add_map(NULL, NULL),
                *list = tree_add_list(admission, "podSetAssignments");
    tree_add_text(admission, "clusterQueue", job->application->record->cluster_queue);
    VEC_EACH (set, &job->sets)
        add_assignment(shim, job, set, tree_add_map(list, NULL));
    return admission;
}

bool workload_is_pending(const struct job *job)
{
    return job->reason != REASON_WAITING_FOR_ADMISSION && job->reason != REASON_UNSUPPORTED &&
           job->reason != REASON_APPLICATION_REJECTED && job->reason != REASON_QUEUE_MISMATCH;
}

/* The status as it is, and as it should be. */
struct draft {
    const struct job *job;
    const struct tree *current;
    struct tree *status;
    int64_t now_ms;
};

static const struct tree *current_condition(const struct draft *draft, const char *type)
{
    return tree_find(tree_get(draft->current, "conditions"), "type", type);
}

static struct tree *add(const struct draft *draft, const char *type, bool holds, const char *reason,
                        const char *message)
{
    return condition_add(draft->status, draft->current, type, holds, reason, text_or(message, ""),
                         draft->now_ms);
}

static void add_reservation(const struct shim *shim, const struct draft *draft)
{
    const struct job *job = draft->job;
    SCOPED_TREE struct tree *admission = workload_admission(shim, job);
    SCOPED_TEXT char *message =
        xasprintf("Quota reserved in ClusterQueue %s", job->application->record->cluster_queue);
    tree_add_copy(draft->status, "admission", admission);
    tree_add_int(add(draft, "QuotaReserved", true, "QuotaReserved", message), "observedGeneration",
                 job->workload->seen->facts.common->generation);
    if (job->stage == JOB_ADMITTED)
        condition_add(draft->status, NULL, "Admitted", true, "Admitted", "The workload is admitted",
                      job->stage_since_ms);
    else if (job->reason == REASON_WAITING_FOR_ADMISSION || job->reason == REASON_NONE)
        add(draft, "Admitted", false, "UnsatisfiedAdmissionChecks", "Not all checks are Ready");
    else
        add(draft, "Admitted", false, "WaitingForNodes", "The workload has no nodes yet");
    if (current_condition(draft, "Evicted"))
        add(draft, "Evicted", false, "QuotaReserved", "Quota is reserved again");
}

static void add_wait(const struct draft *draft)
{
    const struct job *job = draft->job;
    const struct job_workload *own = job->workload;
    const struct tree *evicted = condition_with(draft->current, "Evicted", "True");
    if (workload_is_pending(job))
        tree_unset(add(draft, "QuotaReserved", false, WORKLOAD_PENDING, NULL), "message");
    else
        add(draft, "QuotaReserved", false, "Inadmissible", job->message);
    if (current_condition(draft, "Admitted"))
        add(draft, "Admitted", false, "NoReservation", "The workload has no reservation");
    const char *reason =
        text_or(job_progress(job)->eviction_reason, tree_text_at(evicted, "reason"));
    if (!reason)
        return;
    SCOPED_TEXT char *message = job_progress(job)->eviction_message
                                    ? xasprintf("Evicted %s", job_progress(job)->eviction_message)
                                    : NULL;
    condition_add(draft->status, draft->current, "Evicted", true, reason,
                  text_or(message, text_or(tree_text_at(evicted, "message"), "")),
                  job->stage_since_ms);
    if (workload_is_deactivated(own))
        add(draft, "Requeued", false, "Deactivated", "The workload is deactivated");
    else if (workload_progress(own)->requeue_ms > draft->now_ms)
        add(draft, "Requeued", false, reason, "The workload backs off");
    else
        add(draft, "Requeued", true, reason, "The workload is in line again");
}

static void add_requeue_state(const struct draft *draft)
{
    const struct job_workload *own = draft->job->workload;
    if (workload_progress(own)->readiness.timeouts)
        tree_add_int(tree_ensure(draft->status, "requeueState", TREE_MAP), "count",
                     workload_progress(own)->readiness.timeouts);
    if (workload_progress(own)->requeue_ms > draft->now_ms)
        tree_add_text(tree_ensure(draft->status, "requeueState", TREE_MAP), "requeueAt",
                      timestamp_format(workload_progress(own)->requeue_ms).text);
}

static void keep_conditions_of_others(const struct draft *draft)
{
    TREE_EACH (condition, tree_get(draft->current, "conditions")) {
        if (words_find(WORDS("QuotaReserved", "Admitted", "Evicted", "Requeued", "PodsReady",
                             "Preempted", "DeactivationTarget", (EXPECTED_START_CONDITION)),
                       tree_text_at(condition, "type")) < 0)
            tree_add_copy(tree_get(draft->status, "conditions"), NULL, condition);
    }
}

/* A finished Workload keeps its last admission, as under Kueue. */
static struct tree *finish(const struct draft *draft)
{
    bool succeeded = draft->job->facts.ending == JOB_SUCCEEDED;
    const char *failure = job_is_out_of_time(draft->job) ? "The job was stopped at its time limit"
                                                         : "The job has failed";
    struct tree *patch = outbox_new_patch(&draft->job->workload->seen->object),
                *status = tree_add_map(patch, "status");
    tree_add_copy(status, "conditions", tree_get(draft->current, "conditions"));
    tree_free(tree_find(tree_get(status, "conditions"), "type", "Finished"));
    condition_add(status, NULL, "Finished", true, succeeded ? "Succeeded" : "Failed",
                  succeeded ? "The job has succeeded" : failure, draft->now_ms);
    return patch;
}

static void describe_wait(const struct job *job, struct tree *patch)
{
    struct tree *condition =
        tree_find(tree_at(patch, "status.conditions"), "type", "QuotaReserved");
    if (!text_equal(tree_text_at(condition, "reason"), WORKLOAD_PENDING))
        return;
    SCOPED_TEXT char *kind = text_lower(xstrdup(kinds[job->object.kind].name));
    SCOPED_TEXT char *message =
        xasprintf("When it began to wait: %s. For the present reason, run: monoq explain %s/%s",
                  text_or(job->message, "it was not yet tried"), kind, job->object.name);
    tree_set_text(condition, "message", message);
}

struct tree *workload_status_patch(const struct shim *shim, const struct job *job)
{
    const struct kueue_workload *seen = job->workload->seen;
    SCOPED_TREE struct tree *current = json_parse_text(seen->facts.status),
                            *status = tree_add_map(NULL, NULL);
    struct draft draft = {job, current, status, shim->now_ms};
    if (job_ending_of(job))
        return finish(&draft);
    /* A job that has not been tried may be admitted at once, which saves a write. */
    if (job->stage == JOB_WAITING && !job->reason && !seen->facts.common->is_reserved)
        return NULL;
    tree_add_copy(current, "admissionChecks", seen->facts.common->checks);
    if (job_has_quota(job) && job->application->record->cluster_queue &&
        workload_can_describe(job) && !workload_spec_is_locked(job))
        add_reservation(shim, &draft);
    else
        add_wait(&draft);
    if (job->stage == JOB_WAITING)
        start_note_write(&job_time(job)->start_note, shim->now_ms, current, status);
    pods_ready_write(job->workload, status);
    keep_conditions_of_others(&draft);
    add_requeue_state(&draft);
    checks_write(shim, job, status);
    struct tree *patch = outbox_status_patch(&seen->object, status, current);
    describe_wait(job, patch);
    return patch;
}
