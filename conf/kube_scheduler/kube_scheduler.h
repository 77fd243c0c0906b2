/* conf/kube_scheduler/kube_scheduler.h: reads a KubeSchedulerConfiguration. The scoring strategy of
 * one profile becomes the node policy, and all else that bears on scheduling is named. */
#pragma once

#include "conf/common/draft.h"

/* It fills only the draft's node policy. */
void kube_scheduler_read(const struct tree *document, const atoms_t *scheduler_names,
                         struct draft *draft, struct faults *faults);
