/* shim/pods/demand_pod.h: demand pods. Autoscalers know nothing of preferences, flavors, absent
 * pods or held room, so each of these gets a stand-in that is never bound and is marked
 * Unschedulable.
 *
 * Which should exist is worked out from the waiters and holds alone, and so are their names. Any
 * other is deleted when it is seen, so a crash leaves none behind. Each is owned by its waiter or
 * is in monoq's own namespace. */
#pragma once

#include "shim/pods/pod.h"

/* After the pod's reason, bid or gang may have changed. */
void demand_pods_review(struct shim *shim, struct pod *pod);
/* Trades `*demand`, which starts as NULL, for one that takes this room on the node, or for NULL if
 * the room is none. It borrows the name. */
void demand_pod_nominate(struct shim *shim, struct demand_pod **demand, const char *node,
                         const resources_t *room);
/* A demand pod has come, changed or gone. */
void demand_pod_observe(struct shim *shim, struct pod *stand_in);
/* A patch that marks it Unschedulable, or NULL. One that is not wanted is deleted instead. */
struct tree *demand_pod_compose_status(struct shim *shim, struct pod *stand_in);
void demand_pods_send(struct shim *shim);

/* shim/pods/demand_manifest.c */

struct demand_pod_spec {
    const char *namespace; /* monoq's own for held room, or if the waiter's refuses it. */
    struct requirements *requirements;
    struct pod *waiter; /* Or else, for held room: */
    const char *node;
    bool waits_for_preferred;
    bool is_absent; /* It stands for another member of the waiter's gang. */
};

struct tree *demand_pod_manifest(const struct shim *shim, const struct demand_pod_spec *demand,
                                 const char *name);
/* Stands for the room and the nodes that it asks for. */
uint64_t demand_pod_hash(const struct demand_pod_spec *demand);
