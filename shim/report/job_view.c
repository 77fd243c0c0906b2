#include "shim/report/job_view.h"

#include "base/text.h"
#include "shim/jobs/job.h"

bool shim_find_job(const struct shim *shim, enum kind kind, const char *namespace, const char *name,
                   struct job_view *view)
{
    const struct job *job = store_find(&shim->store, kind, namespace, name);
    if (!job || job->mode != JOB_PODLESS || !job_is_active(job))
        return false;
    *view = (struct job_view){
        .job = &job->object,
        .application = job->application->name,
        .queue = job->application->record.queue,
        .reason = reason_names[job->reason],
        .message = job->message,
        .is_rejected = text_equal(application_phase(job->application), "Rejected"),
        .pod_set_count = job->sets.count,
    };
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
    struct pod pod = {{KIND_POD, .namespace = view->job->namespace, .name = view->job->name},
                      as_job(view->job)->sets.items[index].facts};
    pod_judge_nodes(shim, &pod, receive, context);
}

const char *shim_find_pod_set(const struct shim *shim, const char *namespace, const char *name)
{
    const struct pod *pod = store_find(&shim->store, KIND_POD, namespace, name);
    return pod ? pod->job_set : NULL;
}
