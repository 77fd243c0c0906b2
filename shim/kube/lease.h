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
    int64_t duration_ms; /* Whole seconds. */
};

/* Borrows the loop, the configuration and the options' texts. It starts at once, on a connection of
 * its own. One process has one. */
struct lease *lease_new(struct loop *loop, const struct kubeconfig *config,
                        const struct lease_options *options);
/* NULL is allowed. */
void lease_free(struct lease *lease);
/* Until this is true it only watches the Lease, since it could not do the leader's work. */
void lease_set_eligible(struct lease *lease, bool eligible);
bool lease_is_held(const struct lease *lease);
/* As last seen; empty if there is none. Lent until the loop next turns. */
const char *lease_holder(const struct lease *lease);
/* Hands it back, if it is held. The caller must have finished all its writes, and turns the loop
 * while it is still held. */
void lease_release(struct lease *lease);
