#include "base/interned.h"

struct copy {
    size_t references;
    char value[];
};

const void *intern_value(struct interner *interner, void *draft)
{
    struct copy *copy = map_get_bytes(&interner->table, draft, interner->size);
    if (copy) {
        interner->clear(draft);
    } else {
        copy = xcalloc(1, sizeof *copy + interner->size);
        memcpy(copy->value, draft, interner->size);
        map_put_bytes(&interner->table, copy->value, interner->size, copy);
    }
    copy->references++;
    return copy->value;
}

void interned_drop(struct interner *interner, const void *value)
{
    struct copy *copy = value ? CONTAINER_OF(value, struct copy, value) : NULL;
    if (!copy || --copy->references)
        return;
    map_remove_bytes(&interner->table, copy->value, interner->size);
    interner->clear(copy->value);
    free(copy);
    if (!interner->table.count)
        map_clear(&interner->table);
}
