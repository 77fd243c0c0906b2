#include "base/doc/json.h"
#include "base/k8s/field.h"
#include "base/text.h"
#include "web/yunikorn.h"

struct selection {
    const char *queue, *name, *status; /* Each filter may be NULL for any. */
    const char *const *states;
    VEC(struct application_view) found;
};

/* A Completed application lingers in monoq for a while, and YuniKorn calls that state
 * Completing. */
static const char *state_of(const struct application_view *application)
{
    return text_equal(application->phase, "Completed") ? "Completing" : application->phase;
}

#define ACTIVE WORDS("Accepted", "Running", "Completing")

static void select_application(const struct application_view *application, void *context)
{
    struct selection *selection = context;
    const char *state = state_of(application);
    if ((!selection->queue || text_equal(selection->queue, application->queue)) &&
        (!selection->name || text_equal(selection->name, application->name)) &&
        (!selection->status || strcasecmp(selection->status, state) == 0) &&
        (!selection->states || words_find(selection->states, state) >= 0))
        VEC_PUSH(&selection->found, application_view(application->application));
}

struct describing {
    struct tree *json;
    resources_t pending;
    int64_t submitted_ms;
};

static void add_pod(const struct pod_view *pod, void *context)
{
    struct describing *describing = context;
    yunikorn_add_pod(
        tree_ensure(describing->json, pod->node ? "allocations" : "requests", TREE_LIST), pod);
    if (!pod->node)
        resources_add(&describing->pending, pod->request, 1);
    if (!describing->submitted_ms || pod->created_ms < describing->submitted_ms)
        describing->submitted_ms = pod->created_ms;
}

static struct tree *introduce(const char *namespace, const char *name, const char *queue,
                              const char *state, const char *user)
{
    struct tree *json = tree_add_map(NULL, NULL);
    tree_add_text(json, "applicationID", name);
    tree_add_text(json, "namespace", namespace);
    tree_add_text(json, "partition", PARTITION);
    tree_add_text(json, "queueName", text_or(queue, ""));
    tree_add_text(json, "applicationState", state);
    tree_add_text(json, "user", text_or(user, NOBODY));
    return json;
}

static struct tree *describe_ended(const struct ending *ending)
{
    struct tree *json =
        introduce(ending->namespace, ending->name, ending->queue, "Completed", ending->user);
    if (ending->started_ms)
        tree_add_int(json, "startTime", ending->started_ms);
    yunikorn_add_time(json, "submissionTime", ending->started_ms);
    yunikorn_add_time(json, "finishedTime", ending->ended_ms);
    return json;
}

static struct tree *describe(const struct application_view *application)
{
    struct tree *json = introduce(application->namespace, application->name, application->queue,
                                  state_of(application), application->who->user);
    VEC_EACH (group, &application->who->groups)
        tree_add_text(tree_ensure(json, "groups", TREE_LIST), NULL, *group);
    if (application->started_ms)
        tree_add_int(json, "startTime", application->started_ms);
    if (application->message &&
        (!application->has_waiting_job || text_equal(application->phase, "Rejected")))
        tree_add_text(json, "rejectedMessage", application->message);
    struct describing describing = {json, .submitted_ms = application->job_created_ms};
    application_each_pod(application->application, add_pod, &describing);
    if (application->has_waiting_job && !application->waiting)
        resources_add(&describing.pending, application->requests, 1);
    yunikorn_add_time(json, "submissionTime",
                      describing.submitted_ms ? describing.submitted_ms : application->started_ms);
    yunikorn_add_resources(json, "usedResource", application->usage);
    yunikorn_add_resources(json, "pendingResource", &describing.pending);
    resources_clear(&describing.pending);
    return json;
}

static int compare_keys(const void *a, const void *b)
{
    return strcmp(((const struct application_view *)a)->key,
                  ((const struct application_view *)b)->key);
}

static void select_all(struct call *call, struct selection *selection)
{
    const struct site *site = call->context;
    shim_each_application(site->shim, &call->visibility, select_application, selection);
    VEC_SORT(&selection->found, compare_keys);
}

/* Writes the item and frees it, since a long list would be too large as one tree. */
static void add_item(struct call *call, struct tree *item)
{
    buffer_add(&call->answer, call->answer.size > strlen("[") ? "," : "");
    json_write(item, &call->answer);
    tree_free(item);
}

static void add_ended(struct call *call)
{
    const struct site *site = call->context;
    const struct ending *ending;
    for (uint64_t n = 0; (ending = journal_ending(site->journal, n)); n++) {
        if (visibility_includes(&call->visibility, ending->namespace))
            add_item(call, describe_ended(ending));
    }
}

static void answer_with_list(struct call *call, const char *queue, const char *group)
{
    struct selection selection = {queue, .status = call_parameter(call, "status")};
    const char *const *groups[] = {ACTIVE, WORDS("Rejected"), WORDS("Failed")};
    SCOPED_TEXT char *lower = text_lower(xstrdup(group));
    SCOPED_TEXT char *status = text_lower(xstrdup(text_or(selection.status, "new")));
    int which =
        words_find(queue ? WORDS("active") : WORDS("active", "rejected", "completed"), lower);
    if (which < 0 ||
        words_find(WORDS("new", "accepted", "running", "completing", "failing", "resuming"),
                   status) < 0) {
        call_fail(call, 400, "there is no application state %.40s", which < 0 ? group : status);
        return;
    }
    selection.states = groups[which];
    select_all(call, &selection);
    buffer_add(&call->answer, "[");
    VEC_EACH (application, &selection.found)
        add_item(call, describe(application));
    if (text_equal(lower, "completed"))
        add_ended(call);
    call_answer(call, 200, "application/json", "]\n");
    VEC_CLEAR(&selection.found);
}

void yunikorn_get_applications(struct call *call, void *context UNUSED)
{
    if (yunikorn_has_partition(call))
        answer_with_list(call, NULL, call->captures[1]);
}

void yunikorn_get_queue_applications(struct call *call, void *context UNUSED)
{
    SCOPED_TEXT char *path =
        yunikorn_has_partition(call) ? yunikorn_find_queue(call, call->captures[1]) : NULL;
    if (path)
        answer_with_list(call, path, text_or(call->captures[2], "active"));
}

/* An id is unique only within a namespace, so the first match is returned unless the call names a
 * namespace. */
void yunikorn_get_application(struct call *call, void *context UNUSED)
{
    bool in_queue = call->captures[2] != NULL;
    if (!yunikorn_has_partition(call))
        return;
    SCOPED_TEXT char *path = in_queue ? yunikorn_find_queue(call, call->captures[1]) : NULL;
    if (call->status)
        return;
    const char *namespace = call_parameter(call, "namespace");
    struct selection selection = {path, call->captures[1 + in_queue]};
    select_all(call, &selection);
    VEC_EACH (application, &selection.found) {
        if (!call->status && (!namespace || text_equal(namespace, application->namespace)))
            call_answer_json(call, describe(application));
    }
    if (!call->status)
        call_fail(call, 404, "application not found");
    VEC_CLEAR(&selection.found);
}
