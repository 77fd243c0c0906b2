/* shim/kinds/pod_defaults.h: what the API server and its admission plugins give a new pod. The
 * scheduler sizes a job's templates with it, and the embedded cluster makes its pods with it. */
#pragma once

#include "shim/kinds/job_kind.h"

#define NOT_READY_TAINT "node.kubernetes.io/not-ready"
#define UNREACHABLE_TAINT "node.kubernetes.io/unreachable"

/* Fills in requests, limits, host ports, overhead, tolerations and priority. The LimitRanges are
 * those of `namespace`, or none if it is NULL. Returns false if the pod's PriorityClass is missing,
 * for which the API server refuses it. */
bool pod_apply_defaults(const struct job_lookup *lookup, const char *namespace, struct tree *pod);

/* Returns 0 if there is no such PriorityClass. */
int64_t priority_of_class(const struct job_lookup *lookup, const char *name);
bool is_system_priority_class(const char *name);
/* Does nothing if the pod has a toleration for this. With 0 seconds it lasts for ever. */
void add_toleration(struct tree *spec, const char *key, const char *effect, int64_t seconds);
/* Copies the entries of `from` that the map at `path` in `holder` lacks. */
void fill_from(struct tree *holder, const char *path, const struct tree *from);
