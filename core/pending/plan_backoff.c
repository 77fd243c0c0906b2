/* One small object can declare thousands of gang members that do not exist, and each change in the
 * cluster would have them all placed and undone again. So past a free burst, a gang whose plan
 * failed backs off until its namespace has paid for the trial in time. */
#include "core/pending/state.h"

/* Placing an absent member takes a few microseconds, and only listing it far less. */
enum { PLACED_US = 100, LISTED_US = 2, BURST_US = 1000000 };

struct plan_backoff {
    struct shared shared;
    atom_t namespace;
    int64_t paid_at_us;
};

void plan_backoff_charge(struct core *core, struct workload *gang, atom_t namespace, size_t listed,
                         size_t placed)
{
    struct unit_progress *progress = unit_progress_ensure(&gang->unit);
    if (!progress->backoff)
        progress->backoff = SHARED_ENSURE(&core->backoffs, namespace, struct plan_backoff);
    struct plan_backoff *backoff = progress->backoff;
    atom_assign(&backoff->namespace, namespace);
    backoff->paid_at_us = MAX(backoff->paid_at_us, core->now_ms * 1000 - BURST_US) +
                          (int64_t)(placed * PLACED_US + listed * LISTED_US);
    progress->backoff_until_ms = backoff->paid_at_us / 1000;
}

void plan_backoff_drop(struct plan_backoff *backoff)
{
    if (!backoff || !shared_drop(&backoff->shared))
        return;
    atom_drop(backoff->namespace);
    free(backoff);
}
