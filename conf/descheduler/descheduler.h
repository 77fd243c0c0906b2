/* conf/descheduler/descheduler.h: reads a DeschedulerPolicy, in v1alpha1 or v1alpha2, into the
 * policy for moves. */
#pragma once

#include "base/doc/faults.h"
#include "core/model/policy.h"

void descheduler_read(const struct tree *document, struct move_policy *moves,
                      struct faults *faults);
