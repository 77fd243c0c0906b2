/* shim/config/job_kinds.h: puts the policy's `job_kinds` in force. */
#pragma once

#include "shim/store/state.h"

/* Starts to watch the kinds that are new or changed, and forgets the jobs of those that are gone,
 * whose pods then stand alone. With `is_first`, nothing is decided until the new kinds are listed.
 */
void job_kinds_adopt(struct shim *shim, bool is_first);
