#include "shim/report/limit_view.h"

#include "base/text.h"
#include "placement/access.h"

static void note_identity(const struct application_view *application, void *context)
{
    struct limit_audience *audience = context;
    if (application->who->user)
        counts_add(&audience->users, application->who->user, 1);
    VEC_EACH (group, &application->who->groups)
        counts_add(&audience->groups, *group, 1);
}

void limit_audience_fill(struct limit_audience *audience, const struct shim *shim,
                         const struct visibility *visibility)
{
    *audience = (struct limit_audience){visibility->sees_all};
    if (!visibility->sees_all)
        shim_each_application(shim, visibility, note_identity, audience);
}

bool limit_audience_sees(const struct limit_audience *audience, const struct limit_standing *limit)
{
    return audience->sees_all || text_equal(limit->name, ANYONE) ||
           counts_get(limit->is_group ? &audience->groups : &audience->users, limit->name);
}

void limit_audience_clear(struct limit_audience *audience)
{
    counts_clear(&audience->users);
    counts_clear(&audience->groups);
}
