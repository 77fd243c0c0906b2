/* base/map.h: a hash table from bytes to pointers. A zeroed one is empty. Keys are borrowed, so
 * they usually live in the value. Its order must never decide anything. */
#pragma once

#include <string.h>

#include "base/alloc.h"

struct map_entry {
    const void *key;
    void *value;
    uint32_t key_size, hash;
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

/* The same in every process. */
uint64_t hash_bytes(const void *bytes, size_t size);
/* With a secret one, nobody can make up keys that collide. Maps that have entries become invalid.
 */
void map_set_seed(uint64_t seed);

void *map_get_bytes(const struct map *map, const void *key, size_t size);
/* `value` must not be NULL. If the key was there, the borrowed key is replaced too. */
void map_put_bytes(struct map *map, const void *key, size_t size, void *value);
void map_remove_bytes(struct map *map, const void *key, size_t size);
void map_clear(struct map *map);
/* Returns the next value from `*cursor` on, or NULL. */
void *map_next(const struct map *map, size_t *cursor);

static inline void *map_get(const struct map *map, const char *key)
{
    return map_get_bytes(map, key, strlen(key));
}

static inline void map_put(struct map *map, const char *key, void *value)
{
    map_put_bytes(map, key, strlen(key), value);
}

static inline void map_remove(struct map *map, const char *key)
{
    map_remove_bytes(map, key, strlen(key));
}

/* The body must not add or remove keys, and cannot `break`. */
#define MAP_EACH(item, map, type)                                                                  \
    for (size_t item##_cursor = 0; item##_cursor < (map)->capacity;)                               \
        for (type * item; ((item) = map_next(map, &item##_cursor));)
