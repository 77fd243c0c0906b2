/* Open addressing with linear probing; removal shifts entries back, so there are no tombstones. */
#include "base/map.h"

#include <sodium/crypto_shorthash.h>

static_assert(MAP_SECRET_SIZE == crypto_shorthash_KEYBYTES, "the secret is SipHash's key");

static unsigned char map_secret[MAP_SECRET_SIZE];

static uint64_t mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15U;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = mix(0x2545f4914f6cdd1dU, size), word = 0;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | at[size - 1];
    return mix(mix(hash, word), 0);
}

void map_set_secret(const unsigned char secret[MAP_SECRET_SIZE])
{
    memcpy(map_secret, secret, sizeof map_secret);
}

/* SipHash is a pure function in libsodium, so it needs no sodium_init. */
static uint32_t hash_key(const void *key, size_t size)
{
    unsigned char digest[crypto_shorthash_BYTES];
    crypto_shorthash(digest, size ? key : "", size, map_secret);
    uint32_t hash = 0;
    memcpy(&hash, digest, sizeof hash);
    return hash;
}

static const void *key_at(const struct map *map, size_t slot)
{
    return map->keys ? map->keys[slot] : (const char *)map->entries[slot].value + map->key_offset;
}

static size_t home_of(const struct map *map, uint32_t hash)
{
    return (uint64_t)hash * map->capacity >> 32;
}

static size_t slot_after(const struct map *map, size_t slot)
{
    return slot + 1 < map->capacity ? slot + 1 : 0;
}

static size_t distance(const struct map *map, size_t from, size_t to)
{
    return to >= from ? to - from : to + map->capacity - from;
}

/* Returns the key's slot, or the empty one where it belongs. */
static size_t probe(const struct map *map, const void *key, size_t size, uint32_t hash)
{
    for (size_t slot = home_of(map, hash);; slot = slot_after(map, slot)) {
        const struct map_entry *entry = &map->entries[slot];
        if (!entry->value || (entry->hash == hash && entry->key_size == size &&
                              memcmp(key_at(map, slot), key, size) == 0))
            return slot;
    }
}

static void copy_slot(struct map *to, size_t to_slot, const struct map *from, size_t from_slot)
{
    to->entries[to_slot] = from->entries[from_slot];
    if (to->keys)
        to->keys[to_slot] = key_at(from, from_slot);
}

/* Large maps grow in small steps, so they stay about three quarters full. */
static void grow(struct map *map)
{
    enum { SMALL = 512 };
    struct map old = *map;
    map->capacity += old.capacity < SMALL ? MAX(old.capacity, 4) : old.capacity / 8;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    map->keys = old.keys ? xcalloc(map->capacity, sizeof *map->keys) : NULL;
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->value)
            copy_slot(map, probe(map, key_at(&old, i), entry->key_size, entry->hash), &old, i);
    }
    map_clear(&old);
}

/* Sees to it that key_at can give back a key that lies so far after its value. */
static void allow_offset(struct map *map, uintptr_t offset)
{
    enum { OFFSET_MAX = 4096 };
    if (!map->count && offset <= OFFSET_MAX)
        map->key_offset = (int32_t)offset;
    if (map->keys || offset == (uintptr_t)map->key_offset)
        return;
    const void **keys = xcalloc(map->capacity, sizeof *keys);
    for (size_t i = 0; i < map->capacity; i++)
        keys[i] = map->entries[i].value ? key_at(map, i) : NULL;
    map->keys = keys;
}

void *map_get_bytes(const struct map *map, const void *key, size_t size)
{
    return map->count ? map->entries[probe(map, key, size, hash_key(key, size))].value : NULL;
}

void map_put_bytes(struct map *map, const void *key, size_t size, void *value)
{
    if ((map->count + 1) * 5 > (size_t)map->capacity * 4)
        grow(map);
    allow_offset(map, (uintptr_t)key - (uintptr_t)value);
    uint32_t hash = hash_key(key, size);
    size_t slot = probe(map, key, size, hash);
    map->count += !map->entries[slot].value;
    map->entries[slot] = (struct map_entry){value, (uint32_t)size, hash};
    if (map->keys)
        map->keys[slot] = key;
}

void map_remove_bytes(struct map *map, const void *key, size_t size)
{
    if (!map->count)
        return;
    struct map_entry *entries = map->entries;
    size_t hole = probe(map, key, size, hash_key(key, size));
    if (!entries[hole].value)
        return;
    for (size_t i = slot_after(map, hole); entries[i].value; i = slot_after(map, i)) {
        if (distance(map, home_of(map, entries[i].hash), i) >= distance(map, hole, i)) {
            copy_slot(map, hole, map, i);
            hole = i;
        }
    }
    entries[hole].value = NULL;
    map->count--;
}

void map_clear(struct map *map)
{
    free(map->entries);
    free(map->keys);
    *map = (struct map){0};
}

void *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        void *value = map->entries[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}
