/* cli/trial.h: submitting manifests to a scheduler that is then thrown away. */
#pragma once

#include "cli/simulation.h"
#include "web/call.h"

/* Reads the manifests into the simulation's cluster. If they are bad it returns false, and has put
 * the faults in `problems` or, if that is NULL, logged them. */
bool trial_submit(struct simulation *simulation, const atoms_t *paths, const char *namespace,
                  struct buffer *problems);

/* Takes over the pod. */
typedef void trial_receiver(struct tree *pod, void *context);
/* Schedules what was submitted, hands over at most `most` of its pods, and returns their number. */
size_t trial_run(struct simulation *simulation, size_t most, trial_receiver *receive,
                 void *context);

/* POST /api/v1/try, on a simulation. It must be a copy of the process. */
void trial_answer(struct call *call, void *simulation);
