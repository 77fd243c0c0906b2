/* tests/sim/audit_time.h: checks time limits and min_run_time against the server's objects, and
 * against what tests/sim/time_limits.py has drawn. */
#pragma once

#include "tests/sim/network.h"

/* Whether the write stops a pod or job at a time limit. */
bool audit_is_time_stop(const struct network *network, const struct write *write);
bool audit_is_out_of_time(const struct tree *job);
/* Nothing is stopped before its time, is preempted before its min_run_time, or starts again once it
 * was stopped. `starts` keeps when each workload first started. */
void audit_time_write(const struct network *network, const struct write *write,
                      struct tree *starts);
/* Call it as time passes: outside a storm, no pod outlasts its limit. monoq stops nothing while it
 * has no configuration, which was last so at `idle_ms`. */
void audit_time_instant(const struct network *network, int64_t idle_ms);
