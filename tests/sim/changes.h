/* tests/sim/changes.h: most steps only carry a reply or an echo. An audit of what has not changed
 * would find what it found before, so these say when one is due. */
#pragma once

#include "core/pending/state.h"

/* What one audit has last seen of a core. */
struct core_watch {
    uint64_t stamp;
    int skipped;
};

/* True if pods, nodes, reservations, the policy or timers have changed since core_watch_note. It is
 * also true every so often, for a fault that shows in none of those. */
bool core_watch_is_due(struct core_watch *watch, const struct core *core);
/* Call it after the audit, whose trials move some of the core's counters. */
void core_watch_note(struct core_watch *watch, const struct core *core);
