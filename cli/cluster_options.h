/* cli/cluster_options.h: the options of the commands that talk to an API server. */
#pragma once

#include "cli/command.h"
#include "shim/kube/kubeconfig.h"

#define KUBECONFIG_HELP                                                                            \
    "  --kubeconfig FILE   default: $KUBECONFIG, the pod's service account, ~/.kube/config\n"      \
    "  --context NAME      default: the current one\n"

/* For a kubeconfig that is_for_person. */
#define PERSONAL_KUBECONFIG_HELP                                                                   \
    "  --kubeconfig FILE  default: $KUBECONFIG, ~/.kube/config, the pod's service account\n"       \
    "  --context NAME     default: the current one\n"

/* Loads the kubeconfig, and logs what is wrong with it. Clear `config` either way. */
bool cluster_options_load(const struct arguments *arguments, struct kubeconfig *config);
