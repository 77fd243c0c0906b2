/* shim/store/store.h: the objects that the shim knows, by kind and key.
 *
 * Each kind's struct starts with `struct object` and has a member `facts`. The facts are all that
 * is kept of the object's tree, and are replaced whole on each update. To *touch* an object is to
 * mark it dirty, so that the next step applies it. */
#pragma once

#include "base/counts.h"
#include "base/timers.h"
#include "base/worklist.h"
#include "shim/decode/reading.h"

struct shim;

struct object {
    enum kind kind : 8;
    bool listed : 1;    /* The object was seen in the list that is under way. */
    bool gone : 1;      /* The object was deleted, and is freed once that has been applied. */
    bool reporting : 1; /* These two and the last two are for shim/store/outbox.c. */
    uint8_t report_failures;
    enum { VERSION_NONE, VERSION_NUMBER, VERSION_TEXT } version_form : 2;
    uint64_t serial : 38;
    char *key;
    atom_t namespace; /* NULL for a cluster-scoped kind. */
    const char *name;
    const char *uid; /* A job's is an atom, since its application and its Workload keep it too. */
    /* The resourceVersion is a number in practice, and takes no allocation as one. */
    union {
        int64_t number;
        char *text;
    } version;
    char *fault; /* Why the object could not be read whole, or NULL. */
    /* A handler may keep a hash here, to skip updates that change nothing. */
    uint64_t applied_hash;
    struct work_mark dirty;
    uint32_t reported;
    struct due_report *due_report; /* NULL unless its status is to be looked at. */
};

/* Returns its resourceVersion, or NULL. The caller frees it. */
char *object_version(const struct object *object);

/* It is in one of the outbox's lists, or else its timer is set. */
struct due_report {
    struct object *object;
    struct list_link link;
    struct timer timer;
};

/* Its timer must not be set. */
void due_report_free(struct due_report *due);

struct handler {
    size_t size, facts_offset, facts_size;
    void (*read)(const struct reading *reading, void *facts);
    void (*clear)(void *facts);
    /* Acts on a dirty object, which may be gone. May be NULL. */
    void (*apply)(struct shim *shim, struct object *object);
    /* Returns a patch of the object's status, or NULL if the status is up to date. This function
     * and the next may be NULL. */
    struct tree *(*compose_status)(struct shim *shim, struct object *object);
    void (*status_written)(struct shim *shim, struct object *object, const struct tree *patch);
    bool patches_spec; /* `compose_status` patches the object itself, not its status subresource. */
};

#define HANDLER_OF(type) sizeof(type), offsetof(type, facts), sizeof(((type *)0)->facts)

struct store {
    const struct handler *const *handlers; /* Indexed by kind. */
    struct map objects[KIND_WATCHED_COUNT];
    struct worklist dirty[KIND_WATCHED_COUNT];
    bool complete[KIND_WATCHED_COUNT];
    /* Such a kind counts as complete; see shim/pods/unreadable.h. */
    bool unreadable[KIND_WATCHED_COUNT];
    /* The kind's definition has changed, so its next list is read even where no version has. */
    bool outdated[KIND_WATCHED_COUNT];
    struct sharing sharing;
    struct map namespace_limits; /* By namespace; see shim/store/namespace_limit.h. */
    uint64_t last_serial;
    struct timers *timers;
};

void facts_need_no_clearing(void *facts);

void *store_find(const struct store *store, enum kind kind, const char *namespace,
                 const char *name);
typedef VEC(struct object *) objects_t;

/* Returns all objects of the kind, by key. The caller clears the list. */
objects_t store_in_order(const struct store *store, enum kind kind);
void store_put(struct store *store, enum kind kind, const struct tree *tree);
/* Reads an object that is not to be stored. The caller clears the facts. */
void store_read_facts(struct store *store, enum kind kind, const struct tree *tree,
                      struct faults *faults, void *facts);
void store_remove(struct store *store, enum kind kind, const struct tree *tree);
void store_list_begin(struct store *store, enum kind kind);
void store_list_end(struct store *store, enum kind kind);
/* Marks the object dirty, so that the next step applies it again. */
void store_touch(struct store *store, struct object *object);
/* Whether no other object of its kind is to be applied after this dirty one. */
bool store_is_last_dirty(const struct store *store, const struct object *object);
/* These mark every object of the kind as gone, or as dirty. */
void store_drop_all(struct store *store, enum kind kind);
void store_touch_all(struct store *store, enum kind kind);
void store_touch_namespaces(struct store *store, enum kind kind, const struct counts *namespaces);
bool store_is_complete(const struct store *store);
/* Takes an object off the dirty list, and frees it if it is gone. */
void store_settle(struct store *store, struct object *object);
/* The store must be empty. */
void store_clear(struct store *store);
/* Sorts pointers to objects in order of arrival. */
int objects_compare_serials(const void *a, const void *b);
