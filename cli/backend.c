#include "cli/backend.h"

#include <curl/curl.h>
#include <stdio.h>

#include "base/doc/json.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "web/server.h"

enum { ANSWER_SIZE_MAX = 256 << 20, TOKEN_SIZE_MAX = 1 << 20, TIMEOUT_S = 120, CONNECT_S = 10 };
enum { TRIES_FOR_LEADER = 20 };

static enum exit_status read_token(struct backend *backend, const struct command *command)
{
    const struct arguments *arguments = backend->arguments;
    struct error err;
    SCOPED_TEXT char *text = arguments->token_file
                                 ? file_read_text(arguments->token_file, TOKEN_SIZE_MAX, &err)
                                 : xstrdup(arguments->token);
    if (arguments->token_file && !text) {
        log_say(LOG_ERROR, "%s: %s", arguments->token_file, err.text);
        return EXIT_FAILED;
    }
    backend->token = text ? xstrdup(text_trim(text)) : NULL;
    return text && strpbrk(backend->token, "\r\n") ? usage_error(command, "a token is one line")
                                                   : EXIT_DONE;
}

static enum exit_status open_proxy(struct backend *backend)
{
    backend->loop = loop_new();
    backend->proxy = proxy_new(backend->loop, backend->arguments);
    return backend->proxy ? EXIT_DONE : EXIT_FAILED;
}

enum exit_status backend_open(struct backend *backend, const struct command *command,
                              const struct arguments *arguments)
{
    *backend = (struct backend){arguments};
    const char *server = arguments->server;
    if (!!server + !!arguments->files.count + (arguments->kubeconfig || arguments->context) > 1)
        return usage_error(command, "%s needs one cluster: a kubeconfig's, --server URL or -f PATH",
                           command->name);
    if (!server && (arguments->token || arguments->token_file || arguments->authority))
        return usage_error(command, "--token, --token-file and --certificate-authority go with "
                                    "--server; without it, the kubeconfig says who you are");
    if (arguments->token && arguments->token_file)
        return usage_error(command, "give --token or --token-file, not both");
    if (!server && !arguments->files.count)
        return open_proxy(backend);
    if (server && !text_starts(server, "http://") && !text_starts(server, "https://"))
        return usage_error(command, "--server takes a URL like http://127.0.0.1:9080, not %s",
                           server);
    if (server)
        return read_token(backend, command);
    backend->simulation = xmalloc(sizeof *backend->simulation);
    if (!simulation_load(backend->simulation, &arguments->files))
        return EXIT_FAILED;
    simulation_run(backend->simulation, arguments->until_ms);
    backend->site = simulation_site(backend->simulation);
    site_add_routes(&backend->site, &backend->router);
    return EXIT_DONE;
}

void backend_clear(struct backend *backend)
{
    if (backend->simulation)
        simulation_clear(backend->simulation);
    free(backend->simulation);
    free(backend->token);
    proxy_free(backend->proxy);
    if (backend->loop)
        loop_free(backend->loop);
    router_clear(&backend->router);
}

const char *backend_namespace(const struct backend *backend)
{
    return backend->proxy ? proxy_namespace(backend->proxy) : backend->arguments->namespace;
}

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    if (answer->size > ANSWER_SIZE_MAX)
        return 0;
    buffer_append(answer, bytes, size * count);
    return size * count;
}

static void set_trust(CURL *handle, const struct backend *backend)
{
    if (backend->token) {
        curl_easy_setopt(handle, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        curl_easy_setopt(handle, CURLOPT_XOAUTH2_BEARER, backend->token);
    }
    if (backend->arguments->authority) {
        curl_easy_setopt(handle, CURLOPT_CAINFO, backend->arguments->authority);
        curl_easy_setopt(handle, CURLOPT_CAPATH, NULL);
    }
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(handle, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
}

static bool fetch(const struct backend *backend, const char *target, const char *body,
                  struct call *call)
{
    const char *server = backend->arguments->server;
    SCOPED_TEXT char *url =
        xasprintf("%.*s%s", (int)strlen(server) - text_ends(server, "/"), server, target);
    char problem[CURL_ERROR_SIZE] = "";
    CURL *handle = must(curl_easy_init());
    curl_easy_setopt(handle, CURLOPT_URL, url);
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_ERRORBUFFER, problem);
    curl_easy_setopt(handle, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(handle, CURLOPT_WRITEDATA, &call->answer);
    curl_easy_setopt(handle, CURLOPT_TIMEOUT, (long)TIMEOUT_S);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_S);
    if (body)
        curl_easy_setopt(handle, CURLOPT_POSTFIELDS, body);
    set_trust(handle, backend);
    CURLcode result = CURLE_OK;
    long status = 0;
    /* A standby refuses, so try again. A Service picks a replica anew for each connection. */
    for (int tries = 0; tries < TRIES_FOR_LEADER; tries++) {
        buffer_clear(&call->answer);
        result = curl_easy_perform(handle);
        curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
        if (result != CURLE_OK || status != 503 || !strstr(buffer_text(&call->answer), STANDING_BY))
            break;
    }
    curl_easy_cleanup(handle);
    call->status = (unsigned)status;
    if (result != CURLE_OK)
        log_say(LOG_ERROR, "cannot ask %s: %s", server,
                text_or(problem, curl_easy_strerror(result)));
    return result == CURLE_OK;
}

struct tree *backend_request(struct backend *backend, const char *target, const char *body)
{
    SCOPED(call_clear) struct call call;
    call_init(&call, target);
    call.visibility.sees_all = true;
    if (backend->proxy)
        proxy_ask(backend->proxy, target, body, &call);
    else if (!backend->simulation && !fetch(backend, target, body, &call))
        return NULL;
    if (backend->simulation && call_route(&call, &backend->router, "GET"))
        call.route->handle(&call, call.context);
    struct tree *answer = json_parse_text(call.answer.data);
    backend->status = call.status;
    if (call.status == 200 && tree_is(answer, TREE_MAP))
        return answer;
    const char *error = tree_text(tree_get(answer, "error"));
    if (error)
        log_say(LOG_ERROR, "%s%s", error,
                call.status == 401 ? "; give --token or --token-file" : "");
    else
        log_say(LOG_ERROR, "the answer, with status %u, is not monoq's; check --server",
                call.status);
    tree_free(answer);
    return NULL;
}

void print_json(const struct tree *tree)
{
    SCOPED_BUFFER struct buffer text = {0};
    json_write(tree, &text);
    puts(text.data);
}
