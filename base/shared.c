#include "base/shared.h"

struct shared *shared_find(const struct map *table, const void *key, size_t size)
{
    struct shared *shared = map_get_bytes(table, key, size);
    if (shared)
        shared_hold(shared);
    return shared;
}

void shared_add(struct shared *shared, struct map *table, const void *key, size_t size)
{
    *shared = (struct shared){table, memcpy(xmalloc(size), key, size), (uint32_t)size, 1};
    map_put_bytes(table, shared->key, size, shared);
}

bool shared_drop(struct shared *shared)
{
    if (--shared->references)
        return false;
    map_remove_bytes(shared->table, shared->key, shared->key_size);
    free(shared->key);
    return true;
}

void *shared_ensure(struct map *table, const void *key, size_t key_size, size_t object_size)
{
    struct shared *shared = shared_find(table, key, key_size);
    if (!shared) {
        shared = xcalloc(1, object_size);
        shared_add(shared, table, key, key_size);
    }
    return shared;
}
