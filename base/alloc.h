/* base/alloc.h: allocation that cannot fail. The API server holds the truth, so running out of
 * memory aborts: a restart is safer than a half-applied update. */
#pragma once

#include <assert.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Yields -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
/* The first of these results of comparisons that is not 0, or else 0. All are evaluated. */
#define FIRST_DIFFERENCE(...)                                                                      \
    first_difference((const int[]){__VA_ARGS__}, ARRAY_COUNT(((const int[]){__VA_ARGS__})))
#define PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define UNUSED __attribute__((unused))
#define SCOPED(drop) __attribute__((cleanup(drop)))
#define SCOPED_TEXT SCOPED(drop_text)

/* Makes each large block, such as a page of a list, go back to the system when it is freed.
 * Otherwise the C library soon takes such blocks from the heap, where they leave holes in a
 * long-running process. */
void alloc_map_large_blocks(void);
/* Makes the heap use huge pages, if the system has them. It is for a process that fills its heap
 * and then ends, and saves about a quarter of the core's time in bench/simulate.py's smaller runs.
 */
void alloc_use_huge_pages(void);

/* Aborts if a library's constructor returned NULL. */
void *must(void *pointer) __attribute__((returns_nonnull));
void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xreallocarray(void *pointer, size_t count, size_t size) __attribute__((returns_nonnull));
/* Returns NULL if `text` is NULL. */
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t size) __attribute__((returns_nonnull));
char *xasprintf(const char *format, ...) PRINTF(1, 2) __attribute__((returns_nonnull));
char *xvasprintf(const char *format, va_list args) PRINTF(1, 0) __attribute__((returns_nonnull));

/* For memory that will soon be read and is likely cold. It saves a fifth of a placement's time. */
static inline void prefetch(const void *memory, size_t size)
{
    for (size_t i = 0; memory && i < size; i += 64)
        __builtin_prefetch((const char *)memory + i);
}

static inline void drop_text(char **text)
{
    free(*text);
}

static inline int first_difference(const int *orders, size_t count)
{
    size_t at = 0;
    while (at + 1 < count && !orders[at])
        at++;
    return orders[at];
}
