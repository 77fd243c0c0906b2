/* shim/store/dependents.h: tracks which objects must be applied again when another object is
 * created, changed or deleted. That other object need not exist. */
#pragma once

#include "shim/decode/naming.h"
#include "shim/store/store.h"

/* A dependency is embedded in the dependent object. A zeroed one depends on nothing. */
struct dependency {
    struct list_link link;
    struct object *dependent;
};

/* The dependents of one object. The entry exists for as long as there are any. */
struct dependents {
    struct dependents_key {
        atom_t namespace, id;
        int64_t kind;
    } key;
    struct list dependencies;
    /* If the object is a pod, its last known application, since the pod may be deleted before its
     * dependents. */
    struct application_ref app_ref;
};

/* The `id` by which that owner is depended on. */
static inline atom_t dependency_id(const struct owner_reference *owner)
{
    return owner->kind == KIND_POD ? owner->uid : owner->name;
}

/* `id` is a pod's uid, or any other object's name. A NULL `id` clears the dependency. O(1). */
void dependency_set(struct shim *shim, struct dependency *dependency, struct object *dependent,
                    enum kind kind, atom_t id);
/* The same for an object that seldom has one. `*slot` is NULL while it depends on nothing. */
void dependency_set_rare(struct shim *shim, struct dependency **slot, struct object *dependent,
                         enum kind kind, atom_t id);
void dependency_set_owner(struct shim *shim, struct dependency *dependency,
                          struct object *dependent, const struct owner_reference *owner);
void dependency_clear(struct shim *shim, struct dependency *dependency);

/* Returns NULL if nothing depends on the object. */
struct dependents *dependents_find(const struct shim *shim, enum kind kind, atom_t namespace,
                                   const char *id);
void dependents_touch(struct shim *shim, enum kind kind, atom_t namespace, const char *id);
