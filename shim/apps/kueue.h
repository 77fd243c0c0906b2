/* shim/apps/kueue.h: an application's way through a LocalQueue to a ClusterQueue, and what those
 * and Kueue's labels then do to its pods. With `leave_to_kueue` none of it applies. */
#pragma once

#include "shim/apps/application.h"

/* What an application that names no queue requests in this namespace; it borrows its name. */
struct queue_request kueue_default_request(const struct shim *shim, atom_t namespace);
/* Whether it exists, even if it is inactive. */
bool kueue_has_local_queue(const struct shim *shim, atom_t namespace, const char *name);
/* Whether a queue's name or path, as in monoq's own label, means that ClusterQueue, or NULL. */
bool kueue_is_meant(const struct shim *shim, const struct listing *queue, const char *name);
/* Says what the gate on that object holds back, and how to lift it. The caller frees it. */
char *kueue_describe_gate(const char *gate, const struct object *bearer);
/* The ClusterQueue that the name leads to; else NULL, and `err` says what to do. */
const struct listing *kueue_resolve(const struct shim *shim, atom_t namespace,
                                    const char *local_queue, struct error *err);
/* Why a waiting pod may not be scheduled for now; REASON_NONE if it may. */
enum reason kueue_check_pod(struct shim *shim, struct pod *pod, struct buffer *message);
/* The stronger of what its queue and its LocalQueue say. */
enum stop kueue_stop_of(const struct shim *shim, const struct application *application);
/* That of its WorkloadPriorityClass, else its own. */
int32_t kueue_priority_of(const struct shim *shim, const struct pod *pod);

/* shim/apps/kueue_objects.c */

/* Appends the cluster's objects. The documents are lent. */
void kueue_lend_objects(const struct shim *shim, conf_sources_t *sources);
/* Something may have changed that their statuses tell. */
void kueue_note_change(struct shim *shim);
