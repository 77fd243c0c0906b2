/* shim/apps/gang_run.h: which of an application's pods are of its gang's present run. Members that
 * have succeeded count as present, but only in their own run. It is worked out from the pods alone,
 * so a restart finds the same. */
#pragma once

#include "shim/apps/application.h"

/* Sets each role's `succeeded`. True if no member of the present run has had a node, although the
 * application has started: earlier pods were of another run, or of no role. */
bool gang_run_count(const struct gang_state *state, pod_set_specs_t *pod_sets);
