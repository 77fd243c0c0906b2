#include "shim/report/audience.h"

void audience_add(struct audience *audience, atom_t namespace)
{
    if (!map_get(&audience->namespaces, namespace))
        map_put(&audience->namespaces, namespace, (void *)atom_hold(namespace));
}

void audience_extend(struct audience *to, const struct audience *from)
{
    MAP_EACH (namespace, &from->namespaces, const char)
        audience_add(to, namespace);
}

void audience_clear(struct audience *audience)
{
    MAP_EACH (namespace, &audience->namespaces, const char)
        atom_drop(namespace);
    map_clear(&audience->namespaces);
}
