#include "shim/apps/time_terms.h"

#include "base/text.h"
#include "shim/apps/placement.h"
#include "shim/apps/pod_group.h"

/* 0 is no limit. */
static int64_t shorter(int64_t a_ms, int64_t b_ms)
{
    return a_ms && b_ms ? MIN(a_ms, b_ms) : MAX(a_ms, b_ms);
}

static int64_t shortest_of(const struct time_request *request)
{
    return shorter(shorter(request->own_ms, request->deadline_ms), request->other_ms);
}

void time_request_add(const struct shim *shim, struct time_request *request,
                      const struct declared_limit *limit)
{
    request->own_ms = shorter(request->own_ms, limit->ms);
    if (!shim->policy->leave_to_kueue)
        request->own_ms = shorter(request->own_ms, limit->kueue_ms);
    request->fault = text_or(request->fault, limit->fault);
}

static struct time_request request_of_template(const struct shim *shim,
                                               const struct pod_common *pod)
{
    struct time_request request = {.deadline_ms = pod->limit.deadline_ms};
    time_request_add(shim, &request, &pod->limit);
    return request;
}

/* A LeaderWorkerSet never ends, and replaces its groups as a StatefulSet does its pods. */
static bool keeps_pods_running(enum kind kind)
{
    return kind == KIND_DEPLOYMENT || kind == KIND_STATEFUL_SET || kind == KIND_DAEMON_SET ||
           kind == KIND_LEADER_WORKER_SET;
}

static struct time_request request_of_job_itself(const struct shim *shim, const struct job *job)
{
    const struct owner_facts *own = job->facts.owner;
    const struct owner *cron_job =
        own->owner.name && own->owner.kind == KIND_CRON_JOB
            ? owner_find(&shim->store, job->object.namespace, &own->owner)
            : NULL;
    struct time_request request = {.deadline_ms = own->limit.deadline_ms,
                                   .is_service = job->object.kind == KIND_RAY_SERVICE ||
                                                 keeps_pods_running(job->object.kind)};
    time_request_add(shim, &request, &own->limit);
    if (cron_job)
        time_request_add(shim, &request, &cron_job->facts->limit);
    return request;
}

/* The coscheduling plugin's PodGroup is also for the application that has its name. */
static const struct pod_group *limiting_group(const struct shim *shim, const struct pod *pod)
{
    return pod->facts.common->membership.group.name || !pod->application
               ? pod_group_of(shim, pod)
               : store_find(&shim->store, KIND_POD_GROUP, pod->object.namespace,
                            pod->application->name);
}

struct time_request pod_time_request(const struct shim *shim, const struct pod *pod,
                                     struct job **job)
{
    struct time_request request = request_of_template(shim, pod->facts.common);
    request.is_service = pod->facts.common->is_mirror;
    const struct application_object *object =
        pod->application ? application_object_of(pod->application) : NULL;
    if (object)
        time_request_add(shim, &request, &object->facts.limit);
    const struct pod_group *group = limiting_group(shim, pod);
    if (group)
        time_request_add(shim, &request, &group->facts.limit);
    *job = job_above(shim, pod);
    if (*job && keeps_pods_running((*job)->object.kind))
        *job = NULL;
    struct inheritance owners =
        owners_find(&shim->store, pod->object.namespace, &pod->facts.common->owner);
    for (size_t i = 0; i < owners.count; i++) {
        const struct object *owner = owners.chain[i].object;
        if (owner->kind == KIND_POD || (*job && owner == &(*job)->object))
            break;
        time_request_add(shim, &request, &((const struct owner *)owner)->facts->limit);
        request.is_service |= !*job && keeps_pods_running(owner->kind);
    }
    /* A service's pod outlives its owners for a moment, until it is collected or adopted. */
    request.is_service |=
        !*job && owners.incomplete &&
        (keeps_pods_running(owners.missing_kind) || owners.missing_kind == KIND_REPLICA_SET);
    request.awaits_job = owners.incomplete && kind_is_job(owners.missing_kind);
    if (*job) {
        struct time_request above = request_of_job_itself(shim, *job);
        request.other_ms = shortest_of(&above);
        request.fault = text_or(request.fault, above.fault);
        request.is_service |= above.is_service;
    }
    return request;
}

struct time_request job_time_request(const struct shim *shim, const struct job *job)
{
    struct time_request request = request_of_job_itself(shim, job);
    VEC_EACH (set, &job->sets) {
        struct time_request each = request_of_template(shim, set->facts.common);
        request.other_ms = shorter(request.other_ms, shortest_of(&each));
        request.fault = text_or(request.fault, each.fault);
    }
    return request;
}

bool job_is_limited_whole(const struct job *job)
{
    return job->mode && job->application && !keeps_pods_running(job->object.kind);
}

static struct queue_times times_for(const struct shim *shim, const struct time_request *request,
                                    const char *queue)
{
    return queue && !request->is_service && shim->countdowns.queues_hash
               ? core_queue_times(shim->core, queue)
               : (struct queue_times){0};
}

struct time_terms time_terms_of(const struct shim *shim, const struct time_request *request,
                                const char *queue)
{
    struct queue_times times = times_for(shim, request, queue);
    /* Others would count on a default's stop, and then it could not be taken back. */
    bool may_have_limit = shortest_of(request) || request->awaits_job;
    return (struct time_terms){request->own_ms, request->deadline_ms,
                               may_have_limit ? times.max_ms : times.default_ms,
                               request->fault || request->awaits_job};
}

/* If every template has a limit, the job has the time for all its completions to use theirs. */
static int64_t limit_by_templates(const struct shim *shim, const struct job *job)
{
    int64_t longest_ms = 0;
    VEC_EACH (set, &job->sets) {
        int64_t each_ms = request_of_template(shim, set->facts.common).own_ms;
        if (!each_ms)
            return 0;
        int64_t at_once = MAX(set->min_count ? set->min_count : set->count, 1),
                rounds = MAX((set->completions + at_once - 1) / at_once, 1);
        longest_ms = MAX(longest_ms, MIN(rounds, INT32_MAX * SECOND_MS / each_ms) * each_ms);
    }
    return longest_ms;
}

struct time_terms job_time_terms(const struct shim *shim, const struct job *job)
{
    if (keeps_pods_running(job->object.kind))
        return (struct time_terms){0};
    struct time_request request = job_time_request(shim, job);
    if (!job_is_limited_whole(job))
        return time_terms_of(shim, &request, NULL);
    if (!request.own_ms && !request.is_service)
        request.own_ms = limit_by_templates(shim, job);
    return time_terms_of(shim, &request, job->application->record->queue);
}

bool time_request_check(const struct shim *shim, const struct time_request *request,
                        const char *queue, struct buffer *message)
{
    int64_t asked_ms = shortest_of(request),
            max_ms = asked_ms ? times_for(shim, request, queue).max_ms : 0;
    if (request->fault)
        buffer_add(message, request->fault);
    else if (max_ms && asked_ms > max_ms)
        buffer_printf(message,
                      "its time limit of %s is above the max of %s in queue %s; ask for less, or "
                      "use another queue",
                      duration_format(asked_ms).text, duration_format(max_ms).text, queue);
    return !request->fault && !(max_ms && asked_ms > max_ms);
}

/* A grace period would otherwise be a way to run on for a day. */
int64_t time_limit_grace_ms(const struct shim *shim, const struct pod_common *pod,
                            const char *queue)
{
    int64_t longest_ms = MAX(shim->policy->core.patience.budget_ms, LEAVING_SLACK_MS);
    return pod->grace_ms > longest_ms && times_for(shim, &(struct time_request){0}, queue).max_ms
               ? longest_ms
               : pod->grace_ms;
}

static void hash_limits(uint64_t *hash, const char *path, const struct queue_times *times)
{
    if (!times->default_ms && !times->max_ms)
        return;
    int64_t values[] = {(int64_t)*hash, times->default_ms, times->max_ms};
    *hash = hash_bytes(values, sizeof values);
    hash_add_text(hash, path);
    *hash |= 1;
}

static void hash_queue(const struct queue_view *queue, void *hash)
{
    if (queue->origin == QUEUE_CONFIGURED || queue->origin == QUEUE_DRAINING)
        hash_limits(hash, queue->spec->path, &queue->spec->traits.times);
    hash_limits(hash, "", &queue->spec->template_traits.times);
}

void time_terms_reconsider(struct shim *shim)
{
    struct countdowns *all = &shim->countdowns;
    if (shim->closing || all->policy_version == shim->policy_version)
        return;
    uint64_t hash = 0;
    hash_limits(&hash, NULL, &shim->policy->core.times);
    core_visit_queues(shim->core, hash_queue, &hash);
    if (hash != all->queues_hash)
        store_touch_all(&shim->store, KIND_POD);
    all->policy_version = shim->policy_version;
    all->queues_hash = hash;
}
