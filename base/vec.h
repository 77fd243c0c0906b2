/* base/vec.h: growable arrays of any type. A zeroed one is empty. Pushing may move the items. */
#pragma once

#include <string.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        uint32_t count, capacity;                                                                  \
    }

static inline void *vec_reserve(void *items, size_t wanted, uint32_t *capacity, size_t item_size)
{
    if (wanted <= *capacity && (items || !wanted))
        return items;
    *capacity = (uint32_t)wanted;
    return must(wanted == *capacity ? xreallocarray(items, wanted, item_size) : NULL);
}

static inline void *vec_grow(void *items, size_t count, uint32_t *capacity, size_t item_size)
{
    if (items && count < *capacity)
        return items;
    /* Two small items fit in malloc's smallest block, but many lists of large ones have just one.
     */
    size_t least = item_size > 16 ? 1 : 2;
    return must(vec_reserve(items, MAX(count * 2, least), capacity, item_size));
}

/* Makes room for exactly that many items in all. */
#define VEC_RESERVE(vec, wanted)                                                                   \
    ((vec)->items = vec_reserve((vec)->items, wanted, &(vec)->capacity, sizeof *(vec)->items))

/* Appends an item for the caller to assign, and yields its address. */
#define VEC_ADD(vec)                                                                               \
    ((vec)->items = vec_grow((vec)->items, (vec)->count, &(vec)->capacity, sizeof *(vec)->items),  \
     &(vec)->items[(vec)->count++])

#define VEC_PUSH(vec, ...)                                                                         \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        *VEC_ADD(vec) = pushed_;                                                                   \
    } while (0)

#define VEC_INSERT(vec, position, ...)                                                             \
    do {                                                                                           \
        size_t at_ = position;                                                                     \
        VEC_PUSH(vec, __VA_ARGS__);                                                                \
        __typeof__(*(vec)->items) inserted_ = (vec)->items[(vec)->count - 1];                      \
        memmove(&(vec)->items[at_ + 1], &(vec)->items[at_],                                        \
                ((vec)->count - 1 - at_) * sizeof inserted_);                                      \
        (vec)->items[at_] = inserted_;                                                             \
    } while (0)

/* Removes the item at address `item`, keeping the order of the rest. */
#define VEC_ERASE(vec, item)                                                                       \
    memmove(item, (item) + 1, (size_t)((vec)->items + --(vec)->count - (item)) * sizeof *(item))

/* Removes the first item that equals `value`, if there is one. */
#define VEC_REMOVE(vec, value)                                                                     \
    do {                                                                                           \
        VEC_EACH (found_, vec) {                                                                   \
            if (*found_ == (value)) {                                                              \
                VEC_ERASE(vec, found_);                                                            \
                break;                                                                             \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* The address of the first item of which the condition holds, or NULL. */
#define VEC_FIND(item, vec, ...)                                                                   \
    ({                                                                                             \
        __typeof__(*(vec)->items) *item##_found = NULL;                                            \
        VEC_EACH (item, vec) {                                                                     \
            if (__VA_ARGS__) {                                                                     \
                item##_found = item;                                                               \
                break;                                                                             \
            }                                                                                      \
        }                                                                                          \
        item##_found;                                                                              \
    })
#define VEC_ANY(item, vec, ...) (VEC_FIND(item, vec, __VA_ARGS__) != NULL)
#define VEC_ALL(item, vec, ...) (VEC_FIND(item, vec, !(__VA_ARGS__)) == NULL)

#define VEC_SORT(vec, compare)                                                                     \
    do {                                                                                           \
        if ((vec)->count > 1)                                                                      \
            qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare);                      \
    } while (0)

#define VEC_CLEAR(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* The same, for items that own something. `clear` gets each item's address. */
#define VEC_CLEAR_EACH(vec, clear)                                                                 \
    do {                                                                                           \
        VEC_EACH (cleared_, vec)                                                                   \
            clear(cleared_);                                                                       \
        VEC_CLEAR(vec);                                                                            \
    } while (0)

static inline void vec_drop(void *vec)
{
    void *items = NULL;
    memcpy(&items, vec, sizeof items);
    free(items);
}

/* For a local array whose items own nothing. */
#define SCOPED_VEC SCOPED(vec_drop)
