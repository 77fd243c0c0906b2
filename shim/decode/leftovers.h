/* shim/decode/leftovers.h: the gates and finalizers that only Kueue or Volcano would remove. */
#pragma once

#include "shim/decode/naming.h"

#define POD_FINALIZER_OF_KUEUE KUEUE "managed"

enum leftover {
    GATE_OF_KUEUE = 1,
    GATE_OF_VOLCANO = 2,
    GATE_OF_OTHERS = 4, /* monoq never lifts such a gate. */
    FINALIZER_OF_KUEUE = 8,
};

/* Returns a set of `enum leftover`. */
unsigned leftovers_of_pod(const struct tree *pod);
/* If one of Kueue's own objects has its finalizer, returns a new list of the other finalizers.
 * Otherwise returns NULL. */
struct tree *leftovers_other_finalizers(const struct tree *metadata);
