/* shim/demand.h: demand pods. Autoscalers ignore preferences and absent pods, so a pod that waits
 * for preferred nodes, and a gang's absent member, gets a stand-in that is never bound and is
 * marked Unschedulable.
 *
 * Which should exist is worked out from the waiters alone, and their names from the waiter's uid.
 * Any other is deleted when it is seen, so a crash leaves none behind; and each is owned by its
 * waiter, so neither does removing monoq. */
#pragma once

#include "shim/pod.h"

#define DEMAND_LABEL MONOQ "demand"
#define DEMAND_SCHEDULER "monoq-demand"

/* After the pod's reason, bid or gang may have changed. */
void demands_review(struct shim *shim, struct pod *pod);
/* A demand pod has come, changed or gone. */
void demand_observe(struct shim *shim, struct pod *stand_in);
/* A patch that marks it Unschedulable, or NULL. One that is not wanted is deleted instead. */
struct tree *demand_compose_status(struct shim *shim, struct pod *stand_in);
void demands_send(struct shim *shim);

/* shim/demand_manifest.c */

struct tree *demand_manifest(const struct pod *waiter, const char *name, const struct needs *needs,
                             bool insists);
