/* shim/store/condition.h: adds conditions to the status of an object. */
#pragma once

#include "base/doc/tree.h"

/* Appends a condition to `status` and returns it. Its lastTransitionTime is `since_ms`, unless the
 * `current` status, which may be NULL, already has the condition with the same value. */
struct tree *condition_add(struct tree *status, const struct tree *current, const char *type,
                           bool holds, const char *reason, const char *message, int64_t since_ms);
