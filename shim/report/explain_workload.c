/* Explains a job or another controller of pods, such as a Deployment. */
#include "base/text.h"
#include "shim/apps/job_gang.h"
#include "shim/report/explanation.h"
#include "shim/report/workload_kind.h"

#define APPLICATIONS "Applications"
#define JOBS "Its jobs"

typedef VEC(const struct pod *) pod_list_t;

static bool is_among(const struct inheritance *owners, const struct object *owner)
{
    for (size_t i = 0; i < owners->count; i++) {
        if (owners->chain[i].object == owner)
            return true;
    }
    return false;
}

static int compare_ages(const void *left, const void *right)
{
    const struct pod *a = *(const struct pod *const *)left, *b = *(const struct pod *const *)right;
    return pod_is_older(b, a) - pod_is_older(a, b);
}

/* Returns the live pods below the object, oldest first. */
static pod_list_t find_pods(const struct shim *shim, const struct object *owner)
{
    pod_list_t pods = {0};
    MAP_EACH (pod, &shim->store.objects[KIND_POD], struct pod) {
        if (pod->object.namespace != owner->namespace || !pod_is_live(pod) || pod->facts.is_demand)
            continue;
        struct inheritance owners = pod_owners(shim, pod);
        if (is_among(&owners, owner))
            VEC_PUSH(&pods, pod);
    }
    VEC_SORT(&pods, compare_ages);
    return pods;
}

static void add_applications(struct explanation *explanation, const pod_list_t *pods)
{
    SCOPED(counts_clear) struct counts seen = {0};
    VEC_EACH (pod, pods) {
        const struct application *application = (*pod)->application;
        if (!application || counts_get(&seen, application) || seen.size >= LINES_LISTED_MAX)
            continue;
        counts_add(&seen, application, 1);
        explanation_add(explanation, APPLICATIONS,
                        (struct link){"application", application->namespace, application->name},
                        "Its pods belong to application %s, in %s.", application->name,
                        text_or(application->record->queue, "no queue"));
    }
}

static void add_pods(struct explanation *explanation, const struct object *owner)
{
    SCOPED_VEC pod_list_t pods = find_pods(explanation->query->shim, owner);
    struct pod_listing listing = {explanation};
    const struct pod *oldest = NULL;
    VEC_EACH (pod, &pods) {
        struct pod_view view = pod_view(*pod);
        if (!view.application)
            continue;
        pod_listing_add(&view, &listing);
        oldest = oldest || view.node || (*pod)->facts.terminating ? oldest : *pod;
    }
    const struct job *job = oldest ? job_of(explanation->query->shim, oldest) : NULL;
    if (oldest && !(job && job->holds_pods)) {
        explanation_add(explanation, WAITING_PODS_TITLE, object_link(&oldest->object),
                        "The oldest, %s, is the one that is explained here.", oldest->object.key);
        explanation_add_pod_wait(explanation, oldest);
    }
    pod_listing_end(&listing);
    add_applications(explanation, &pods);
    size_t running = listing.counts.running, waiting = listing.counts.waiting,
           others = pods.count - running - waiting;
    SCOPED_TEXT char *of_others = others ? xasprintf(", %zu of another scheduler", others) : NULL;
    if (!as_job(owner))
        explanation_summarise(explanation, "Of its pods, %zu running, %zu waiting%s", running,
                              waiting, text_or(of_others, ""));
}

static void add_runs(struct explanation *explanation, const struct object *cron_job)
{
    SCOPED_VEC objects_t all = store_in_order(&explanation->query->shim->store, KIND_JOB);
    size_t listed = 0;
    /* A run is named after its time, so the newest come last. */
    for (size_t i = all.count; i-- > 0 && listed < LINES_LISTED_MAX;) {
        struct inheritance owners = job_and_owners(explanation->query->shim, as_job(all.items[i]));
        if (!is_among(&owners, cron_job))
            continue;
        explanation_add_job(explanation, JOBS, as_job(all.items[i]));
        listed++;
    }
}

/* An operator often gives a job's children its name, and then the name means the job. */
static objects_t find_objects(const struct shim *shim, const char *word, const char *namespace,
                              const char *name)
{
    objects_t tops = {0}, children = {0};
    for (enum kind kind = KIND_FIRST_WORKLOAD; kind <= KIND_LAST_JOB; kind++) {
        struct object *object = workload_kind_is_meant(kind, word)
                                    ? store_find(&shim->store, kind, namespace, name)
                                    : NULL;
        const struct job *parent = as_job(object) ? job_parent(shim, as_job(object)) : NULL;
        objects_t *list = parent && text_equal(parent->object.name, name) ? &children : &tops;
        if (object && !object->gone)
            VEC_PUSH(list, object);
    }
    objects_t *unwanted = tops.count ? &children : &tops;
    objects_t found = tops.count ? tops : children;
    VEC_CLEAR(unwanted);
    return found;
}

static struct explanation begin(const struct explain_query *query, struct link subject)
{
    struct explanation explanation =
        explanation_begin(query, subject,
                          WORDS(ADVICE_TITLE, TIME_TITLE, OWNER_TITLE, JOBS, POD_SETS_TITLE,
                                QUEUE_TITLE, WAITING_PODS_TITLE, TITLES_OF_WAIT, RUNNING_PODS_TITLE,
                                APPLICATIONS, DECISIONS_TITLE));
    explanation.titles = wait_titles;
    return explanation;
}

/* A job that was deleted is known for as long as the journal has a decision about it. */
static struct tree *explain_gone(const struct explain_query *query, const char *word,
                                 const char *namespace, const char *name)
{
    for (enum kind kind = KIND_JOB; kind <= KIND_LAST_JOB; kind++) {
        if (!workload_kind_is_meant(kind, word))
            continue;
        struct link subject = link_to(kind, namespace, name);
        struct explanation explanation = begin(query, subject);
        const struct decision *last = explanation_add_decisions(&explanation, subject);
        if (last) {
            SCOPED_TEXT char *deed = decision_describe(last, query);
            explanation_summarise(&explanation, "Gone: it %s", deed);
            return explanation_end(&explanation);
        }
        tree_free(explanation.tree);
    }
    return NULL;
}

bool explain_knows_kind(const char *word)
{
    bool is_known = false;
    for (enum kind kind = KIND_FIRST_WORKLOAD; kind <= KIND_LAST_JOB; kind++)
        is_known |= workload_kind_is_meant(kind, word);
    return is_known;
}

struct tree *explain_workload(const struct explain_query *query, const char *word,
                              const char *namespace, const char *name, struct buffer *rivals)
{
    if (!visibility_includes(query->visibility, namespace))
        return NULL;
    SCOPED_VEC objects_t found = find_objects(query->shim, word, namespace, name);
    for (size_t i = 0; found.count > 1 && i < found.count; i++) {
        SCOPED_TEXT char *spelling = workload_kind_spell(found.items[i]->kind);
        buffer_printf(rivals, "%s%s/%s", i ? ", " : "", spelling, name);
    }
    if (found.count != 1)
        return found.count ? NULL : explain_gone(query, word, namespace, name);
    const struct object *object = found.items[0];
    struct explanation explanation = begin(query, object_link(object));
    if (as_job(object))
        explain_job(&explanation, as_job(object));
    else if (object->kind == KIND_CRON_JOB)
        add_runs(&explanation, object);
    add_pods(&explanation, object);
    explanation_add_decisions(&explanation, object_link(object));
    return explanation_end(&explanation);
}
