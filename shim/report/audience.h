/* shim/report/audience.h: the namespaces that someone may see. A zeroed audience sees none. */
#pragma once

#include "base/atom.h"
#include "base/map.h"

struct audience {
    bool sees_all;
    struct map namespaces; /* Atoms, as both key and value. */
};

static inline bool audience_sees(const struct audience *audience, const char *namespace)
{
    return audience->sees_all || (namespace && map_get(&audience->namespaces, namespace));
}

void audience_add(struct audience *audience, atom_t namespace);
/* Adds the namespaces that `from` lists. */
void audience_extend(struct audience *to, const struct audience *from);
void audience_clear(struct audience *audience);
