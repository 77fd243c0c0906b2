/* Reads Workloads, and gives each to the job that controls it. */
#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/apps/kueue.h"
#include "shim/decode/leftovers.h"
#include "shim/jobs/pods_ready.h"

static void read_priority(const struct reading *reading, struct workload_facts *workload)
{
    const struct tree *spec = reading->spec;
    const char *priority = tree_text_at(spec, "priority");
    workload->priority =
        (int32_t)field_int(reading->faults, spec, "priority", INT32_MIN, INT32_MAX, 0);
    workload->has_set_priority =
        priority && !text_equal(priority, object_annotation(reading->object, WORKLOAD_PRIORITY));
    workload->priority_class = (struct priority_class_ref){
        atom_new(text_or(tree_text_at(spec, "priorityClassRef.name"),
                         text_or(tree_text_at(spec, "priorityClassName"), NULL))),
        text_starts(text_or(tree_text_at(spec, "priorityClassRef.group"),
                            text_or(tree_text_at(spec, "priorityClassSource"), "")),
                    KUEUE_GROUP)};
}

static void read_status(const struct reading *reading, struct workload_facts *workload)
{
    const struct tree *checks = field_maps(reading->faults, reading->status, "admissionChecks");
    TREE_EACH (check, checks) {
        field_required(reading->faults, check, "name");
        field_choice(reading->faults, check, "state",
                     WORDS("Pending", "Ready", "Retry", "Rejected"), -1);
    }
    workload->is_reserved = condition_with(reading->status, "QuotaReserved", "True");
    workload->is_finished = condition_with(reading->status, "Finished", "True");
    if (tree_first(checks))
        workload->checks = tree_add_copy(NULL, NULL, checks);
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    for (const char *const *key = WORDS("conditions", "admission", "requeueState"); *key; key++)
        tree_add_copy(status, *key, tree_get(reading->status, *key));
    struct tree *pending = tree_find(tree_get(status, "conditions"), "type", "QuotaReserved");
    if (text_equal(tree_text_at(pending, "reason"), WORKLOAD_PENDING))
        tree_unset(pending, "message");
    SCOPED_BUFFER struct buffer text = {0};
    json_write(status, &text);
    workload->status = atom_new(workload->is_finished ? NULL : text.data);
}

static void read_workload(const struct reading *reading, void *facts)
{
    struct workload_facts *workload = facts;
    const struct tree *sets = field_maps(reading->faults, reading->spec, "podSets");
    owner_reference_read(reading->object, &workload->owner);
    workload->queue = atom_new(field_text(reading->faults, reading->spec, "queueName"));
    workload->deactivation = atom_new(object_annotation(reading->object, WORKLOAD_DEACTIVATION));
    workload->set_count = (uint32_t)tree_count(sets);
    workload->sets_hash = workload_hash_pod_sets(sets);
    workload->generation = status_number(reading->metadata, "generation");
    workload->max_execution_s = status_number(reading->spec, "maximumExecutionTimeSeconds");
    workload->is_active = field_bool(reading->faults, reading->spec, "active", true);
    workload->is_terminating = tree_get(reading->metadata, "deletionTimestamp");
    workload->has_label = object_label(reading->object, WORKLOAD_JOB_UID);
    read_priority(reading, workload);
    workload->other_finalizers = leftovers_other_finalizers(reading->metadata);
    workload->is_of_kueue =
        workload->other_finalizers || !object_annotation(reading->object, WORKLOAD_PRIORITY);
    read_status(reading, workload);
    if (reading->faults->file && !kind_is_job(workload->owner.kind))
        fault_warn(reading->faults, reading->metadata,
                   "this Workload has no effect, since no job controls it; name one in "
                   "ownerReferences, with controller: true");
}

static void clear_workload(void *facts)
{
    struct workload_facts *workload = facts;
    owner_reference_clear(&workload->owner);
    atom_drop(workload->queue);
    atom_drop(workload->deactivation);
    atom_drop(workload->priority_class.name);
    atom_drop(workload->status);
    tree_free(workload->checks);
    tree_free(workload->other_finalizers);
}

/* Kueue leaves finished Workloads beside an elastic job's current one. In a simulation, one that a
 * manifest brings replaces the one that monoq made. */
static bool replaces(const struct shim *shim, const struct kueue_workload *new,
                     const struct kueue_workload *old)
{
    if (!old || old->object.gone)
        return true;
    if (new->facts.is_finished != old->facts.is_finished)
        return old->facts.is_finished;
    return shim->options.simulated && new->object.serial > old->object.serial;
}

static void detach(struct shim *shim, struct kueue_workload *workload)
{
    struct job_workload *own = workload->job->workload;
    workload->job = NULL;
    own->seen = NULL;
    own->sent = 0;
    workload_queue(shim, own);
    store_touch(&shim->store, &own->job->object);
}

static void restore(struct shim *shim, struct job_workload *own)
{
    SCOPED_TREE struct tree *status = json_parse_text(own->seen->facts.status);
    own->requeue_ms = status_time(tree_get(status, "requeueState"), "requeueAt");
    pods_ready_restore(shim, own, status);
}

static void attach(struct shim *shim, struct kueue_workload *workload, struct job *job)
{
    /* If the job has been reviewed here before, this process knows better than the status. */
    bool is_new = !job->workload;
    struct job_workload *own = job_workload_ensure(job);
    if (own->seen)
        detach(shim, own->seen);
    own->seen = workload;
    workload->job = job;
    if (is_new)
        restore(shim, own);
}

/* Whether the job must be reviewed for this change. Most changes are only monoq's own writes. */
static bool bears_on_job(struct kueue_workload *workload)
{
    const struct workload_facts *facts = &workload->facts;
    int64_t values[] = {!facts->is_active, facts->has_set_priority,
                        facts->has_set_priority ? facts->priority : 0, facts->checks != NULL};
    bool is_plain = !values[0] && !values[1] && !values[3];
    uint64_t before = workload->object.applied_hash;
    workload->object.applied_hash = is_plain ? 0 : hash_bytes(values, sizeof values);
    return facts->checks || workload->object.applied_hash != before;
}

static void apply_workload(struct shim *shim, struct object *object)
{
    struct kueue_workload *workload = (struct kueue_workload *)object;
    const struct owner_reference *owner = &workload->facts.owner;
    bool has_owner = !object->gone && !shim->closing && owner->name && kind_is_job(owner->kind);
    struct job *job = has_owner ? owner_find(&shim->store, object->namespace, owner) : NULL;
    if (workload->job && workload->job != job)
        detach(shim, workload);
    if (job && !workload->job &&
        replaces(shim, workload, job->workload ? job->workload->seen : NULL))
        attach(shim, workload, job);
    dependency_set(shim, &workload->on_owner, object, owner->kind,
                   has_owner && !job ? owner->name : NULL);
    if (!object->gone && workload->facts.other_finalizers)
        outbox_report(shim, object, 0);
    if (!workload->job)
        return;
    if (shim->options.standby)
        restore(shim, workload->job->workload);
    workload_queue(shim, workload->job->workload);
    if (bears_on_job(workload) || workload->job->workload->fault)
        store_touch(&shim->store, &workload->job->object);
}

static struct tree *remove_finalizer(struct shim *shim, struct object *object)
{
    return kueue_finalizer_patch(shim, object,
                                 ((struct kueue_workload *)object)->facts.other_finalizers);
}

const struct handler workload_handler = {HANDLER_OF(struct kueue_workload),
                                         read_workload,
                                         clear_workload,
                                         apply_workload,
                                         remove_finalizer,
                                         .patches_spec = true};
