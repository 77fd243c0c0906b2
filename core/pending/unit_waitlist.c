#include "core/pending/unit_waitlist.h"

#include "core/pending/state.h"

static bool wants_less(const struct ordered_link *a, const struct ordered_link *b)
{
    return CONTAINER_OF(a, struct unit_wait, link)->wanted <
           CONTAINER_OF(b, struct unit_wait, link)->wanted;
}

void unit_waitlist_join(struct core *core, struct equivalence_class *eclass,
                        const struct quota_bounds *bounds, const struct quota_bound *limit,
                        amount_t wanted)
{
    const void *key[] = {bounds, limit->account, limit->resource};
    struct unit_waitlist *waitlist =
        SHARED_ENSURE(&core->unit_waitlists_by_key, key, struct unit_waitlist);
    waitlist->account = limit->account;
    waitlist->resource = limit->resource;
    list_append(&core->unit_waitlists, &waitlist->link);
    struct unit_wait *wait = xmalloc(sizeof *wait);
    *wait = (struct unit_wait){
        .waitlist = waitlist, .eclass = eclass, .next = eclass->unit_waits, .wanted = wanted};
    ordered_insert(&waitlist->waits, &wait->link, wants_less);
    eclass->unit_waits = wait;
    list_remove(&eclass->entry.link);
}

void unit_waitlists_leave(struct core *core, struct equivalence_class *eclass)
{
    if (eclass->unit_waits)
        list_append(&core->blocked_units, &eclass->entry.link);
    for (struct unit_wait *wait; (wait = eclass->unit_waits);) {
        struct unit_waitlist *waitlist = wait->waitlist;
        eclass->unit_waits = wait->next;
        ordered_remove(&waitlist->waits, &wait->link);
        free(wait);
        if (shared_drop(&waitlist->shared)) {
            list_remove(&waitlist->link);
            free(waitlist);
        }
    }
    if (!core->unit_waitlists.count)
        map_clear(&core->unit_waitlists_by_key);
}
