/* Serves the page on loopback, and passes its questions on to the installed monoq.
 *
 * Whoever gets an answer here reads as the user, so every path starts with a secret. That keeps out
 * other sites in the browser, and other users of the machine. */
#include <fcntl.h>
#include <openssl/crypto.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/doc/json.h"
#include "base/os/log.h"
#include "base/text.h"
#include "cli/cluster_options.h"
#include "cli/proxy.h"
#include "cli/signals.h"
#include "shim/kube/channel.h"
#include "web/login.h"
#include "web/server.h"

struct ui {
    struct loop *loop;
    struct proxy *proxy;
    char *secret;
    /* The browser's command line is public, so it gets a secret that works once. NULL once used. */
    char *invitation;
    pid_t browser;
    bool is_stopping;
};

static bool knows(struct call *call, const char *secret)
{
    const char *given = call->captures[0];
    if (!secret || !given || strlen(given) != strlen(secret) ||
        CRYPTO_memcmp(given, secret, strlen(secret)) != 0)
        call_fail(call, 403, "open the whole address that `monoq ui` has printed");
    return !call->status;
}

static const char *path_after_secret(const struct call *call)
{
    return strchr(call->path + 1, '/');
}

static void get_invitation(struct call *call, void *context)
{
    struct ui *ui = context;
    if (!knows(call, ui->invitation))
        return;
    text_assign(&ui->invitation, NULL);
    SCOPED_TEXT char *page = xasprintf(
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0;url=/%s/\">\n", ui->secret);
    call_answer(call, 200, "text/html; charset=utf-8", page);
}

static void get_api(struct call *call, void *context)
{
    const struct ui *ui = context;
    if (!knows(call, ui->secret))
        return;
    SCOPED_BUFFER struct buffer target = {0};
    buffer_add(&target, path_after_secret(call));
    VEC_EACH (parameter, &call->query) {
        buffer_add(&target, parameter == call->query.items ? "?" : "&");
        path_add_escaped(&target, parameter->key);
        buffer_add(&target, "=");
        path_add_escaped(&target, parameter->value);
    }
    proxy_send(ui->proxy, target.data, NULL, call);
}

static void get_file(struct call *call, void *context)
{
    if (knows(call, ((const struct ui *)context)->secret))
        site_answer_asset(call, path_after_secret(call));
}

static const struct route routes[] = {
    {"GET", "/open/*", get_invitation}, {"GET", "/*/api/v1/**", get_api},
    {"GET", "/*/", get_file},           {"GET", "/*/*", get_file},
    {"GET", "/*", get_invitation},      {"GET", "/", get_invitation},
};

static void open_browser(struct ui *ui, const char *url)
{
    ui->invitation = secret_new();
    SCOPED_TEXT char *address = xasprintf("%s/open/%s", url, ui->invitation);
    SCOPED_TEXT char *program = xstrdup(text_or(getenv("BROWSER"), "xdg-open"));
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    /* In a session of its own, the browser outlives the Ctrl-C that ends this command. */
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int problem = posix_spawnp(&ui->browser, program, &actions, &attributes,
                               (char *[]){program, address, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (problem)
        log_say(LOG_INFO, "cannot run %s: %s; open the address in a browser", program,
                strerror(problem));
}

static void on_signal(int signal UNUSED, void *ui)
{
    ((struct ui *)ui)->is_stopping = true;
}

static bool serve(struct ui *ui, const struct arguments *arguments, const char *address)
{
    struct loop *loop = ui->loop;
    SCOPED(router_clear) struct router router = {0};
    router_add(&router, routes, ARRAY_COUNT(routes), ui);
    struct error err;
    struct server *server =
        server_new(loop, &(struct server_options){.address = address, .router = &router}, &err);
    if (server) {
        if (!arguments->no_browser)
            open_browser(ui, server_url(server));
        struct signals signals = {on_signal, ui};
        signals_catch(&signals, loop);
        log_say(LOG_INFO, "serving the page at this address; stop with Ctrl-C");
        printf("%s/%s/\n", server_url(server), ui->secret);
        fflush(stdout);
        while (!ui->is_stopping) {
            loop_turn(loop, NEVER);
            if (ui->browser && waitpid(ui->browser, NULL, WNOHANG))
                ui->browser = 0;
        }
        signals_close(&signals);
        proxy_free(ui->proxy); /* It holds the server's calls. */
        ui->proxy = NULL;
        server_free(server);
    } else {
        log_say(LOG_ERROR, "%s", err.text);
    }
    return server != NULL;
}

/* A user who would see only an error gets it here, and not in a browser. */
static bool can_ask(struct proxy *proxy)
{
    SCOPED(call_clear) struct call call = {0};
    proxy_ask(proxy, "/api/v1/summary", NULL, &call);
    SCOPED_TREE struct tree *summary = json_parse_text(call.answer.data);
    const char *version = text_or(tree_text_at(summary, "version"), "unknown");
    if (call.status != 200)
        log_say(LOG_ERROR, "%s", text_or(tree_text_at(summary, "error"), "monoq does not answer"));
    else if (!text_equal(version, PACKAGE_VERSION))
        log_say(LOG_WARNING,
                "this page is that of monoq " PACKAGE_VERSION ", but the cluster runs %s", version);
    return call.status == 200;
}

static enum exit_status run_ui(const struct arguments *arguments)
{
    int64_t port = 0;
    if (arguments->port && (!text_to_int(arguments->port, &port) || port < 0 || port > UINT16_MAX))
        return usage_error(&ui_command, "--port takes a number up to 65535, not %s",
                           arguments->port);
    SCOPED_TEXT char *address = xasprintf("127.0.0.1:%d", (int)port);
    struct loop *loop = loop_new();
    struct ui ui = {loop, proxy_new(loop, arguments), secret_new()};
    bool ok = ui.proxy && can_ask(ui.proxy) && serve(&ui, arguments, address);
    proxy_free(ui.proxy);
    loop_free(loop);
    free(ui.secret);
    free(ui.invitation);
    return ok ? EXIT_DONE : EXIT_FAILED;
}

const struct command ui_command = {
    .name = "ui",
    .synopsis = "[--kubeconfig FILE] [--context NAME] [-n NAMESPACE] [--port PORT] [--no-browser]",
    .summary = "open the web page of the installed monoq",
    .details = "Serves the page on 127.0.0.1 until Ctrl-C, prints its address, and opens it with\n"
               "$BROWSER or xdg-open. It shows what the kubeconfig's user may see, to anyone on\n"
               "this machine who knows that address.\n\n" PERSONAL_KUBECONFIG_HELP
               "  -n NAMESPACE       one in which you may list pods (default: the context's)\n"
               "  --port PORT        default: any that is free\n"
               "  --no-browser       only print the address\n",
    .options = OPTION_KUBECONFIG | OPTION_NAMESPACE | OPTION_UI,
    .run = run_ui,
};
