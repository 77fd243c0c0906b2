#include "shim/kube/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/doc/encoding.h"
#include "base/doc/json.h"
#include "base/os/clock.h"
#include "base/os/file.h"
#include "base/os/log.h"
#include "base/text.h"
#include "base/times.h"

enum {
    OUTPUT_SIZE_MAX = 1 << 20,
    TOKEN_FILE_LIFE_MS = MINUTE_MS,
    PLUGIN_TIMEOUT_MS = MINUTE_MS,
    PERSON_TIMEOUT_MS = 10 * MINUTE_MS, /* A plugin may have them sign in with a browser. */
    EXPIRY_MARGIN_MS = 10 * SECOND_MS,
    /* The least time between two fetches, however many requests are refused. */
    REST_MS = SECOND_MS,
};

struct credentials {
    struct loop *loop;
    const struct kubeconfig *config;
    char *token, *certificate, *key;
    int64_t fetched_ms, expires_ms;
    bool failed;

    pid_t plugin; /* 0 unless the plugin is running. */
    int plugin_output;
    struct buffer output;
    struct timer plugin_deadline;
};

struct credentials *credentials_new(struct loop *loop, const struct kubeconfig *config)
{
    struct credentials *credentials = xmalloc(sizeof *credentials);
    *credentials =
        (struct credentials){.loop = loop, .config = config, .token = xstrdup(config->token)};
    return credentials;
}

/* Returns the plugin's exit status, or -1. If `patient`, the plugin has closed its output and gets
 * a second to exit by itself. */
static int reap(struct credentials *credentials, bool patient)
{
    int status = 0;
    pid_t reaped = 0;
    for (int i = 0;
         patient && i < 200 && !(reaped = waitpid(credentials->plugin, &status, WNOHANG)); i++)
        usleep(5000);
    if (!reaped) {
        kill(credentials->plugin, SIGKILL);
        waitpid(credentials->plugin, &status, 0);
    }
    loop_cancel(credentials->loop, &credentials->plugin_deadline);
    loop_forget(credentials->loop, credentials->plugin_output);
    close(credentials->plugin_output);
    credentials->plugin = 0;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void credentials_free(struct credentials *credentials)
{
    if (credentials->plugin)
        reap(credentials, false);
    buffer_clear(&credentials->output);
    free(credentials->token);
    free(credentials->certificate);
    free(credentials->key);
    free(credentials);
}

static void conclude(struct credentials *credentials, const char *problem, int64_t expires_ms)
{
    const struct exec_plugin *exec = &credentials->config->exec;
    if (problem)
        log_limited(LOG_ERROR, "the credential plugin %s %s%s%s", exec->arguments.items[0], problem,
                    exec->install_hint ? "; " : "", text_or(exec->install_hint, ""));
    credentials->failed = problem != NULL;
    credentials->fetched_ms = clock_now_ms();
    credentials->expires_ms = MAX(expires_ms, credentials->fetched_ms + REST_MS);
    buffer_clear(&credentials->output);
}

static void accept_output(struct credentials *credentials)
{
    SCOPED_TREE struct tree *answer = json_parse_text(credentials->output.data);
    const struct tree *status = tree_get(answer, "status");
    const char *token = tree_text(tree_get(status, "token")),
               *key = tree_text(tree_get(status, "clientKeyData"));
    const char *certificate = tree_text(tree_get(status, "clientCertificateData")),
               *expiry = tree_text(tree_get(status, "expirationTimestamp"));
    int64_t expires_ms = NEVER;
    if ((text_is_empty(token) && (!certificate || !key)) ||
        (expiry && !timestamp_parse(expiry, &expires_ms))) {
        conclude(credentials, "printed no ExecCredential with a token or certificate", 0);
        return;
    }
    text_assign(&credentials->token, text_or(token, NULL));
    text_assign(&credentials->certificate, certificate);
    text_assign(&credentials->key, key);
    conclude(credentials, NULL, expires_ms - EXPIRY_MARGIN_MS);
}

static void read_output(int fd, unsigned events UNUSED, void *context)
{
    struct credentials *credentials = context;
    char chunk[4096];
    ssize_t size = read(fd, chunk, sizeof chunk);
    if (size > 0)
        buffer_append(&credentials->output, chunk, (size_t)size);
    if (size > 0 && credentials->output.size <= OUTPUT_SIZE_MAX)
        return;
    if (reap(credentials, size == 0) == 0)
        accept_output(credentials);
    else
        conclude(credentials, "failed", 0);
}

static void time_out(struct timer *timer, void *context UNUSED)
{
    struct credentials *credentials = CONTAINER_OF(timer, struct credentials, plugin_deadline);
    reap(credentials, false);
    conclude(credentials,
             credentials->config->is_for_person ? "did not answer within ten minutes"
                                                : "did not answer within a minute",
             0);
}

static char *exec_info(const struct kubeconfig *config)
{
    SCOPED_TREE struct tree *info = tree_add_map(NULL, NULL);
    tree_add_text(info, "apiVersion", config->exec.api_version);
    tree_add_text(info, "kind", "ExecCredential");
    struct tree *spec = tree_add_map(info, "spec");
    tree_add_bool(spec, "interactive", config->exec.is_interactive);
    if (config->exec.wants_cluster) {
        struct error err;
        SCOPED_TEXT char *from_file =
            config->authority.file ? file_read_text(config->authority.file, OUTPUT_SIZE_MAX, &err)
                                   : NULL;
        SCOPED_TEXT char *authority =
            base64_encode(text_or(config->authority.text, text_or(from_file, "")));
        struct tree *cluster = tree_add_map(spec, "cluster");
        tree_add_text(cluster, "server", config->server);
        tree_add_text(cluster, "tls-server-name", config->tls_server_name);
        tree_add_text(cluster, "certificate-authority-data", text_or(authority, NULL));
        tree_add_text(cluster, "proxy-url", config->proxy_url);
        if (config->insecure)
            tree_add_bool(cluster, "insecure-skip-tls-verify", true);
        if (config->exec.cluster_config)
            tree_add_copy(cluster, "config", config->exec.cluster_config);
    }
    struct buffer text = {0};
    buffer_add(&text, "KUBERNETES_EXEC_INFO=");
    json_write(info, &text);
    return buffer_take(&text);
}

static bool sets(const atoms_t *variables, const char *variable)
{
    VEC_EACH (own, variables) {
        if (strncmp(*own, variable, strcspn(variable, "=") + 1) == 0)
            return true;
    }
    return false;
}

/* Returns 0 or an errno. */
static int spawn(const struct kubeconfig *config, int output, pid_t *pid)
{
    SCOPED_TEXT char *info = exec_info(config);
    SCOPED(atoms_clear) atoms_t arguments = {0}, own = {0}, environment = {0};
    atoms_copy(&arguments, &config->exec.arguments);
    atoms_add(&arguments, NULL);
    atoms_copy(&own, &config->exec.environment);
    atoms_add(&own, info);
    atoms_copy(&environment, &own);
    for (char **variable = environ; *variable; variable++) {
        if (!sets(&own, *variable))
            atoms_add(&environment, *variable);
    }
    atoms_add(&environment, NULL);

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&actions);
    if (!config->exec.is_interactive)
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int problem = posix_spawnp(pid, arguments.items[0], &actions, &attributes,
                               (char *const *)arguments.items, (char *const *)environment.items);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return problem;
}

static void start_plugin(struct credentials *credentials)
{
    int ends[2] = {-1, -1};
    int problem = pipe2(ends, O_CLOEXEC) == 0
                      ? spawn(credentials->config, ends[1], &credentials->plugin)
                      : errno;
    close(ends[1]);
    if (problem) {
        close(ends[0]);
        credentials->plugin = 0;
        SCOPED_TEXT char *text = xasprintf("cannot be run: %s", strerror(problem));
        conclude(credentials, text, 0);
        return;
    }
    credentials->plugin_output = ends[0];
    loop_watch(credentials->loop, ends[0], LOOP_READ, read_output, credentials);
    loop_after(credentials->loop, &credentials->plugin_deadline,
               credentials->config->is_for_person ? PERSON_TIMEOUT_MS : PLUGIN_TIMEOUT_MS,
               time_out);
}

/* Opens the file anew each time, since rotation replaces it. If that fails, the old token stays. */
static void read_token_file(struct credentials *credentials)
{
    struct error err;
    SCOPED_TEXT char *text = file_read_text(credentials->config->token_file, OUTPUT_SIZE_MAX, &err);
    if (text && *text_trim(text))
        text_assign(&credentials->token, text_trim(text));
    else
        log_limited(LOG_WARNING, "%s %s", credentials->config->token_file,
                    text ? "is empty" : err.text);
    credentials->fetched_ms = clock_now_ms();
    credentials->expires_ms = credentials->fetched_ms + TOKEN_FILE_LIFE_MS;
}

enum credentials_state credentials_get(struct credentials *credentials, struct proof *proof)
{
    const struct kubeconfig *config = credentials->config;
    bool uses_plugin = config->exec.arguments.count && !config->token && !config->token_file &&
                       !config->certificate.file && !config->certificate.text;
    if (!credentials->plugin && clock_now_ms() >= credentials->expires_ms) {
        if (uses_plugin)
            start_plugin(credentials);
        else if (config->token_file)
            read_token_file(credentials);
    }
    if (credentials->plugin || credentials->failed)
        return credentials->plugin ? CREDENTIALS_PENDING : CREDENTIALS_FAILED;
    *proof = (struct proof){credentials->token, config->certificate, config->key};
    if (credentials->certificate && credentials->key) {
        proof->certificate = (struct pem){.text = credentials->certificate};
        proof->key = (struct pem){.text = credentials->key};
    }
    return CREDENTIALS_READY;
}

void credentials_refused(struct credentials *credentials)
{
    credentials->expires_ms = MIN(credentials->expires_ms, credentials->fetched_ms + REST_MS);
}
