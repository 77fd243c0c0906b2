#include "web/server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <unistd.h>

#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"
#include "web/copies.h"
#include "web/listen.h"
#include "web/login.h"
#include "web/login_sweeper.h"

enum {
    CONNECTIONS_MAX = 128,
    IDLE_SECONDS_MAX = 10,
    REQUEST_MS_MAX = 20 * SECOND_MS, /* This holds even if the request keeps trickling in. */
    ANSWER_MS_MAX = 2 * MINUTE_MS,
    /* The API server reuses a connection for 90 s, and sends both the new object and the old. */
    WEBHOOK_IDLE_SECONDS_MAX = 100,
    WEBHOOK_BODY_SIZE_MAX = 4 << 20,
    PEM_POLL_MS = 2 * SECOND_MS,
    /* The most bytes of large answers that slow readers can make us keep. */
    UNDELIVERED_MAX = 256 << 20,
    SMALL_ANSWER_MAX = 1 << 20,
    PEM_SIZE_MAX = 1 << 20,
    /* Up to this many pods and nodes, a scan takes a millisecond or two. */
    SCANNED_IN_PLACE_MAX = 20000,
    FORESEEN_IN_PLACE_MAX = 200,
};

#define PAGE_POLICY                                                                                \
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct server {
    struct loop *loop;
    struct server_options options;
    struct listener listener;
    char *url, *certificate, *key;
    struct MHD_Daemon *daemon;
    int fd;
    struct timer timer, pem_timer;
    struct authorizer *authorizer; /* NULL if no token is needed. */
    struct login_sweeper sweeper;
    struct copies *copies;
    struct list suspended;
    size_t undelivered;
};

struct deadline {
    struct timer timer;
    int fd;
};

struct exchange {
    struct call call;
    struct server *server;
    struct MHD_Connection *connection;
    size_t answer_size;
    bool has_headers, is_too_large;
    struct list_link suspended;
};

static void serve(struct timer *timer, void *context UNUSED)
{
    struct server *server = CONTAINER_OF(timer, struct server, timer);
    MHD_UNSIGNED_LONG_LONG delay_ms = 0;
    MHD_run(server->daemon);
    if (MHD_get_timeout(server->daemon, &delay_ms) == MHD_YES)
        loop_after(server->loop, timer, (int64_t)delay_ms + 1, serve);
}

static void on_ready(int fd UNUSED, unsigned events UNUSED, void *context)
{
    serve(&((struct server *)context)->timer, NULL);
}

static void hang_up(struct timer *timer, void *context UNUSED)
{
    shutdown(CONTAINER_OF(timer, struct deadline, timer)->fd, SHUT_RDWR);
}

static void allow_time(struct server *server, struct MHD_Connection *connection, int64_t ms)
{
    struct deadline *deadline =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    if (deadline)
        loop_after(server->loop, &deadline->timer, ms, hang_up);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_ConnectionNotificationCode event)
{
    struct server *server = context;
    struct deadline *deadline = *state;
    if (event == MHD_CONNECTION_NOTIFY_STARTED) {
        *state = deadline = xcalloc(1, sizeof *deadline);
        deadline->fd =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        allow_time(server, connection, REQUEST_MS_MAX);
    } else {
        loop_cancel(server->loop, &deadline->timer);
        free(deadline);
        *state = NULL;
    }
}

/* Only this callback sees the target before it is unescaped, while %2F still differs from a
 * slash. */
static void *on_target(void *server, const char *target, struct MHD_Connection *connection)
{
    struct exchange *exchange = xmalloc(sizeof *exchange);
    *exchange = (struct exchange){.server = server, .connection = connection};
    call_init(&exchange->call, login_skip_scope(text_or(target, "")));
    return exchange;
}

static void on_completion(void *server, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode why UNUSED)
{
    struct exchange *exchange = *state;
    if (exchange) {
        exchange->server->undelivered -= exchange->answer_size;
        call_clear(&exchange->call);
    }
    free(exchange);
    *state = NULL;
    bool is_webhook = ((struct server *)server)->options.is_webhook;
    allow_time(server, connection,
               is_webhook ? WEBHOOK_IDLE_SECONDS_MAX * SECOND_MS : REQUEST_MS_MAX);
}

/* A standby closes the connection, so that a client of a Service ends up connected to the leader.
 * Callers who have shown no token are not told the leader's name. */
static void mark_standby(const struct exchange *exchange, struct MHD_Response *response)
{
    const struct call *call = &exchange->call;
    const char *leader = site_other_leader(exchange->server->options.site);
    bool is_webhook = exchange->server->options.is_webhook;
    if (!leader || (is_webhook && call->status != MHD_HTTP_TOO_MANY_REQUESTS))
        return;
    if (is_webhook)
        MHD_add_response_header(response, "Retry-After", "0");
    MHD_add_response_header(response, "Connection", "close");
    if (call->route && !(call->route->flags & ROUTE_OPEN) && call->status != MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "Monoq-Leader", leader);
}

static enum MHD_Result respond(struct exchange *exchange)
{
    struct call *call = &exchange->call;
    if (call->answer.size > SMALL_ANSWER_MAX &&
        call->answer.size + exchange->server->undelivered > UNDELIVERED_MAX) {
        buffer_clear(&call->answer);
        call_fail(call, MHD_HTTP_SERVICE_UNAVAILABLE,
                  "too many large answers are under way; try again");
    }
    size_t size = exchange->answer_size = call->answer.size;
    exchange->server->undelivered += size;
    struct MHD_Response *response = must(
        MHD_create_response_from_buffer(size, buffer_take(&call->answer), MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, "Content-Type", call->content_type);
    MHD_add_response_header(response, "Content-Security-Policy", PAGE_POLICY);
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    if (call->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
    mark_standby(exchange, response);
    enum MHD_Result result = MHD_queue_response(exchange->connection, call->status, response);
    MHD_destroy_response(response);
    return result;
}

static void wake(struct call *call)
{
    struct exchange *exchange = CONTAINER_OF(call, struct exchange, call);
    if (!exchange->suspended.list)
        return;
    list_remove(&exchange->suspended);
    MHD_resume_connection(exchange->connection);
    loop_after(exchange->server->loop, &exchange->server->timer, 0, serve);
}

/* By now the caller has been authorized or refused. */
static void carry_out(struct call *call)
{
    const struct server *server = CONTAINER_OF(call, struct exchange, call)->server;
    unsigned flags = call->route->flags;
    const struct site *site = server->options.site;
    bool is_long = flags & ROUTE_SCANS && shim_size(site->shim) > SCANNED_IN_PLACE_MAX;
    is_long |= flags & ROUTE_FORESEES && shim_size(site->shim) > FORESEEN_IN_PLACE_MAX &&
               core_has_waiters(shim_core(site->shim));
    if (!call->status && flags & ROUTE_LEADER && site_other_leader(site))
        call_fail(call, MHD_HTTP_SERVICE_UNAVAILABLE,
                  STANDING_BY ", and the leader is %.300s; ask again through the Service, or "
                              "forward a port to that pod",
                  site_other_leader(site));
    call->resume = wake;
    if (!call->status && (is_long || flags & ROUTE_ON_COPY))
        copies_answer(server->copies, call);
    else if (!call->status)
        call->route->handle(call, call->context);
    if (call->status)
        wake(call);
}

static const char *header_of(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

static size_t body_size_max(const struct server *server)
{
    return server->options.is_webhook ? WEBHOOK_BODY_SIZE_MAX : BODY_SIZE_MAX;
}

static void dispatch(struct exchange *exchange, const char *method)
{
    struct server *server = exchange->server;
    struct call *call = &exchange->call;
    const char *host = header_of(exchange, "Host"), *proof = header_of(exchange, "Authorization");
    allow_time(server, exchange->connection, ANSWER_MS_MAX);
    call->token = proof && strncasecmp(proof, "Bearer ", 7) == 0 ? proof + 7 : NULL;
    call->login = header_of(exchange, LOGIN_HEADER);
    call->resume = carry_out;
    /* Otherwise any web site could read the API, by pointing a name of its own at 127.0.0.1. */
    if (server->listener.is_loopback && host && !host_is_loopback(host))
        call_fail(call, MHD_HTTP_FORBIDDEN, "the Host is not this machine; use %s", server->url);
    else if (exchange->is_too_large)
        call_fail(call, 413, "the body is over %zu MiB", body_size_max(server) >> 20);
    else if (call->login && site_other_leader(server->options.site))
        call_fail(call, MHD_HTTP_SERVICE_UNAVAILABLE,
                  STANDING_BY ", and leaves logins to the leader");
    if (call->status || !call_route(call, server->options.router, method))
        return;
    call->visibility.sees_all = !server->authorizer;
    if (server->authorizer && !(call->route->flags & ROUTE_OPEN))
        authorizer_check(server->authorizer, call);
    else
        carry_out(call);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection,
                              const char *url UNUSED, const char *method,
                              const char *version UNUSED, const char *upload, size_t *upload_size,
                              void **state)
{
    struct exchange *exchange = *state;
    struct call *call = &exchange->call;
    if (!exchange->has_headers) {
        exchange->has_headers = true;
        return MHD_YES;
    }
    if (*upload_size) {
        /* The rest of a large body is read and dropped, or the client might never see the
         * refusal. */
        exchange->is_too_large |= *upload_size > body_size_max(context) - call->body.size;
        if (!exchange->is_too_large)
            buffer_append(&call->body, upload, *upload_size);
        *upload_size = 0;
        return MHD_YES;
    }
    if (!call->status)
        dispatch(exchange, method);
    if (call->status)
        return respond(exchange);
    list_append(&((struct server *)context)->suspended, &exchange->suspended);
    MHD_suspend_connection(connection);
    return MHD_YES;
}

static bool read_pem(const char *path, char **text, struct error *err)
{
    struct error why;
    *text = file_read_text(path, PEM_SIZE_MAX, &why);
    return *text || error_set(err, "%s: %.600s", path, why.text);
}

static void stop_daemon(struct server *server)
{
    if (server->daemon) {
        loop_forget(server->loop, server->fd);
        MHD_stop_daemon(server->daemon);
    }
}

/* A daemon that is already running stays, unless the new one starts. */
static bool start_daemon(struct server *server, struct error *err)
{
    struct MHD_OptionItem tls[] = {
        {MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->key},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    unsigned idle_seconds =
        server->options.is_webhook ? WEBHOOK_IDLE_SECONDS_MAX : IDLE_SECONDS_MAX;
    int fd = fcntl(server->listener.fd, F_DUPFD_CLOEXEC, 0); /* The daemon closes this copy. */
    struct MHD_Daemon *daemon =
        fd < 0 ? NULL
               : MHD_start_daemon(
                     MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME | (server->key ? MHD_USE_TLS : 0), 0,
                     NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, fd,
                     MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX,
                     MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, MHD_OPTION_URI_LOG_CALLBACK,
                     on_target, server, MHD_OPTION_NOTIFY_COMPLETED, on_completion, server,
                     MHD_OPTION_NOTIFY_CONNECTION, on_connection, server, MHD_OPTION_ARRAY,
                     server->key ? tls : &tls[ARRAY_COUNT(tls) - 1], MHD_OPTION_END);
    if (!daemon)
        return error_set(err, "cannot serve on %s%s", server->options.address,
                         server->key ? "; the certificate and key must be PEM, and a pair" : "");
    stop_daemon(server);
    server->daemon = daemon;
    server->fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    loop_watch(server->loop, server->fd, LOOP_READ, on_ready, server);
    return true;
}

/* libmicrohttpd reads a certificate only as it starts, and a restart cuts off the calls in
 * progress, so the reload waits until there are none. */
static void poll_pems(struct timer *timer, void *context UNUSED)
{
    struct server *server = CONTAINER_OF(timer, struct server, pem_timer);
    SCOPED_TEXT char *certificate = NULL;
    SCOPED_TEXT char *key = NULL;
    struct error err;
    loop_after(server->loop, timer, PEM_POLL_MS, poll_pems);
    if (server->suspended.count || server->undelivered ||
        !read_pem(server->options.certificate_file, &certificate, &err) ||
        !read_pem(server->options.key_file, &key, &err))
        return;
    bool has_new_certificate = text_assign(&server->certificate, certificate);
    if (!text_assign(&server->key, key) && !has_new_certificate)
        return;
    if (start_daemon(server, &err))
        log_say(LOG_INFO, "certificate reloaded for %s", server->url);
    else
        log_say(LOG_ERROR, "the new certificate is refused, and the old one stays: %s", err.text);
}

static bool start(struct server *server, struct error *err)
{
    const struct server_options *options = &server->options;
    if (options->key_file && !(read_pem(options->certificate_file, &server->certificate, err) &&
                               read_pem(options->key_file, &server->key, err)))
        return false;
    if (!listener_open(&server->listener, options->address, err))
        return false;
    server->url = xasprintf("http%s://%s", server->key ? "s" : "", server->listener.authority);
    if (server->key)
        loop_after(server->loop, &server->pem_timer, PEM_POLL_MS, poll_pems);
    if (options->is_webhook || (server->listener.is_loopback && !options->always_wants_tokens))
        return start_daemon(server, err);
    if (!options->reviewer.send)
        return error_set(err,
                         "%s is not loopback, and there is no cluster to check tokens; use an "
                         "address like 127.0.0.1:9080",
                         options->address);
    if (!server->key && !server->listener.is_loopback)
        log_say(LOG_WARNING, "tokens sent to %s are not encrypted; give --tls-cert and --tls-key",
                server->url);
    server->authorizer = authorizer_new(&options->reviewer, options->site->shim);
    login_sweeper_start(&server->sweeper, server->loop, &options->reviewer);
    return start_daemon(server, err);
}

struct server *server_new(struct loop *loop, const struct server_options *options,
                          struct error *err)
{
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.loop = loop, .options = *options, .copies = copies_new(loop)};
    if (start(server, err))
        return server;
    server_free(server);
    return NULL;
}

void server_free(struct server *server)
{
    copies_free(server->copies);
    LIST_EACH (exchange, &server->suspended, struct exchange, suspended) {
        list_remove(&exchange->call.waiting);
        call_fail(&exchange->call, MHD_HTTP_SERVICE_UNAVAILABLE, "monoq is stopping");
        wake(&exchange->call);
    }
    stop_daemon(server);
    if (server->url)
        close(server->listener.fd);
    loop_cancel(server->loop, &server->timer);
    loop_cancel(server->loop, &server->pem_timer);
    loop_cancel(server->loop, &server->sweeper.timer);
    authorizer_free(server->authorizer);
    free(server->listener.authority);
    free(server->url);
    free(server->certificate);
    free(server->key);
    free(server);
}

const char *server_url(const struct server *server)
{
    return server->url;
}
