#include "base/text.h"
#include "shim/report/explanation.h"

#define QUOTA "Quota"
#define ABOVE "Limits above it"
#define POLICY "Order and preemption"
#define HOLDERS "Who uses it"
#define WAITING "Waiting pods"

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

static void add_bound(struct buffer *text, const char *word, const resources_t *bounds, atom_t name)
{
    if (resources_find(bounds, name))
        buffer_printf(text, ", %s %s", resource_format(name, resources_get(bounds, name)).text,
                      word);
}

static void add_quota(struct explanation *explanation, const struct queue_view *queue)
{
    const struct quota *quota = &queue->spec->quota;
    SCOPED(resources_clear) resources_t all = {0};
    resources_raise(&all, queue->usage);
    resources_raise(&all, &quota->guaranteed);
    resources_raise(&all, &quota->max);
    VEC_EACH (entry, &all) {
        SCOPED_BUFFER struct buffer text = {0};
        add_bound(&text, "guaranteed", &quota->guaranteed, entry->name);
        add_bound(&text, "never lent", &quota->kept, entry->name);
        add_bound(&text, "at most", &quota->max, entry->name);
        explanation_add(explanation, QUOTA, NO_LINK, "Of %s, %s in use%s.", entry->name,
                        resource_format(entry->name, resources_get(queue->usage, entry->name)).text,
                        buffer_text(&text));
    }
    if (quota->max_applications)
        explanation_add(explanation, QUOTA, NO_LINK, "Of applications, %zu run, %lld at most.",
                        queue->running_applications, (long long)quota->max_applications);
}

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
    struct explanation explanation = explanation_begin(
        query, QUEUE_LINK(path), WORDS(QUOTA, ABOVE, WAITING, HOLDERS, POLICY, DECISIONS_TITLE));
    explanation.titles = titles;
    struct census_of_queue census = {path, core_capacity(query->shim->core)};
    shim_each_application(query->shim, query->visibility, count_application, &census);
    explanation_summarise(&explanation, "A %s queue, %s%s: %zu running, %zu waiting%s",
                          queue.spec->is_parent ? "parent" : "leaf", origins[queue.origin],
                          queue.spec->traits.stop ? ", and stopped" : "", census.counts.running,
                          census.counts.waiting,
                          query->visibility->sees_all ? "" : " in your namespaces");
    add_quota(&explanation, &queue);
    add_ancestors(&explanation, path);
    explanation_add_waiting(&explanation, WAITING, &census.counts);
    add_users(&explanation, &census);
    core_explain_queue(query->shim->core, path, explanation_add_note, &explanation);
    explanation_add_decisions(&explanation, QUEUE_LINK(path));
    return explanation_end(&explanation);
}
