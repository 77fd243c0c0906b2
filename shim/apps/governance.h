/* shim/apps/governance.h: the *governed* namespaces, in which every pod is charged to a queue,
 * whoever binds it. They are those that monoq's webhook configuration in the cluster selects, so
 * they are known while the webhook is down, and to a replica that does not serve it. */
#pragma once

#include "shim/store/state.h"

#define WEBHOOK_NAME "admit.monoq.dev"

/* Whether the webhook covers the namespace. A simulation without a webhook governs all. The
 * namespace's pods are applied again when the answer changes. */
bool shim_governs(const struct shim *shim, atom_t namespace);
/* Whether this is kube-system or monoq's own namespace, which are never governed. */
bool shim_exempts(const struct shim *shim, const char *namespace);
/* Whether the cluster has Kueue's webhooks, which suspend and gate new work for it. */
bool shim_sees_kueue(const struct shim *shim);
/* When those webhooks were created, or NEVER. */
int64_t shim_kueue_since_ms(const struct shim *shim);
/* Call it while the namespaces that have changed are still dirty. */
void governance_review(struct shim *shim);
