/* shim/config/queue_objects.h: keeps Volcano's and KAI's Queues, which feed the policy. */
#pragma once

#include "shim/store/state.h"

/* Appends the Queues as sources that borrow their documents. */
void queue_objects_lend(const struct shim *shim, conf_sources_t *sources);
/* Creates Volcano's Queues `root` and `default` if they are missing and monoq has taken the place
 * of Volcano's scheduler, which would have created them. */
void queue_objects_review(struct shim *shim);
