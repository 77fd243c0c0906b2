#include "shim/apps/related_objects.h"

#include "base/interned.h"
#include "base/os/log.h"
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/placement.h"
#include "shim/apps/pod_group.h"
#include "shim/decode/stamp.h"

/* The low bits of a namespace's hash. A hash of 0 is that of one which has not been applied. */
enum { NAMESPACE_EXISTS = 1, NAMESPACE_HAS_QUOTA = 2 };

static void read_namespace(const struct reading *reading, void *facts)
{
    struct namespace_facts *namespace = facts;
    struct faults *faults = reading->faults;
    const struct tree *annotations = field_map(faults, reading->metadata, "annotations");
    size_t warnings_before = faults->warnings;
    field_labels(faults, reading->metadata, "labels", &namespace->labels);
    namespace->parent_queue = atom_new(field_text(faults, annotations, YUNIKORN "parentqueue"));
    conf_read_namespace_quota(faults, annotations, &namespace->quota);
    uint64_t hash = tree_hash(annotations) + 2 * tree_hash(tree_get(reading->metadata, "labels"));
    bool has_quota = !quota_equal(&namespace->quota, &(struct quota){0});
    namespace->hash = hash << 2 | NAMESPACE_EXISTS | (has_quota ? NAMESPACE_HAS_QUOTA : 0);
    /* Whoever reads a file shows its warnings. Those of a live object can only go to the log. */
    if (faults->file || faults->warnings == warnings_before)
        return;
    SCOPED_TEXT char *text = fault_unmarked(faults->kept.items[faults->kept.count - 1].text);
    log_limited(LOG_WARNING, "namespace %s: %s", tree_text(tree_get(reading->metadata, "name")),
                text);
}

static void clear_namespace(void *facts)
{
    struct namespace_facts *namespace = facts;
    labels_clear(&namespace->labels);
    atom_drop(namespace->parent_queue);
    quota_clear(&namespace->quota);
}

/* Its quota annotations and a ClusterQueue's namespaceSelector also bear on applications that
 * already run, and on their waiting pods. */
static void follow_change(struct shim *shim, atom_t name, bool had_quota)
{
    SCOPED(counts_clear) struct counts namespaces = {0};
    counts_add(&namespaces, name, 1);
    applications_place_again(shim, &namespaces);
    /* If other namespaces share its queue, the quota of one of those may now count. */
    if (had_quota)
        applications_touch_all(shim);
}

static void apply_namespace(struct shim *shim, struct object *object)
{
    struct namespace_object *namespace = (struct namespace_object *)object;
    if (!object->gone && object->applied_hash == namespace->facts.hash)
        return;
    atom_t name = atom_new(object->name);
    IN_CORE(shim,
            core_set_namespace(shim->core, name, object->gone ? NULL : &namespace->facts.labels));
    if (object->applied_hash && !object->gone)
        follow_change(shim, name, object->applied_hash & NAMESPACE_HAS_QUOTA);
    else
        applications_reconsider(shim, name);
    object->applied_hash = namespace->facts.hash;
    atom_drop(name);
}

const struct handler namespace_handler = {HANDLER_OF(struct namespace_object), read_namespace,
                                          clear_namespace, apply_namespace};

static void read_strategy(const struct reading *reading, struct owner_facts *owner)
{
    SCOPED(faults_clear) struct faults checked_elsewhere = {0};
    const struct tree *strategy = tree_get(reading->spec, "strategy");
    owner->forbids_surge =
        text_equal(tree_text_at(strategy, "type"), "Recreate") ||
        words_find(WORDS("0", "0%"), tree_text_at(strategy, "rollingUpdate.maxSurge")) >= 0;
    owner->min_ready_ms = SECOND_MS * field_int(&checked_elsewhere, reading->spec,
                                                "minReadySeconds", 0, INT32_MAX, 0);
}

static void read_facts(const struct reading *reading, struct owner_facts *owner)
{
    SCOPED(faults_clear) struct faults checked_elsewhere = {0};
    owner_reference_read(reading->object, &owner->owner);
    owner->workload_class = kueue_read_priority_class(reading->metadata);
    owner->asks_for_pod_group =
        words_find(WORDS("0", "1"),
                   text_or(object_annotation(reading->object, GROUP_MIN_MEMBER), "1")) < 0;
    owner->has_stale_stamp = stamp_is_stale(reading->kind, reading->object);
    /* A Deployment copies its annotations to its ReplicaSet and never removes one there, so ignore
     * the copy. */
    if (owner->owner.kind != KIND_DEPLOYMENT) {
        owner->admission_gate = kueue_read_gate(reading->metadata);
        declared_limit_read(reading, &owner->limit);
    }
    if (reading->kind == KIND_DEPLOYMENT || reading->kind == KIND_REPLICA_SET)
        read_strategy(reading, owner);
    if (!tree_get(reading->metadata, "deletionTimestamp"))
        owner->replicas = field_int(&checked_elsewhere, reading->spec, "replicas", 0, INT32_MAX, 1);
}

static void clear_facts(void *facts)
{
    struct owner_facts *owner = facts;
    queue_labels_unshare(owner->queues);
    owner_reference_clear(&owner->owner);
    atom_drop(owner->workload_class);
    atom_drop(owner->admission_gate);
    atom_drop(owner->limit.fault);
}

static struct interner all_facts = {sizeof(struct owner_facts), clear_facts};

const struct owner_facts *owner_facts_read(const struct reading *reading, const char *volcano_queue)
{
    struct owner_facts draft;
    memset(&draft, 0, sizeof draft);
    draft.queues = queue_labels_share(reading->sharing, reading->metadata, volcano_queue);
    read_facts(reading, &draft);
    return intern_value(&all_facts, &draft);
}

void owner_facts_drop(const struct owner_facts *facts)
{
    interned_drop(&all_facts, facts);
}

void owner_refresh_reference(struct owner *owner)
{
    if (!owner->facts->owner.json)
        return;
    struct owner_facts draft;
    memcpy(&draft, owner->facts, sizeof draft);
    queue_labels_hold(draft.queues);
    atom_hold(draft.owner.name);
    atom_hold(draft.owner.uid);
    atom_hold(draft.owner.json);
    atom_hold(draft.workload_class);
    atom_hold(draft.admission_gate);
    atom_hold(draft.limit.fault);
    owner_reference_refresh(&draft.owner);
    owner_facts_drop(owner->facts);
    owner->facts = intern_value(&all_facts, &draft);
}

static void read_owner(const struct reading *reading, void *facts)
{
    *(const struct owner_facts **)facts = owner_facts_read(reading, NULL);
}

static void clear_owner(void *facts)
{
    owner_facts_drop(*(const struct owner_facts **)facts);
}

void *owner_find(const struct store *store, atom_t namespace,
                 const struct owner_reference *reference)
{
    struct object *owner = store_find(store, reference->kind, namespace, reference->name);
    return owner && (!reference->uid || text_equal(owner->uid, reference->uid)) ? owner : NULL;
}

bool pod_is_owned_by(const struct shim *shim, const struct pod *pod, enum kind kind)
{
    const struct owner_reference *reference = &pod->facts.common->owner;
    return reference->kind == kind && owner_find(&shim->store, pod->object.namespace, reference);
}

static uint64_t hash_surge_facts(const struct object *object)
{
    if (object->kind != KIND_DEPLOYMENT && object->kind != KIND_REPLICA_SET)
        return 0;
    const struct owner_facts *owner = ((const struct owner *)object)->facts;
    bool is_empty_set = object->kind == KIND_REPLICA_SET && !owner->replicas;
    return 2U * is_empty_set + 4U * owner->forbids_surge + 8U * (uint64_t)owner->min_ready_ms;
}

static void hash_time_limit(uint64_t *hash, const struct object *owner)
{
    if (owner->kind == KIND_POD)
        return;
    const struct declared_limit *limit = &((const struct owner *)owner)->facts->limit;
    const struct job *job = as_job(owner);
    int64_t values[] = {(int64_t)*hash, limit->ms, limit->kueue_ms, limit->deadline_ms,
                        job && job_time(job)->countdown};
    *hash = hash_bytes(values, sizeof values);
    hash_add_text(hash, limit->fault);
}

/* The hash is never 0, which stands for an owner that has not been applied. */
static uint64_t hash_inheritance(const struct inheritance *owners)
{
    uint64_t hash = owners->count;
    hash_add_text(&hash, owners->workload_class);
    hash_add_text(&hash, owners->admission_gate);
    for (size_t i = 0; i < owners->count; i++) {
        const struct job *job = as_job(owners->chain[i].object);
        hash += owners->chain[i].queues->has_yunikorn_id;
        hash_time_limit(&hash, owners->chain[i].object);
        /* All of these decide a pod's application, its gang or whether it may start. */
        if (job) {
            hash += job->read_hash + 2UL * job->mode + 8UL * job->facts.hold;
            hash_add_text(&hash, job->application_name);
        }
        hash += hash_surge_facts(owners->chain[i].object);
        for (enum queue_spelling spelling = 0; spelling < QUEUE_SPELLINGS; spelling++)
            hash_add_text(&hash, owners->chain[i].queues->names[spelling]);
    }
    return hash | 1;
}

void owner_apply(struct shim *shim, struct object *object)
{
    struct owner *owner = (struct owner *)object;
    uint64_t hash = 0;
    const struct owner_reference *above = &owner->facts->owner;
    dependency_set_rare(shim, &owner->on_owner, object, above->kind,
                        object->gone ? NULL : dependency_id(above));
    if (!object->gone) {
        struct inheritance owners = owners_find(
            &shim->store, object->namespace, &(struct owner_reference){object->kind, object->name});
        hash = hash_inheritance(&owners) ^ (owner->facts->has_stale_stamp ? 2 : 0) ^
               (owner->facts->asks_for_pod_group ? 4 : 0);
    }
    if (hash != object->applied_hash)
        dependents_touch(shim, object->kind, object->namespace, object->name);
    object->applied_hash = hash;
}

const struct handler owner_handler = {HANDLER_OF(struct owner), read_owner, clear_owner,
                                      owner_apply};

struct inheritance owners_find(const struct store *store, atom_t namespace,
                               const struct owner_reference *first)
{
    struct inheritance found = {namespace};
    /* A pod that makes other pods is already running, so no admission gate above it counts. */
    bool is_admitted = false;
    for (const struct owner_reference *next = first; found.count < OWNERS_MAX && next->name;) {
        const struct object *object = owner_find(store, namespace, next);
        if (!object) {
            /* Pods arrive in order on one watch, so an owner that is a pod and is missing has been
             * deleted. */
            found.incomplete = next->kind != KIND_POD;
            found.missing_kind = next->kind;
            break;
        }
        const struct pod_common *pod =
            object->kind == KIND_POD ? ((const struct pod *)object)->facts.common : NULL;
        const struct owner_facts *owner = pod ? NULL : ((const struct owner *)object)->facts;
        found.chain[found.count].object = object;
        found.chain[found.count++].queues = pod ? &pod->queues : owner->queues;
        if (!found.workload_class)
            found.workload_class = pod ? pod->workload_class : owner->workload_class;
        is_admitted |= pod != NULL;
        if (owner && owner->admission_gate && !found.gated && !is_admitted) {
            found.admission_gate = owner->admission_gate;
            found.gated = object;
        }
        next = pod ? &pod->owner : &owner->owner;
    }
    return found;
}

struct inheritance pod_owners(const struct shim *shim, const struct pod *pod)
{
    struct inheritance owners =
        owners_find(&shim->store, pod->object.namespace, &pod->facts.common->owner);
    const struct pod_group *group = pod_group_of(shim, pod);
    if (group && group->facts.queue) {
        owners.group = &group->object;
        owners.group_queue = group->facts.queue;
    }
    return owners;
}

struct queue_request pod_queue_request(const struct shim *shim, const struct pod *pod)
{
    struct inheritance owners = pod_owners(shim, pod);
    return queue_request_choose(shim, &pod->facts.common->queues, &owners);
}
