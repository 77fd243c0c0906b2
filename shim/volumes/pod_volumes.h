/* shim/volumes/pod_volumes.h: works out what a pod's PVCs require of a node, and gets them bound on
 * the chosen one. */
#pragma once

#include "shim/store/pod.h"

/* Brings `pod->storage` up to date. */
void pod_volumes_refresh(struct shim *shim, struct pod *pod);
void pod_volumes_release(struct shim *shim, struct pod *pod);
/* Returns a pod that has only the PVCs which all pods of a job's template share, or NULL if there
 * are none. Its `storage` is refreshed as any pod's is, and the job is touched when that is due. */
struct pod *template_volumes_new(struct object *job, const struct pod_facts *template);
/* NULL is allowed. */
void template_volumes_free(struct shim *shim, struct pod *pod);

/* Chooses a volume, or the provisioner, for each unbound PVC on the pod's chosen node, so that the
 * next decision cannot take the same volume. Returns false if all are bound already. */
bool pod_volumes_reserve(struct shim *shim, struct pod *pod);
/* Writes those choices. `on_reply` is called with the pod for each write. */
void pod_volumes_request(struct shim *shim, struct pod *pod, reply_handler *on_reply);
void pod_volumes_unreserve(struct shim *shim, struct pod *pod);

enum volume_progress { VOLUMES_PENDING, VOLUMES_BOUND, VOLUMES_FAILED };
enum volume_progress pod_volumes_progress(const struct shim *shim, const struct pod *pod,
                                          struct error *err);
