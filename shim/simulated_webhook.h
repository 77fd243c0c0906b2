/* shim/simulated_webhook.h: serves the embedded cluster's webhook, as a standby replica would. It
 * has a shim of its own, which hears of a queue or a namespace at once. So a job meets the policy
 * of its own instant, before the scheduler has run or while that restarts. */
#pragma once

#include "shim/shim.h"

struct simulated_webhook {
    struct cluster cluster;
    struct shim *shim;
    bool is_down; /* Jobs are then stored as they are given. */
};

/* The webhook must not move in memory. */
void simulated_webhook_init(struct simulated_webhook *webhook, const char *namespace,
                            const conf_sources_t *files);
void simulated_webhook_clear(struct simulated_webhook *webhook);

/* These are the calls of sim/sim.h's `struct sim_webhook`. */
void simulated_webhook_observe(void *context, enum kind kind, const struct tree *object,
                               bool is_removed);
void simulated_webhook_mutate(void *context, enum kind kind, struct tree *object,
                              const struct tree *old, int64_t now_ms);
