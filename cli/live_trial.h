/* cli/live_trial.h: `try` on a real cluster. In a forked copy of the process, the scheduler is cut
 * off from the API server and joined to an embedded cluster that holds only what was submitted. It
 * therefore decides with its real state, including reservations and history, and its writes go
 * nowhere. */
#pragma once

#include "shim/kube/kubeconfig.h"
#include "web/call.h"

void live_trial_answer(struct call *call, struct shim *shim, const struct kubeconfig *config);
