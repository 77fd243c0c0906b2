#include "base/shared.h"

struct shared *shared_find(const struct map *table, const void *key, size_t size)
{
    struct shared *shared = map_get_bytes(table, key, size);
    if (shared)
        shared_hold(shared);
    return shared;
}

static void enter(struct shared *shared, struct map *table, void *key, size_t size)
{
    *shared = (struct shared){table, key, (uint32_t)size & INT32_MAX, .references = 1};
    map_put_bytes(table, key, size, shared);
}

void shared_add(struct shared *shared, struct map *table, const void *key, size_t size)
{
    enter(shared, table, memcpy(xmalloc(size), key, size), size);
    shared->owns_key = true;
}

bool shared_drop(struct shared *shared)
{
    if (--shared->references)
        return false;
    map_remove_bytes(shared->table, shared->key, shared->key_size);
    if (shared->owns_key)
        free(shared->key);
    return true;
}

void *shared_ensure(struct map *table, const void *key, size_t key_size, size_t object_size)
{
    struct shared *shared = shared_find(table, key, key_size);
    if (!shared) {
        shared = xcalloc(1, object_size + key_size);
        enter(shared, table, memcpy((char *)shared + object_size, key, key_size), key_size);
    }
    return shared;
}
