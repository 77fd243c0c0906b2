/* cli/existing_workloads.h: fetches the real workloads that manifests would update, with what they
 * own. */
#pragma once

#include "shim/kube/client.h"
#include "shim/report/visibility.h"

/* Hands over each workload that has the kind, namespace and name of one in `manifests`, with its
 * ReplicaSets and pods and, for a StatefulSet, the namespace's PVCs. If the manifests claim
 * devices, it adds the claim templates, and the claims that they name or that those pods own. It
 * looks only in visible namespaces. Each kind costs one list in each namespace, and pods are listed
 * only if such a workload exists. */
bool existing_workloads_fetch(struct client *client, const char *manifests,
                              const char *default_namespace, const struct visibility *visibility,
                              object_receiver *receive, void *context, struct error *err);
