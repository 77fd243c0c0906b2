/* core/usage.h: the past usage that orders queues, for the shim to store and restore. The core
 * keeps it only under a policy with a half-life. A *local queue* is a named part of a leaf's line.
 */
#pragma once

#include "core/core.h"

/* Puts the app in a local queue, which counts if its queue is ordered by those. */
void core_app_set_local_queue(struct core *core, struct app *app, const char *name, double weight);

/* Its requirements with its flavors, for requirements_charge; or NULL if no queue pays for it.
 * `pod` may be NULL. */
struct requirements *core_pod_charged(const struct pod_info *pod);

struct past_usage_view {
    const char *queue, *local_queue; /* The second may be NULL. */
    const totals_t *average;
    int64_t at_ms;
    bool is_in_use;
};

/* Returns false to end the visit. The view is lent. */
typedef bool past_usage_visitor(const struct past_usage_view *usage, void *context);
/* Largest first, with the averages as they are at that time. */
void core_visit_past_usage(const struct core *core, int64_t now_ms, past_usage_visitor *visit,
                           void *context);
/* Call it before the first decision. If the queue was in use, what it uses now counts since then.
 */
void core_restore_past_usage(struct core *core, const struct past_usage_view *stored);
/* Gives a local queue's usage as it was last sampled. False if the queue is not ordered by that. */
bool core_find_local_usage(const struct core *core, const char *path, const char *local_queue,
                           struct past_usage_view *view);
