/* shim/report/limit_view.h: which limits on users and groups a caller may see. Their names are
 * people's, so a tenant sees only those that its own applications run as, and the wildcard. */
#pragma once

#include "core/standing.h"
#include "shim/report/view.h"

/* Of one queue. The fullest are listed. */
enum { LIMITS_LISTED_MAX = 50 };

struct limit_audience {
    bool sees_all;
    struct counts users, groups;
};

/* O(applications) for a tenant. */
void limit_audience_fill(struct limit_audience *audience, const struct shim *shim,
                         const struct visibility *visibility);
bool limit_audience_sees(const struct limit_audience *audience, const struct limit_standing *limit);
void limit_audience_clear(struct limit_audience *audience);
