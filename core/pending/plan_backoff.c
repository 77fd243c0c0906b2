#include "core/pending/plan_backoff.h"

#include "core/pending/state.h"

/* Placing a seat takes a few microseconds, and only listing it far less. */
enum { SEAT_US = 100, LISTED_SEAT_US = 2, BURST_US = 1000000 };

struct plan_backoff {
    struct shared shared;
    atom_t namespace;
    int64_t paid_at_us;
};

static struct plan_backoff *backoff_for(struct core *core, atom_t namespace)
{
    struct plan_backoff *backoff =
        SHARED_FIND(&core->efforts, &namespace, sizeof namespace, struct plan_backoff);
    if (!backoff) {
        backoff = xcalloc(1, sizeof *backoff);
        backoff->namespace = atom_hold(namespace);
        shared_add(&backoff->shared, &core->efforts, &namespace, sizeof namespace);
    }
    return backoff;
}

void backoff_charge(const struct plan *plan)
{
    struct scheduling_unit *gang = plan->unit;
    /* Pods were evicted for it, so it must take their room as soon as it can. */
    if (!plan->pod_templates.count || gang->purpose == RESERVED_VACATED)
        return;
    if (!gang->backoff)
        gang->backoff = backoff_for(plan->core, plan->pod_templates.items[0]->namespace);
    struct plan_backoff *backoff = gang->backoff;
    backoff->paid_at_us =
        MAX(backoff->paid_at_us, plan->core->now_ms * 1000 - BURST_US) +
        (int64_t)(plan->seats_tried * SEAT_US + (size_t)plan->places.count * LISTED_SEAT_US);
    gang->backoff_until_ms = backoff->paid_at_us / 1000;
}

void backoff_drop(struct plan_backoff *backoff)
{
    if (!backoff)
        return;
    struct map *table = backoff->shared.table;
    if (!shared_drop(&backoff->shared))
        return;
    atom_drop(backoff->namespace);
    free(backoff);
    if (!table->count)
        map_clear(table);
}
