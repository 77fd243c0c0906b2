/* shim/apps/takeover.h: the work that Kueue, or another scheduler, leaves to monoq.
 *
 * monoq replaces Kueue once `replace_kueue` is set and Kueue's webhooks are gone, and a scheduler
 * once `scheduler_names` has its name. Until then it removes nothing of theirs, and the queue that
 * it gives their running pods is provisional; see `peer` in shim/decode/record.h. */
#pragma once

#include "shim/store/application.h"

/* Whether the pods and templates of this namespace that name this scheduler are monoq's, if they
 * went through Kueue. Only in a governed namespace do their new pods get monoq's name. */
bool takeover_covers(const struct shim *shim, atom_t namespace, atom_t scheduler);
/* Whether monoq takes the pod although it names kube-scheduler, since it went through Kueue. */
bool takeover_inherits(const struct shim *shim, const struct pod *pod);
/* Whether the pod or template has a gate that monoq does not lift. */
bool takeover_leaves_gated(struct shim *shim, const struct pod_facts *facts);
/* Says what would make monoq start work that Kueue has queued. The caller frees it. */
char *takeover_advice(const struct shim *shim, atom_t namespace, atom_t scheduler);

/* Returns who still decides the queue of the application's pods, or NULL if monoq does. */
const char *takeover_find_peer(const struct shim *shim, const struct application *application);
/* Whether the record was provisional, and monoq has since replaced its peer. */
bool takeover_voids(struct shim *shim, const struct record *record);
/* Whether a plain pod names a LocalQueue, but was created before Kueue came back. Kueue will never
 * admit it, so to bind it would put it outside all quota. */
bool takeover_was_missed(const struct shim *shim, const struct pod *pod);
