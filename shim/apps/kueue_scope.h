/* shim/apps/kueue_scope.h: which work Kueue's Configuration has it manage. With none, that is the
 * work that names a LocalQueue or falls to a default one. */
#pragma once

#include "shim/apps/related_objects.h"

/* Whether managedJobsNamespaceSelector takes the namespace in. */
bool kueue_manages(const struct shim *shim, atom_t namespace);
/* Whether Kueue's queue label counts in the namespace. */
bool kueue_heeds_label(const struct shim *shim, atom_t namespace);
/* Whether manageJobsWithoutQueueName keeps this work from running without a LocalQueue. For a job,
 * `owners` begins with the job itself. `pod_labels` may be NULL. */
bool kueue_needs_label(const struct shim *shim, const labels_t *pod_labels,
                       const struct inheritance *owners);
