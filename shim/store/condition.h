/* shim/store/condition.h: the conditions in a status. */
#pragma once

#include "base/doc/tree.h"

/* Appends one, and lends it. Its time is `since_ms`, unless `current`, which may be NULL, already
 * has it with the same status. */
struct tree *condition_add(struct tree *status, const struct tree *current, const char *type,
                           bool holds, const char *reason, const char *message, int64_t since_ms);
