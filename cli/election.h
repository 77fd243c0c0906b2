/* cli/election.h: `run --leader-elect`. The scheduler stands by until it has the Lease and has seen
 * every Binding of the last leader. */
#pragma once

#include "shim/kube/kube.h"
#include "shim/kube/lease.h"
#include "shim/shim.h"

struct election {
    struct lease *lease; /* NULL if there is no election. */
    char *identity, *leader;
    bool catching_up;
};

void election_start(struct election *election, struct loop *loop, const struct kubeconfig *config,
                    struct lease_options options);
/* Call it after each of the shim's steps. Returns true if the process has just taken over, so that
 * another step is due. */
bool election_follow(struct election *election, struct kube *kube, struct shim *shim,
                     bool is_stopping);
bool election_is_won(const struct election *election);
/* Returns the host name, and so the pod, that holds the Lease, or an empty string. It is lent until
 * the next call. */
const char *election_leader(struct election *election);
/* Releases the Lease, unless writes are still under way that the next leader could miss. */
void election_end(struct election *election, struct loop *loop, const struct kube *kube);
