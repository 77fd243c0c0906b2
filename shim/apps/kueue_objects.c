/* Keeps Kueue's objects, which feed the policy, and writes the status of the queues among them. */
#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "core/usage.h"
#include "shim/apps/job.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue.h"
#include "shim/decode/leftovers.h"
#include "shim/store/condition.h"
#include "shim/store/state.h"

/* Statuses are updated only this often, since counting walks all applications. */
enum { STATUS_EVERY_MS = SECOND_MS };

struct kueue_object {
    struct object object;
    struct kueue_facts {
        struct tree *document; /* The parts of the object that the policy reads. */
        struct tree *status;
        struct tree *other_finalizers; /* NULL unless it has Kueue's. */
        int64_t generation;
        bool is_older_version;
    } facts;
    int64_t pending, reserving, admitted;
    resources_t usage;      /* Only a LocalQueue has this. */
    resources_t unadmitted; /* The quota of jobs that still wait for checks or nodes. */
    uint64_t current_for;   /* The figures for which its status needed no write, as a hash. */
};

static void read_object(const struct reading *reading, void *facts)
{
    struct kueue_facts *kept = facts;
    struct tree *document = kept->document = tree_add_map(NULL, NULL),
                *metadata = tree_add_map(document, "metadata");
    tree_add_text(document, "kind", kinds[reading->kind].name);
    tree_add_copy(document, "value", tree_get(reading->object, "value"));
    tree_add_copy(document, "spec", tree_get(reading->object, "spec"));
    tree_add_copy(metadata, "name", tree_get(reading->metadata, "name"));
    tree_add_copy(metadata, "namespace", tree_get(reading->metadata, "namespace"));
    TREE_EACH (annotation, tree_get(reading->metadata, "annotations")) {
        if (text_starts(annotation->key, MONOQ))
            tree_add_copy(tree_ensure(metadata, "annotations", TREE_MAP), annotation->key,
                          annotation);
    }
    if (reading->kind == KIND_ADMISSION_CHECK) {
        const struct tree *active =
            tree_find(tree_get(reading->status, "conditions"), "type", "Active");
        struct tree *copy =
            tree_add_map(tree_ensure(document, "status.conditions", TREE_LIST), NULL);
        tree_add_text(copy, "type", "Active");
        tree_add_copy(copy, "status", tree_get(active, "status"));
    }
    kept->status = tree_add_copy(NULL, NULL, reading->status);
    kept->other_finalizers = leftovers_other_finalizers(reading->metadata);
    kept->generation = field_int(reading->faults, reading->metadata, "generation", 0, INT64_MAX, 0);
    kept->is_older_version = text_equal(tree_text(tree_get(reading->object, "apiVersion")),
                                        kinds[reading->kind].older_api_version);
}

static void clear_object(void *facts)
{
    tree_free(((struct kueue_facts *)facts)->document);
    tree_free(((struct kueue_facts *)facts)->status);
    tree_free(((struct kueue_facts *)facts)->other_finalizers);
}

/* Applies a changed LocalQueue without a reload, if it can. Tenants write LocalQueues, and a reload
 * walks everybody's pods. */
static bool amend_policy(struct shim *shim, const struct kueue_object *own)
{
    if (own->object.kind != KIND_LOCAL_QUEUE || !shim->policy || shim->policy->leave_to_kueue)
        return false;
    VEC_EACH (source, &shim->in_force) {
        if (source->dialect == DIALECT_KUEUE || source->dialect == DIALECT_HOPSWORKS)
            return false;
    }
    SCOPED(faults_clear) struct faults faults = {0};
    policy_amend_local_queue(shim->policy, own->facts.document, own->object.gone, &faults);
    VEC_EACH (each, &faults.kept) {
        /* A simulation has already shown these warnings. If a reload is due, one about a missing
         * ClusterQueue may be out of date. */
        SCOPED_TEXT char *text = fault_unmarked(each->text);
        if (!shim->options.simulated && !own->object.gone && !shim->kueue_changed)
            log_limited(LOG_WARNING, "%s", text);
    }
    return true;
}

static void clear_counts(struct kueue_object *queue)
{
    queue->pending = queue->reserving = queue->admitted = 0;
    resources_clear(&queue->usage);
    resources_clear(&queue->unadmitted);
}

static void apply_object(struct shim *shim, struct object *object)
{
    struct kueue_object *own = (struct kueue_object *)object;
    /* Hash the JSON text, because tree_hash ignores empty values, and an empty namespaceSelector
     * means the opposite of none. */
    SCOPED_BUFFER struct buffer text = {0};
    json_write(own->facts.document, &text);
    uint64_t hash = object->gone ? 0 : hash_bytes(text.data, text.size);
    if (hash != object->applied_hash && !amend_policy(shim, own))
        shim->kueue_changed = true;
    object->applied_hash = hash;
    own->current_for = 0;
    if (object->gone)
        clear_counts(own);
    else
        kueue_note_change(shim);
    if (!object->gone && own->facts.other_finalizers)
        outbox_report(shim, object, 0);
}

void kueue_lend_objects(const struct shim *shim, conf_sources_t *sources)
{
    for (enum kind kind = KIND_PROVISIONING_CONFIG; kind <= KIND_LOCAL_QUEUE; kind++) {
        SCOPED_VEC objects_t objects = store_in_order(&shim->store, kind);
        VEC_EACH (object, &objects)
            VEC_PUSH(sources, {NULL, DIALECT_KUEUE,
                               ((struct kueue_object *)*object)->facts.document, ORIGIN_CLUSTER});
    }
}

/* Returns the job, if it is one workload. A job of groups, which are admitted singly, is not. */
static const struct job *whole_job(const struct job_gang *gang)
{
    const struct job *job = gang->object;
    return job && job_is_active(job) && job->object.kind != KIND_LEADER_WORKER_SET ? job : NULL;
}

/* For Kueue's counts, a job or a gang is one workload, and so is each pod outside those. */
static void count_workloads(struct kueue_object *queue, const struct application *application)
{
    int64_t running = (int64_t)application_count_of(application, CATEGORY_RUNNING);
    int64_t waiting = (int64_t)application_count_of(application, CATEGORY_WAITING);
    if (!queue)
        return;
    EACH_JOB_GANG (gang, application) {
        const struct job *job = whole_job(gang);
        if (!job)
            continue;
        queue->pending += job->stage == JOB_WAITING;
        queue->reserving += job->stage == JOB_QUOTA_RESERVED;
        queue->admitted += job->stage == JOB_ADMITTED;
        if (job->stage == JOB_QUOTA_RESERVED && job_gang_app(gang))
            resources_add(&queue->unadmitted, core_app_usage(job_gang_app(gang)), 1);
        for (const struct pod *pod = NULL; (pod = job_next_pod(job, pod));) {
            running -= pod->category == CATEGORY_RUNNING;
            waiting -= pod->category == CATEGORY_WAITING;
        }
    }
    queue->admitted += application->is_gang ? running > 0 : running;
    queue->pending += application->is_gang ? waiting && !running : waiting;
    if (queue->object.kind == KIND_LOCAL_QUEUE && application->app)
        resources_add(&queue->usage, application_usage(application), 1);
}

static void update_statuses(struct timer *timer UNUSED, void *context)
{
    struct shim *shim = context;
    const struct store *store = &shim->store;
    MAP_EACH (check, &store->objects[KIND_ADMISSION_CHECK], struct object)
        outbox_report(shim, check, 0);
    for (enum kind kind = KIND_COHORT; kind <= KIND_LOCAL_QUEUE; kind++) {
        MAP_EACH (queue, &store->objects[kind], struct kueue_object) {
            clear_counts(queue);
            outbox_report(shim, &queue->object, 0);
        }
    }
    MAP_EACH (each, &shim->applications, struct application) {
        const struct record *record = each->record;
        count_workloads(store_find(store, KIND_CLUSTER_QUEUE, NULL, record->cluster_queue), each);
        count_workloads(store_find(store, KIND_LOCAL_QUEUE, each->namespace, record->local_queue),
                        each);
    }
}

void kueue_note_change(struct shim *shim)
{
    const struct map *objects = shim->store.objects;
    bool has_queues = objects[KIND_COHORT].count || objects[KIND_CLUSTER_QUEUE].count ||
                      objects[KIND_LOCAL_QUEUE].count || objects[KIND_ADMISSION_CHECK].count;
    /* Nothing in a simulation reads a status. */
    if (has_queues && !shim->options.simulated && !timer_is_set(&shim->kueue_timer))
        timer_set(&shim->timers, &shim->kueue_timer, shim->now_ms + STATUS_EVERY_MS,
                  update_statuses);
}

/* Adds one entry for each resource and flavor that the queue has quota in. */
static void add_usage(struct tree *status, const char *key, const struct queue_view *queue,
                      const resources_t *own_usage, const resources_t *left_out)
{
    struct tree *flavors = tree_add_list(status, key);
    VEC_EACH (nominal, &queue->spec->quota.guaranteed) {
        const char *name = resource_flavor(nominal->name);
        struct tree *flavor = tree_find(flavors, "name", name);
        if (!flavor)
            tree_add_text(flavor = tree_add_map(flavors, NULL), "name", name);
        struct tree *entry = tree_add_map(tree_ensure(flavor, "resources", TREE_LIST), NULL);
        SCOPED_TEXT char *kind = resource_kind(nominal->name);
        amount_t total = resources_get(own_usage ? own_usage : queue->usage, nominal->name) -
                         (left_out ? resources_get(left_out, nominal->name) : 0);
        amount_t charged = total + resources_get(queue->kept_below, nominal->name);
        tree_add_text(entry, "name", kind);
        tree_add_text(entry, "total", resource_format(kind, total).text);
        if (!own_usage)
            tree_add_text(entry, "borrowed",
                          resource_format(kind, MAX(charged - nominal->amount, 0)).text);
    }
}

static void add_active(const struct shim *shim, const struct kueue_object *own, struct tree *status,
                       const struct listing *local, const struct listing *queue)
{
    const struct listing *self = local ? local : queue;
    const char *reason = "Ready", *message = "Can admit new workloads";
    if (self->problem || self->stop) {
        reason = self->problem ? self->problem_kind : "Stopped";
        message = text_or(self->problem, "Its stopPolicy holds new workloads");
    } else if (!queue || queue->problem || queue->stop) {
        reason = queue ? "ClusterQueueIsInactive" : "ClusterQueueDoesNotExist";
        message = queue ? "Its ClusterQueue admits nothing" : "Its ClusterQueue does not exist";
    }
    tree_add_int(condition_add(status, own->facts.status, "Active", text_equal(reason, "Ready"),
                               reason, message, shim->now_ms),
                 "observedGeneration", own->facts.generation);
    tree_add_int(status, "pendingWorkloads", own->pending);
    tree_add_int(status, "reservingWorkloads", own->reserving + own->admitted);
    tree_add_int(status, "admittedWorkloads", own->admitted);
}

static void add_share(struct tree *status, const struct queue_view *queue)
{
    double share = queue->borrowed_share;
    int64_t whole = share < 1e18 ? (int64_t)share : INT64_MAX - 1;
    tree_add_int(tree_add_map(status, "fairSharing"), "weightedShare",
                 whole + ((double)whole < share));
}

/* As in Kueue, only what the ClusterQueue has quota in is shown, summed over its flavors. */
static void add_past_usage(const struct shim *shim, const char *path, const char *local_queue,
                           struct tree *status)
{
    struct past_usage_view usage;
    if (!core_find_local_usage(shim->core, path, local_queue, &usage))
        return;
    SCOPED(totals_clear) totals_t consumed = {0};
    VEC_EACH (total, usage.average) {
        SCOPED_TEXT char *kind = resource_kind(total->name);
        if (resource_flavor(total->name))
            totals_add_one(&consumed, kind, total->value);
    }
    struct tree *sharing = tree_add_map(status, "fairSharing"),
                *past = tree_add_map(sharing, "admissionFairSharingStatus"),
                *resources = tree_add_map(past, "consumedResources");
    tree_add_int(sharing, "weightedShare", 0); /* Kueue's schema requires it. */
    VEC_EACH (total, &consumed) {
        amount_t amount = (amount_t)MIN(total->value * AMOUNT_ONE, (double)AMOUNT_MAX);
        amount -= resource_is_bytes(total->name) ? amount % AMOUNT_ONE : 0;
        tree_add_text(resources, total->name, quantity_format(amount, false).text);
    }
    tree_add_text(past, "lastUpdate", timestamp_format(usage.at_ms).text);
}

/* Only the provisioning checks are monoq's. The others have their own controllers. */
static struct tree *compose_check_status(const struct shim *shim, const struct kueue_object *own)
{
    const struct listing *check = map_get(&shim->policy->directory.checks, own->object.key);
    if (!check || !check->is_provisioning)
        return NULL;
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    tree_add_int(condition_add(status, own->facts.status, "Active", !check->problem,
                               text_or(check->problem_kind, "Active"),
                               text_or(check->problem, "The admission check is active"),
                               shim->now_ms),
                 "observedGeneration", own->facts.generation);
    return outbox_status_patch(&own->object, status, own->facts.status);
}

struct tree *kueue_finalizer_patch(const struct shim *shim, const struct object *object,
                                   const struct tree *other_finalizers)
{
    if (!other_finalizers || !shim->policy->replaces_kueue || shim->options.simulated)
        return NULL;
    struct tree *patch = outbox_new_patch(object);
    tree_add_copy(tree_get(patch, "metadata"), "finalizers", other_finalizers);
    return patch;
}

/* All that a queue's status shows and that can change while the object itself does not. */
static uint64_t hash_figures(const struct shim *shim, const struct kueue_object *own,
                             const struct queue_view *view)
{
    SCOPED_BUFFER struct buffer key = {0};
    int64_t counts[] = {(int64_t)shim->policy_version, own->pending, own->reserving, own->admitted};
    BUFFER_VALUE(&key, counts);
    BUFFER_VALUE(&key, view->borrowed_share);
    resources_key(&own->unadmitted, &key);
    resources_key(own->object.kind == KIND_LOCAL_QUEUE ? &own->usage : view->usage, &key);
    resources_key(view->kept_below, &key);
    struct past_usage_view past;
    if (core_find_local_usage(shim->core, view->spec->path, own->object.key, &past)) {
        BUFFER_VALUE(&key, past.at_ms);
        VEC_EACH (total, past.average)
            BUFFER_VALUE(&key, total->value);
    }
    return hash_bytes(key.data, key.size);
}

static void add_figures(const struct shim *shim, const struct kueue_object *own,
                        const struct queue_view *view, struct tree *status)
{
    bool is_local = own->object.kind == KIND_LOCAL_QUEUE;
    const resources_t *usage = is_local ? &own->usage : NULL;
    if (own->object.kind != KIND_COHORT)
        add_usage(status, "flavorsReservation", view, usage, NULL);
    add_usage(status, is_local && own->facts.is_older_version ? "flavorUsage" : "flavorsUsage",
              view, usage, &own->unadmitted);
    if (is_local)
        add_past_usage(shim, view->spec->path, own->object.key, status);
    else if (shim->policy->core.fair_sharing)
        add_share(status, view);
}

static struct tree *compose_status(struct shim *shim, struct object *object)
{
    struct kueue_object *own = (struct kueue_object *)object;
    if (!shim->policy || shim->policy->leave_to_kueue)
        return NULL;
    struct tree *patch = kueue_finalizer_patch(shim, object, own->facts.other_finalizers);
    if (patch || (object->kind != KIND_ADMISSION_CHECK && object->kind < KIND_COHORT))
        return patch;
    if (object->kind == KIND_ADMISSION_CHECK)
        return compose_check_status(shim, own);
    const struct directory *directory = &shim->policy->directory;
    bool is_local = object->kind == KIND_LOCAL_QUEUE, is_cohort = object->kind == KIND_COHORT;
    const struct listing *local = is_local ? map_get(&directory->local_queues, object->key) : NULL;
    const struct listing *queue =
        map_get(is_cohort ? &directory->cohorts : &directory->cluster_queues,
                is_local ? text_or(local ? local->cluster_queue : NULL, "") : object->key);
    if (is_local ? !local : !queue)
        return NULL;

    struct queue_view view;
    bool has_view = queue && queue->path && core_find_queue(shim->core, queue->path, &view);
    /* A change to one queue has all looked at. */
    uint64_t figures = has_view ? hash_figures(shim, own, &view) : 0;
    if (figures && figures == own->current_for && !object->dirty.position)
        return NULL;
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    if (!is_cohort)
        add_active(shim, own, status, local, queue);
    if (has_view)
        add_figures(shim, own, &view, status);
    patch = outbox_status_patch(object, status, own->facts.status);
    own->current_for = patch ? 0 : figures;
    return patch;
}

const struct handler kueue_handler = {HANDLER_OF(struct kueue_object), read_object, clear_object,
                                      apply_object, compose_status};
