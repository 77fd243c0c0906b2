/* shim/store/store.h: the objects that the shim knows, by kind and key.
 *
 * Each kind's struct starts with `struct object` and has its `facts`: all that is kept of the
 * object's tree, replaced whole on each update. */
#pragma once

#include "base/counts.h"
#include "base/timers.h"
#include "shim/decode/reading.h"

struct shim;

struct object {
    enum kind kind;
    bool listed; /* Seen in the list that is under way. */
    bool gone;   /* Out of the store, and freed once that is applied. */
    char *key;
    atom_t namespace; /* NULL for a kind that has none. */
    const char *name;
    char *uid, *version;
    char *fault; /* Why it could not be read whole; else NULL. */
    uint64_t serial;
    uint64_t applied_hash; /* For its handler, to tell news from repeats. */
    struct list_link dirty;

    /* For shim/store/outbox.c. */
    struct list_link unreported;
    struct timer report_timer;
    uint64_t reported;
    unsigned report_failures;
    bool reporting;
};

struct handler {
    size_t size, facts_offset, facts_size;
    void (*read)(const struct reading *reading, void *facts);
    void (*clear)(void *facts);
    /* Brings the rest into line with the object, which may be gone. May be NULL. */
    void (*apply)(struct shim *shim, struct object *object);
    /* A patch of its status, or NULL if that is as it should be. Both may be NULL. */
    struct tree *(*compose_status)(struct shim *shim, struct object *object);
    void (*status_written)(struct shim *shim, struct object *object, const struct tree *patch);
    bool patches_spec; /* What it composes is for the object itself, not its status. */
};

#define HANDLER_OF(type) sizeof(type), offsetof(type, facts), sizeof(((type *)0)->facts)

struct store {
    const struct handler *const *handlers; /* Indexed by kind. */
    struct map objects[KIND_WATCHED_COUNT];
    struct list dirty[KIND_WATCHED_COUNT];
    bool complete[KIND_WATCHED_COUNT];
    bool unreadable[KIND_WATCHED_COUNT]; /* Counts as complete; see shim/pods/unreadable.h. */
    struct sharing sharing;
    struct map namespace_limits; /* By namespace; see shim/store/namespace_limit.h. */
    uint64_t last_serial;
    struct timers *timers;
};

void facts_need_no_clearing(void *facts);

void *store_find(const struct store *store, enum kind kind, const char *namespace,
                 const char *name);
void store_put(struct store *store, enum kind kind, const struct tree *tree);
/* Reads an object that is not to be stored. The caller clears the facts. */
void store_read_facts(struct store *store, enum kind kind, const struct tree *tree,
                      struct faults *faults, void *facts);
void store_remove(struct store *store, enum kind kind, const struct tree *tree);
void store_list_begin(struct store *store, enum kind kind);
void store_list_end(struct store *store, enum kind kind);
/* Has the object applied again, at the next step. */
void store_touch(struct store *store, struct object *object);
/* Marks every object of the kind gone, or dirty. */
void store_drop_all(struct store *store, enum kind kind);
void store_touch_all(struct store *store, enum kind kind);
void store_touch_namespaces(struct store *store, enum kind kind, const struct counts *namespaces);
bool store_is_complete(const struct store *store);
/* Takes a dirty object off the list, and frees it if it is gone. */
void store_settle(struct store *store, struct object *object);
/* Once it is empty. */
void store_clear(struct store *store);
