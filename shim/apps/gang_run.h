/* shim/apps/gang_run.h: finds out which of an application's pods belong to the current run of its
 * gang. Members that have succeeded count as present, but only in their own run. The answer depends
 * on the pods alone, so it is the same after a restart. */
#pragma once

#include "shim/apps/application.h"

/* Sets `succeeded` in each pod set. Returns true if the application has started but the current run
 * has not, because the earlier pods were of another run or in no pod set. */
bool gang_run_count(const struct gang_state *state, pod_set_specs_t *pod_sets);
