#include "shim/apps/job.h"

#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/apps/kueue.h"
#include "shim/store/state.h"

static bool has_condition(const struct tree *status, const char *type)
{
    return text_equal(
        tree_text(tree_get(tree_find(tree_get(status, "conditions"), "type", type), "status")),
        "True");
}

static_assert(offsetof(struct job, facts) == offsetof(struct owner, facts), "a Job is an owner");

/* Whether the podFailurePolicy is sure to ignore an evicted pod. The first rule that matches wins,
 * and a program may exit with any code when it is told to stop. */
static bool always_ignores_disruption(const struct tree *spec)
{
    TREE_EACH (rule, tree_at(spec, "podFailurePolicy.rules")) {
        bool may_match = tree_get(rule, "onExitCodes"), must_match = false;
        TREE_EACH (pattern, tree_get(rule, "onPodConditions")) {
            bool is_disruption =
                text_equal(tree_text(tree_get(pattern, "type")), "DisruptionTarget");
            bool is_true =
                text_equal(text_or(tree_text(tree_get(pattern, "status")), "True"), "True");
            must_match |= is_disruption && is_true;
            may_match |= !is_disruption || is_true;
        }
        bool ignores = text_equal(tree_text(tree_get(rule, "action")), "Ignore");
        if (ignores ? must_match : may_match)
            return ignores;
    }
    return false;
}

static void read_job(const struct reading *reading, void *facts)
{
    struct job_facts *job = facts;
    struct faults *faults = reading->faults;
    const struct tree *spec = reading->spec, *status = reading->status;
    const char *mark = object_annotation(reading->object, SUSPENSION);
    /* The faults of these fields are dropped, since the check of a manifest has already reported
     * them. */
    SCOPED(faults_clear) struct faults known = {0};
    owner_read(reading, &job->owner);
    queue_labels_read(tree_at(spec, "template.metadata"), &job->template_queues);
    job->scheduler =
        atom_new(text_or(tree_text_at(spec, "template.spec.schedulerName"), "default-scheduler"));
    job->names_node = !text_is_empty(tree_text_at(spec, "template.spec.nodeName"));
    job->parallelism = field_int(&known, spec, "parallelism", 0, INT32_MAX, 1);
    job->completions = field_int(&known, spec, "completions", 0, INT32_MAX, -1);
    job->suspended = field_bool(&known, spec, "suspend", false);
    job->succeeded = field_int(faults, status, "succeeded", 0, INT32_MAX, 0);
    job->created_ms = field_timestamp(faults, reading->metadata, "creationTimestamp");
    job->untouched = !mark && !tree_get(status, "startTime") &&
                     field_int(faults, reading->metadata, "generation", 0, INT64_MAX, 1) <= 1;
    job->preempted = text_equal(mark, "preempted");
    job->left_for_gate = text_equal(mark, "gated");
    for (const char *const *type =
             WORDS("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet");
         *type; type++)
        job->finished |= has_condition(status, *type);
    job->has_other_manager =
        (object_controller(reading->object) && job->owner.owner.kind != KIND_CRON_JOB) ||
        text_starts(text_or(tree_text(tree_get(spec, "managedBy")), ""), KUEUE);
    job->ignores_disruption = always_ignores_disruption(spec);
    job->ignored = kueue_find_ignored(reading->metadata);
    if (job->ignored)
        fault_warn(faults, reading->metadata, "monoq does not honour %s", job->ignored);
}

static void clear_job(void *facts)
{
    struct job_facts *job = facts;
    owner_clear(&job->owner);
    queue_labels_clear(&job->template_queues);
    atom_drop(job->scheduler);
}

struct job *job_in_local_queue(const struct shim *shim, const struct application *application,
                               const struct owner_reference *reference)
{
    return application && application->record.local_queue && !shim->policy->leave_to_kueue &&
                   reference->kind == KIND_JOB
               ? owner_find(&shim->store, application->namespace, reference)
               : NULL;
}

struct job *job_of(const struct shim *shim, const struct pod *pod)
{
    return pod->is_foreign ? NULL
                           : job_in_local_queue(shim, pod->application, &pod->facts.common->owner);
}

struct pod *job_next_pod(const struct shim *shim, const struct job *job, const struct pod *after)
{
    const struct dependents *all =
        after ? NULL : dependents_find(shim, KIND_JOB, job->object.namespace, job->object.name);
    const struct list_link *first = all ? all->dependencies.first : NULL;
    for (const struct list_link *link = after ? after->on_owner.link.next : first; link;
         link = link->next) {
        struct object *object = CONTAINER_OF(link, struct dependency, link)->dependent;
        struct pod *pod = object->kind == KIND_POD ? (struct pod *)object : NULL;
        if (pod && pod_is_live(pod) && pod->application &&
            (!pod->facts.common->owner.uid ||
             text_equal(pod->facts.common->owner.uid, job->object.uid)))
            return pod;
    }
    return NULL;
}

int64_t job_gang_size(const struct job *job, int64_t succeeded_pods)
{
    const struct job_facts *facts = &job->facts;
    int64_t succeeded = MAX(facts->succeeded, succeeded_pods);
    /* Without `completions`, a Job makes no more pods after its first success. */
    int64_t left = facts->completions < 0 ? (succeeded ? 0 : facts->parallelism)
                                          : facts->completions - succeeded;
    return facts->finished ? 1 : MAX(MIN(facts->parallelism, left), 1);
}

static struct inheritance self_and_owners(const struct shim *shim, const struct job *job)
{
    return owners_find(&shim->store, job->object.namespace,
                       &(struct owner_reference){KIND_JOB, job->object.name});
}

static bool asks_for_local_queue(const struct shim *shim, const struct job *job)
{
    struct inheritance owners = self_and_owners(shim, job);
    size_t cursor = 0;
    struct queue_request request =
        queue_request_next(shim, &job->facts.template_queues, &owners, &cursor);
    if (!request.name)
        return kueue_default_request(shim, job->object.namespace).name != NULL;
    /* The Job was created suspended because of Kueue's label, so look for that even if another
     * label outranks it. */
    while (request.name && !request.is_local_queue)
        request = queue_request_next(shim, &job->facts.template_queues, &owners, &cursor);
    return request.name != NULL;
}

static bool has_pods_left(const struct shim *shim, const struct job *job)
{
    for (struct pod *pod = NULL; (pod = job_next_pod(shim, job, pod));) {
        if (!pod->facts.terminating)
            return true;
    }
    return false;
}

/* Whether monoq should resume the Job, if admission gates are left aside. */
static bool is_due_to_resume(struct shim *shim, const struct job *job)
{
    const struct job_facts *facts = &job->facts;
    if (!facts->suspended)
        return false;
    if (facts->preempted)
        return !has_pods_left(shim, job);
    /* Resume only our own Jobs, since another scheduler would run the pods outside all quota. */
    return (facts->untouched || facts->left_for_gate) && !facts->has_other_manager &&
           !shim->policy->leave_to_kueue && shim_takes_scheduler(shim, facts->scheduler) &&
           asks_for_local_queue(shim, job);
}

char *job_describe_gate(struct shim *shim, const struct job *job)
{
    struct inheritance owners = self_and_owners(shim, job);
    return owners.gated && !shim->policy->leave_to_kueue && is_due_to_resume(shim, job)
               ? kueue_describe_gate(owners.admission_gate, owners.gated)
               : NULL;
}

static void set_mark(struct tree *patch, const char *mark)
{
    tree_add_text(tree_ensure(patch, "metadata.annotations", TREE_MAP), SUSPENSION, mark);
}

static void set_suspension(struct tree *patch, bool suspended)
{
    set_mark(patch, suspended ? "preempted" : "resumed");
    tree_add_bool(tree_add_map(patch, "spec"), "suspend", suspended);
}

static struct tree *compose_resumption(struct shim *shim, struct object *object)
{
    const struct job *job = (struct job *)object;
    bool is_marked = job->facts.preempted || job->facts.left_for_gate;
    /* Someone else resumed the Job first. If the annotation stayed, monoq would undo their next
     * suspension. */
    bool has_stale_mark = is_marked && !job->facts.suspended;
    SCOPED_TEXT char *gate = job_describe_gate(shim, job);
    if (gate ? is_marked : !has_stale_mark && !is_due_to_resume(shim, job))
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    /* Mark a gated Job. Whoever lifts the gate may apply `suspend: true` again or edit the spec,
     * and that must not look like a person's suspension. */
    if (gate)
        set_mark(patch, "gated");
    else
        set_suspension(patch, false);
    return patch;
}

static void announce_gate(struct shim *shim, struct job *job)
{
    SCOPED_TEXT char *gate = job->facts.suspended ? job_describe_gate(shim, job) : NULL;
    if (gate && !job->told_gated)
        outbox_event(shim, &job->object, EVENT_NORMAL, "AdmissionGated",
                     "The Job stays suspended: %s", gate);
    job->told_gated = gate != NULL;
}

static void apply_job(struct shim *shim, struct object *object)
{
    struct job *job = (struct job *)object;
    const struct pod *pod = job_next_pod(shim, job, NULL);
    owner_apply(shim, object);
    if (pod && pod->application->record.local_queue)
        application_touch(shim, pod->application);
    if (job->facts.suspended != job->was_suspended)
        dependents_touch(shim, KIND_JOB, object->namespace, object->name);
    job->was_suspended = job->facts.suspended;
    job->suspending &= !job->facts.suspended;
    if (object->gone || shim->closing)
        return;
    if (job->facts.suspended || job->facts.preempted || job->facts.left_for_gate)
        outbox_report(shim, object, 0);
    announce_gate(shim, job);
    if (job->facts.ignored && !job->told_ignored && !shim->policy->leave_to_kueue)
        outbox_event(shim, object, EVENT_WARNING, "FeatureIgnored", "monoq does not honour %s",
                     job->facts.ignored);
    job->told_ignored = true;
}

const struct handler job_handler = {
    HANDLER_OF(struct job), read_job, clear_job, apply_job, compose_resumption,
    .patches_spec = true};

bool job_suspend(struct shim *shim, const struct pod *victim, reply_handler *on_reply)
{
    struct job *job = job_of(shim, victim);
    if (!job || job->facts.has_other_manager || job->facts.names_node || job->facts.finished)
        return false;
    if (job->suspending || job->facts.suspended)
        return true;
    /* A busy Job's resourceVersion keeps changing, so the patch only requires the same uid. */
    SCOPED_TREE struct tree *patch = tree_add_map(NULL, NULL);
    tree_add_text(tree_add_map(patch, "metadata"), "uid", job->object.uid);
    set_suspension(patch, true);
    job->suspending = true;
    outbox_send(shim, VERB_PATCH, &job->object, NULL, patch, &job->object, on_reply);
    return true;
}

void job_review(struct shim *shim, const struct pod *pod)
{
    const struct owner_reference *owner = &pod->facts.common->owner;
    struct job *job =
        owner->kind == KIND_JOB ? owner_find(&shim->store, pod->object.namespace, owner) : NULL;
    if (job && job->facts.preempted)
        outbox_report(shim, &job->object, 0);
}
