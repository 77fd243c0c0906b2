#include "shim/report/view.h"

#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/devices/claim_user.h"
#include "shim/jobs/job.h"

static const resources_t nothing;

struct pod_view pod_view(const struct pod *pod)
{
    const struct application *application = pod->application;
    bool rejected = application && pod->category == CATEGORY_REJECTED;
    bool in_queue = application && ordered_linked(&pod->member) && !rejected;
    bool gated = pod_waits_at_gate(pod) && !pod_node(pod);
    return (struct pod_view){
        .namespace = pod->object.namespace,
        .name = pod->object.name,
        .uid = pod->object.uid,
        .application = application ? application->name : NULL,
        .queue = in_queue && !pod->charged_queue ? application->record->queue : pod->charged_queue,
        .reason = gated ? GATED_REASON : reason_names[pod->reason],
        .message = gated ? GATED_MESSAGE : pod->message,
        .flavors = &pod->flavors,
        .rejected = rejected,
        .pod = pod,
        .key = pod->object.key,
        .node = pod_node(pod),
        .pod_set = pod->facts.common->pod_set,
        .request = pod->facts.common->requirements
                       ? requirements_charge(claim_user_requirements(pod->claims, &pod->facts))
                       : &nothing,
        .priority = pod->facts.common->priority,
        .created_ms = pod->facts.created_ms,
        .bound_ms = pod->facts.bound_ms,
        .is_being_evicted = pod_rare(pod)->leaves_by_ms != 0,
        .is_terminating = pod->facts.terminating,
    };
}

/* Returns the first of its jobs, whether or not that has ended; or NULL. */
static const struct job *first_job(const struct application *application)
{
    EACH_JOB_GANG (gang, application) {
        if (gang->object)
            return gang->object;
    }
    return NULL;
}

struct application_view application_view(const struct application *application)
{
    const struct job *job = application_job(application);
    const struct job *ended = job ? NULL : first_job(application);
    const struct pod *pod = application_count_of(application, CATEGORY_RUNNING)
                                ? NULL
                                : application_leader(application);
    bool is_jobs = job && job->reason && !application_count_of(application, CATEGORY_RUNNING);
    job = ended ? ended : job;
    return (struct application_view){
        .namespace = application->namespace,
        .name = application->name,
        .queue = application->record->queue,
        .phase = application_phase(application),
        .message = is_jobs && !application_refusal(application) ? job->message
                                                                : application_refusal(application),
        .job = job ? &job->object : NULL,
        .job_uid = job ? job->object.uid : NULL,
        .has_waiting_job = job && job_is_active(job) && job->stage != JOB_ADMITTED,
        .job_created_ms = job ? job->facts.created_ms : 0,
        .reason = is_jobs ? reason_names[job->reason] : (pod ? pod_view(pod).reason : NULL),
        .waiting_message = is_jobs ? job->message : (pod ? pod_view(pod).message : NULL),
        .gang_pods = application->gang_pods,
        .requests = application->gang_request ? application->gang_request : &nothing,
        .application = application,
        .key = application->key,
        .cluster_queue = application->record->cluster_queue,
        .who = &application->record->who,
        .usage = application_usage(application),
        .running = application_count_of(application, CATEGORY_RUNNING),
        .waiting = application_count_of(application, CATEGORY_WAITING) +
                   application_count_of(application, CATEGORY_REJECTED),
        .started_ms = application_progress(application)->started_ms,
    };
}

struct application_view application_final_view(const struct application *application)
{
    struct application_view view = application_view(application);
    if (!application_refusal(application) && application->outcome != OUTCOME_FAILED)
        view.phase = "Completed";
    return view;
}

char *application_view_failure(const struct application_view *view, const char **reason)
{
    return text_equal(view->phase, "Failed") ? application_describe_phase(view->application, reason)
                                             : NULL;
}

static void show_detail(void *owner, enum wait_reason reason, atom_t message, size_t place,
                        void *context)
{
    const struct shim_visitor *visitor = context;
    if (as_job(owner))
        return;
    struct pod_view view = pod_view(owner);
    view.reason = reason_names[pod_reason_of_wait(owner, reason)];
    SCOPED_TEXT char *text = pod_describe_reason(owner, reason, message);
    view.message = text;
    view.place_in_line = place;
    visitor->pod(&view, visitor->context);
}

void shim_visit(struct shim *shim, const struct shim_visitor *visitor)
{
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        struct pod_view view = pod_view(pod);
        visitor->pod(&view, visitor->context);
    }
    core_describe_waiting(shim->core, show_detail, (void *)visitor);
    MAP_EACH (application, &shim->applications, struct application) {
        SCOPED_TEXT char *disagreement = application_disagreement(shim, application);
        struct application_view view = application_view(application);
        view.message = text_or(view.message, disagreement);
        if (!application->has_made_way && (view.queue || view.message))
            visitor->application(&view, visitor->context);
    }
}

const struct core *shim_core(const struct shim *shim)
{
    return shim->core;
}

void shim_judge_nodes(struct shim *shim, const char *key, filter_result_receiver *receive,
                      void *context)
{
    struct pod *pod = map_get(&shim->store.objects[KIND_POD], key);
    if (pod)
        pod_judge_nodes(shim, pod, receive, context);
}

void pod_judge_nodes(struct shim *shim, struct pod *pod, filter_result_receiver *receive,
                     void *context)
{
    if (pod->facts.common->unsupported || pod->object.fault ||
        (pod->claims && pod->claims->unsupported)) {
        for (size_t i = 0; i < core_node_count(shim->core); i++)
            receive(core_node_at(shim->core, i).name, "cannot be judged for an unsupported pod",
                    context);
        return;
    }
    struct pod_info_spec spec = pod_info_spec_of(shim, pod);
    core_judge_nodes(shim->core, &spec, receive, context);
}

bool queue_path_is_within(const char *path, const char *top)
{
    return path && text_starts(path, top) && (!path[strlen(top)] || path[strlen(top)] == '.');
}
