/* cli/trial.h: submits manifests to a scheduler that is then thrown away. */
#pragma once

#include "cli/simulation.h"
#include "web/call.h"

/* Reads the manifests into the simulation's cluster. If they are bad, it returns false and puts the
 * faults in `problems`, or logs them if that is NULL. */
bool trial_submit(struct simulation *simulation, const atoms_t *paths, const char *namespace,
                  struct buffer *problems);

/* The receiver takes over the pod. */
typedef void trial_receiver(struct tree *pod, void *context);
/* Schedules what was submitted, hands over at most `most` of its pods, and returns their number.
 * They include the pods that a job would make once it is admitted. */
size_t trial_run(struct simulation *simulation, size_t most, trial_receiver *receive,
                 void *context);

/* Answers POST /api/v1/try on a simulation. Call it only in a forked copy of the process. */
void trial_answer(struct call *call, void *simulation);
