/* Writes the status of Volcano's and Kubernetes' PodGroups, which their schedulers would. */
#include "base/text.h"
#include "shim/apps/job.h"
#include "shim/apps/pod_group.h"
#include "shim/store/condition.h"

/* The pods that name one group. */
struct census {
    int64_t own, foreign;
    int64_t bound; /* These include the ones that have ended. */
    int64_t running, succeeded, failed;
    const struct pod *waiting; /* The first by name that says why it waits, or NULL. */
};

static struct census take_census(const struct shim *shim, const struct object *group)
{
    struct census census = {0};
    const struct dependents *pods =
        dependents_find(shim, group->kind, group->namespace, group->name);
    if (!pods)
        return census;
    LIST_EACH (dependency, &pods->dependencies, struct dependency, link) {
        const struct pod *pod = (const struct pod *)dependency->dependent;
        if (pod->object.kind != KIND_POD || pod->object.gone)
            continue;
        ++*(pod->is_foreign ? &census.foreign : &census.own);
        census.bound += pod->facts.node != NULL;
        census.running += pod->facts.node && pod_is_live(pod);
        census.succeeded += pod->facts.phase == PHASE_SUCCEEDED;
        census.failed += pod->facts.phase == PHASE_FAILED;
        if (pod->reason && !pod_node(pod) &&
            (!census.waiting || strcmp(pod->object.name, census.waiting->object.name) < 0))
            census.waiting = pod;
    }
    return census;
}

static bool is_whole(const struct pod_group *group, const struct census *census)
{
    return census->bound && census->bound >= gang_facts_least(pod_group_gang(group, NULL));
}

void pod_group_note_pod(struct shim *shim, const struct pod *pod)
{
    struct pod_group *group = pod_group_of(shim, pod);
    if (group && shim->store.handlers[group->object.kind]->compose_status)
        outbox_report(shim, &group->object, shim->cluster->pace_ms);
}

void pod_group_note_job(struct shim *shim, const struct job *job)
{
    struct pod_group *group = pod_group_of_job(shim, job);
    if (group && group->object.kind == KIND_VOLCANO_POD_GROUP)
        outbox_report(shim, &group->object, 0);
}

/* Whether a group that has no pods yet could start, by the Queue that it names. */
static bool may_enqueue(const struct shim *shim, const struct pod_group *group,
                        struct buffer *message)
{
    struct queue_request request =
        queue_request_for_object(shim, QUEUES_OF_VOLCANO, group->facts.queue, "spec.queue");
    SCOPED_TEXT char *path = request.name ? queue_path_of(request.name) : NULL;
    const struct listing *held = path ? map_get(&shim->policy->queue_objects.held, path) : NULL;
    struct error err;
    if (held)
        buffer_add(message, held->problem);
    else if (path && !core_find_queue(shim->core, path, &(struct queue_view){0}) &&
             !queue_request_may_create(shim, &request, &err))
        buffer_add(message, err.text);
    else
        pod_group_find_obstacle(shim, group, path, message);
    return !message->size;
}

/* Sets `message` if the group waits. */
static const char *find_phase(const struct shim *shim, const struct pod_group *group,
                              const struct job *job, const struct census *census,
                              struct buffer *message)
{
    const char *stored = text_or(tree_text(tree_get(group->facts.status, "phase")), "Pending");
    const struct pod *waiting = census->waiting;
    if (job && job->holds_pods) {
        buffer_add(message, text_or(job->message, ""));
        return "Pending";
    }
    if (is_whole(group, census))
        return census->running || waiting ? "Running" : "Completed";
    if (text_equal(stored, "Completed") && !census->running && !waiting)
        return stored;
    /* Operators replace no pods while the group is Pending, so only a job sends it back there. */
    if (text_equal(stored, "Pending") && !job && !census->bound &&
        !may_enqueue(shim, group, message))
        return stored;
    if (waiting)
        buffer_add(message, text_or(waiting->message, ""));
    return census->running && waiting && waiting->reason != REASON_WAITING_FOR_GANG ? "Unknown"
                                                                                    : "Inqueue";
}

static void add_count(struct tree *status, const char *key, int64_t count)
{
    if (count)
        tree_add_int(status, key, count);
}

struct tree *volcano_group_compose_status(struct shim *shim, struct object *object)
{
    const struct pod_group *group = (struct pod_group *)object;
    struct census census = take_census(shim, object);
    bool incomplete = false;
    const struct job *job = pod_group_find_job(shim, group, &incomplete);
    /* Its job may turn out to be one that has to wait. */
    if (incomplete)
        return NULL;
    job = job && job->mode ? job : NULL;
    if (!job && !census.own && (census.foreign || !shim_replaces(shim, QUEUES_OF_VOLCANO)))
        return NULL;
    /* A job that ends while it waits must make no pods. */
    if (job && !job_is_active(job) && !census.bound)
        return NULL;
    SCOPED_BUFFER struct buffer message = {0};
    SCOPED_TREE struct tree *status = tree_add_map(NULL, NULL);
    tree_add_text(status, "phase", find_phase(shim, group, job, &census, &message));
    add_count(status, "running", census.running);
    add_count(status, "succeeded", census.succeeded);
    add_count(status, "failed", census.failed);
    if (message.size)
        condition_add(status, group->facts.status, "Unschedulable", true, "NotEnoughResources",
                      message.data, shim->now_ms);
    else if (is_whole(group, &census))
        condition_add(status, group->facts.status, "Scheduled", true, "Scheduled",
                      "The gang has started", shim->now_ms);
    return outbox_status_patch(object, status, group->facts.status);
}

struct tree *native_group_compose_status(struct shim *shim, struct object *object)
{
    const struct pod_group *group = (struct pod_group *)object;
    const struct tree *current = group->facts.status;
    const char *type = group->facts.condition;
    const struct tree *before = tree_find(tree_get(current, "conditions"), "type", type);
    /* Once it is true, the condition is final. */
    if (text_equal(tree_text(tree_get(before, "status")), "True"))
        return NULL;
    struct census census = take_census(shim, object);
    bool has_started = is_whole(group, &census);
    if (!census.own || !(has_started || census.waiting))
        return NULL;
    SCOPED_TREE struct tree *status =
        current ? tree_add_copy(NULL, NULL, current) : tree_add_map(NULL, NULL);
    tree_free(tree_find(tree_get(status, "conditions"), "type", type));
    struct tree *condition = condition_add(
        status, current, type, has_started, has_started ? "Scheduled" : "Unschedulable",
        has_started ? "The group has started" : text_or(census.waiting->message, ""), shim->now_ms);
    add_count(condition, "observedGeneration", group->facts.generation);
    return outbox_status_patch(object, status, current);
}
