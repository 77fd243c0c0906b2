/* base/map.h: a hash table from bytes to pointers. A zeroed one is empty. Keys are borrowed, so
 * they usually live in the value. Its order must never decide anything. */
#pragma once

#include <string.h>

#include "base/alloc.h"

struct map_entry {
    void *value;
    uint32_t key_size, hash;
};

struct map {
    struct map_entry *entries;
    /* Each entry's key. This is NULL while every key lies `key_offset` bytes after its value, as in
     * the largest maps, which saves a third of their memory. */
    const void **keys;
    size_t count;
    uint32_t capacity;
    int32_t key_offset;
};

/* A fast hash that is the same in every process and release, since object names are made of it.
 * Anyone can make it collide, so maps do not use it. */
uint64_t hash_bytes(const void *bytes, size_t size);

enum { MAP_SECRET_SIZE = 16 };
/* Maps hash with SipHash under this key, which starts as zeros. Once it is random, nobody can make
 * up keys that collide. Call it while every map is empty. */
void map_set_secret(const unsigned char secret[MAP_SECRET_SIZE]);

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
