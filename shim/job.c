#include "shim/job.h"

#include "base/field.h"
#include "base/text.h"
#include "shim/eviction.h"
#include "shim/kueue.h"
#include "shim/state.h"

static bool has_condition(const struct tree *status, const char *type)
{
    return text_equal(
        tree_text(tree_get(tree_find(tree_get(status, "conditions"), "type", type), "status")),
        "True");
}

static void read_job(const struct reading *reading, void *facts)
{
    struct job_facts *job = facts;
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec, *status = reading->status;
    const char *mark = object_annotation(reading->object, SUSPENSION);
    /* Whoever checks a manifest has already reported the faults of these. */
    SCOPED(faults_clear) struct faults known = {0};
    owner_read(reading, &job->owner);
    queue_request_read(tree_at(spec, "template.metadata"), &job->template_request);
    job->scheduler =
        atom_new(text_or(tree_text_at(spec, "template.spec.schedulerName"), "default-scheduler"));
    job->parallelism = field_int(&known, spec, "parallelism", 0, INT32_MAX, 1);
    job->completions = field_int(&known, spec, "completions", 0, INT32_MAX, -1);
    job->suspended = field_bool(&known, spec, "suspend", false);
    job->succeeded = field_int(faults, status, "succeeded", 0, INT32_MAX, 0);
    job->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    job->untouched = !mark && !tree_get(status, "startTime") &&
                     field_int(faults, reading->metadata, "generation", 0, INT64_MAX, 1) <= 1;
    job->preempted = text_equal(mark, "preempted");
    for (const char *const *type =
             WORDS("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet");
         *type; type++)
        job->finished |= has_condition(status, *type);
    job->has_other_master = (object_controller(reading->object) && !job->owner.owner.name) ||
                            text_starts(text_or(tree_text(tree_get(spec, "managedBy")), ""), KUEUE);
    job->ignores_disruption = job_spec_ignores_disruption(spec);
    job->ignored = kueue_find_ignored(reading->metadata);
    if (job->ignored)
        fault_warn(faults, reading->metadata, "monoq does not honour %s", job->ignored);
}

static void clear_job(void *facts)
{
    struct job_facts *job = facts;
    owner_clear(&job->owner);
    atom_drop(job->template_request.name);
    atom_drop(job->scheduler);
}

static struct application *application_of(const struct shim *shim, const struct job *job)
{
    return map_get(&shim->applications, job->object.key);
}

static bool is_pod_of(const struct pod *pod, const char *job)
{
    return pod->facts.common->owner.kind == KIND_JOB &&
           text_equal(pod->facts.common->owner.name, job);
}

struct job *job_of(const struct shim *shim, const struct application *application)
{
    if (!application || !application->record.local_queue || shim->policy->leave_to_kueue)
        return NULL;
    const struct pod *leader = application_leader(application);
    if (!leader || !is_pod_of(leader, application->name))
        return NULL;
    return map_get(&shim->store.objects[KIND_JOB], application->key);
}

int64_t job_gang_size(const struct job *job, int64_t succeeded_pods)
{
    const struct job_facts *facts = &job->facts;
    int64_t succeeded = MAX(facts->succeeded, succeeded_pods);
    /* With no count of completions, the first success ends the making of pods. */
    int64_t left = facts->completions < 0 ? (succeeded ? 0 : facts->parallelism)
                                          : facts->completions - succeeded;
    return facts->finished ? 1 : MAX(MIN(facts->parallelism, left), 1);
}

static bool asks_for_local_queue(const struct shim *shim, const struct job *job)
{
    const struct owner_reference self = {KIND_JOB, job->object.name};
    const struct queue_request *request = &job->facts.template_request;
    if (!request->name)
        request = owners_find(&shim->store, job->object.namespace, &self).request;
    return request ? request->is_local_queue
                   : kueue_default_request(shim, job->object.namespace).name != NULL;
}

static bool has_pods_left(const struct application *application)
{
    ORDERED_EACH (pod, &application->members, struct pod, member) {
        if (!pod->facts.terminating && is_pod_of(pod, application->name))
            return true;
    }
    return false;
}

static bool is_due_to_resume(struct shim *shim, const struct job *job)
{
    const struct job_facts *facts = &job->facts;
    const struct application *application = application_of(shim, job);
    if (!facts->suspended)
        return false;
    if (facts->preempted)
        return !application || !has_pods_left(application);
    /* Another scheduler would run it outside all quota. */
    return facts->untouched && !facts->has_other_master && !shim->policy->leave_to_kueue &&
           shim_takes_scheduler(shim, facts->scheduler) && asks_for_local_queue(shim, job);
}

static void set_suspension(struct tree *patch, bool suspended)
{
    tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), SUSPENSION,
                  suspended ? "preempted" : "resumed");
    tree_add_bool(tree_add_map(patch, "spec"), "suspend", suspended);
}

static struct tree *compose_resumption(struct shim *shim, struct object *object)
{
    const struct job *job = (struct job *)object;
    /* Someone resumed it first, and the mark would undo their next suspension. */
    bool has_stale_mark = job->facts.preempted && !job->facts.suspended;
    if (!has_stale_mark && !is_due_to_resume(shim, job))
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    set_suspension(patch, false);
    return patch;
}

static void apply_job(struct shim *shim, struct object *object)
{
    struct job *job = (struct job *)object;
    struct application *application = application_of(shim, job);
    owner_apply(shim, object);
    if (application && application->record.local_queue)
        application_touch(shim, application);
    if (application && job->facts.suspended != job->was_suspended)
        application_touch_pods(shim, application);
    job->was_suspended = job->facts.suspended;
    job->suspending &= !job->facts.suspended;
    if (object->gone || shim->closing)
        return;
    if (job->facts.suspended || job->facts.preempted)
        outbox_report(shim, object, 0);
    if (job->facts.ignored && !job->told_ignored && !shim->policy->leave_to_kueue)
        outbox_event(shim, object, EVENT_WARNING, "FeatureIgnored", "monoq does not honour %s",
                     job->facts.ignored);
    job->told_ignored = true;
}

const struct handler job_handler = {
    HANDLER_OF(struct job), read_job, clear_job, apply_job, compose_resumption,
    .patches_spec = true};

static void hear_suspension(struct shim *shim, struct object *object, const struct reply *reply)
{
    struct job *job = (struct job *)object;
    const struct application *application = application_of(shim, job);
    if (reply_ok(reply))
        return;
    job->suspending = false;
    if (!application)
        return;
    ORDERED_EACH (pod, &application->members, struct pod, member) {
        if (pod->leaves_by_ms && !pod->facts.terminating)
            eviction_refused(shim, pod, reply->message);
    }
}

bool job_suspend(struct shim *shim, const struct pod *victim)
{
    struct job *job = job_of(shim, victim->application);
    if (!job || !is_pod_of(victim, job->object.name) || job->facts.has_other_master ||
        job->facts.finished)
        return false;
    if (job->suspending || job->facts.suspended)
        return true;
    /* A busy Job's version keeps changing, so only its uid must still be the same. */
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", job->object.uid);
    set_suspension(patch, true);
    job->suspending = true;
    outbox_send(shim, VERB_PATCH, &job->object, NULL, patch, &job->object, hear_suspension);
    return true;
}

void job_review(struct shim *shim, const struct application *application)
{
    struct job *job = map_get(&shim->store.objects[KIND_JOB], application->key);
    if (job && job->facts.preempted)
        outbox_report(shim, &job->object, 0);
}
