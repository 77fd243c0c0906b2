/* Answers the routes of /api/v1 that try things out, and so need a forked copy. */
#include "shim/report/explain.h"

#include "base/text.h"
#include "web/site.h"

static struct explain_query query_of(const struct call *call)
{
    const struct site *site = call->context;
    return (struct explain_query){site->shim, &call->visibility, site_now_ms(site)};
}

static bool is_ready(struct call *call)
{
    const struct site *site = call->context;
    SCOPED_TEXT char *bad_config = shim_describe_bad_config(site->shim, &call->visibility);
    if (!shim_is_ready(site->shim))
        call_fail(call, 503, "monoq is not ready: %s",
                  text_or(bad_config, text_or(site_obstacle(site), "starting")));
    return !call->status;
}

/* What the caller may not see gets the same answer as what does not exist. */
static void answer(struct call *call, struct tree *explanation, const char *kind)
{
    if (explanation)
        call_answer_json(call, explanation);
    else if (call->captures[1])
        call_fail(call, 404, "there is no %s %.300s in namespace %.100s", kind, call->captures[1],
                  call->captures[0]);
    else
        call_fail(call, 404, "there is no %s %.300s", kind, call->captures[0]);
}

static void get_pod(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    if (is_ready(call))
        answer(call, explain_pod(&query, call->captures[0], call->captures[1]), "pod");
}

static void get_application(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    if (is_ready(call))
        answer(call, explain_application(&query, call->captures[0], call->captures[1]),
               "application");
}

static void get_queue(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    SCOPED_TEXT char *path = text_lower(xstrdup(call->captures[0]));
    SCOPED_TEXT char *whole =
        xasprintf("%s%s", queue_path_is_within(path, ROOT_QUEUE) ? "" : ROOT_QUEUE ".", path);
    if (!is_ready(call))
        return;
    struct tree *explanation = explain_queue(&query, whole);
    const char *named = explain_find_queue(
        &query, text_or(call_parameter(call, "namespace"), "default"), call->captures[0]);
    answer(call, !explanation && named ? explain_queue(&query, named) : explanation, "queue");
}

static void get_workload(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    const char *kind = call->captures[0], *namespace = call->captures[1], *name = call->captures[2];
    if (!is_ready(call))
        return;
    SCOPED_BUFFER struct buffer rivals = {0};
    struct tree *explanation = explain_workload(&query, kind, namespace, name, &rivals);
    if (explanation)
        call_answer_json(call, explanation);
    else if (rivals.size)
        call_fail(call, 409, "several jobs have that name; ask for one of %s", rivals.data);
    else if (explain_knows_kind(kind))
        call_fail(call, 404, "there is no %.100s %.300s in namespace %.100s", kind, name,
                  namespace);
    else
        call_fail(call, 400,
                  "monoq knows no kind %.100s; explain takes pod/NAME, job/NAME or a kind of job, "
                  "deployment/NAME, app/NAME, queue/PATH or node/NAME",
                  kind);
}

static void get_node(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    if (is_ready(call))
        answer(call, explain_node(&query, call->captures[0]), "node");
}

static void get_rebalance(struct call *call, void *context UNUSED)
{
    struct explain_query query = query_of(call);
    if (is_ready(call))
        call_answer_json(call, explain_rebalance(&query));
}

static void post_try(struct call *call, void *context)
{
    const struct site *site = context;
    if (!call->body.size)
        call_fail(call, 400, "send the manifests as the body, in YAML or JSON");
    else if (is_ready(call))
        site->try(call, site->context);
}

void explain_add_routes(struct site *site, struct router *router)
{
    enum { TRIES = ROUTE_LEADER | ROUTE_ON_COPY };
    static const struct route routes[] = {
        {"GET", "/api/v1/explain/pod/*/*", get_pod, TRIES},
        {"GET", "/api/v1/explain/application/*/**", get_application, TRIES},
        {"GET", "/api/v1/explain/queue/**", get_queue, TRIES},
        {"GET", "/api/v1/explain/node/*", get_node, TRIES},
        {"GET", "/api/v1/explain/rebalance", get_rebalance, TRIES | ROUTE_ADMIN},
        {"GET", "/api/v1/explain/*/*/*", get_workload, TRIES},
        {"POST", "/api/v1/try", post_try, TRIES},
    };
    router_add(router, routes, ARRAY_COUNT(routes), site);
}
