/* shim/kube/kubeconfig.h: where the API server is, and how to prove who we are. */
#pragma once

#include "base/atom.h"
#include "base/doc/faults.h"
#include "base/doc/tree.h"

/* PEM, as a file that is read for each connection or as the text itself. */
struct pem {
    char *file, *text;
};

struct exec_plugin {
    atoms_t arguments;   /* From the command on; empty if there is no plugin. */
    atoms_t environment; /* NAME=VALUE */
    char *api_version, *install_hint;
    bool wants_cluster;
    struct tree *cluster_config; /* What the cluster's entry holds for the plugin, or NULL. */
};

struct kubeconfig {
    char *server; /* With no slash at the end. */
    char *tls_server_name, *proxy_url;
    bool insecure, uncompressed;
    struct pem authority, certificate, key;
    char *token, *token_file;
    struct exec_plugin exec;
    char *namespace;
};

/* From `path` if it is given; else from $KUBECONFIG, from the pod's service account, or from
 * ~/.kube/config, whichever comes first. `context` may be NULL. Clear the result either way. */
bool kubeconfig_load(const char *path, const char *context, struct kubeconfig *config,
                     struct faults *faults);
void kubeconfig_clear(struct kubeconfig *config);
