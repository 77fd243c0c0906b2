#include "cli/proxy.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/cluster_options.h"
#include "shim/kube/client.h"
#include "web/login.h"
#include "web/server.h"

#define BINDING_PATH "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/monoq"
#define ASK_ADMINISTRATOR "the chart's login.enabled and login.groups give that right"

enum {
    /* The proxy picks a replica at random for each request. */
    TRIES_AT_ONCE = 20,
    /* Without an election, as in a dry run, a login is known to one of several that answer. */
    TRIES_OF_OLD_LOGIN = 4,
    /* A standby takes over within a Lease's duration, which is 15 s by default. */
    ELECTION_MS = 20 * SECOND_MS,
    PAUSE_MS = 250,
};

struct proxy {
    struct kubeconfig config;
    struct loop *loop;
    struct client *client;
    const char *namespace;
    char *home;  /* monoq's namespace. */
    char *login; /* The header that carries it, or NULL. */
};

/* Returns what keeps the API server from answering at all, or NULL. The caller frees it. */
static char *describe_outage(const struct proxy *proxy, int status, const char *problem)
{
    if (!status)
        return xasprintf("cannot ask the API server %s: %s", proxy->config.server, problem);
    if (status == 401)
        return xasprintf("the API server %s does not accept the kubeconfig's credentials; renew "
                         "them, or choose another --context",
                         proxy->config.server);
    return NULL;
}

/* A tenant could make a Service called monoq, but not a ClusterRoleBinding. */
static bool find_home(struct proxy *proxy)
{
    struct error err;
    int status = 0;
    SCOPED_TREE struct tree *binding = client_get(proxy->client, BINDING_PATH, &status, &err);
    proxy->home = xstrdup(tree_text_at(
        tree_find(tree_get(binding, "subjects"), "kind", "ServiceAccount"), "namespace"));
    SCOPED_TEXT char *outage = describe_outage(proxy, status, err.text);
    if (proxy->home)
        return true;
    if (outage)
        log_say(LOG_ERROR, "%s", outage);
    else if (status == 403)
        log_say(LOG_ERROR,
                "monoq is not installed at %s, or you may not reach it: you may not get the "
                "ClusterRoleBinding monoq, and " ASK_ADMINISTRATOR,
                proxy->config.server);
    else if (status == 404 || binding)
        log_say(LOG_ERROR,
                "monoq is not installed at %s; choose another --context, or give --server URL or "
                "-f PATH",
                proxy->config.server);
    else
        log_say(LOG_ERROR, "cannot find monoq at %s: %s", proxy->config.server, err.text);
    return false;
}

struct proxy *proxy_new(const struct arguments *arguments)
{
    struct proxy *proxy = xcalloc(1, sizeof *proxy);
    proxy->config.is_for_person = true;
    if (cluster_options_load(arguments, &proxy->config)) {
        proxy->namespace = text_or(arguments->namespace, proxy->config.namespace);
        proxy->loop = loop_new();
        proxy->client = client_new(proxy->loop, &proxy->config);
    }
    if (proxy->client && find_home(proxy))
        return proxy;
    proxy_free(proxy);
    return NULL;
}

void proxy_free(struct proxy *proxy)
{
    if (!proxy)
        return;
    if (proxy->client) {
        client_free(proxy->client);
        loop_free(proxy->loop);
    }
    kubeconfig_clear(&proxy->config);
    free(proxy->home);
    free(proxy->login);
    free(proxy);
}

const char *proxy_namespace(const struct proxy *proxy)
{
    return proxy->namespace;
}

static bool says(const struct round_trip *reply, int status, const char *words)
{
    return reply->status == status && strstr(buffer_text(&reply->answer), words);
}

/* Another replica may answer if this one stands by, or has died and is still an endpoint. */
static void send_to_leader(struct proxy *proxy, const char *target, struct round_trip *trip)
{
    SCOPED_BUFFER struct buffer path = {0};
    buffer_add(&path, "/api/v1/namespaces/");
    url_add_escaped(&path, proxy->home);
    buffer_printf(&path, "/services/https:monoq:https/proxy%s", target);
    trip->header = proxy->login;
    int64_t deadline_ms = clock_now_ms() + ELECTION_MS;
    bool has_standby = false;
    for (int tries = 1;; tries++) {
        client_round_trip(proxy->client, path.data, trip);
        bool stands_by = says(trip, 503, STANDING_BY);
        has_standby |= stands_by;
        if ((!stands_by && !says(trip, 503, "error trying to reach service")) ||
            clock_now_ms() >= deadline_ms || (tries >= TRIES_AT_ONCE && !has_standby))
            return;
        if (tries == TRIES_AT_ONCE)
            log_say(LOG_INFO, "waiting for a replica of monoq to lead");
        if (tries >= TRIES_AT_ONCE)
            loop_gather(PAUSE_MS);
    }
}

/* For a failure that is not monoq's own answer to the question. */
static void fail(const struct proxy *proxy, const struct round_trip *reply, struct call *call)
{
    SCOPED_TEXT char *outage = describe_outage(proxy, reply->status, reply->problem.text);
    if (says(reply, 401, "Bearer TOKEN"))
        call_fail(call, 503,
                  "the installed monoq is too old for logins; upgrade it, or give "
                  "--server URL");
    else if (outage)
        call_fail(call, 503, "%s", outage);
    else if (reply->status == 403)
        call_fail(call, 403, "you may not reach monoq's Service, and " ASK_ADMINISTRATOR ": %s",
                  reply->problem.text);
    else if (reply->status == 404)
        call_fail(call, 503, "monoq has no Service in namespace %s; apply its chart again",
                  proxy->home);
    else if (says(reply, 503, STANDING_BY) || says(reply, 503, "no endpoints available"))
        call_fail(call, 503,
                  "monoq is down: none of its replicas in namespace %s %s; an administrator can "
                  "run `monoq doctor`, and `kubectl describe` shows the last reason that it gave",
                  proxy->home, says(reply, 503, STANDING_BY) ? "leads" : "is ready");
    else
        call_fail(call, 503,
                  "the API server cannot reach monoq in namespace %s, which is down or behind a "
                  "firewall or NetworkPolicy: %s",
                  proxy->home, reply->problem.text);
}

/* Only monoq deletes a login, so make none unless it is there. */
static bool is_up(struct proxy *proxy, struct call *call)
{
    SCOPED(round_trip_clear) struct round_trip probe = {0};
    send_to_leader(proxy, "/healthz", &probe);
    if (probe.status != 200)
        fail(proxy, &probe, call);
    return probe.status == 200;
}

static bool log_in(struct proxy *proxy, struct call *call)
{
    SCOPED_TEXT char *secret = secret_new();
    SCOPED_TREE struct tree *login = login_new(secret, proxy->namespace);
    /* With this header, only the leader passes the probe. */
    free(proxy->login);
    proxy->login = xasprintf(LOGIN_HEADER ": %s", secret);
    struct error err;
    int status = 0;
    if (is_up(proxy, call))
        tree_free(client_ask(proxy->client, LOGINS_PATH, login, &status, &err));
    if (status == 201)
        return true;
    text_assign(&proxy->login, NULL);
    if (call->status)
        return false;
    if (status == 403 && strstr(err.text, "allowed to list pods"))
        call_fail(call, 403, "you may not list pods in namespace %s; name one of yours with -n",
                  proxy->namespace);
    else if (status == 422 && strstr(err.text, "metadata.labels"))
        call_fail(call, 400, "%.100s cannot be the name of a namespace", proxy->namespace);
    else if (status == 403)
        call_fail(call, 403, "you may not log in to monoq, and " ASK_ADMINISTRATOR ": %s",
                  err.text);
    else
        call_fail(call, 503, "cannot log in to monoq: %s", err.text);
    return false;
}

/* A dot segment would lead out of the proxy's path, to whatever else the user may ask of the API
 * server. */
static bool stays_within(const char *target)
{
    SCOPED_TEXT char *path = url_unescape(target, strcspn(target, "?"), false);
    SCOPED_TEXT char *closed = xasprintf("%s/", path);
    return !strstr(closed, "/../") && !strstr(closed, "/./") && !strchr(target, '#');
}

void proxy_ask(struct proxy *proxy, const char *target, const char *body, struct call *call)
{
    if (!stays_within(target)) {
        call_fail(call, 400, "a name cannot be . or ..");
        return;
    }
    SCOPED(round_trip_clear)
    struct round_trip trip = {.body = body, .status = LOGIN_UNKNOWN};
    for (int i = 0; proxy->login && trip.status == LOGIN_UNKNOWN && i < TRIES_OF_OLD_LOGIN; i++)
        send_to_leader(proxy, target, &trip);
    if (trip.status == LOGIN_UNKNOWN && !log_in(proxy, call))
        return;
    if (trip.status == LOGIN_UNKNOWN)
        send_to_leader(proxy, target, &trip);
    SCOPED_TREE struct tree *refusal =
        trip.status == 200 ? NULL : json_parse_text(trip.answer.data);
    if (trip.status == 200 ||
        (tree_text_at(refusal, "error") && trip.status != 401 && !says(&trip, 503, STANDING_BY)))
        call_answer(call, (unsigned)trip.status, "application/json", buffer_text(&trip.answer));
    else
        fail(proxy, &trip, call);
}
