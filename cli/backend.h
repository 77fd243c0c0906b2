/* cli/backend.h: what a command sends its requests to: the monoq that a kubeconfig leads to, one at
 * a URL, or a simulation that has ended. All answer through the same routes. */
#pragma once

#include "cli/cluster_options.h"
#include "cli/proxy.h"
#include "cli/simulation.h"
#include "web/site.h"

#define BACKEND_SYNOPSIS "[--context NAME | --server URL | -f PATH...]"
#define BACKEND_HELP                                                                               \
    "It asks the monoq that is installed in the kubeconfig's cluster, as that "                    \
    "user.\n\n" PERSONAL_KUBECONFIG_HELP                                                           \
    "  --server URL       or ask the monoq at a URL such as http://127.0.0.1:9080\n"               \
    "  --token TOKEN, --token-file FILE\n"                                                         \
    "                     with --server, a Kubernetes token, for a monoq that wants one\n"         \
    "  --certificate-authority FILE\n"                                                             \
    "                     who signed its certificate (default: the system's roots)\n"              \
    "  -f PATH            or simulate these files to their end; may be repeated\n"                 \
    "  --until DURATION   with -f, stop after this much simulated time\n"

enum {
    OPTIONS_OF_BACKEND =
        OPTION_KUBECONFIG | OPTION_SERVER | OPTION_FILE | OPTION_UNTIL | OPTION_OUTPUT
};

struct backend {
    const struct arguments *arguments;
    char *token;
    struct loop *loop; /* The proxy's. */
    /* With --server, both are NULL. */
    struct proxy *proxy;
    struct simulation *simulation;
    struct site site;
    struct router router;
    unsigned status; /* Of the last answer, or 0. */
};

/* Logs the cause if it fails. Clear the backend either way. It must not move in memory. */
enum exit_status backend_open(struct backend *backend, const struct command *command,
                              const struct arguments *arguments);
/* Returns the namespace of -n, or else that of the kubeconfig's context. Otherwise NULL. */
const char *backend_namespace(const struct backend *backend);
/* Sends a POST if there is a body, and otherwise a GET. If there is no good answer, it logs why and
 * returns NULL. */
struct tree *backend_request(struct backend *backend, const char *target, const char *body);
void backend_clear(struct backend *backend);

void print_json(const struct tree *tree);
