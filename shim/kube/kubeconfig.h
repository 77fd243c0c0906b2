/* shim/kube/kubeconfig.h: reads where the API server is, and how to authenticate to it. */
#pragma once

#include "base/atom.h"
#include "base/doc/faults.h"
#include "base/doc/tree.h"

/* PEM data, given either as a file that is read for each connection or as the text itself. */
struct pem {
    char *file, *text;
};

struct exec_plugin {
    atoms_t arguments;   /* The command and its arguments. Empty if there is no plugin. */
    atoms_t environment; /* Each is NAME=VALUE. */
    char *api_version, *install_hint;
    bool wants_cluster, is_interactive;
    struct tree *cluster_config; /* What the cluster's entry holds for the plugin, or NULL. */
};

struct kubeconfig {
    /* Set this before loading, to behave as kubectl does: a plugin may use the terminal, and
     * ~/.kube/config goes before a pod's service account. */
    bool is_for_person;
    char *server; /* The URL has no slash at the end. */
    char *tls_server_name, *proxy_url;
    bool insecure, uncompressed;
    struct pem authority, certificate, key;
    char *token, *token_file;
    struct exec_plugin exec;
    char *namespace;
};

/* Loads from `path` if it is given. Otherwise it takes the first of $KUBECONFIG, the pod's service
 * account and ~/.kube/config. `context` may be NULL. Clear `config` even after a failure. */
bool kubeconfig_load(const char *path, const char *context, struct kubeconfig *config,
                     struct faults *faults);
void kubeconfig_clear(struct kubeconfig *config);
