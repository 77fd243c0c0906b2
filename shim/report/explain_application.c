#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/pods/time_limit.h"
#include "shim/report/explanation.h"

#define JOBS "Jobs"
#define REFUSED "Refused pods"
#define FAILED "Failed pods"

struct tracing {
    struct explanation *explanation;
    const char *title;
};

static void add_rule(const char *finding, const char *queue, void *context)
{
    const struct tracing *tracing = context;
    explanation_add(tracing->explanation, tracing->title, QUEUE_LINK(queue), "%s.", finding);
}

void explanation_add_placement(struct explanation *explanation, const char *title,
                               const struct application *application)
{
    const struct record *record = application->record;
    const struct queue_request *request = application->request;
    if (request->name)
        explanation_add(explanation, title, NO_LINK,
                        "The application asks for queue %.200s, through its %s.", request->name,
                        request->spelling);
    if (record->cluster_queue)
        explanation_add(explanation, title, QUEUE_LINK(record->queue),
                        "LocalQueue %s leads to ClusterQueue %s, so no placement rule applies.",
                        text_or(record->local_queue, "(unrecorded)"), record->cluster_queue);
    else if (request->is_local_queue && application_refusal(application))
        explanation_add(explanation, title, NO_LINK, "%s.", application_refusal(application));
    else if (application_has_members(application) || application_has_object(application) ||
             application_job(application))
        application_trace_placement(explanation->query->shim, application, add_rule,
                                    &(struct tracing){explanation, title});
    const struct pod *leader = application_leader(application);
    atom_t claimed = leader ? leader->facts.common->claimed.user : NULL;
    if (claimed && claimed != record->who.user && text_equal(record->who.user, NOBODY) &&
        explanation->query->shim->policy->trust_user_annotation)
        explanation_add(
            explanation, title, NO_LINK,
            "Its user.info annotation names %.200s, but is not trusted, since its template was "
            "changed without the webhook. The next change to the template sets the annotation "
            "again.",
            claimed);
    const struct job *job = application_job(application);
    const char *lasting =
        application->pinned
            ? "It stays there, whatever the rules say now, since a pod of it has started"
            : "The queue can still change until a pod of it starts";
    if (job && job->mode == JOB_PODLESS && job_gang_is_whole(job->gang))
        lasting = job->stage == JOB_ADMITTED
                      ? "It stays there, whatever the rules say now, since it has been admitted"
                      : "The queue can still change until it is admitted";
    if (record->queue)
        explanation_add(explanation, title, QUEUE_LINK(record->queue),
                        "It is in %s, as user %s. %s.", record->queue,
                        text_or(record->who.user, NOBODY), lasting);
}

/* Returns how many of its jobs wait. If it is just one job, what keeps that waiting is told in
 * full. */
static size_t add_jobs(struct explanation *explanation, const struct application *application)
{
    const struct job *oldest = application_job(application);
    size_t count = 0, waiting = 0;
    EACH_JOB_GANG (gang, application) {
        const struct job *job = gang->object;
        waiting += job && job_is_active(job) && job->stage != JOB_ADMITTED;
        if (job && count++ < LINES_LISTED_MAX)
            explanation_add_job(explanation, JOBS, job);
    }
    if (count > LINES_LISTED_MAX)
        explanation_add(explanation, JOBS, NO_LINK, "It has %zu more.", count - LINES_LISTED_MAX);
    if (oldest && count == 1)
        explanation_add_job_wait(explanation, oldest);
    return waiting;
}

static void add_failed_pods(struct explanation *explanation, const struct application *application)
{
    size_t count = 0;
    LIST_EACH (pod, &application_pods(application)->inactive, struct pod, inactive) {
        const struct object *object = &pod->object;
        if (pod->facts.common->failure && count++ < LINES_LISTED_MAX)
            explanation_add(explanation, FAILED,
                            (struct link){"pod", object->namespace, object->name},
                            "Pod %s failed as %s.", object->name, pod->facts.common->failure);
    }
    if (count > LINES_LISTED_MAX)
        explanation_add(explanation, FAILED, NO_LINK, "%zu more failed.", count - LINES_LISTED_MAX);
}

static void explain_known(struct explanation *explanation, const struct application *application)
{
    struct application_view view = application_view(application);
    struct pod_listing listing = {explanation};
    explanation_add_placement(explanation, QUEUE_TITLE, application);
    SCOPED_TEXT char *disagreement =
        application_disagreement(explanation->query->shim, application);
    if (disagreement)
        explanation_add(explanation, QUEUE_TITLE, NO_LINK, "%s.", disagreement);
    application_each_pod(application, pod_listing_add, &listing);
    pod_listing_end(&listing);
    size_t jobs = add_jobs(explanation, application);
    const struct pod *leader = application_leader(application);
    const struct job *job = application_job(application);
    if (leader && !view.running && !(job && job->holds_pods))
        explanation_add_start(explanation, &leader->object);
    if (job || leader)
        explanation_add_limit(explanation,
                              job ? job_shown_countdown(job)
                                  : pod_first_countdown(leader, explanation->query->now_ms));
    SCOPED_TEXT char *of_jobs =
        jobs ? xasprintf(", and %zu waiting job%s", jobs, plural(jobs)) : NULL;
    SCOPED_BUFFER struct buffer usage = {0};
    resources_describe(view.usage, "pods", &usage);
    add_failed_pods(explanation, application);
    SCOPED_TEXT char *failure = application_view_failure(&view, &(const char *){NULL});
    if (failure || view.message)
        explanation_summarise(explanation, "%s: %s", view.phase, text_or(failure, view.message));
    else
        explanation_summarise(explanation, "%s%s in %s: %zu running, %zu waiting%s%s%s", view.phase,
                              application->is_gang ? " as a gang" : "",
                              text_or(view.queue, "no queue yet"), listing.counts.running,
                              listing.counts.waiting, text_or(of_jobs, ""),
                              usage.size ? "; it holds " : "", buffer_text(&usage));
}

struct tree *explain_application(const struct explain_query *query, const char *namespace,
                                 const char *name)
{
    if (!visibility_includes(query->visibility, namespace))
        return NULL;
    SCOPED_TEXT char *key = object_key(namespace, name);
    const struct application *application = map_get(&query->shim->applications, key);
    struct link subject = {"application", namespace, name};
    struct explanation explanation = explanation_begin(
        query, subject,
        WORDS(ADVICE_TITLE, TIME_TITLE, JOBS, QUEUE_TITLE, TITLES_OF_WAIT, REFUSED,
              WAITING_PODS_TITLE, RUNNING_PODS_TITLE, FAILED, DECISIONS_TITLE));
    explanation.titles = wait_titles;
    const struct decision *last = explanation_add_decisions(&explanation, subject);
    SCOPED_TEXT char *refused = refusals_describe(query->shim, namespace, name, query->now_ms);
    if (refused)
        explanation_add(&explanation, REFUSED, NO_LINK, "%s", refused);
    if (application) {
        explain_known(&explanation, application);
    } else if (last) {
        explanation_summarise(&explanation, "Ended: it ran in %s",
                              text_or(last->queue, RECOVERY_QUEUE));
    } else if (refused) {
        explanation_summarise(&explanation, "Refused: it has no pod");
    } else {
        tree_free(explanation.tree);
        return NULL;
    }
    return explanation_end(&explanation);
}
