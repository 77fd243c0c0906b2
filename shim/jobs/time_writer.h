/* shim/jobs/time_writer.h: records how much time jobs and pods have left, and stops those that have
 * none.
 *
 * Work is stopped by those who run it, where they can be told to: a batch Job and a pod get an
 * activeDeadlineSeconds that has passed, and any other job is suspended. Pods that are still there
 * after that are deleted. No disruption budget applies. */
#pragma once

#include "shim/store/state.h"

void time_writes_send(struct shim *shim);
