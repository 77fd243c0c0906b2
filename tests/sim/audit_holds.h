/* tests/sim/audit_holds.h: room that is held for a replacement outlasts a restart. */
#pragma once

#include "base/doc/tree.h"
#include "core/pending/state.h"

/* Returns how many pods and reservations each service and gang has that waits for a replacement, or
 * NULL if none does. The caller frees it. */
struct tree *holds_note(const struct core *core);
/* The new process has come to rest in the same instant, and must have no fewer. */
void audit_holds(const struct core *core, const struct tree *before);
