/* core/pending/failed_search.h: what core/cycle/failed_searches.h remembers. */
#pragma once

#include "core/model/requirements.h"

/* What decides whom a pod may evict, besides its queue and its priority. All 0 for moves. */
struct eviction_rights {
    int64_t at_ms, cascade_ms;
    uint64_t placements; /* Any of them may take another queue above its guarantee. */
    uint64_t reclaims, flags;
};

struct failed_search {
    struct requirements *requirements;
    const struct queue *queue; /* NULL if it would have failed in any. */
    int32_t priority;
    struct eviction_rights rights;
    resources_t unmet; /* The part of the request that it failed for. */
    bool met_budget;   /* A disruption budget stopped its reclaim. */
};

struct failed_searches {
    VEC(struct failed_search) all;
    uint64_t generation;
};

static inline void failed_search_clear(struct failed_search *search)
{
    requirements_drop(search->requirements);
    resources_clear(&search->unmet);
}

static inline void failed_searches_clear(struct failed_searches *searches)
{
    VEC_CLEAR_EACH(&searches->all, failed_search_clear);
}
