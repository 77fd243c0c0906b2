/* shim/pods/pod.h: takes a pod from its facts to a `struct pod_info` in the core, and reports on
 * it. */
#pragma once

#include "core/explain.h"
#include "shim/store/pod.h"

/* A step passes over its dirty pods three times. First each joins its application. Once that has a
 * queue, each live pod is checked and given to the core. Last, each pod that has finished or was
 * deleted is retired. */
void pod_join(struct shim *shim, struct pod *pod);
void pod_apply(struct shim *shim, struct pod *pod);
void pod_retire(struct shim *shim, struct pod *pod);

/* Makes the pod join once more in this step, even if it already has. */
void pod_join_again(struct shim *shim, struct pod *pod);
/* Returns true if that time is still to come, and then has the pod applied again at that time. */
bool pod_waits_until(struct shim *shim, struct pod *pod, int64_t until_ms);
/* Returns the core's app for a waiting pod, or NULL. */
struct app *pod_app(const struct pod *pod);
/* Whether the waiting pod must be kept out of the core. If so, it sets the pod's reason where there
 * is one to give. */
bool pod_is_held_back(struct shim *shim, struct pod *pod);
/* Says that the annotation on this pod or job holds it, and how to release it. */
void describe_hold(const struct object *bearer, struct buffer *message);
/* Counts the pod's requirements against its namespace's limits, and returns false if they exceed
 * them. */
bool pod_is_within_limits(struct shim *shim, struct pod *pod);
/* Touches the pod. It has the signature of a `limit_request`'s callback. */
void pod_touch(struct shim *shim, void *pod);
struct pod_info_spec pod_info_spec_of(const struct shim *shim, struct pod *pod);
void pod_set_reason(struct shim *shim, struct pod *pod, enum reason reason, const char *message);
reason_receiver pod_take_reason;
enum reason reason_of_wait(enum wait_reason wait);
enum reason pod_reason_of_wait(const struct pod *pod, enum wait_reason wait);
/* Returns the core's message, extended with what only the shim knows. The caller frees it. */
char *pod_describe_reason(const struct pod *pod, enum wait_reason reason, const char *message);

/* False if the status is surely up to date, which spares a backlog a queued report for each pod. */
bool pod_may_need_status(const struct pod *pod);
struct tree *pod_compose_status(struct shim *shim, struct object *object);
void pod_status_written(struct shim *shim, struct object *object, const struct tree *patch);
/* Deletes the pod from within a `compose_status`, in place of a patch. If that fails, the status is
 * composed again. */
void pod_send_deletion(struct shim *shim, struct pod *pod);
/* Adds the annotations that record the pod's queue. */
void pod_add_record(const struct pod *pod, struct tree *metadata);
