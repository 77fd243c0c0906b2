#include "shim/store/dependents.h"

#include "shim/store/state.h"

static struct dependents *dependents_of(const struct dependency *dependency)
{
    return link_owner(dependency->link.list, offsetof(struct dependents, dependencies));
}

void dependency_clear(struct shim *shim, struct dependency *dependency)
{
    struct dependents *dependents = dependents_of(dependency);
    list_remove(&dependency->link);
    if (!dependents || dependents->dependencies.count)
        return;
    map_remove_bytes(&shim->dependents, &dependents->key, sizeof dependents->key);
    if (!shim->dependents.count)
        map_clear(&shim->dependents);
    atom_drop(dependents->key.namespace);
    atom_drop(dependents->key.id);
    application_ref_clear(&dependents->app_ref);
    free(dependents);
}

void dependency_set(struct shim *shim, struct dependency *dependency, struct object *dependent,
                    enum kind kind, atom_t id)
{
    struct dependents *dependents = dependents_of(dependency);
    if (dependents && dependents->key.id == id && dependents->key.kind == kind)
        return;
    dependency_clear(shim, dependency);
    if (!id)
        return;
    struct dependents_key key = {dependent->namespace, id, kind};
    dependents = map_get_bytes(&shim->dependents, &key, sizeof key);
    if (!dependents) {
        dependents = xmalloc(sizeof *dependents);
        *dependents = (struct dependents){{atom_hold(key.namespace), atom_hold(id), kind}};
        map_put_bytes(&shim->dependents, &dependents->key, sizeof key, dependents);
    }
    dependency->dependent = dependent;
    list_append(&dependents->dependencies, &dependency->link);
}

void dependency_set_rare(struct shim *shim, struct dependency **slot, struct object *dependent,
                         enum kind kind, atom_t id)
{
    if (id && !*slot)
        *slot = xcalloc(1, sizeof **slot);
    if (*slot)
        dependency_set(shim, *slot, dependent, kind, id);
    if (!id) {
        free(*slot);
        *slot = NULL;
    }
}

void dependency_set_owner(struct shim *shim, struct dependency *dependency,
                          struct object *dependent, const struct owner_reference *owner)
{
    dependency_set(shim, dependency, dependent, owner->kind, dependency_id(owner));
}

struct dependents *dependents_find(const struct shim *shim, enum kind kind, atom_t namespace,
                                   const char *id)
{
    struct dependents_key key = {namespace, atom_new(id), kind};
    struct dependents *dependents = map_get_bytes(&shim->dependents, &key, sizeof key);
    atom_drop(key.id);
    return dependents;
}

void dependents_touch(struct shim *shim, enum kind kind, atom_t namespace, const char *id)
{
    const struct dependents *dependents = dependents_find(shim, kind, namespace, id);
    if (!dependents)
        return;
    LIST_EACH (dependency, &dependents->dependencies, struct dependency, link)
        store_touch(&shim->store, dependency->dependent);
}
