/* shim/report/census.h: what the metrics count of running pods, reservations and devices. Unlike
 * shim/report/schedule_view.h it plays no future, so it is cheap enough for every scrape. */
#pragma once

#include "shim/report/view.h"

struct running_view {
    const char *queue;
    const resources_t *charge;
    bool has_time_limit, is_backfill, is_surging;
};

typedef void running_visitor(const struct running_view *pod, void *context);
/* Visits the pods that are on nodes and charged to a queue. */
void shim_each_running_pod(const struct shim *shim, int64_t now_ms, running_visitor *visit,
                           void *context);

/* `start_ms` is NEVER if the reservation waits for work that has no time limit. */
typedef void reservation_visitor(const char *queue, int64_t start_ms, void *context);
void shim_each_reservation(const struct shim *shim, reservation_visitor *visit, void *context);

/* A device that has any share given out is used. A tainted one is not in use. */
enum device_use { DEVICE_FREE, DEVICE_USED, DEVICE_TAINTED, DEVICE_USES };

struct driver_count {
    atom_t driver; /* Lent. */
    size_t devices[DEVICE_USES];
};

typedef VEC(struct driver_count) driver_counts_t;

/* By the driver's name. The caller frees the list. */
driver_counts_t shim_count_devices(const struct shim *shim);
size_t shim_count_skipped_pools(const struct shim *shim);
