#include "cli/proxy.h"

#include "base/os/clock.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "cli/cluster_options.h"
#include "shim/kube/channel.h"
#include "shim/kube/client.h"
#include "web/login.h"
#include "web/server.h"

#define BINDING_PATH "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/monoq"
#define NOT_A_TENANT "allowed to list pods" /* In the messages of the chart's policies. */
#define ASK_ADMINISTRATOR "the chart's login.enabled and login.groups give that right"

enum {
    /* The proxy picks a replica at random for each request. */
    TRIES_AT_ONCE = 20,
    /* Without an election, as in a dry run, a login is known to one of several that answer. */
    TRIES_OF_LOGIN = 4,
    LOGINS_MAX = 5, /* For one question. */
    /* A standby takes over within a Lease's duration, which is 15 s by default. */
    ELECTION_MS = 20 * SECOND_MS,
    PAUSE_MS = 250,
};

/* A request that is sent until the leader gets it. */
struct delivery {
    struct round_trip trip;
    struct proxy *proxy;
    char *path, *header;
    void (*finish)(struct delivery *delivery);
    struct timer pause;
    int64_t deadline_ms;
    int tries;
    bool has_met_standby;
};

struct question {
    struct delivery delivery;
    struct list_link link;
    struct call *call;
    int refusals; /* How often its login was unknown. */
};

struct proxy {
    struct kubeconfig config;
    struct loop *loop;
    struct client *client;
    const char *namespace;
    char *home;  /* monoq's namespace. */
    char *login; /* The header that carries it, or NULL. */
    struct list sent, awaiting_login;

    /* A login is under way exactly while questions await it. */
    char *secret;
    struct delivery probe;
    struct round_trip creation;
};

static void delivery_clear(struct delivery *delivery, struct loop *loop)
{
    loop_cancel(loop, &delivery->pause);
    buffer_clear(&delivery->trip.answer);
    free(delivery->path);
    free(delivery->header);
}

static void question_free(struct question *question)
{
    list_remove(&question->link);
    delivery_clear(&question->delivery, question->delivery.proxy->loop);
    free(question);
}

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

struct proxy *proxy_new(struct loop *loop, const struct arguments *arguments)
{
    struct proxy *proxy = xcalloc(1, sizeof *proxy);
    proxy->config.is_for_person = true;
    if (cluster_options_load(arguments, &proxy->config)) {
        proxy->namespace = text_or(arguments->namespace, proxy->config.namespace);
        proxy->loop = loop;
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
        LIST_EACH (question, &proxy->sent, struct question, link)
            question_free(question);
        LIST_EACH (question, &proxy->awaiting_login, struct question, link)
            question_free(question);
        delivery_clear(&proxy->probe, proxy->loop);
    }
    kubeconfig_clear(&proxy->config);
    free(proxy->home);
    free(proxy->login);
    free(proxy->secret);
    buffer_clear(&proxy->creation.answer);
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

static void send_again(struct timer *timer, void *context UNUSED)
{
    struct delivery *delivery = CONTAINER_OF(timer, struct delivery, pause);
    client_begin(delivery->proxy->client, delivery->path, &delivery->trip);
}

/* Another replica may answer if this one stands by, or has died and is still an endpoint. */
static void on_reply(struct round_trip *trip)
{
    struct delivery *delivery = CONTAINER_OF(trip, struct delivery, trip);
    bool stands_by = says(trip, 503, STANDING_BY), is_busy = trip->status == 429;
    bool is_patient = ++delivery->tries >= TRIES_AT_ONCE;
    delivery->has_met_standby |= stands_by;
    bool is_dead = says(trip, 503, "error trying to reach service");
    if (clock_now_ms() >= delivery->deadline_ms ||
        !(stands_by || is_busy || (is_dead && (!is_patient || delivery->has_met_standby)))) {
        delivery->finish(delivery);
        return;
    }
    if (delivery->tries == TRIES_AT_ONCE && delivery->has_met_standby)
        log_limited(LOG_INFO, "waiting for a replica of monoq to lead");
    loop_after(delivery->proxy->loop, &delivery->pause, is_patient || is_busy ? PAUSE_MS : 0,
               send_again);
}

static char *path_of(const struct proxy *proxy, const char *target)
{
    struct buffer path = {0};
    buffer_add(&path, "/api/v1/namespaces/");
    path_add_escaped(&path, proxy->home);
    buffer_add(&path, "/services/https:monoq:https/proxy" LOGIN_SCOPE);
    path_add_escaped(&path, proxy->namespace);
    buffer_add(&path, target);
    return buffer_take(&path);
}

static void send_to_leader(struct delivery *delivery, const char *header)
{
    text_assign(&delivery->header, header);
    delivery->trip.header = delivery->header;
    delivery->trip.finish = on_reply;
    delivery->deadline_ms = clock_now_ms() + ELECTION_MS;
    delivery->tries = 0;
    delivery->has_met_standby = false;
    send_again(&delivery->pause, NULL);
}

static void fail_namespace(const struct proxy *proxy, struct call *call)
{
    call_fail(call, 403, "you may not list pods in namespace %s; name one of yours with -n",
              proxy->namespace);
}

/* For a failure that is not monoq's own answer to the question. */
static void fail(const struct proxy *proxy, const struct round_trip *reply, struct call *call)
{
    SCOPED_TEXT char *outage = describe_outage(proxy, reply->status, reply->problem.text);
    if (says(reply, 403, NOT_A_TENANT))
        fail_namespace(proxy, call);
    else if (says(reply, 404, "\"error\""))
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

static void fail_login(const struct proxy *proxy, const struct round_trip *reply, struct call *call)
{
    if (says(reply, 403, NOT_A_TENANT))
        fail_namespace(proxy, call);
    else if (reply->status == 403)
        call_fail(call, 403, "you may not log in to monoq, and " ASK_ADMINISTRATOR ": %s",
                  reply->problem.text);
    else
        call_fail(call, 503, "cannot log in to monoq: %s", reply->problem.text);
}

/* The call has been answered. */
static void conclude(struct question *question)
{
    struct call *call = question->call;
    question_free(question);
    if (call->resume)
        call->resume(call);
}

static void send_question(struct proxy *proxy, struct question *question)
{
    list_append(&proxy->sent, &question->link);
    send_to_leader(&question->delivery, proxy->login);
}

static void on_creation(struct round_trip *trip)
{
    struct proxy *proxy = CONTAINER_OF(trip, struct proxy, creation);
    text_assign(&proxy->login, trip->status == 201 ? proxy->probe.header : NULL);
    LIST_EACH (question, &proxy->awaiting_login, struct question, link) {
        if (proxy->login) {
            send_question(proxy, question);
        } else {
            fail_login(proxy, trip, question->call);
            conclude(question);
        }
    }
}

static void on_probe(struct delivery *probe)
{
    struct proxy *proxy = probe->proxy;
    if (probe->trip.status != 200) {
        LIST_EACH (question, &proxy->awaiting_login, struct question, link) {
            fail(proxy, &probe->trip, question->call);
            conclude(question);
        }
        return;
    }
    SCOPED_TREE struct tree *login = login_new(proxy->secret, proxy->namespace);
    SCOPED_BUFFER struct buffer body = {0};
    json_write(login, &body);
    proxy->creation.body = body.data;
    proxy->creation.finish = on_creation;
    client_begin(proxy->client, LOGINS_PATH, &proxy->creation);
    proxy->creation.body = NULL;
}

/* Only the leader deletes a login, so none is made until it has answered a probe. A standby refuses
 * whatever has a login's header. */
static void log_in(struct proxy *proxy)
{
    free(proxy->secret);
    proxy->secret = secret_new();
    SCOPED_TEXT char *header = xasprintf(LOGIN_HEADER ": %s", proxy->secret);
    delivery_clear(&proxy->probe, proxy->loop);
    proxy->probe =
        (struct delivery){.proxy = proxy, .path = path_of(proxy, "/healthz"), .finish = on_probe};
    send_to_leader(&proxy->probe, header);
}

static void send_with_login(struct proxy *proxy, struct question *question)
{
    if (proxy->login) {
        send_question(proxy, question);
        return;
    }
    list_append(&proxy->awaiting_login, &question->link);
    if (proxy->awaiting_login.count == 1)
        log_in(proxy);
}

static void on_answer(struct delivery *delivery)
{
    struct question *question = CONTAINER_OF(delivery, struct question, delivery);
    struct proxy *proxy = delivery->proxy;
    const struct round_trip *trip = &delivery->trip;
    if (trip->status == LOGIN_UNKNOWN && ++question->refusals < LOGINS_MAX * TRIES_OF_LOGIN) {
        /* Another question may already have replaced the login. */
        if (question->refusals % TRIES_OF_LOGIN == 0 && text_equal(delivery->header, proxy->login))
            text_assign(&proxy->login, NULL);
        send_with_login(proxy, question);
        return;
    }
    SCOPED_TREE struct tree *refusal =
        trip->status == 200 ? NULL : json_parse_text(trip->answer.data);
    if (trip->status == 200 ||
        (tree_text_at(refusal, "error") && trip->status != 401 && !says(trip, 503, STANDING_BY)))
        call_answer(question->call, (unsigned)trip->status, "application/json",
                    buffer_text(&trip->answer));
    else
        fail(proxy, trip, question->call);
    conclude(question);
}

/* A dot segment would lead out of the proxy's path, to whatever else the user may ask of the API
 * server. */
static bool stays_within(const char *target)
{
    SCOPED_TEXT char *path = url_unescape(target, strcspn(target, "?"), false);
    SCOPED_TEXT char *closed = xasprintf("%s/", path);
    return !strstr(closed, "/../") && !strstr(closed, "/./") && !strchr(target, '#');
}

void proxy_send(struct proxy *proxy, const char *target, const char *body, struct call *call)
{
    if (!stays_within(target)) {
        call_fail(call, 400, "a name cannot be . or ..");
        return;
    }
    const char *namespace = proxy->namespace;
    if (!*namespace || namespace[strspn(namespace, "abcdefghijklmnopqrstuvwxyz0123456789-")]) {
        call_fail(call, 400, "%.100s cannot be the name of a namespace", namespace);
        return;
    }
    struct question *question = xmalloc(sizeof *question);
    *question = (struct question){
        {.trip.body = body, .proxy = proxy, .path = path_of(proxy, target), .finish = on_answer},
        .call = call};
    send_with_login(proxy, question);
}

void proxy_ask(struct proxy *proxy, const char *target, const char *body, struct call *call)
{
    proxy_send(proxy, target, body, call);
    while (!call->status)
        loop_turn(proxy->loop, NEVER);
}
