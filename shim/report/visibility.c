#include "shim/report/visibility.h"

void visibility_add(struct visibility *visibility, atom_t namespace)
{
    if (!map_get(&visibility->namespaces, namespace))
        map_put(&visibility->namespaces, namespace, (void *)atom_hold(namespace));
}

void visibility_extend(struct visibility *to, const struct visibility *from)
{
    MAP_EACH (namespace, &from->namespaces, const char)
        visibility_add(to, namespace);
}

void visibility_clear(struct visibility *visibility)
{
    MAP_EACH (namespace, &visibility->namespaces, const char)
        atom_drop(namespace);
    map_clear(&visibility->namespaces);
}
