/* The parts of an explanation that only a job has. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/jobs/job.h"
#include "shim/report/advice.h"

void explanation_add_job(struct explanation *explanation, const char *title, const struct job *job)
{
    SCOPED_TEXT char *standing = job_describe_standing(explanation->query, job);
    explanation_add(explanation, title, object_link(&job->object), "%s %s: %s.",
                    kinds[job->object.kind].name, job->object.key, standing);
}

static void add_pod_set(struct explanation *explanation, const struct job *job,
                        const struct job_set *set)
{
    const struct job_assignment *given = job_assignment_of(job, set->name);
    SCOPED_BUFFER struct buffer text = {0};
    SCOPED_BUFFER struct buffer each = {0};
    resources_describe(requirements_charge(job_set_requirements(set)), "pods", &each);
    buffer_printf(&text, "Pod set %s has %lld pod%s, with %s%s%s", set->name, (long long)set->count,
                  plural((size_t)set->count), text_or(each.data, "no requests"),
                  set->count > 1 && each.size ? " each" : "",
                  job->object.kind == KIND_LEADER_WORKER_SET ? ", in every group" : "");
    if (given && set->min_count && given->count < set->count)
        buffer_printf(&text, ", and was given room for %lld", (long long)given->count);
    else if (set->min_count || set->least < set->count)
        buffer_printf(&text, ", and can start with %lld",
                      (long long)(set->min_count ? set->min_count : set->least));
    if (job_set_rare(set)->comes_later)
        buffer_add(&text, "; its operator makes them once others have started");
    for (size_t i = 0; given && i < given->flavors.count; i++)
        buffer_printf(&text, "; its %s is in flavor %s", given->flavors.items[i].key,
                      given->flavors.items[i].value);
    explanation_add(explanation, POD_SETS_TITLE, NO_LINK, "%s.", text.data);
}

/* Says why a job that is queued whole has pods while it waits, and what would change that. */
static void add_why_it_has_pods(struct explanation *explanation, const struct job *job)
{
    const char *obstacle = job->facts.common->obstacle;
    if (job->stage == JOB_ADMITTED)
        explanation_add(explanation, POD_SETS_TITLE, NO_LINK,
                        "Whenever it waits, it does so with pending pods, since %s.",
                        job_describe_mode(explanation->query->shim, job));
    if (obstacle)
        explanation_add(explanation, POD_SETS_TITLE, NO_LINK, "To have it wait without pods, %s.",
                        obstacle);
}

/* Returns advice for a job that the core does not have in line. Its message has the details. */
static const char *remedy_for(const struct job *job)
{
    switch (job->reason) {
    case REASON_UNSUPPORTED:
        return "Correct the field that is named above.";
    case REASON_APPLICATION_NOT_FOUND:
        return "Create the Application, or correct the label in the job's template.";
    case REASON_QUEUE_MISMATCH:
        return "Name the queue only on the job itself, and not in its pod templates.";
    case REASON_APPLICATION_REJECTED:
        return "Correct the cause of the rejection, which is named above.";
    case REASON_WAITING_IN_LINE:
        return "Ask an administrator to resume its queue, or label the job with another queue.";
    case REASON_WAITING_FOR_ADMISSION:
        if (job->stage != JOB_WAITING)
            return "Wait for its admission checks. If they take too long, look at the controllers "
                   "that answer them.";
        return job_view(job).is_held ? "Remove the hold or the gate that is named above."
                                     : "Create or correct the object that is named above.";
    case REASON_SCHEDULER_ERROR:
        return "Fix the error that is named above, for which the API server refuses to resume the "
               "job.";
    default:
        return NULL;
    }
}

size_t explanation_add_job_wait(struct explanation *explanation, const struct job *job)
{
    struct pod_info *info = core_app_job(job_gang_app(job->gang));
    if (!job->is_reason_cores && remedy_for(job))
        explanation_add_first_step(explanation, remedy_for(job));
    if (info)
        explanation_add_start(explanation, &job->object);
    return info
               ? explanation_add_wait(explanation, info, job_progress(job)->prefer_wait_timer.at_ms)
               : 0;
}

static void add_queued(struct explanation *explanation, const struct job *job)
{
    struct job_view view = job_view(job);
    VEC_EACH (set, &job->sets)
        add_pod_set(explanation, job, set);
    if (job->mode == JOB_AS_GANG)
        add_why_it_has_pods(explanation, job);
    explanation_add_placement(explanation, QUEUE_TITLE, job->application);
    size_t place = explanation_add_job_wait(explanation, job);
    tree_add_text(explanation->tree, "reason", view.reason);
    if (place)
        tree_add_int(explanation->tree, "place_in_line", (int64_t)place);
}

void explain_job(struct explanation *explanation, const struct job *job)
{
    const struct job *parent = job_parent(explanation->query->shim, job);
    SCOPED_TEXT char *standing = job_describe_standing(explanation->query, job);
    explanation_summarise(explanation, "%s", standing);
    if (parent)
        explanation_add_job(explanation, OWNER_TITLE, parent);
    else if (job_is_active(job))
        add_queued(explanation, job);
    else if (job->stage == JOB_NOT_QUEUED && job->facts.source &&
             job_mode_cause(explanation->query->shim, job) == MODE_NOT_ASKED)
        explanation_add(explanation, POD_SETS_TITLE, NO_LINK,
                        "To have it wait without pods until all of them can start, label it " MONOQ
                        "gang: \"true\" when it is created.");
    if (!job->facts.ending || job_is_out_of_time(job))
        explanation_add_limit(explanation, job_shown_countdown(job));
}
