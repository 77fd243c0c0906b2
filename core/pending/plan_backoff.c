#include "core/pending/plan_backoff.h"

#include "core/pending/state.h"

/* Placing a seat takes a few microseconds, and only listing it far less. */
enum { SEAT_US = 100, LISTED_SEAT_US = 2, BURST_US = 1000000 };

struct effort {
    struct shared shared;
    atom_t namespace;
    int64_t paid_at_us;
};

static struct effort *effort_for(struct core *core, atom_t namespace)
{
    struct effort *effort =
        SHARED_FIND(&core->efforts, &namespace, sizeof namespace, struct effort);
    if (!effort) {
        effort = xcalloc(1, sizeof *effort);
        effort->namespace = atom_hold(namespace);
        shared_add(&effort->shared, &core->efforts, &namespace, sizeof namespace);
    }
    return effort;
}

void effort_charge(const struct plan *plan)
{
    struct party *gang = plan->party;
    /* Pods were evicted for it, so it must take their room as soon as it can. */
    if (!plan->models.count || gang->holding == HOLDING_VACATED)
        return;
    if (!gang->effort)
        gang->effort = effort_for(plan->core, plan->models.items[0]->namespace);
    struct effort *effort = gang->effort;
    effort->paid_at_us =
        MAX(effort->paid_at_us, plan->core->now_ms * 1000 - BURST_US) +
        (int64_t)(plan->seats_tried * SEAT_US + (size_t)plan->places.count * LISTED_SEAT_US);
    gang->rests_until_ms = effort->paid_at_us / 1000;
}

void effort_drop(struct effort *effort)
{
    if (!effort)
        return;
    struct map *table = effort->shared.table;
    if (!shared_drop(&effort->shared))
        return;
    atom_drop(effort->namespace);
    free(effort);
    if (!table->count)
        map_clear(table);
}
