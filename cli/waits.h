/* cli/waits.h: a simulation's waits by queue and its utilisation, by which policies are compared.
 *
 * Leaving work waiting, or rejecting it, must not improve the figures. So work that has not started
 * when the simulation ends counts as waiting until the time limit, even if all came to rest before.
 */
#pragma once

#include "base/doc/tree.h"
#include "base/k8s/totals.h"
#include "base/map.h"

struct shim;

struct wait_statistics {
    struct map by_queue;
    int64_t limit_ms;
    /* The resources in use and offered since `at_ms`, and their sums over the time before. */
    resources_t running, capacity;
    int64_t at_ms;
    totals_t used, offered;
    totals_t offered_while_idle; /* Since the last pod ended. It counts only if another starts. */
};

/* `queue` may be NULL. */
void waits_add(struct wait_statistics *statistics, const char *queue, int64_t waited_ms,
               bool has_started);
/* Call it after the steps of each moment, and at the end. */
void waits_pass_time(struct wait_statistics *statistics, const struct shim *shim, int64_t now_ms);
/* Adds `waits` and `utilisation` to the map. */
void waits_write(const struct wait_statistics *statistics, const struct shim *shim,
                 struct tree *map);
void waits_print(const struct wait_statistics *statistics, const struct shim *shim);
void waits_clear(struct wait_statistics *statistics);
