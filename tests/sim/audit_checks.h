/* tests/sim/audit_checks.h: admission checks, judged by what their controller has really said.
 *
 * The annotation test/checks of the Namespace `checks` has, for the path of each queue, the flavors
 * that need an approval and those that an inactive check closes. */
#pragma once

#include "tests/sim/network.h"

/* Work gets a checked flavor only as a job, and each admission needs an approval of its own for the
 * same pods and flavors. It takes that out of `approvals`. Nothing gets a closed flavor. */
void audit_check_write(const struct network *network, const struct write *write,
                       struct tree *approvals);
/* At rest no answer is left unheeded, and no job runs whose Workload is deactivated. */
void audit_check_rest(const struct network *network);
/* Whether a check or a deactivated Workload is why the job of that queue has not started. */
bool audit_awaits_workload(const struct network *network, const struct tree *job,
                           const char *queue);
