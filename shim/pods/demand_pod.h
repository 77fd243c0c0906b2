/* shim/pods/demand_pod.h: demand pods. Autoscalers know nothing of preferences, flavors, absent
 * gang members or reservations. monoq shows them each of these as a pod that is never bound and is
 * marked Unschedulable. The pod or job that it stands for is its *waiter*.
 *
 * Which demand pods should exist, and their names, follow from the waiters and reservations alone.
 * Any other is deleted when it is seen, so a crash leaves none behind. Each is owned by its waiter
 * or is in monoq's own namespace. */
#pragma once

#include "shim/apps/job.h"
#include "shim/pods/pod.h"

/* Creates and deletes the pod's demand pods. Call it after its reason, its wait for preferred nodes
 * or its gang may have changed. */
void demand_pods_review(struct shim *shim, struct pod *pod);
/* The same for a job that waits without pods. */
void demand_pods_review_job(struct shim *shim, struct job *job);
/* Replaces `*demand`, which starts as NULL, with a demand pod that takes `room` on the node, or
 * with NULL if `room` is empty. It borrows the node's name. */
void demand_pod_nominate(struct shim *shim, struct demand_pod **demand, const char *node,
                         const resources_t *room);
/* Call it when a demand pod was created, changed or deleted. */
void demand_pod_observe(struct shim *shim, struct pod *stand_in);
/* Returns a patch that marks the demand pod Unschedulable, or NULL. A demand pod that is not wanted
 * is deleted instead. */
struct tree *demand_pod_compose_status(struct shim *shim, struct pod *stand_in);
void demand_pods_send(struct shim *shim);

/* shim/pods/demand_manifest.c */

struct demand_pod_spec {
    /* monoq's own for a reservation, or if the waiter's namespace refuses the pod. */
    const char *namespace;
    struct requirements *requirements;
    struct object *waiter; /* A pod or a job. NULL for a reservation, which has `node` instead. */
    const char *node;
    struct tree
        *claims; /* Its `resourceClaims`, or NULL. They keep it in the waiter's namespace. */
    bool waits_for_preferred;
    /* Set if it stands for absent members of the waiter's gang; see demand_pod_draft. */
    atom_t draft;
};

/* What a demand pod stands for, if that is not its waiter. */
struct absent_members {
    const pod_set_specs_t *sets;    /* Those that have absent members, as many as `least` says. */
    const struct pod_set_spec *set; /* One of those. */
    const struct pod *volumes;      /* What has the PVCs of the set's template, or NULL. */
    int per_pod;                    /* How many members one demand pod stands for. */
};

/* Returns what a demand pod claims in place of a pod with these facts, or NULL. */
struct tree *demand_pod_claims(const struct pod_facts *facts);
struct tree *demand_pod_manifest(const struct shim *shim, const struct demand_pod_spec *demand,
                                 const char *name);
/* Returns a hash of the resources and the nodes that the demand pod asks for. */
uint64_t demand_pod_hash(const struct demand_pod_spec *demand);
/* Returns the labels and the spec of a demand pod for these members, as JSON. The caller drops it.
 */
atom_t demand_pod_draft(const struct shim *shim, const struct demand_pod_spec *demand,
                        const struct absent_members *members);

/* shim/pods/demand_rules.c */

/* Keeps the demand pod off the hosts that other pods close to its waiter. */
void demand_add_host_rules(struct tree *spec, const struct requirements *requirements);
/* Adds the rules that keep the members together or apart, and the label that those select. */
void demand_add_member_rules(const struct shim *shim, const struct demand_pod_spec *demand,
                             const struct absent_members *members, struct tree *pod);
