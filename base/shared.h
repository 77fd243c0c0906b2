/* base/shared.h: reference-counted objects that exist once for each key. The link is embedded in
 * the object, and the table is a map from keys to links. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"
#include "base/map.h"

struct shared {
    struct map *table;
    void *key;
    uint32_t key_size : 31;
    bool owns_key : 1; /* If not, the key is in the object's own allocation. */
    uint32_t references;
};

/* Takes a reference to the object with this key, or returns NULL. */
struct shared *shared_find(const struct map *table, const void *key, size_t size);
/* Enters a new object, with one reference. */
void shared_add(struct shared *shared, struct map *table, const void *key, size_t size);
/* Returns true for the last reference. The object has then left the table, and the caller frees
 * it. */
bool shared_drop(struct shared *shared);

static inline void shared_hold(struct shared *shared)
{
    shared->references++;
}

/* For types whose link is called `shared`. */
#define SHARED_FIND(table, key, size, type)                                                        \
    ((type *)link_owner(shared_find(table, key, size), offsetof(type, shared)))

/* Takes a reference to the object with this key. If there is none, it enters a zeroed one, whose
 * only reference that is. The link must be the object's first member. */
void *shared_ensure(struct map *table, const void *key, size_t key_size, size_t object_size);
#define SHARED_ENSURE(table, key, type)                                                            \
    ((type *)shared_ensure(table, &(key), sizeof(key), sizeof(type)))
