/* base/interned.h: one reference-counted copy of each value of a struct, as atoms are of strings.
 *
 * Values are compared as bytes. So the struct may own atoms and other shared things but no list,
 * and a draft that was not zeroed with memset may fail to find its equal. */
#pragma once

#include "base/map.h"

/* One serves the process for each type. */
struct interner {
    size_t size;
    void (*clear)(void *value);
    struct map table;
};

/* Takes over what the draft owns, and returns a copy that never changes. */
const void *intern_value(struct interner *interner, void *draft);
/* NULL is allowed. */
void interned_drop(struct interner *interner, const void *value);
