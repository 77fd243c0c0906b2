/* shim/kube/lease.h: leader election on a Lease.
 *
 * A standby takes the Lease once it has seen it unchanged for its whole duration, by its own clock.
 * A leader that has not renewed for two thirds of that ends the process from a signal handler. The
 * kernel delivers that signal before anything else runs, so even a leader that was frozen in the
 * middle of a write sends nothing more. */
#pragma once

#include "base/os/loop.h"
#include "shim/kube/kubeconfig.h"

struct lease;

struct lease_options {
    const char *namespace, *name, *identity;
    int64_t duration_ms; /* A whole number of seconds. */
};

/* Borrows the loop, the configuration and the options' strings. The election starts at once, on a
 * connection of its own. A process may have only one. */
struct lease *lease_new(struct loop *loop, const struct kubeconfig *config,
                        const struct lease_options *options);
/* NULL is allowed. */
void lease_free(struct lease *lease);
/* Until it is eligible, the process only watches the Lease, since it could not do the leader's
 * work. */
void lease_set_eligible(struct lease *lease, bool eligible);
bool lease_is_held(const struct lease *lease);
/* Returns the holder as last seen, or an empty string. It is lent until the loop next runs. */
const char *lease_holder(const struct lease *lease);
/* Starts to release the Lease, if it is held. The caller must have finished all its writes, and
 * must run the loop for as long as lease_is_held is true. */
void lease_release(struct lease *lease);
