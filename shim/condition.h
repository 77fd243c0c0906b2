/* shim/condition.h: the conditions in a status. */
#pragma once

#include "base/tree.h"

/* Appends one, and lends it. It keeps the time of the same in `current`, if that has not flipped.
 */
struct tree *condition_add(struct tree *status, const struct tree *current, const char *type,
                           bool holds, const char *reason, const char *message, int64_t now_ms);
