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

static struct map_entry *probe(const struct map *map, const void *key, size_t size, uint32_t hash)
{
    for (size_t i = hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->value ||
            (entry->hash == hash && entry->key_size == size && memcmp(entry->key, key, size) == 0))
            return entry;
    }
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 4;
    map->entries = xcalloc(map->capacity, sizeof *map->entries);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->value)
            *probe(map, entry->key, entry->key_size, entry->hash) = *entry;
    }
    free(old.entries);
}

void *map_get_bytes(const struct map *map, const void *key, size_t size)
{
    return map->count ? probe(map, key, size, hash_key(key, size))->value : NULL;
}

void map_put_bytes(struct map *map, const void *key, size_t size, void *value)
{
    if (map->count * 4 >= map->capacity * 3)
        grow(map);
    uint32_t hash = hash_key(key, size);
    struct map_entry *entry = probe(map, key, size, hash);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value, (uint32_t)size, hash};
}

void map_remove_bytes(struct map *map, const void *key, size_t size)
{
    if (!map->count)
        return;
    struct map_entry *entries = map->entries;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(probe(map, key, size, hash_key(key, size)) - entries);
    if (!entries[hole].value)
        return;
    for (size_t i = (hole + 1) & mask; entries[i].value; i = (i + 1) & mask) {
        if (((i - entries[i].hash) & mask) >= ((i - hole) & mask)) {
            entries[hole] = entries[i];
            hole = i;
        }
    }
    entries[hole].value = NULL;
    map->count--;
}

void map_clear(struct map *map)
{
    free(map->entries);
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
