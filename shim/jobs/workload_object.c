/* Reads Workloads, and gives each to the job that controls it. */
#include "base/doc/json.h"
#include "base/interned.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "shim/apps/kueue.h"
#include "shim/decode/leftovers.h"
#include "shim/jobs/pods_ready.h"

static void clear_common(void *value)
{
    struct workload_common *common = value;
    atom_drop(common->queue);
    atom_drop(common->deactivation);
    atom_drop(common->priority_class.name);
    tree_free(common->other_finalizers);
    tree_free(common->checks);
}

static struct interner commons = {sizeof(struct workload_common), clear_common};

static void read_owner(const struct reading *reading, struct workload_facts *workload,
                       struct workload_common *common)
{
    SCOPED(owner_reference_clear) struct owner_reference owner = {0};
    owner_reference_read(reading->object, &owner);
    common->owner_kind = owner.kind;
    workload->owner_name = atom_hold(owner.name);
    workload->owner_uid = atom_hold(owner.uid);
}

static void read_priority(const struct reading *reading, struct workload_common *common)
{
    const struct tree *spec = reading->spec;
    const char *priority = tree_text_at(spec, "priority");
    common->priority =
        (int32_t)field_int(reading->faults, spec, "priority", INT32_MIN, INT32_MAX, 0);
    common->has_set_priority =
        priority && !text_equal(priority, object_annotation(reading->object, WORKLOAD_PRIORITY));
    common->priority_class.name =
        atom_new(text_or(tree_text_at(spec, "priorityClassRef.name"),
                         text_or(tree_text_at(spec, "priorityClassName"), NULL)));
    common->priority_class.is_of_kueue =
        text_starts(text_or(tree_text_at(spec, "priorityClassRef.group"),
                            text_or(tree_text_at(spec, "priorityClassSource"), "")),
                    KUEUE_GROUP);
}

static void read_status(const struct reading *reading, struct workload_facts *workload,
                        struct workload_common *common)
{
    const struct tree *checks = field_maps(reading->faults, reading->status, "admissionChecks");
    TREE_EACH (check, checks) {
        field_required(reading->faults, check, "name");
        field_choice(reading->faults, check, "state",
                     WORDS("Pending", "Ready", "Retry", "Rejected"), -1);
    }
    common->is_reserved = condition_with(reading->status, "QuotaReserved", "True");
    common->is_finished = condition_with(reading->status, "Finished", "True");
    if (tree_first(checks))
        common->checks = tree_add_copy(NULL, NULL, checks);
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    for (const char *const *key = WORDS("conditions", "admission", "requeueState"); *key; key++)
        tree_add_copy(status, *key, tree_get(reading->status, *key));
    struct tree *pending = tree_find(tree_get(status, "conditions"), "type", "QuotaReserved");
    if (text_equal(tree_text_at(pending, "reason"), WORKLOAD_PENDING))
        tree_unset(pending, "message");
    SCOPED_BUFFER struct buffer text = {0};
    json_write(status, &text);
    workload->status = atom_new(common->is_finished ? NULL : text.data);
}

static void read_workload(const struct reading *reading, void *facts)
{
    struct workload_facts *workload = facts;
    struct workload_common draft, *common = memset(&draft, 0, sizeof draft);
    const struct tree *sets = field_maps(reading->faults, reading->spec, "podSets");
    read_owner(reading, workload, common);
    common->queue = atom_new(field_text(reading->faults, reading->spec, "queueName"));
    common->deactivation = atom_new(object_annotation(reading->object, WORKLOAD_DEACTIVATION));
    common->set_count = (uint32_t)tree_count(sets);
    workload->sets_hash = workload_hash_pod_sets(sets);
    common->generation = status_number(reading->metadata, "generation");
    common->max_execution_s = status_number(reading->spec, "maximumExecutionTimeSeconds");
    common->is_active = field_bool(reading->faults, reading->spec, "active", true);
    common->is_terminating = tree_get(reading->metadata, "deletionTimestamp");
    common->has_label = object_label(reading->object, WORKLOAD_JOB_UID);
    read_priority(reading, common);
    common->other_finalizers = leftovers_other_finalizers(reading->metadata);
    common->is_of_kueue =
        common->other_finalizers || !object_annotation(reading->object, WORKLOAD_PRIORITY);
    read_status(reading, workload, common);
    workload->common = intern_value(&commons, common);
    if (reading->faults->file && !kind_is_job(workload->common->owner_kind))
        fault_warn(reading->faults, reading->metadata,
                   "this Workload has no effect, since no job controls it; name one in "
                   "ownerReferences, with controller: true");
}

static void clear_workload(void *facts)
{
    struct workload_facts *workload = facts;
    atom_drop(workload->owner_name);
    atom_drop(workload->owner_uid);
    interned_drop(&commons, workload->common);
    atom_drop(workload->status);
}

/* Kueue leaves finished Workloads beside an elastic job's current one. In a simulation, one that a
 * manifest brings replaces the one that monoq made. */
static bool replaces(const struct shim *shim, const struct kueue_workload *new,
                     const struct kueue_workload *old)
{
    if (!old || old->object.gone)
        return true;
    if (new->facts.common->is_finished != old->facts.common->is_finished)
        return old->facts.common->is_finished;
    return shim->options.simulated && new->object.serial > old->object.serial;
}

static void detach(struct shim *shim, struct kueue_workload *workload)
{
    struct job_workload *own = workload->job->workload;
    workload->job = NULL;
    own->seen = NULL;
    workload_forget_sent(own);
    workload_queue(shim, own);
    store_touch(&shim->store, &own->job->object);
}

static void restore(struct shim *shim, struct job_workload *own)
{
    SCOPED_TREE struct tree *status = json_parse_text(own->seen->facts.status);
    /* Most of a backlog has nothing to restore. */
    if (!own->progress && !tree_get(status, "requeueState") &&
        !condition_with(status, "Evicted", "True") &&
        !tree_find(tree_get(status, "conditions"), "type", "PodsReady"))
        return;
    workload_progress_ensure(own)->requeue_ms =
        status_time(tree_get(status, "requeueState"), "requeueAt");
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
    const struct workload_common *common = facts->common;
    int64_t values[] = {!common->is_active, common->has_set_priority,
                        common->has_set_priority ? common->priority : 0, common->checks != NULL};
    bool is_plain = !values[0] && !values[1] && !values[3];
    uint64_t before = workload->object.applied_hash;
    workload->object.applied_hash = is_plain ? 0 : hash_bytes(values, sizeof values);
    return common->checks || workload->object.applied_hash != before;
}

static void apply_workload(struct shim *shim, struct object *object)
{
    struct kueue_workload *workload = (struct kueue_workload *)object;
    const struct owner_reference *owner = &(struct owner_reference){
        workload->facts.common->owner_kind, workload->facts.owner_name, workload->facts.owner_uid};
    bool has_owner = !object->gone && !shim->closing && owner->name && kind_is_job(owner->kind);
    struct job *job = has_owner ? owner_find(&shim->store, object->namespace, owner) : NULL;
    if (workload->job && workload->job != job)
        detach(shim, workload);
    if (job && !workload->job &&
        replaces(shim, workload, job->workload ? job->workload->seen : NULL))
        attach(shim, workload, job);
    dependency_set_rare(shim, &workload->on_owner, object, owner->kind,
                        has_owner && !job ? owner->name : NULL);
    if (!object->gone && workload->facts.common->other_finalizers)
        outbox_report(shim, object, 0);
    if (!workload->job)
        return;
    if (shim->options.standby)
        restore(shim, workload->job->workload);
    workload_queue(shim, workload->job->workload);
    if (bears_on_job(workload) || workload_fault(workload->job->workload))
        store_touch(&shim->store, &workload->job->object);
}

static struct tree *remove_finalizer(struct shim *shim, struct object *object)
{
    return kueue_finalizer_patch(shim, object,
                                 ((struct kueue_workload *)object)->facts.common->other_finalizers);
}

const struct handler workload_handler = {HANDLER_OF(struct kueue_workload),
                                         read_workload,
                                         clear_workload,
                                         apply_workload,
                                         remove_finalizer,
                                         .patches_spec = true};
