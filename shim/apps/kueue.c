#include "shim/apps/kueue.h"

#include "base/os/log.h"
#include "base/text.h"
#include "core/usage.h"
#include "shim/apps/job_gang.h"
#include "shim/apps/kueue_scope.h"
#include "shim/store/state.h"

static const struct listing *local_queue_of(const struct shim *shim, atom_t namespace,
                                            const char *name)
{
    const struct map *local_queues = &shim->policy->directory.local_queues;
    if (!name || !local_queues->count)
        return NULL;
    SCOPED_TEXT char *key = object_key(namespace, name);
    return map_get(local_queues, key);
}

struct queue_request kueue_default_request(const struct shim *shim, atom_t namespace)
{
    const struct listing *queue = local_queue_of(shim, namespace, "default");
    if (!queue || words_find(WORDS("kube-system", "kueue-system"), namespace) >= 0 ||
        !kueue_manages(shim, namespace))
        return (struct queue_request){0};
    return (struct queue_request){queue->name, "default LocalQueue", true};
}

bool kueue_has_local_queue(const struct shim *shim, atom_t namespace, const char *name)
{
    return local_queue_of(shim, namespace, name) != NULL;
}

bool kueue_is_meant(const struct shim *shim, const struct listing *queue, const char *name)
{
    if (!queue)
        return false;
    SCOPED_TEXT char *path = queue_path_of(name);
    struct queue_view namesake;
    return text_equal(path, queue->path) ||
           (text_equal(name, queue->name) &&
            !(core_find_queue(shim->core, path, &namesake) && namesake.origin == QUEUE_CONFIGURED &&
              !namesake.spec->reserved));
}

char *kueue_describe_gate(const char *gate, const struct object *bearer)
{
    return xasprintf("its admission is gated by %.200s, until the annotation " KUEUE
                     "admission-gated-by is removed from %s %s",
                     gate, kinds[bearer->kind].name, bearer->name);
}

static void describe_missing(const struct shim *shim, atom_t namespace, const char *name,
                             struct error *err)
{
    const struct directory *directory = &shim->policy->directory;
    /* With more LocalQueues no name is suggested, since each pod with a wrong name would search
     * them all. */
    enum { SEARCHED_MAX = 1000 };
    static const struct map none;
    const char *similar = NULL, *target = NULL;
    size_t distance = SIZE_MAX;
    SCOPED_TEXT char *prefix = object_key(namespace, "");
    MAP_EACH (queue,
              directory->local_queues.count <= SEARCHED_MAX ? &directory->local_queues : &none,
              struct listing) {
        struct suggestion one = {.word = name};
        if (text_starts(queue->key, prefix))
            suggestion_offer(&one, queue->name);
        if (one.best && (one.distance < distance ||
                         (one.distance == distance && similar && strcmp(one.best, similar) < 0))) {
            similar = one.best;
            distance = one.distance;
        }
    }
    /* Name the ClusterQueue only if it is the only one. Otherwise a tenant would learn of
     * another's. */
    if (directory->cluster_queues.count == 1) {
        MAP_EACH (queue, &directory->cluster_queues, struct listing)
            target = queue->name;
    }
    if (similar)
        error_format(err, "there is no LocalQueue %.200s in namespace %s; did you mean %s?", name,
                     namespace, similar);
    else
        error_format(err,
                     "there is no LocalQueue %.200s in namespace %s; correct the name, or create a "
                     "LocalQueue of that name with spec.clusterQueue: %s",
                     name, namespace, text_or(target, "CLUSTERQUEUE"));
}

static bool can_use(const struct shim *shim, atom_t namespace, const struct listing *queue,
                    atom_t name, struct error *err)
{
    static const labels_t none;
    const struct namespace_object *object =
        store_find(&shim->store, KIND_NAMESPACE, NULL, namespace);
    if (!queue)
        return error_set(err, "its ClusterQueue %s does not exist; create it", name);
    if (!queue->path)
        return error_set(err, "ClusterQueue %s is inactive: %s", name, queue->problem);
    return selector_matches(&queue->namespaces, object ? &object->facts.labels : &none) ||
           error_set(err,
                     "the namespaceSelector of ClusterQueue %s does not match namespace %s; label "
                     "the namespace, or widen the selector",
                     name, namespace);
}

static const struct listing *find_local_queue(const struct shim *shim, atom_t namespace,
                                              const char *name, struct error *err)
{
    const struct listing *local = local_queue_of(shim, namespace, name);
    if (!local)
        describe_missing(shim, namespace, name, err);
    else if (local->problem)
        error_format(err, "LocalQueue %s is inactive: %s", name, local->problem);
    return local && !local->problem ? local : NULL;
}

const struct listing *kueue_resolve(const struct shim *shim, atom_t namespace,
                                    const char *local_queue, struct error *err)
{
    const struct listing *local = find_local_queue(shim, namespace, local_queue, err);
    if (!local)
        return NULL;
    const struct listing *queue =
        map_get(&shim->policy->directory.cluster_queues, local->cluster_queue);
    return can_use(shim, namespace, queue, local->cluster_queue, err) ? queue : NULL;
}

static atom_t priority_class_of(const struct shim *shim, const struct pod *pod)
{
    return pod->facts.common->workload_class ? pod->facts.common->workload_class
                                             : pod_owners(shim, pod).workload_class;
}

int32_t kueue_priority(const struct shim *shim, const struct application *application,
                       atom_t class_name, int32_t own)
{
    const struct listing *class =
        application->record->cluster_queue
            ? map_get(&shim->policy->directory.priority_classes, text_or(class_name, "default"))
            : NULL;
    /* Any tenant may use any WorkloadPriorityClass, so none may make a pod system-critical. */
    return class && !class->problem ? MIN(class->priority, SYSTEM_CRITICAL_PRIORITY - 1) : own;
}

int32_t kueue_priority_of(const struct shim *shim, const struct pod *pod, int32_t own)
{
    return pod->application && pod->application->record->cluster_queue
               ? kueue_priority(shim, pod->application, priority_class_of(shim, pod), own)
               : own;
}

static bool is_admissible(const struct shim *shim, const struct application *application,
                          atom_t class_name, struct error *err)
{
    const struct directory *directory = &shim->policy->directory;
    const struct record *record = application->record;
    atom_t namespace = application->namespace;
    const struct listing *class =
        class_name ? map_get(&directory->priority_classes, class_name) : NULL;
    if (class_name && (!class || class->problem))
        return error_set(err,
                         "there is no usable WorkloadPriorityClass %.200s; create it, or correct "
                         "the label " KUEUE "priority-class",
                         class_name);
    /* An unpinned application was placed under the current policy, so only a pinned one needs
     * checking. */
    return !application->pinned ||
           ((!record->local_queue || find_local_queue(shim, namespace, record->local_queue, err)) &&
            can_use(shim, namespace, map_get(&directory->cluster_queues, record->cluster_queue),
                    record->cluster_queue, err));
}

void kueue_assign_local_queue(struct shim *shim, const struct application *application)
{
    if (!application->app || !application->record->local_queue ||
        !core_app_traits(application->app)->by_local_queue)
        return;
    SCOPED_TEXT char *key = object_key(application->namespace, application->record->local_queue);
    const struct listing *listing = map_get(&shim->policy->directory.local_queues, key);
    double weight = listing && !listing->problem ? listing->weight : 1;
    IN_CORE(shim, core_app_set_local_queue(shim->core, application->app, key, weight));
    EACH_JOB_GANG (gang, application) {
        if (gang->app)
            IN_CORE(shim, core_app_set_local_queue(shim->core, gang->app, key, weight));
    }
}

enum stop kueue_stop_of(const struct shim *shim, const struct application *application)
{
    const struct listing *local =
        local_queue_of(shim, application->namespace, application->record->local_queue);
    enum stop own = application->app ? core_app_traits(application->app)->stop : STOP_NONE;
    return local ? MAX(own, local->stop) : own;
}

void kueue_describe_stop(const struct shim *shim, const struct application *application,
                         struct buffer *message)
{
    const struct listing *held =
        map_get(&shim->policy->queue_objects.held, text_or(application->record->queue, ""));
    if (held)
        buffer_add(message, held->problem);
    else if (application->app && core_app_traits(application->app)->stop)
        buffer_printf(message, "queue %s is stopped", core_app_stopped_queue(application->app));
    else
        buffer_printf(message, "LocalQueue %s is stopped", application->record->local_queue);
}

enum reason kueue_check(const struct shim *shim, const struct application *application,
                        atom_t class_name, struct buffer *message)
{
    const struct record *record = application->record;
    if (!record->cluster_queue || shim->policy->leave_to_kueue)
        return REASON_NONE;
    struct error err;
    if (!is_admissible(shim, application, class_name, &err)) {
        buffer_add(message, err.text);
        return REASON_APPLICATION_REJECTED;
    }
    const struct listing *queue = map_get(&shim->policy->directory.cluster_queues,
                                          record->cluster_queue),
                         *local = local_queue_of(shim, application->namespace, record->local_queue);
    if (queue->problem)
        buffer_printf(message, "ClusterQueue %s is inactive: %s", queue->name, queue->problem);
    else if (queue->stop || (local && local->stop))
        buffer_printf(message, "%s %s is stopped; it admits again when its stopPolicy is None",
                      queue->stop ? "ClusterQueue" : "LocalQueue",
                      queue->stop ? queue->name : local->name);
    if (queue->problem && text_starts(queue->problem_kind, "AdmissionCheck"))
        return REASON_WAITING_FOR_ADMISSION;
    return message->size ? REASON_WAITING_IN_LINE : REASON_NONE;
}

void kueue_warn_of_ignored(struct shim *shim, struct pod *pod)
{
    if (!pod->application->record->cluster_queue)
        return;
    if (pod->facts.common->ignored && !pod->told_ignored)
        outbox_event(shim, &pod->object, EVENT_WARNING, "FeatureIgnored",
                     "monoq does not honour %s", pod->facts.common->ignored);
    pod->told_ignored = true;
}

enum reason kueue_check_pod(struct shim *shim, struct pod *pod, struct buffer *message)
{
    if (!pod->application->record->cluster_queue || shim->policy->leave_to_kueue)
        return REASON_NONE;
    enum reason reason = kueue_check(shim, pod->application, priority_class_of(shim, pod), message);
    if (reason != REASON_APPLICATION_REJECTED)
        kueue_warn_of_ignored(shim, pod);
    return reason;
}
