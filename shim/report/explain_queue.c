#include "base/text.h"
#include "shim/report/explain_usage.h"

#define QUOTA "Quota"
#define ABOVE "Limits above it"
#define POLICY "Order and preemption"
#define HOLDERS "Who uses it"
#define WAITING_JOBS "Waiting jobs"

struct user_of_queue {
    double share;
    struct application_view view;
};

struct census_of_queue {
    const char *path;
    const resources_t *capacity;
    struct waiting_counts counts;
    VEC(struct user_of_queue) users;
};

static void add_ancestors(struct explanation *explanation, const char *path)
{
    SCOPED_TEXT char *above = xstrdup(path);
    struct queue_view queue;
    for (char *dot; (dot = strrchr(above, '.'));) {
        *dot = '\0';
        if (!core_find_queue(explanation->query->shim->core, above, &queue))
            continue;
        VEC_EACH (max, &queue.spec->quota.max)
            explanation_add(explanation, ABOVE, QUEUE_LINK(above),
                            "Queue %s uses %s %s of its max of %s.", above, max->name,
                            resource_format(max->name, resources_get(queue.usage, max->name)).text,
                            resource_format(max->name, max->amount).text);
    }
}

static void count_application(const struct application_view *application, void *context)
{
    struct census_of_queue *census = context;
    if (!queue_path_is_within(application->queue, census->path))
        return;
    application_each_pod(application->application, waiting_counts_add, &census->counts);
    double share = 0;
    VEC_EACH (whole, census->capacity) {
        if (whole->amount)
            share = MAX(share, amount_to_double(resources_get(application->usage, whole->name)) /
                                   amount_to_double(whole->amount));
    }
    if (application->usage->count)
        VEC_PUSH(&census->users, {share, *application});
}

static int compare_users(const void *left, const void *right)
{
    const struct user_of_queue *a = left, *b = right;
    return a->share != b->share ? COMPARE(b->share, a->share) : strcmp(a->view.key, b->view.key);
}

static void add_users(struct explanation *explanation, struct census_of_queue *census)
{
    VEC_SORT(&census->users, compare_users);
    for (size_t i = 0; i < MIN(census->users.count, LINES_LISTED_MAX); i++) {
        const struct application_view *application = &census->users.items[i].view;
        SCOPED_BUFFER struct buffer text = {0};
        buffer_add(&text, "holds ");
        resources_describe(application->usage, NULL, &text);
        buffer_add(&text, ".");
        explanation_add_about(
            explanation, HOLDERS,
            (struct link){"application", application->namespace, application->name}, text.data);
    }
    if (census->users.count > LINES_LISTED_MAX)
        explanation_add(explanation, HOLDERS, NO_LINK, "%u more hold the rest.",
                        census->users.count - LINES_LISTED_MAX);
    VEC_CLEAR(&census->users);
}

struct jobs_of_queue {
    const char *path;
    struct waiting_counts counts;
    resources_t request;
    VEC(struct job_view) first;
};

static void count_job(const struct job_view *job, void *context)
{
    struct jobs_of_queue *jobs = context;
    if (!queue_path_is_within(job->queue, jobs->path))
        return;
    waiting_counts_add_job(&jobs->counts, job);
    if (!job->is_admitted)
        job_view_add_request(job, &jobs->request);
    if (job->place_in_line && jobs->first.count < LINES_LISTED_MAX)
        VEC_PUSH(&jobs->first, *job);
}

static void add_job(struct explanation *explanation, const struct job_view *job)
{
    SCOPED(resources_clear) resources_t request = {0};
    SCOPED_BUFFER struct buffer text = {0};
    job_view_add_request(job, &request);
    buffer_printf(
        &text, "is number %zu in %s, has waited %s, and needs %lld pod%s%s", job->place_in_line,
        job->queue, explanation_age(explanation->query, job->waiting_since_ms).text,
        (long long)job->pods, plural((size_t)job->pods), request.count > 1 ? " with " : "");
    resources_describe(&request, "pods", &text);
    buffer_add(&text, ".");
    explanation_add_about(explanation, WAITING_JOBS, object_link(job->job), text.data);
}

/* Returns how many wait. */
static size_t add_jobs(struct explanation *explanation, const char *path)
{
    struct jobs_of_queue jobs = {path};
    shim_each_job_in_line(explanation->query->shim, explanation->query->visibility, count_job,
                          &jobs);
    explanation_add_waiting(explanation, WAITING_JOBS, &jobs.counts);
    SCOPED_BUFFER struct buffer request = {0};
    resources_describe(&jobs.request, NULL, &request);
    if (jobs.counts.waiting > 1 && request.size)
        explanation_add(explanation, WAITING_JOBS, NO_LINK, "Together they ask for %s.",
                        request.data);
    VEC_EACH (job, &jobs.first)
        add_job(explanation, job);
    resources_clear(&jobs.request);
    VEC_CLEAR(&jobs.first);
    return jobs.counts.waiting;
}

const char *explain_find_queue(const struct explain_query *query, const char *namespace,
                               const char *name)
{
    const struct policy *policy = query->shim->policy;
    const struct directory *directory = &policy->directory;
    SCOPED_TEXT char *key = object_key(namespace, name);
    const struct listing *local = visibility_includes(query->visibility, namespace)
                                      ? map_get(&directory->local_queues, key)
                                      : NULL;
    const struct listing *found[] = {
        map_get(&directory->cluster_queues, name),
        local && local->cluster_queue ? map_get(&directory->cluster_queues, local->cluster_queue)
                                      : NULL,
        map_get(&directory->cohorts, name),
        map_get(&policy->queue_objects.by_name[QUEUES_OF_VOLCANO], name),
        map_get(&policy->queue_objects.by_name[QUEUES_OF_KAI], name),
    };
    for (size_t i = 0; i < ARRAY_COUNT(found); i++) {
        if (found[i] && found[i]->path)
            return found[i]->path;
    }
    return NULL;
}

struct tree *explain_queue(const struct explain_query *query, const char *path)
{
    static const char *const titles[TOPIC_COUNT] = {
        [TOPIC_LINE] = POLICY, [TOPIC_PREEMPTION] = POLICY};
    static const char *const origins[] = {
        [QUEUE_CONFIGURED] = "configured",
        [QUEUE_CREATED] = "made by a placement rule",
        [QUEUE_DRAINING] = "no longer configured, and draining",
        [QUEUE_RESTORED] = "known only from its pods' records",
    };
    struct queue_view queue;
    if (!shim_find_queue(query->shim, query->visibility, path, &queue))
        return NULL;
    struct explanation explanation =
        explanation_begin(query, QUEUE_LINK(path),
                          WORDS(QUOTA, ABOVE, TIME_TITLE, WAITING_JOBS, WAITING_PODS_TITLE, HOLDERS,
                                POLICY, DECISIONS_TITLE));
    explanation.titles = titles;
    struct census_of_queue census = {path, core_capacity(query->shim->core)};
    shim_each_application(query->shim, query->visibility, count_application, &census);
    size_t jobs = add_jobs(&explanation, path);
    SCOPED_TEXT char *of_jobs =
        jobs ? xasprintf(", and %zu waiting job%s", jobs, plural(jobs)) : NULL;
    explanation_summarise(&explanation, "A %s queue, %s%s: %zu running, %zu waiting%s%s",
                          queue.spec->is_parent ? "parent" : "leaf", origins[queue.origin],
                          queue.spec->traits.stop ? ", and stopped" : "", census.counts.running,
                          census.counts.waiting, text_or(of_jobs, ""),
                          query->visibility->sees_all ? "" : " in your namespaces");
    explanation_add_queue_usage(&explanation, QUOTA, &queue);
    add_ancestors(&explanation, path);
    explanation_add_queue_times(&explanation, path);
    explanation_add_waiting(&explanation, WAITING_PODS_TITLE, &census.counts);
    add_users(&explanation, &census);
    core_explain_queue(query->shim->core, path, explanation_add_note, &explanation);
    explanation_add_decisions(&explanation, QUEUE_LINK(path));
    return explanation_end(&explanation);
}
