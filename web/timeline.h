/* web/timeline.h: each queue's usage over simulated time. Only changes are kept, and a series that
 * grows too long is thinned evenly, so its size is bounded however long the simulation runs. The
 * peaks of what is dropped are kept. */
#pragma once

#include "base/map.h"
#include "core/view.h"

struct point {
    int64_t at_ms;
    resources_t usage;
    resources_t peak; /* The most of the brief changes that were dropped just after it. */
};

struct series {
    char *path;
    VEC(struct point) points;
    int64_t spacing_ms; /* Changes closer together than this may be merged. */
    uint64_t round;     /* The last round in which the queue existed, or 0 if it is gone. */
};

/* A zeroed one is empty. */
struct timeline {
    VEC(struct series *) series; /* In order of first appearance. */
    VEC(struct series *) living; /* Those whose queues existed in the last round. */
    struct map by_path;
    uint64_t round;
    int64_t now_ms;
};

/* O(queues). */
void timeline_sample(struct timeline *timeline, const struct core *core, int64_t now_ms);
void timeline_clear(struct timeline *timeline);
