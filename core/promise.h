/* core/promise.h: quota for a pod that somebody else is about to put on a node. It is charged to
 * the accounts alone, so nothing is planned around it, and it is never a victim. */
#pragma once

#include "core/core.h"

struct promise;

struct promise_spec {
    struct app_spec app;
    atom_t quota_source; /* With `queue_quota`, as for core_app_set_queue_quota; or NULL. */
    const struct quota *queue_quota;
    const struct app *joins; /* The app that the pod will be in, if that exists. */
    struct requirements *requirements;
    atom_t node;                   /* NULL if it is not known yet. Any flavor then will do. */
    const struct pod_info *before; /* For a running pod that is resized; else NULL. */
};

/* Nothing is charged yet. */
struct promise *core_promise_new(struct core *core, const struct promise_spec *spec);
/* Whether the queue would not admit the pod, in which case it says why. Ask at once. */
bool core_promise_is_refused(const struct promise *promise, struct buffer *why);
void core_promise_set_charged(struct core *core, struct promise *promise, bool is_charged);
/* NULL is allowed. */
void core_promise_free(struct core *core, struct promise *promise);
