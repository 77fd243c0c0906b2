#include "web/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <unistd.h>

#include "base/text.h"

enum { CONNECTIONS_MAX = 64, IDLE_SECONDS_MAX = 10 };

struct server {
    struct loop *loop;
    struct MHD_Daemon *daemon;
    int fd;
    struct timer timer;
    readiness_probe *probe;
    void *context;
};

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned status, const char *text)
{
    char *body = xasprintf("%s\n", text);
    struct MHD_Response *response =
        must(MHD_create_response_from_buffer(strlen(body), body, MHD_RESPMEM_MUST_FREE));
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, "text/plain; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version UNUSED,
                              const char *upload UNUSED, size_t *upload_size UNUSED,
                              void **state UNUSED)
{
    const struct server *server = context;
    if (!text_equal(method, "GET") && !text_equal(method, "HEAD"))
        return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "only GET is served");
    if (!text_equal(url, "/healthz") && !text_equal(url, "/readyz"))
        return respond(connection, MHD_HTTP_NOT_FOUND, "not found; there are /healthz and /readyz");
    const char *obstacle = text_equal(url, "/readyz") ? server->probe(server->context) : NULL;
    return respond(connection, obstacle ? MHD_HTTP_SERVICE_UNAVAILABLE : MHD_HTTP_OK,
                   text_or(obstacle, "ok"));
}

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

static int listen_on(const char *address, struct error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (!colon || !text_to_int(colon + 1, &port) || port < 0 || port > UINT16_MAX) {
        error_format(err, "%s is not HOST:PORT; write it like 127.0.0.1:9080", address);
        return -1;
    }
    size_t brackets = *address == '[' && colon[-1] == ']';
    SCOPED_TEXT char *host = xstrndup(address + brackets, (size_t)(colon - address) - 2 * brackets);
    struct addrinfo *found = NULL;
    int problem =
        getaddrinfo(text_or(host, NULL), colon + 1,
                    &(struct addrinfo){.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM}, &found);
    if (problem) {
        error_format(err, "cannot listen on %s: %s", address, gai_strerror(problem));
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, CONNECTIONS_MAX) != 0) {
        error_format(err, "cannot listen on %s: %s; choose another address with --listen", address,
                     strerror(errno));
        close(fd);
        fd = -1;
    }
    freeaddrinfo(found);
    return fd;
}

struct server *server_new(struct loop *loop, const char *address, readiness_probe *probe,
                          void *context, struct error *err)
{
    int fd = listen_on(address, err);
    if (fd < 0)
        return NULL;
    struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.loop = loop, .probe = probe, .context = context};
    server->daemon = must(MHD_start_daemon(
        MHD_USE_EPOLL, 0, NULL, NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)CONNECTIONS_MAX, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS_MAX, MHD_OPTION_END));
    server->fd = MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    loop_watch(loop, server->fd, LOOP_READ, on_ready, server);
    return server;
}

void server_free(struct server *server)
{
    loop_forget(server->loop, server->fd);
    loop_cancel(server->loop, &server->timer);
    MHD_stop_daemon(server->daemon);
    free(server);
}
