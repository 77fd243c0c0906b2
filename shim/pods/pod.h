/* shim/pods/pod.h: a pod, from its facts to its ask in the core. */
#pragma once

#include "shim/store/pod.h"

/* The three turns of a dirty pod: it joins its application; once that has a queue, a live pod is
 * judged and given to the core; and one that is not live leaves. */
void pod_join(struct shim *shim, struct pod *pod);
void pod_apply(struct shim *shim, struct pod *pod);
void pod_retire(struct shim *shim, struct pod *pod);

/* While pods are joining: gives it another turn, if it has had one. */
void pod_join_again(struct shim *shim, struct pod *pod);
/* Whether that time is yet to come; the pod is then applied again when it does. */
bool pod_waits_until(struct shim *shim, struct pod *pod, int64_t until_ms);
/* The core's app for a waiting pod, or NULL. */
struct app *pod_app(const struct pod *pod);
/* True, with the reason set if there is one to give, if the core must not see the waiting pod. */
bool pod_is_held_back(struct shim *shim, struct pod *pod);
/* Whether its namespace's allowance has room for its needs. */
bool pod_is_within_limits(struct shim *shim, struct pod *pod);
/* Has it applied again; for a `struct wish`. */
void pod_touch(struct shim *shim, void *pod);
struct pod_info_spec pod_info_spec_of(const struct shim *shim, struct pod *pod);
void pod_set_reason(struct shim *shim, struct pod *pod, enum reason reason, const char *message);
reason_receiver pod_take_reason;
enum reason pod_reason_of_wait(const struct pod *pod, enum wait_reason wait);
/* The core's message, with what only the shim knows. The caller frees it. */
char *pod_describe_reason(const struct pod *pod, enum wait_reason reason, const char *message);

struct tree *pod_compose_status(struct shim *shim, struct object *object);
void pod_status_written(struct shim *shim, struct object *object, const struct tree *patch);
/* From a `compose_status`, in place of a patch. If it fails, the status is composed again. */
void pod_send_deletion(struct shim *shim, struct pod *pod);
/* Adds the annotations that record the pod's queue. */
void pod_add_record(const struct pod *pod, struct tree *metadata);
