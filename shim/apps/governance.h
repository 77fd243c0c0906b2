/* shim/apps/governance.h: the namespaces in which every pod answers to a queue, whoever binds it.
 * They are those that the cluster's own copy of monoq's webhook selects, so they are known while
 * the webhook is down, and to a replica that does not serve it. */
#pragma once

#include "shim/store/state.h"

#define WEBHOOK_NAME "admit.monoq.dev"

/* Whether the webhook covers it; in a simulation that is given none, always. Its pods are applied
 * again when the answer changes. */
bool shim_governs(const struct shim *shim, atom_t namespace);
/* kube-system and monoq's own, which no selector can make governed. */
bool shim_exempts(const struct shim *shim, const char *namespace);
/* Call it while the namespaces that have changed are still dirty. */
void governance_review(struct shim *shim);
