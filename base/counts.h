/* base/counts.h: a number for each pointer, usually an atom. Absent means 0, and a number that
 * returns to 0 is dropped. A zeroed table is empty. */
#pragma once

#include "base/vec.h"

struct count {
    const void *key;
    int64_t value;
};

struct counts {
    struct count *entries;
    uint32_t size, capacity;
    /* The smallest value and how many keys have it; no keys means it must be found again. */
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
/* The smallest number among `universe` keys, the absent ones included. Amortised O(1). */
int64_t counts_least(struct counts *counts, size_t universe);
/* The largest number, or 0 if that is larger. O(size). */
int64_t counts_most(const struct counts *counts);
void counts_clear(struct counts *counts);

typedef VEC(struct count) count_list_t;

/* For keys that are texts: the largest number first, and then by key. The caller clears it. */
count_list_t counts_rank(const struct counts *counts);
