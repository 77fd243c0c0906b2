/* tests/sim/audit_backfill.h: reservations and expected starts. */
#pragma once

#include "core/pending/state.h"

/* For a pod that has just been bound, or a job that has just been admitted. It must not have taken
 * room or quota that an earlier one of its line has reserved for before it ends. */
void audit_backfill(const struct core *core, const struct pod_info *started);
/* For an idle core. Each pod that waits must get one answer. audit_state then finds what the
 * forecast has left behind. */
void audit_expected_starts(struct core *core);
