/* Lists pods, applications and queues, as far as the caller may see them. See
 * shim/report/view.h. */
#include "base/text.h"
#include "shim/apps/application.h"
#include "shim/report/view.h"

static void show_pod(const struct pod *pod, pod_visitor *visit, void *context)
{
    struct pod_view view = pod_view(pod);
    visit(&view, context);
}

void shim_each_pod(const struct shim *shim, const struct visibility *visibility, pod_visitor *visit,
                   void *context)
{
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (pod_is_live(pod) && (pod->application || pod->facts.node) &&
            visibility_includes(visibility, pod->object.namespace))
            show_pod(pod, visit, context);
    }
}

void application_each_pod(const struct application *application, pod_visitor *visit, void *context)
{
    ORDERED_EACH (pod, &application_pods(application)->members, struct pod, member)
        show_pod(pod, visit, context);
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        if (pod_is_live(pod))
            show_pod(pod, visit, context);
    }
}

void shim_each_application(const struct shim *shim, const struct visibility *visibility,
                           application_visitor *visit, void *context)
{
    MAP_EACH (application, &shim->applications, struct application) {
        if (!(application->record->queue || application_refusal(application)) ||
            !visibility_includes(visibility, application->namespace))
            continue;
        struct application_view view = application_view(application);
        visit(&view, context);
    }
}

void shim_each_namespace(const struct shim *shim, void (*visit)(atom_t name, void *context),
                         void *context)
{
    MAP_EACH (namespace, &shim->store.objects[KIND_NAMESPACE], struct object) {
        atom_t name = atom_new(namespace->name);
        visit(name, context);
        atom_drop(name);
    }
}

struct showing {
    bool sees_all;
    struct map used; /* The paths of the queues of visible applications, and of their ancestors. */
    void (*visit)(const struct queue_view *queue, void *context);
    void *context;
};

static void note_use(const struct application_view *application, void *context)
{
    struct showing *showing = context;
    const char *path = text_or(application->queue, "");
    for (const char *end = strchr(path, '\0'); end; end = memrchr(path, '.', (size_t)(end - path)))
        map_put_bytes(&showing->used, path, (size_t)(end - path), showing);
}

static void show_queue(const struct queue_view *queue, void *context)
{
    const struct showing *showing = context;
    if (showing->sees_all || queue->origin == QUEUE_CONFIGURED ||
        map_get(&showing->used, queue->spec->path))
        showing->visit(queue, showing->context);
}

void shim_each_queue(const struct shim *shim, const struct visibility *visibility,
                     void (*visit)(const struct queue_view *queue, void *context), void *context)
{
    struct showing showing = {visibility->sees_all, .visit = visit, .context = context};
    if (!visibility->sees_all)
        shim_each_application(shim, visibility, note_use, &showing);
    core_visit_queues(shim->core, show_queue, &showing);
    map_clear(&showing.used);
}

bool shim_find_queue(const struct shim *shim, const struct visibility *visibility, const char *path,
                     struct queue_view *view)
{
    if (!core_find_queue(shim->core, path, view))
        return false;
    if (visibility->sees_all || view->origin == QUEUE_CONFIGURED)
        return true;
    MAP_EACH (application, &shim->applications, struct application) {
        if (queue_path_is_within(application->record->queue, path) &&
            visibility_includes(visibility, application->namespace))
            return true;
    }
    return false;
}

size_t shim_size(const struct shim *shim)
{
    size_t size = shim->store.objects[KIND_POD].count + shim->store.objects[KIND_NODE].count;
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++)
        size += shim->store.objects[kind].count;
    return size;
}

const struct policy *shim_policy(const struct shim *shim)
{
    return shim->policy;
}

const conf_sources_t *shim_configuration(const struct shim *shim)
{
    return &shim->in_force;
}

char *decision_message(const struct decision *decision, const struct visibility *visibility)
{
    if (!decision->evicts)
        return xasprintf("in queue %s", text_or(decision->queue, RECOVERY_QUEUE));
    if (decision->beneficiary && !visibility_includes(visibility, decision->beneficiary_namespace))
        return xasprintf("for a %s of another namespace, by the rule %s",
                         decision->beneficiary_kind == KIND_POD ? "pod" : "job", decision->rule);
    /* A cause that a job has passed on, or has kept across a restart, may name anyone. */
    if (!decision->beneficiary && !visibility->sees_all && text_starts(decision->cause, "for "))
        return xstrdup("for another pod or job");
    return xstrdup(decision->cause);
}
