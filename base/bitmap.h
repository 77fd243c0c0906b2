/* base/bitmap.h: a set of small numbers that grows as needed. A zeroed one is empty. */
#pragma once

#include "base/vec.h"

struct bitmap {
    VEC(uint64_t) words;
};

static inline uint64_t bitmap_word(const struct bitmap *bitmap, size_t word)
{
    return word < bitmap->words.count ? bitmap->words.items[word] : 0;
}

static inline bool bitmap_has(const struct bitmap *bitmap, size_t bit)
{
    return bitmap_word(bitmap, bit / 64) >> (bit % 64) & 1;
}

static inline void bitmap_add(struct bitmap *bitmap, size_t bit)
{
    while (bitmap->words.count <= bit / 64)
        VEC_PUSH(&bitmap->words, 0);
    bitmap->words.items[bit / 64] |= UINT64_C(1) << (bit % 64);
}

static inline void bitmap_add_all(struct bitmap *bitmap, const struct bitmap *other)
{
    while (bitmap->words.count < other->words.count)
        VEC_PUSH(&bitmap->words, 0);
    for (size_t i = 0; i < other->words.count; i++)
        bitmap->words.items[i] |= other->words.items[i];
}

static inline void bitmap_keep_only(struct bitmap *bitmap, const struct bitmap *other)
{
    for (size_t i = 0; i < bitmap->words.count; i++)
        bitmap->words.items[i] &= bitmap_word(other, i);
}

static inline void bitmap_remove(struct bitmap *bitmap, size_t bit)
{
    if (bit / 64 < bitmap->words.count)
        bitmap->words.items[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

static inline bool bitmap_meets(const struct bitmap *a, const struct bitmap *b)
{
    for (size_t i = 0; i < a->words.count; i++) {
        if (a->words.items[i] & bitmap_word(b, i))
            return true;
    }
    return false;
}

/* Returns the first member from `bit` on, or SIZE_MAX. */
static inline size_t bitmap_next(const struct bitmap *bitmap, size_t bit)
{
    for (; bit / 64 < bitmap->words.count; bit = (bit / 64 + 1) * 64) {
        uint64_t rest = bitmap->words.items[bit / 64] >> (bit % 64);
        if (rest)
            return bit + (size_t)__builtin_ctzll(rest);
    }
    return SIZE_MAX;
}

static inline void bitmap_clear(struct bitmap *bitmap)
{
    VEC_CLEAR(&bitmap->words);
}
