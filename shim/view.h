/* shim/view.h: reading the scheduler's state. Texts are lent for the call, and NULL where they do
 * not apply. */
#pragma once

#include "core/view.h"
#include "shim/shim.h"

struct pod_view {
    const char *namespace, *name, *uid;
    const char *application, *queue;
    const char *reason, *message;
    const labels_t *flavors;
    bool rejected;
    size_t place_in_line; /* From 1; 0 if it is in no line. */
};

struct application_view {
    const char *namespace, *name, *queue, *phase, *message;
};

struct shim_observer {
    void *context;
    void (*pod)(const struct pod_view *pod, void *context);
    void (*application)(const struct application_view *application, void *context);
};

/* Shows every pod and application, in no order; a waiting pod is shown a second time, with what
 * changes by the second. Call it after a step that bound nothing. */
void shim_visit(struct shim *shim, const struct shim_observer *observer);
const struct core *shim_core(const struct shim *shim);
/* Judges every node for the pod with this key. A pod that monoq cannot honour passes none. */
void shim_judge_nodes(struct shim *shim, const char *key, verdict_receiver *receive, void *context);
