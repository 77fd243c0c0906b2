/* Says in one sentence how a job stands. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/job.h"
#include "shim/report/explanation.h"

const struct job *job_parent(const struct shim *shim, const struct job *job)
{
    struct inheritance owners = job_and_owners(shim, job);
    const struct job *top = NULL;
    for (size_t i = 1; i < owners.count && owners.chain[i].object->kind != KIND_POD; i++)
        top = as_job(owners.chain[i].object) ? as_job(owners.chain[i].object) : top;
    return top;
}

struct job_pods {
    int64_t running, waiting, stopping;
};

/* A NULL `pod_set` counts all. */
static struct job_pods count_pods(const struct job *job, atom_t pod_set)
{
    struct job_pods pods = {0};
    for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
        if (pod_set && pod->job_set != pod_set)
            continue;
        if (pod->facts.terminating || pod_rare(pod)->leaves_by_ms)
            pods.stopping++;
        else
            ++*(pod_node(pod) ? &pods.running : &pods.waiting);
    }
    return pods;
}

static int64_t count_absent(const struct job *job, const struct job_set *set)
{
    struct job_pods pods = count_pods(job, set->name);
    return MAX(job_set_least(job, set, &(int64_t){0}) - pods.running - pods.waiting, 0);
}

const char *job_describe_mode(struct shim *shim, const struct job *job)
{
    static const char *const causes[] = {
        [MODE_OTHER_MANAGER] = "its managedBy leaves it to another controller",
        [MODE_LEFT_TO_KUEUE] = "admission is left to Kueue",
        [MODE_NOT_ASKED] = "it names no queue",
        [MODE_OTHER_SCHEDULER] = "the schedulerName of its pods is not monoq's",
        [MODE_OWN_GANG] = "its pods are members of a gang that they declare themselves",
        [MODE_NO_POD_SETS] = "it has no pod sets",
        [MODE_OF_POD_GROUP] = "its operator would delete its PodGroup if it were suspended",
        [MODE_CANNOT_SUSPEND] = "it cannot be suspended",
        [MODE_HAS_GATES] = "one of its templates has schedulingGates",
        [MODE_NAMES_NODE] = "one of its templates has a nodeName",
        [MODE_UNKNOWN_OWNER] = "a controller that monoq does not know owns it",
    };
    if (job->mode == JOB_PODLESS)
        return "it was not suspended when it was created";
    enum job_mode_cause cause = job_mode_cause(shim, job);
    return cause == MODE_NOT_ASKED && job->object.kind == KIND_JOB
               ? "it names no LocalQueue, and lacks the label " MONOQ "gang"
               : causes[cause];
}

static void describe_unqueued(struct shim *shim, const struct job *job, struct buffer *out)
{
    buffer_printf(out, "not queued whole, since %s", job_describe_mode(shim, job));
    if (job->facts.is_suspended)
        buffer_add(out, job->is_ours ? "; it is being resumed"
                                     : "; it is suspended, and monoq will not resume it");
}

static void describe_admitted(const struct explain_query *query, const struct job *job,
                              struct buffer *out)
{
    const struct application *application = job->application;
    struct job_pods pods = count_pods(job, NULL);
    buffer_printf(out, "admitted to %s %s ago", text_or(application->record->queue, RECOVERY_QUEUE),
                  explanation_age(query, job->stage_since_ms).text);
    if (job->object.kind == KIND_LEADER_WORKER_SET) {
        buffer_printf(out, ", group by group: %zu running, %zu waiting",
                      application_count_of(application, CATEGORY_RUNNING),
                      application_count_of(application, CATEGORY_WAITING));
        return;
    }
    buffer_printf(out, ": %lld running, %lld waiting", (long long)pods.running,
                  (long long)pods.waiting);
    size_t late = 0;
    VEC_EACH (set, &job->sets) {
        int64_t absent = count_absent(job, set);
        if (absent && late++ < LINES_LISTED_MAX)
            buffer_printf(out, "%s %lld of pod set %s", late == 1 ? "; yet to come:" : ",",
                          (long long)absent, set->name);
    }
}

static void describe_suspension(const struct explain_query *query, const struct job *job,
                                struct buffer *out)
{
    const struct journal *journal = query->shim->options.journal;
    const struct decision *last =
        journal ? journal_last_suspension(journal, job->object.uid) : NULL;
    /* After a restart, only the job's own record is left. */
    struct decision recorded = {.evicts = true, .cause = job_progress(job)->eviction_message};
    SCOPED_TEXT char *cause = decision_message(last ? last : &recorded, query->visibility);
    buffer_add(out, job_uses_suspend(job) ? "suspended" : "stopped");
    if (last)
        buffer_printf(out, " %s ago", explanation_age(query, last->at_ms).text);
    buffer_printf(out, " %s; now ", cause);
}

static void describe_waiting(const struct explain_query *query, const struct job *job,
                             struct buffer *out)
{
    struct job_view view = job_view(job);
    struct job_pods pods = count_pods(job, NULL);
    const char *verb = view.is_held ? "held" : view.is_rejected ? "rejected" : "waiting";
    /* A hold is its own cause, and need not be told twice. */
    if (job_progress(job)->eviction_message && !view.is_held)
        describe_suspension(query, job, out);
    if (view.reason && view.is_podless)
        buffer_printf(out, "%s as %s: %s", verb, view.reason, view.message);
    else if (view.reason)
        buffer_printf(out, "%s as %s, with pending pods since %s: %s", verb, view.reason,
                      job_describe_mode(query->shim, job), view.message);
    else if (pods.stopping)
        buffer_printf(out, "waiting for %lld of its pods to stop", (long long)pods.stopping);
    else if (!view.is_podless && !pods.waiting)
        buffer_add(out, "waiting for its operator to make its pods");
    else
        buffer_add(out, "waiting: its turn has not come");
}

char *job_describe_standing(const struct explain_query *query, const struct job *job)
{
    SCOPED_BUFFER struct buffer out = {0};
    const struct job *parent = job_parent(query->shim, job);
    const struct owner_reference *owner = &job->facts.owner->owner;
    if (job_is_out_of_time(job) && job->facts.ending != JOB_SUCCEEDED)
        buffer_add(&out, "ended: it was stopped at a time limit");
    else if (job->facts.ending)
        buffer_printf(&out, "ended: it has %s",
                      job->facts.ending == JOB_FAILED ? "failed" : "succeeded");
    else if (job->facts.is_deleted)
        buffer_add(&out, "being deleted");
    else if (parent || !job->facts.source)
        buffer_printf(&out, "part of %s %s, and so not queued by itself",
                      kinds[parent ? parent->object.kind : owner->kind].name,
                      parent ? parent->object.name : owner->name);
    else if (!job->first_seen_ms)
        buffer_add(&out, "waiting: it has only just arrived");
    else if (!job_is_active(job))
        describe_unqueued(query->shim, job, &out);
    else if (job->stage == JOB_ADMITTED)
        describe_admitted(query, job, &out);
    else
        describe_waiting(query, job, &out);
    return buffer_take(&out);
}
