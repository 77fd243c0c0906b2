/* shim/apps/kueue.h: resolves an application's LocalQueue to a ClusterQueue, and applies those and
 * Kueue's labels to its pods. With `leave_to_kueue`, none of this applies. */
#pragma once

#include "shim/apps/application.h"

/* Returns a request for the namespace's default LocalQueue, or an empty one. It borrows its
 * name. */
struct queue_request kueue_default_request(const struct shim *shim, atom_t namespace);
/* Whether the LocalQueue exists, even if it is inactive. */
bool kueue_has_local_queue(const struct shim *shim, atom_t namespace, const char *name);
/* Whether a queue name or path, as written in monoq's own label, means this ClusterQueue. `queue`
 * may be NULL. */
bool kueue_is_meant(const struct shim *shim, const struct listing *queue, const char *name);
/* Returns a message that names the admission gate on `bearer` and says how to lift it. The caller
 * frees it. */
char *kueue_describe_gate(const char *gate, const struct object *bearer);
/* Returns the ClusterQueue that the LocalQueue leads to. Otherwise it returns NULL, and `err` says
 * what to do. */
const struct listing *kueue_resolve(const struct shim *shim, atom_t namespace,
                                    const char *local_queue, struct error *err);
/* Returns why the application may start nothing of this WorkloadPriorityClass for now, or
 * REASON_NONE. The class may be NULL. */
enum reason kueue_check(const struct shim *shim, const struct application *application,
                        atom_t class_name, struct buffer *message);
/* Returns why a waiting pod may not be scheduled for now, or REASON_NONE if it may. */
enum reason kueue_check_pod(struct shim *shim, struct pod *pod, struct buffer *message);
/* Names, once, what a pod in a ClusterQueue asks for in vain. kueue_check_pod does that too. */
void kueue_warn_of_ignored(struct shim *shim, struct pod *pod);
/* Returns the stronger of the stop policies of the application's queue and LocalQueue. */
enum stop kueue_stop_of(const struct shim *shim, const struct application *application);
/* Names the queue that is stopped. Call it only if one is. */
void kueue_describe_stop(const struct shim *shim, const struct application *application,
                         struct buffer *message);
/* Returns the value of the WorkloadPriorityClass, which may be NULL, or else `own`. */
int32_t kueue_priority(const struct shim *shim, const struct application *application,
                       atom_t class_name, int32_t own);
/* Returns the value of the pod's WorkloadPriorityClass, or else the pod's own priority. */
int32_t kueue_priority_of(const struct shim *shim, const struct pod *pod, int32_t own);

/* Tells the core the application's LocalQueue, if its ClusterQueue is ordered by those. */
void kueue_assign_local_queue(struct shim *shim, const struct application *application);

/* shim/apps/kueue_objects.c */

/* Appends the cluster's Kueue objects to the sources, which only borrow the documents. */
void kueue_lend_objects(const struct shim *shim, conf_sources_t *sources);
/* Schedules an update of the statuses of Kueue's queues. */
void kueue_note_change(struct shim *shim);
/* With Kueue gone nobody else would remove its finalizer, and the object could never go. Returns
 * the patch that does, or NULL. See shim/decode/leftovers.h for `other_finalizers`. */
struct tree *kueue_finalizer_patch(const struct shim *shim, const struct object *object,
                                   const struct tree *other_finalizers);
