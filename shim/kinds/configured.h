/* shim/kinds/configured.h: the kinds of job that the setting `job_kinds` adds. Each gets one of the
 * slots in `enum kind`. As with atoms, one table serves the process. */
#pragma once

#include "base/doc/faults.h"
#include "shim/seam.h"

/* Checks the setting in a monoq.conf, and returns a copy of its list, or NULL if there is none. */
struct tree *job_kinds_read(struct faults *faults, const struct tree *document);

/* These take a list that had no fault, or NULL. They return the slots that they have changed, as
 * bits from KIND_CONFIGURED_JOB up. A kind that is defined again keeps its slot. */
unsigned job_kinds_define(const struct tree *list);
unsigned job_kinds_retire_others(const struct tree *list);
