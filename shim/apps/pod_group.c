#include "shim/apps/pod_group.h"

#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/store/template.h"

struct pod_group *pod_group_of(const struct shim *shim, const struct pod *pod)
{
    const struct group_ref *named = &pod->facts.common->membership.group;
    return store_find(&shim->store, named->kind, pod->object.namespace, named->name);
}

const struct gang_facts *pod_group_gang(const struct pod_group *group, atom_t part)
{
    const struct named_gang *found =
        group ? VEC_FIND(each, &group->facts.gangs, each->name == part) : NULL;
    return found ? &found->gang : NULL;
}

struct pod_group *pod_group_of_job(const struct shim *shim, const struct job *job)
{
    return store_find(&shim->store, job_progress(job)->pod_group_kind, job->object.namespace,
                      job_progress(job)->pod_group);
}

struct job *pod_group_find_job(const struct shim *shim, const struct pod_group *group,
                               bool *incomplete)
{
    struct inheritance owners =
        owners_find(&shim->store, group->object.namespace, &group->facts.owner);
    struct job *top = NULL;
    for (size_t i = 0; i < owners.count && as_job(owners.chain[i].object); i++)
        top = as_job(owners.chain[i].object);
    *incomplete = owners.incomplete && !owners.count && kind_is_job(group->facts.owner.kind);
    return top;
}

bool pod_group_is_enqueued(const struct shim *shim, const struct job *job)
{
    const struct pod_group *group = pod_group_of_job(shim, job);
    return group &&
           !text_equal(text_or(tree_text(tree_get(group->facts.status, "phase")), "Pending"),
                       "Pending");
}

/* Returns false if the group leaves its pods their own. */
static bool find_priority(const struct shim *shim, const struct pod_group *group, int64_t *priority)
{
    *priority = group->facts.priority;
    if (group->facts.has_priority || !group->facts.priority_class)
        return group->facts.has_priority;
    struct job_lookup lookup = job_lookup_of(shim);
    const struct tree *class =
        lookup.find(lookup.context, KIND_PRIORITY_CLASS, NULL, group->facts.priority_class);
    return text_to_int(text_or(tree_text(tree_get(class, "value")), ""), priority);
}

void pod_group_lend_priority(const struct shim *shim, const struct pod *pod, int32_t *priority)
{
    const struct pod_group *group = pod_group_of(shim, pod);
    int64_t found = 0;
    /* A ResourceQuota can keep a tenant's pods from the system's classes, but not its groups. */
    if (group && *priority < SYSTEM_CRITICAL_PRIORITY && find_priority(shim, group, &found))
        *priority = (int32_t)MAX(MIN(found, SYSTEM_CRITICAL_PRIORITY - 1), INT32_MIN);
}

void pod_groups_reconsider(struct shim *shim)
{
    store_touch_all(&shim->store, KIND_VOLCANO_POD_GROUP);
    store_touch_all(&shim->store, KIND_NATIVE_POD_GROUP);
}

bool shim_replaces(struct shim *shim, enum queue_api api)
{
    atom_t name = atom_new(queue_apis[api].scheduler);
    bool takes = shim_takes_scheduler(shim, name);
    atom_drop(name);
    return takes;
}

static void introduce_to_job(struct shim *shim, struct pod_group *group, bool has_changed)
{
    struct object *object = &group->object;
    struct job *job = pod_group_find_job(shim, group, &(bool){false});
    if (!job || object->kind > KIND_VOLCANO_POD_GROUP)
        return;
    if (!object->gone) {
        has_changed |= atom_assign(&job_progress_ensure(job)->pod_group, object->name);
        job->progress->pod_group_kind = object->kind;
    }
    if (has_changed && !shim->closing)
        store_touch(&shim->store, &job->object);
}

static void apply_group(struct shim *shim, struct object *object)
{
    struct pod_group *group = (struct pod_group *)object;
    int64_t priority = 0;
    bool has_priority = find_priority(shim, group, &priority);
    uint64_t hash =
        object->gone ? 0 : group->facts.hash + (has_priority ? 2 : 0) + 4 * (uint64_t)priority;
    if (object->gone || !kind_is_job(group->facts.owner.kind))
        dependency_clear(shim, &group->on_owner);
    else
        dependency_set_owner(shim, &group->on_owner, object, &group->facts.owner);
    introduce_to_job(shim, group, hash != object->applied_hash);
    if (!object->gone && shim->store.handlers[object->kind]->compose_status)
        outbox_report(shim, object, 0);
    if (hash == object->applied_hash)
        return;
    object->applied_hash = hash;
    dependents_touch(shim, object->kind, object->namespace, object->name);
    /* This kind also makes a gang of the application that has its name. */
    if (object->kind == KIND_POD_GROUP) {
        application_touch_pods(shim, application_for(shim, object->namespace, object->name));
        dependents_touch(shim, KIND_APPLICATION, object->namespace, object->name);
    }
}

#define GROUP_HANDLER HANDLER_OF(struct pod_group), pod_group_read, pod_group_clear, apply_group

const struct handler pod_group_handler = {GROUP_HANDLER};
const struct handler native_group_handler = {GROUP_HANDLER, native_group_compose_status};
/* Its definition has no status subresource. */
const struct handler volcano_group_handler = {GROUP_HANDLER, volcano_group_compose_status,
                                              .patches_spec = true};

static bool exceeds_max(const struct shim *shim, const struct pod_group *group, const char *queue,
                        struct buffer *message)
{
    SCOPED_TEXT char *path = xstrdup(queue);
    for (char *dot = NULL; (dot = strrchr(path, '.')); *dot = '\0') {
        struct queue_view view;
        if (!core_find_queue(shim->core, path, &view))
            continue;
        VEC_EACH (max, &view.spec->quota.max) {
            amount_t wanted = resources_get(&group->facts.min_resources, max->name);
            if (wanted <= max->amount)
                continue;
            buffer_printf(message,
                          "the minResources of PodGroup %s have %s %s, but the max of queue %s is "
                          "%s; lower the one or raise the other",
                          group->object.name, max->name, resource_format(max->name, wanted).text,
                          path, resource_format(max->name, max->amount).text);
            return true;
        }
    }
    return false;
}

enum reason pod_group_find_obstacle(const struct shim *shim, const struct pod_group *group,
                                    const char *queue, struct buffer *message)
{
    const struct object *object = &group->object;
    if (object->fault || group->facts.unsupported) {
        buffer_printf(message, "in %s %s, monoq cannot %s %s", kinds[object->kind].name,
                      object->name, object->fault ? "read" : "honour",
                      text_or(object->fault, group->facts.unsupported));
        return REASON_UNSUPPORTED;
    }
    return queue && group->facts.min_resources.count && exceeds_max(shim, group, queue, message)
               ? REASON_OVER_QUOTA
               : REASON_NONE;
}

static void name_ignored(struct shim *shim, struct pod *pod, struct pod_group *group)
{
    const struct group_ref *named = &pod->facts.common->membership.group;
    const struct gang_state *state = gang_state_of(pod);
    const struct gang_facts *own = pod_group_gang(group, named->part);
    if (group->told_ignored || shim->options.standby)
        return;
    group->told_ignored = true;
    if (own->pod_sets.count && !job_of(shim, pod) &&
        (gang_declared(shim, state) != own || state->group != named->id))
        outbox_event(
            shim, &group->object, EVENT_WARNING, "FeatureIgnored",
            "Its pods do not form a gang, since they are in application %s, whose gang comes "
            "from elsewhere; give them an application of their own",
            pod->application->name);
    else if (group->facts.ignored)
        outbox_event(shim, &group->object, EVENT_WARNING, "FeatureIgnored",
                     "monoq does not honour %s", group->facts.ignored);
    else
        group->told_ignored = false;
}

/* Volcano's controller makes the group only after the pod, and then annotates the pod with it. */
static bool expects_group(struct shim *shim, const struct pod *pod, struct buffer *message)
{
    const struct owner_reference *reference = &pod->facts.common->owner;
    if (!kind_is_workload(reference->kind) || job_of(shim, pod) ||
        !text_equal(pod->facts.common->scheduler, queue_apis[QUEUES_OF_VOLCANO].scheduler))
        return false;
    const struct owner *owner = owner_find(&shim->store, pod->object.namespace, reference);
    if (owner && owner->facts->asks_for_pod_group)
        buffer_printf(message,
                      "%s %s has the annotation " GROUP_MIN_MEMBER
                      ", and Volcano's controller has yet to put the pod in a PodGroup",
                      kinds[reference->kind].name, reference->name);
    return message->size > 0;
}

enum reason pod_group_check_pod(struct shim *shim, struct pod *pod, struct buffer *message)
{
    const struct group_ref *named = &pod->facts.common->membership.group;
    const struct application *application = pod->application;
    struct pod_group *group = pod_group_of(shim, pod);
    if (!named->name)
        return expects_group(shim, pod, message) ? REASON_WAITING_FOR_GANG : REASON_NONE;
    if (pod_group_gang(group, named->part)) {
        name_ignored(shim, pod, group);
        return pod_group_find_obstacle(
            shim, group, application->pinned ? NULL : application->record->queue, message);
    }
    /* A label may be left over from a scheduler that the cluster does not have. */
    if (named->kind == KIND_POD_GROUP ||
        (named->kind == KIND_VOLCANO_POD_GROUP &&
         (job_of(shim, pod) || !shim_replaces(shim, QUEUES_OF_VOLCANO))))
        return REASON_NONE;
    if (group)
        buffer_printf(message, "Workload %s has no pod group %.100s; correct spec.workloadRef",
                      group->object.name, named->part);
    else
        buffer_printf(message, "there is no %s %.253s of %.*s in namespace %s yet",
                      kinds[named->kind].name, named->name,
                      (int)strcspn(kinds[named->kind].api_version, "/"),
                      kinds[named->kind].api_version, pod->object.namespace);
    return REASON_WAITING_FOR_GANG;
}
