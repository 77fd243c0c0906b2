#include "shim/report/job_view.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/job.h"

/* Returns a pod that speaks for a job whose pods wait, or NULL. */
static const struct pod *pending_pod(const struct job *job)
{
    /* The pods of a job with groups are in the groups' gangs. */
    const struct pod *pod = job_next_pod(job, NULL);
    if (!pod && job->mode == JOB_AS_GANG)
        pod = application_leader(job->application);
    return pod && !pod_node(pod) && pod->job_gang && pod->job_gang->job.uid == job->gang->job.uid
               ? pod
               : NULL;
}

/* An inactive queue gives the same reason, and that is a wait that nobody has asked for. */
static bool is_held(const struct job *job)
{
    const struct job_facts *facts = &job->facts;
    return job->stage == JOB_WAITING && job->reason == REASON_WAITING_FOR_ADMISSION &&
           (facts->hold == HOLD_ON || job->is_held_by_workload || facts->owner->admission_gate ||
            (facts->is_suspended && !job->is_ours) ||
            VEC_ANY(set, &job->sets,
                    set->facts.common->admission_gate || set->facts.common->is_held));
}

struct job_view job_view(const struct job *job)
{
    bool is_admitted = job->stage == JOB_ADMITTED,
         is_podless = !is_admitted && job_is_suspended(job);
    const struct pod *pod = is_admitted || is_podless || job->reason ? NULL : pending_pod(job);
    enum reason reason = pod ? pod->reason : job->reason;
    struct job_view view = {
        .job = &job->object,
        .application = job->application->name,
        .queue = job->application->record->queue,
        .reason = reason_names[reason],
        .message = pod ? pod->message : job->message,
        .is_rejected = reason == REASON_QUEUE_MISMATCH || reason == REASON_APPLICATION_REJECTED,
        .pod_set_count = job->sets.count,
        .kind = job->object.kind,
        .namespace = job->object.namespace,
        .name = job->object.name,
        .key = job->object.key,
        .is_admitted = is_admitted,
        .is_held = is_held(job),
        .is_podless = is_podless,
        .priority = job->priority,
        .created_ms = job->facts.created_ms,
        .waiting_since_ms = is_admitted ? 0 : job_waiting_since_ms(job),
    };
    for (size_t i = 0; i < job->sets.count; i++)
        view.pods += job_view_pod_set(&view, i).count;
    return view;
}

void job_view_add_request(const struct job_view *view, resources_t *sum)
{
    const struct job *job = as_job(view->job);
    for (size_t i = 0; i < job->sets.count; i++)
        resources_add(sum, requirements_charge(job_set_requirements(&job->sets.items[i])),
                      (int)job_view_pod_set(view, i).count);
}

void shim_each_job(const struct shim *shim, const struct visibility *visibility, job_visitor *visit,
                   void *context)
{
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        MAP_EACH (job, &shim->store.objects[kind], struct job) {
            if (!job->application || !job_is_active(job) ||
                !visibility_includes(visibility, job->object.namespace))
                continue;
            struct job_view view = job_view(job);
            visit(&view, context);
        }
    }
}

typedef VEC(struct job_view) job_views_t;

static void keep_view(const struct job_view *view, void *views)
{
    VEC_PUSH((job_views_t *)views, *view);
}

static int compare_places(const void *left, const void *right)
{
    const struct job_view *a = left, *b = right;
    return FIRST_DIFFERENCE(COMPARE(a->is_admitted, b->is_admitted),
                            COMPARE(!a->place_in_line, !b->place_in_line),
                            strcmp(text_or(a->queue, ""), text_or(b->queue, "")),
                            COMPARE(a->place_in_line, b->place_in_line), strcmp(a->key, b->key),
                            COMPARE(a->kind, b->kind));
}

/* A job whose pods wait has the place of the first of them. */
static size_t find_place(const struct counts *places, const struct job *job)
{
    int64_t first = counts_get(places, job);
    const struct pod *pending = job->stage == JOB_WAITING ? pending_pod(job) : NULL;
    if (!pending)
        return (size_t)first;
    ORDERED_EACH (pod, &job_gang_pods(pending->job_gang)->live, struct pod, in_job_gang) {
        int64_t place = counts_get(places, pod);
        first = place && (!first || place < first) ? place : first;
    }
    return (size_t)first;
}

void shim_each_job_in_line(const struct shim *shim, const struct visibility *visibility,
                           job_visitor *visit, void *context)
{
    SCOPED_VEC job_views_t views = {0};
    SCOPED(counts_clear) struct counts places = {0};
    shim_each_job(shim, visibility, keep_view, &views);
    if (VEC_ANY(view, &views, !view->is_admitted))
        core_find_places(shim->core, &places);
    VEC_EACH (view, &views)
        view->place_in_line = find_place(&places, as_job(view->job));
    VEC_SORT(&views, compare_places);
    VEC_EACH (view, &views)
        visit(view, context);
}

bool shim_find_job(const struct shim *shim, enum kind kind, const char *namespace, const char *name,
                   struct job_view *view)
{
    const struct job *job = store_find(&shim->store, kind, namespace, name);
    if (!job || job->mode != JOB_PODLESS || !job_is_active(job))
        return false;
    *view = job_view(job);
    return true;
}

struct pod_set_view job_view_pod_set(const struct job_view *view, size_t index)
{
    const struct job *job = as_job(view->job);
    const struct job_set *set = &job->sets.items[index];
    const struct job_assignment *given = job_assignment_of(job, set->name);
    return (struct pod_set_view){set->name, given && set->min_count ? given->count : set->count};
}

void shim_judge_pod_set(struct shim *shim, const struct job_view *view, size_t index,
                        filter_result_receiver *receive, void *context)
{
    const struct job_set *set = &as_job(view->job)->sets.items[index];
    struct pod pod = {{KIND_POD, .namespace = view->job->namespace, .name = view->job->name},
                      *POD_FACTS_OF(set),
                      .claims = job_set_rare(set)->claim_user};
    pod_judge_nodes(shim, &pod, receive, context);
}

const char *shim_find_pod_set(const struct shim *shim, const char *namespace, const char *name)
{
    const struct pod *pod = store_find(&shim->store, KIND_POD, namespace, name);
    return pod ? pod->job_set : NULL;
}
