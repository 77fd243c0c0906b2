/* shim/jobs/start_notes.h: asks the core for expected starts, from time to time and only where time
 * limits are in use. They go into Workloads and Applications, and say whose limit may grow. */
#pragma once

#include "shim/store/state.h"

/* Call it when an object has changed, since a start may then move. */
void start_notes_outdate(struct shim *shim);
/* The core must be idle. */
void start_notes_review(struct shim *shim);
