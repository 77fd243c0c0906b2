#include "shim/kube/kubeconfig.h"

#include <unistd.h>

#include "base/doc/encoding.h"
#include "base/doc/yaml.h"
#include "base/k8s/field.h"
#include "base/os/file.h"
#include "base/text.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

enum { KUBECONFIG_SIZE_MAX = 16 << 20 };

struct file {
    char *path;
    struct tree *tree;
};

typedef VEC(struct file) files_t;

static void files_clear(files_t *files)
{
    VEC_EACH (file, files) {
        free(file->path);
        tree_free(file->tree);
    }
    VEC_CLEAR(files);
}

static void add_file(files_t *files, const char *path, struct faults *faults)
{
    struct error err;
    SCOPED_TEXT char *text = file_read_text(path, KUBECONFIG_SIZE_MAX, &err);
    faults->file = path;
    if (text)
        VEC_PUSH(files, {xstrdup(path), yaml_read_one(text, 1, faults)});
    else
        fault_on_line(faults, 0, "%s", err.text);
    faults->file = NULL;
}

/* The first file that defines a name wins. `faults->file` is left pointing at that file. */
static const struct tree *find_named(const files_t *files, const char *section, const char *name,
                                     struct faults *faults)
{
    SCOPED_TEXT char *list = xasprintf("%ss", section);
    VEC_EACH (file, files) {
        faults->file = file->path;
        const struct tree *entry = tree_find(field_maps(faults, file->tree, list), "name", name);
        if (entry)
            return field_map(faults, entry, section) ? tree_get(entry, section) : entry;
    }
    faults->file = files->items[0].path;
    fault_on_line(faults, 0, "there is no %s called \"%s\"; see `kubectl config view`", section,
                  name);
    return NULL;
}

static char *optional(struct faults *faults, const struct tree *map, const char *key)
{
    return xstrdup(text_or(field_text(faults, map, key), NULL));
}

/* A relative path starts from the folder of the file that contains it. */
static char *resolve(const struct faults *faults, const char *path)
{
    const char *slash = strrchr(faults->file, '/');
    return *path == '/' || !slash
               ? xstrdup(path)
               : xasprintf("%.*s/%s", (int)(slash - faults->file), faults->file, path);
}

static char *read_path(struct faults *faults, const struct tree *map, const char *key)
{
    const char *written = field_text(faults, map, key);
    char *path = text_is_empty(written) ? NULL : resolve(faults, written);
    if (path && access(path, R_OK) != 0)
        fault(faults, tree_get(map, key), "%s cannot be read; correct the path", path);
    return path;
}

static void read_pem(struct faults *faults, const struct tree *map, const char *key,
                     struct pem *pem)
{
    SCOPED_TEXT char *data_key = xasprintf("%s-data", key);
    const char *data = field_text(faults, map, data_key);
    pem->file = read_path(faults, map, key);
    if (text_is_empty(data))
        return;
    SCOPED_BUFFER struct buffer text = {0};
    if (pem->file)
        fault(faults, map, "has both %s and %s; keep one", key, data_key);
    else if (!base64_decode(data, &text))
        fault(faults, tree_get(map, data_key), "is not base64; copy it again");
    pem->text = buffer_take(&text);
}

static char *read_proxy(struct faults *faults, const struct tree *cluster)
{
    const char *url = field_text(faults, cluster, "proxy-url");
    if (text_is_empty(url))
        return NULL;
    /* With socks5, Go lets the proxy resolve the server's name. libcurl does that only with
     * socks5h. */
    if (text_starts(url, "socks5://"))
        return xasprintf("socks5h%s", strchr(url, ':'));
    if (!text_starts(url, "http://") && !text_starts(url, "https://") &&
        !text_starts(url, "socks5h://"))
        fault(faults, tree_get(cluster, "proxy-url"),
              "must start with http://, https:// or socks5://");
    return xstrdup(url);
}

static void read_cluster(struct faults *faults, const struct tree *cluster,
                         struct kubeconfig *config)
{
    const char *server = field_required(faults, cluster, "server");
    config->server = xasprintf("%s%s", strstr(server, "://") ? "" : "https://", server);
    while (text_ends(config->server, "/"))
        config->server[strlen(config->server) - 1] = '\0';
    if (*server && !text_starts(config->server, "https://") &&
        !text_starts(config->server, "http://"))
        fault(faults, tree_get(cluster, "server"),
              "is not an HTTP address; write https://HOST:PORT");
    config->tls_server_name = optional(faults, cluster, "tls-server-name");
    config->proxy_url = read_proxy(faults, cluster);
    config->uncompressed = field_bool(faults, cluster, "disable-compression", false);
    const struct tree *for_plugin = tree_get(
        tree_find(tree_get(cluster, "extensions"), "name", "client.authentication.k8s.io/exec"),
        "extension");
    if (for_plugin)
        config->exec.cluster_config = tree_add_copy(NULL, NULL, for_plugin);
    config->insecure = field_bool(faults, cluster, "insecure-skip-tls-verify", false);
    read_pem(faults, cluster, "certificate-authority", &config->authority);
    if (config->insecure && (config->authority.file || config->authority.text))
        fault(faults, cluster,
              "has both a certificate authority and insecure-skip-tls-verify; keep one");
    else if (config->insecure)
        fault_warn(faults, tree_get(cluster, "insecure-skip-tls-verify"),
                   "the server is not verified, so anyone on the way can pose as it");
}

static void read_exec(struct faults *faults, const struct tree *exec, struct kubeconfig *config)
{
    struct exec_plugin *plugin = &config->exec;
    const char *written = field_required(faults, exec, "command");
    SCOPED_TEXT char *command = strchr(written, '/') ? resolve(faults, written) : xstrdup(written);
    atoms_add(&plugin->arguments, command);
    field_atoms(faults, exec, "args", &plugin->arguments);
    TREE_EACH (variable, field_maps(faults, exec, "env")) {
        SCOPED_TEXT char *pair = xasprintf("%s=%s", field_required(faults, variable, "name"),
                                           text_or(field_text(faults, variable, "value"), ""));
        atoms_add(&plugin->environment, pair);
    }
    plugin->api_version = xstrdup(field_required(faults, exec, "apiVersion"));
    plugin->install_hint = optional(faults, exec, "installHint");
    plugin->wants_cluster = field_bool(faults, exec, "provideClusterInfo", false);
    const char *mode = field_text(faults, exec, "interactiveMode");
    plugin->is_interactive =
        config->is_for_person && !text_equal(mode, "Never") && isatty(STDIN_FILENO);
    if (text_equal(mode, "Always") && !plugin->is_interactive)
        fault(faults, exec, "needs a terminal, which %s; use other credentials",
              config->is_for_person ? "standard input is not" : "a scheduler does not have");
}

static void read_user(struct faults *faults, const struct tree *user, struct kubeconfig *config)
{
    for (const char *const *key = WORDS("auth-provider", "as", "as-uid", "as-groups",
                                        "as-user-extra", "username", "password");
         *key; key++) {
        const struct tree *value = tree_get(user, *key);
        if (tree_first(value) || !text_is_empty(tree_text(value)))
            fault(faults, value,
                  "monoq does not support it; use a token, a client certificate or an exec plugin");
    }
    config->token = optional(faults, user, "token");
    config->token_file = read_path(faults, user, "tokenFile");
    read_pem(faults, user, "client-certificate", &config->certificate);
    read_pem(faults, user, "client-key", &config->key);
    if ((config->certificate.file || config->certificate.text) && !config->key.file &&
        !config->key.text)
        fault(faults, user, "has a client certificate but no key; add client-key");
    if (field_map(faults, user, "exec"))
        read_exec(faults, tree_get(user, "exec"), config);
}

static void read_files(const files_t *files, const char *context_name, struct kubeconfig *config,
                       struct faults *faults)
{
    VEC_EACH (file, files)
        context_name = text_or(context_name, tree_text(tree_get(file->tree, "current-context")));
    faults->file = files->items[0].path;
    if (text_is_empty(context_name)) {
        fault_on_line(faults, 0, "has no current-context; choose one with --context");
        return;
    }
    const struct tree *context = find_named(files, "context", context_name, faults);
    if (!context)
        return;
    const char *user_name = field_text(faults, context, "user"),
               *cluster_name = field_required(faults, context, "cluster");
    config->namespace = xstrdup(text_or(field_text(faults, context, "namespace"), "default"));
    const struct tree *cluster =
        *cluster_name ? find_named(files, "cluster", cluster_name, faults) : NULL;
    if (cluster)
        read_cluster(faults, cluster, config);
    if (!text_is_empty(user_name))
        read_user(faults, find_named(files, "user", user_name, faults), config);
}

static void read_service_account(const char *host, struct kubeconfig *config, struct faults *faults)
{
    struct error err;
    bool is_ipv6 = strchr(host, ':') != NULL;
    config->server = xasprintf("https://%s%s%s:%s", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                               text_or(getenv("KUBERNETES_SERVICE_PORT"), "443"));
    config->authority.file = xstrdup(SERVICE_ACCOUNT "ca.crt");
    config->token_file = xstrdup(SERVICE_ACCOUNT "token");
    SCOPED_TEXT char *namespace =
        file_read_text(SERVICE_ACCOUNT "namespace", KUBECONFIG_SIZE_MAX, &err);
    config->namespace = xstrdup(namespace ? text_trim(namespace) : "default");
    faults->file = config->token_file;
    if (access(config->token_file, R_OK) != 0)
        fault_on_line(
            faults, 0,
            "cannot be read; let the pod mount its service account token, or use --kubeconfig");
}

bool kubeconfig_load(const char *path, const char *context, struct kubeconfig *config,
                     struct faults *faults)
{
    const char *listed = getenv("KUBECONFIG"), *host = getenv("KUBERNETES_SERVICE_HOST");
    SCOPED(files_clear) files_t files = {0};
    SCOPED_TEXT char *paths = text_is_empty(listed)
                                  ? xasprintf("%s/.kube/config", text_or(getenv("HOME"), ""))
                                  : xstrdup(listed);
    SCOPED_TEXT char *searched = xstrdup(paths);
    if (path) {
        add_file(&files, path, faults);
    } else if (text_is_empty(listed) && !text_is_empty(host) && !context &&
               !(config->is_for_person && access(paths, F_OK) == 0)) {
        read_service_account(host, config, faults);
    } else {
        for (char *rest = paths, *each = NULL; (each = strsep(&rest, ":"));) {
            if (access(each, F_OK) == 0)
                add_file(&files, each, faults);
        }
        if (!files.count && !faults->errors)
            fault_on_line(faults, 0,
                          "there is no kubeconfig at %s; name one with --kubeconfig, or try `monoq "
                          "simulate`, which needs no cluster",
                          searched);
    }
    if (files.count && !faults->errors)
        read_files(&files, context, config, faults);
    faults->file = NULL;
    return !faults->errors;
}

void kubeconfig_clear(struct kubeconfig *config)
{
    char *texts[] = {config->server,
                     config->tls_server_name,
                     config->proxy_url,
                     config->authority.file,
                     config->authority.text,
                     config->certificate.file,
                     config->certificate.text,
                     config->key.file,
                     config->key.text,
                     config->token,
                     config->token_file,
                     config->exec.api_version,
                     config->exec.install_hint,
                     config->namespace};
    for (size_t i = 0; i < ARRAY_COUNT(texts); i++)
        free(texts[i]);
    tree_free(config->exec.cluster_config);
    atoms_clear(&config->exec.arguments);
    atoms_clear(&config->exec.environment);
}
