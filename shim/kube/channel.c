#include "shim/kube/channel.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/text.h"
#include "base/times.h"

enum {
    /* Enough for a page of 500 of the largest objects that etcd stores. */
    ANSWER_SIZE_MAX = 1 << 30,
    ERROR_SIZE_MAX = 1 << 16,
    MESSAGE_SIZE_MAX = 600,
    UPLOAD_BUFFER_SIZE = 16 << 10, /* This is libcurl's minimum. */
    REPLY_BUFFER_SIZE = 4 << 10,
    CONNECT_TIMEOUT_MS = 10 * SECOND_MS,
    RETRY_AFTER_MAX_MS = MINUTE_MS,
    CREDENTIALS_POLL_MS = 20,
};

struct channel {
    struct loop *loop;
    const struct kubeconfig *config;
    struct credentials *credentials;
    char *base_url;
    struct curl_slist *connect_to;
    bool is_loopback;
    CURLM *multi;
    curl_socket_t socket; /* The one that libcurl last asked us to watch, or CURL_SOCKET_BAD. */
    struct channel *companion;
    struct timer curl_timer, credentials_timer;
    struct list active, waiting;
};

void path_add_escaped(struct buffer *path, const char *text)
{
    char *escaped = must(curl_easy_escape(NULL, text, 0));
    buffer_add(path, escaped);
    curl_free(escaped);
}

void path_add_object(struct buffer *path, enum kind kind, const char *api_version,
                     const char *namespace, const char *name)
{
    buffer_add(path, strchr(api_version, '/') ? "/apis/" : "/api/");
    buffer_add(path, api_version);
    if (namespace) {
        buffer_add(path, "/namespaces/");
        path_add_escaped(path, namespace);
    }
    buffer_add(path, "/");
    buffer_add(path, kinds[kind].plural);
    if (name) {
        buffer_add(path, "/");
        path_add_escaped(path, name);
    }
}

void request_clear(struct request *request)
{
    free(request->path);
    request->path = NULL;
    buffer_clear(&request->body);
    buffer_clear(&request->answer);
}

static int status_of(const struct request *request)
{
    long status = 0;
    curl_easy_getinfo(request->handle, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

bool request_is_answered(const struct request *request)
{
    return request->handle && status_of(request) / 100 == 2;
}

static size_t on_data(char *data, size_t one UNUSED, size_t size, void *context)
{
    struct request *request = context;
    if (!request_is_answered(request)) {
        buffer_append(&request->answer, data,
                      MIN(size, ERROR_SIZE_MAX - MIN(request->answer.size, ERROR_SIZE_MAX)));
        return size;
    }
    if (size > ANSWER_SIZE_MAX - request->answer.size)
        return 0;
    buffer_append(&request->answer, data, size);
    return !request->receive || request->receive(request) ? size : 0;
}

static size_t on_header(char *line, size_t one UNUSED, size_t size, void *context)
{
    struct request *request = context;
    SCOPED_TEXT char *text = xstrndup(line, size);
    if (request_is_answered(request) && strncasecmp(text, "etag:", strlen("etag:")) == 0)
        text_assign(request->etag, text_trim(text + strlen("etag:")));
    return size;
}

static void detach(struct channel *channel, struct request *request)
{
    list_remove(&request->link);
    if (request->handle) {
        curl_multi_remove_handle(channel->multi, request->handle);
        curl_easy_cleanup(request->handle);
    }
    curl_slist_free_all(request->headers);
    request->handle = NULL;
    request->headers = NULL;
}

void channel_cancel(struct channel *channel, struct request *request)
{
    detach(channel, request);
}

static void fail(struct channel *channel, struct request *request, const char *message)
{
    SCOPED_TEXT char *copy = xstrdup(message);
    detach(channel, request);
    request->finish(request, &(struct response){.message = copy});
}

/* An error is usually a Status, but throttling and missing routes answer in plain text. */
static char *describe_error(struct request *request, int status)
{
    SCOPED_TREE struct tree *body = json_parse_text(request->answer.data);
    const char *text = text_or(tree_text(tree_get(body, "message")),
                               request->answer.data ? text_trim(request->answer.data) : "");
    return xasprintf("HTTP %d: %.*s", status, (int)text_fit(text, MESSAGE_SIZE_MAX), text);
}

static void reconnect(struct channel *channel);

static void complete(struct channel *channel, struct request *request)
{
    curl_off_t seconds = 0;
    curl_easy_getinfo(request->handle, CURLINFO_RETRY_AFTER, &seconds);
    int status = status_of(request);
    SCOPED_TEXT char *message = status / 100 == 2 ? NULL : describe_error(request, status);
    detach(channel, request);
    if (status == 401)
        credentials_refused(channel->credentials);
    /* A client certificate is presented once for each connection, so a renewed one needs a new
     * connection. */
    if (status == 401 && channel->config->certificate.file)
        reconnect(channel);
    request->finish(request, &(struct response){
                                 status, text_or(message, ""),
                                 MIN(MAX(seconds, 0), RETRY_AFTER_MAX_MS / SECOND_MS) * SECOND_MS});
}

static void open_multi(struct channel *channel);

/* Replaces the multi handle, since libcurl goes on using an HTTP/2 connection that has silently
 * died. */
static void reconnect(struct channel *channel)
{
    struct list lost = {0};
    LIST_EACH (request, &channel->active, struct request, link) {
        detach(channel, request);
        list_append(&lost, &request->link);
    }
    curl_multi_cleanup(channel->multi);
    open_multi(channel);
    LIST_EACH (request, &lost, struct request, link)
        fail(channel, request, "the connection was given up");
}

/* libcurl sends each frame by itself, three for a request. Held back, those of all requests go in
 * one packet, which wakes the server once. */
static void hold_packets(const struct channel *channel, int holds)
{
    if (channel->socket != CURL_SOCKET_BAD)
        setsockopt(channel->socket, IPPROTO_TCP, TCP_CORK, &holds, sizeof holds);
}

static void act(struct channel *channel, curl_socket_t fd, int events)
{
    int count = 0;
    hold_packets(channel, true);
    curl_multi_socket_action(channel->multi, fd, events, &count);
    hold_packets(channel, false);
    for (const CURLMsg *news; (news = curl_multi_info_read(channel->multi, &count));) {
        struct request *request = NULL;
        CURLcode result = news->data.result;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, (char **)&request);
        if (result == CURLE_OK) {
            complete(channel, request);
            continue;
        }
        SCOPED_TEXT char *message = xstrdup(text_or(request->problem, curl_easy_strerror(result)));
        detach(channel, request);
        if (result == CURLE_OPERATION_TIMEDOUT)
            reconnect(channel);
        if (result == CURLE_OPERATION_TIMEDOUT && channel->companion)
            reconnect(channel->companion);
        fail(channel, request, message);
    }
}

static void on_ready(int fd, unsigned events, void *channel)
{
    act(channel, fd,
        (events & LOOP_READ ? CURL_CSELECT_IN : 0) | (events & LOOP_WRITE ? CURL_CSELECT_OUT : 0));
}

static int on_socket(CURL *handle UNUSED, curl_socket_t fd, int what, void *context,
                     void *data UNUSED)
{
    struct channel *channel = context;
    curl_socket_t socket = what == CURL_POLL_REMOVE ? CURL_SOCKET_BAD : fd;
    if (socket != channel->socket)
        hold_packets(channel, false);
    channel->socket = socket;
    if (what == CURL_POLL_REMOVE)
        loop_forget(channel->loop, fd);
    else
        loop_watch(channel->loop, fd,
                   (what & CURL_POLL_IN ? LOOP_READ : 0) | (what & CURL_POLL_OUT ? LOOP_WRITE : 0),
                   on_ready, channel);
    return 0;
}

bool channel_has_unsent(const struct channel *channel)
{
    return timer_is_set(&channel->curl_timer) && channel->curl_timer.at_ms <= clock_now_ms();
}

static void on_timeout(struct timer *timer, void *context UNUSED)
{
    act(CONTAINER_OF(timer, struct channel, curl_timer), CURL_SOCKET_TIMEOUT, 0);
}

static int on_timer(CURLM *multi UNUSED, long delay_ms, void *context)
{
    struct channel *channel = context;
    if (delay_ms < 0)
        loop_cancel(channel->loop, &channel->curl_timer);
    else
        loop_after(channel->loop, &channel->curl_timer, delay_ms, on_timeout);
    return 0;
}

static void open_multi(struct channel *channel)
{
    channel->multi = must(curl_multi_init());
    channel->socket = CURL_SOCKET_BAD;
    curl_multi_setopt(channel->multi, CURLMOPT_SOCKETFUNCTION, on_socket);
    curl_multi_setopt(channel->multi, CURLMOPT_SOCKETDATA, channel);
    curl_multi_setopt(channel->multi, CURLMOPT_TIMERFUNCTION, on_timer);
    curl_multi_setopt(channel->multi, CURLMOPT_TIMERDATA, channel);
}

/* With tls-server-name, that name goes into the URL, and CURLOPT_CONNECT_TO gets the real host. */
static void read_address(struct channel *channel)
{
    const struct kubeconfig *config = channel->config;
    CURLU *url = must(curl_url());
    char *host = NULL, *renamed = NULL;
    if (curl_url_set(url, CURLUPART_URL, config->server, 0) == CURLUE_OK)
        curl_url_get(url, CURLUPART_HOST, &host, 0);
    channel->is_loopback = host && (text_starts(host, "127.") || text_equal(host, "localhost") ||
                                    text_equal(host, "[::1]"));
    if (host && config->tls_server_name &&
        curl_url_set(url, CURLUPART_HOST, config->tls_server_name, 0) == CURLUE_OK &&
        curl_url_get(url, CURLUPART_URL, &renamed, 0) == CURLUE_OK) {
        SCOPED_TEXT char *route = xasprintf("::%s:", host);
        channel->connect_to = must(curl_slist_append(NULL, route));
        channel->base_url = xstrndup(renamed, strlen(renamed) - text_ends(renamed, "/"));
    } else {
        channel->base_url = xstrdup(config->server);
    }
    curl_free(host);
    curl_free(renamed);
    curl_url_cleanup(url);
}

struct channel *channel_new(struct loop *loop, const struct kubeconfig *config,
                            struct credentials *credentials)
{
    struct channel *channel = xmalloc(sizeof *channel);
    *channel = (struct channel){.loop = loop, .config = config, .credentials = credentials};
    read_address(channel);
    open_multi(channel);
    return channel;
}

void channel_share_fate(struct channel *channel, struct channel *other)
{
    channel->companion = other;
}

void channel_free(struct channel *channel)
{
    LIST_EACH (request, &channel->active, struct request, link)
        detach(channel, request);
    LIST_EACH (request, &channel->waiting, struct request, link)
        detach(channel, request);
    curl_multi_cleanup(channel->multi);
    loop_cancel(channel->loop, &channel->curl_timer);
    loop_cancel(channel->loop, &channel->credentials_timer);
    curl_slist_free_all(channel->connect_to);
    free(channel->base_url);
    free(channel);
}

static void set_pem(CURL *handle, CURLoption file_option, CURLoption text_option,
                    const struct pem *pem)
{
    struct curl_blob blob = {pem->text, pem->text ? strlen(pem->text) : 0, CURL_BLOB_COPY};
    if (pem->file)
        curl_easy_setopt(handle, file_option, pem->file);
    else if (pem->text)
        curl_easy_setopt(handle, text_option, &blob);
}

static void set_connection(const struct channel *channel, CURL *handle, const struct proof *proof)
{
    const struct kubeconfig *config = channel->config;
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    /* Otherwise each early request opens its own connection. */
    curl_easy_setopt(handle, CURLOPT_PIPEWAIT, 1L);
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(handle, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(handle, CURLOPT_CONNECT_TO, channel->connect_to);
    if (config->proxy_url || channel->is_loopback)
        curl_easy_setopt(handle, CURLOPT_PROXY, text_or(config->proxy_url, ""));
    if (config->proxy_url)
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "");
    if (config->authority.file || config->authority.text) {
        /* Otherwise the public roots would be trusted as well. */
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
        curl_easy_setopt(handle, CURLOPT_CAINFO, NULL);
    }
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a rotated certificate authority would go unread for a day. */
    curl_easy_setopt(handle, CURLOPT_CA_CACHE_TIMEOUT, 0L);
#endif
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, config->insecure ? 0L : 1L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, config->insecure ? 0L : 2L);
    set_pem(handle, CURLOPT_CAINFO, CURLOPT_CAINFO_BLOB, &config->authority);
    set_pem(handle, CURLOPT_SSLCERT, CURLOPT_SSLCERT_BLOB, &proof->certificate);
    set_pem(handle, CURLOPT_SSLKEY, CURLOPT_SSLKEY_BLOB, &proof->key);
}

static void add_header(struct request *request, const char *name, const char *value)
{
    if (!value || strpbrk(value, "\r\n"))
        return;
    SCOPED_BUFFER struct buffer line = {0};
    buffer_add(&line, name);
    buffer_add(&line, value);
    request->headers = must(curl_slist_append(request->headers, line.data));
}

static void start(struct channel *channel, struct request *request, const struct proof *proof)
{
    CURL *handle = request->handle = must(curl_easy_init());
    SCOPED_TEXT char *url = xasprintf("%s%s", channel->base_url, request->path);
    set_connection(channel, handle, proof);
    /* Like client-go, never send a token over plain HTTP. */
    add_header(request, "Authorization: Bearer ", text_starts(url, "https:") ? proof->token : NULL);
    add_header(request, "Accept: ", request->accept);
    add_header(request, "Content-Type: ", request->content_type);
    add_header(request, "", request->header);
    if (request->etag) {
        add_header(request, "If-None-Match: ", *request->etag);
        curl_easy_setopt(handle, CURLOPT_HEADERFUNCTION, on_header);
        curl_easy_setopt(handle, CURLOPT_HEADERDATA, request);
    }
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_HTTPHEADER, request->headers);
    curl_easy_setopt(handle, CURLOPT_USERAGENT, "monoq/" PACKAGE_VERSION);
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->content_type) {
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, buffer_text(&request->body));
        curl_easy_setopt(handle, CURLOPT_POSTFIELDSIZE, (long)request->body.size);
    } else if (!channel->is_loopback && !channel->config->uncompressed) {
        curl_easy_setopt(handle, CURLOPT_ACCEPT_ENCODING, "gzip");
    }
    /* By default each request takes 80 KiB of buffers, which a write has no use for. */
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, (long)UPLOAD_BUFFER_SIZE);
    if (request->content_type)
        curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, (long)REPLY_BUFFER_SIZE);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT_MS, (long)request->timeout_ms);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, request);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, request->problem);
    curl_easy_setopt(handle, CURLOPT_PRIVATE, request);
    list_append(&channel->active, &request->link);
    curl_multi_add_handle(channel->multi, handle);
}

static void retry_waiting(struct timer *timer, void *context UNUSED)
{
    struct channel *channel = CONTAINER_OF(timer, struct channel, credentials_timer);
    struct proof proof;
    enum credentials_state state = credentials_get(channel->credentials, &proof);
    if (state == CREDENTIALS_PENDING) {
        loop_after(channel->loop, timer, CREDENTIALS_POLL_MS, retry_waiting);
        return;
    }
    for (size_t left = channel->waiting.count; left > 0; left--) {
        struct request *request = LIST_FIRST(&channel->waiting, struct request, link);
        if (state == CREDENTIALS_READY)
            start(channel, request, &proof);
        else
            fail(channel, request, "there are no credentials");
    }
}

void channel_send(struct channel *channel, struct request *request)
{
    struct proof proof;
    buffer_truncate(&request->answer, 0);
    request->problem[0] = '\0';
    if (credentials_get(channel->credentials, &proof) == CREDENTIALS_READY) {
        start(channel, request, &proof);
        return;
    }
    list_append(&channel->waiting, &request->link);
    if (!timer_is_set(&channel->credentials_timer))
        loop_after(channel->loop, &channel->credentials_timer, CREDENTIALS_POLL_MS, retry_waiting);
}
