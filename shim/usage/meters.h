/* shim/usage/meters.h: what runs now, by queue, namespace and user, and what that has used since it
 * last went into the history. Starting or stopping a pod costs O(resources). */
#pragma once

#include "shim/usage/history.h"

struct usage_meter;

struct usage_meters {
    struct usage_history history;
    struct map by_key;
    resources_t running; /* The sum over all meters. */
};

/* Only what has a flavor or is in `capacity` goes into the history, since a pod that names its node
 * may request anything. */
struct usage_meter *meters_start(struct usage_meters *meters, const struct usage_key *key,
                                 const resources_t *charge, const resources_t *capacity,
                                 int64_t now_ms);
void meters_stop(struct usage_meters *meters, struct usage_meter *meter, const resources_t *charge,
                 int64_t now_ms);
bool meter_has_key(const struct usage_meter *meter, const struct usage_key *key);
void meters_note_wait(struct usage_meters *meters, const struct usage_key *key, int64_t waited_ms,
                      int64_t now_ms);
/* Brings the history up to now. O(meters) for each hour since the last call. */
void meters_collect(struct usage_meters *meters, int64_t now_ms);
void meters_clear(struct usage_meters *meters);
