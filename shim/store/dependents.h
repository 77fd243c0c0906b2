/* shim/store/dependents.h: which objects must be applied again when another one comes, changes or
 * goes. The other one need not exist. */
#pragma once

#include "shim/decode/naming.h"
#include "shim/store/store.h"

/* It lives in the dependent. A zeroed one depends on nothing. */
struct dependency {
    struct list_link link;
    struct object *dependent;
};

/* Those of one object, for as long as it has any. */
struct dependents {
    struct dependents_key {
        atom_t namespace, id;
        int64_t kind;
    } key;
    struct list dependencies;
    struct application_ref app_ref; /* Of a pod, as last known: it may go before its dependents. */
};

/* The `id` is a pod's uid, or any other object's name. With none, it depends on nothing. O(1). */
void dependency_set(struct shim *shim, struct dependency *dependency, struct object *dependent,
                    enum kind kind, atom_t id);
void dependency_set_owner(struct shim *shim, struct dependency *dependency,
                          struct object *dependent, const struct owner_reference *owner);
void dependency_clear(struct shim *shim, struct dependency *dependency);

/* NULL if it has none. */
struct dependents *dependents_find(const struct shim *shim, enum kind kind, atom_t namespace,
                                   const char *id);
void dependents_touch(struct shim *shim, enum kind kind, atom_t namespace, const char *id);
