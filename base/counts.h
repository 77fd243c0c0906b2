/* base/counts.h: a table from pointers, usually atoms, to numbers. An absent key has 0, and a key
 * whose number returns to 0 is dropped. A zeroed table is empty. */
#pragma once

#include "base/vec.h"

struct count {
    const void *key;
    int64_t value;
};

struct counts {
    struct count *entries;
    uint32_t size, capacity;
    /* The smallest value, and how many keys have it. With 0 keys it must be recomputed. */
    uint32_t least_keys;
    int64_t least;
};

static inline struct count *counts_probe(const struct counts *counts, const void *key)
{
    for (size_t i = ((uintptr_t)key * 0x9e3779b97f4a7c15U) >> 32;; i++) {
        struct count *entry = &counts->entries[i & (counts->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

static inline int64_t counts_get(const struct counts *counts, const void *key)
{
    return counts->size ? counts_probe(counts, key)->value : 0;
}

void counts_add(struct counts *counts, const void *key, int64_t delta);
/* Returns the smallest number among `universe` keys, where absent keys count as 0. Amortised
 * O(1). */
int64_t counts_least(struct counts *counts, size_t universe);
/* Returns the largest number, and at least 0. O(size). */
int64_t counts_most(const struct counts *counts);
void counts_clear(struct counts *counts);

typedef VEC(struct count) count_list_t;

/* Lists the entries of a table whose keys are strings, by falling number and then by key. The
 * caller clears the list. */
count_list_t counts_rank(const struct counts *counts);
