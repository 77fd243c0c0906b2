/* core/model/requirements_draft.h: a pod's own requirements as drafts that may be edited. */
#pragma once

#include "core/model/requirements.h"

/* The drafts share nothing that could be edited with `own`, and go to requirements_intern. The
 * charge is filled in even if it equals the request; clear it if it still does then. */
void requirements_draft(const struct requirements *own, struct requirements *draft,
                        struct node_rules *nodes_draft);
