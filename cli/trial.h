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

struct trial_totals {
    size_t pods, evictions;
};

/* Schedules what was submitted, and hands over at most `most` of its pods. They include the pods
 * that a job would make once it is admitted. */
struct trial_totals trial_run(struct simulation *simulation, size_t most, trial_receiver *receive,
                              void *context);
void trial_add_totals(struct tree *json, struct trial_totals totals);

/* Answers POST /api/v1/try on a simulation. Call it only in a forked copy of the process. */
void trial_answer(struct call *call, void *simulation);
