/* core/pending/sampling.h: keeps past usage up to date, and ranks queues again by it. */
#pragma once

#include "core/pending/state.h"

/* Counts what has changed from outside, and takes the samples that are due. Without a half-life it
 * costs nothing; a sample costs O(queues + classes). */
void sampling_before_decision(struct core *core);
void sampling_after_decision(struct core *core);
