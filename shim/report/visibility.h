/* shim/report/visibility.h: the set of namespaces that a caller may see. A zeroed one sees none. */
#pragma once

#include "base/atom.h"
#include "base/map.h"

struct visibility {
    bool sees_all;
    struct map namespaces; /* Each atom is both key and value. */
};

static inline bool visibility_includes(const struct visibility *visibility, const char *namespace)
{
    return visibility->sees_all || (namespace && map_get(&visibility->namespaces, namespace));
}

void visibility_add(struct visibility *visibility, atom_t namespace);
/* Adds the namespaces that `from` lists. */
void visibility_extend(struct visibility *to, const struct visibility *from);
void visibility_clear(struct visibility *visibility);
