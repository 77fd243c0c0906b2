#include "base/alloc.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

void alloc_map_large_blocks(void)
{
#ifdef M_MMAP_THRESHOLD
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    /* Or the heap would shrink and grow again with each window of writes. */
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}

void *must(void *pointer)
{
    if (!pointer) {
        fputs("monoq: out of memory\n", stderr);
        abort();
    }
    return pointer;
}

void *xmalloc(size_t size)
{
    return must(malloc(MAX(size, 1)));
}

void *xcalloc(size_t count, size_t size)
{
    return must(calloc(MAX(count, 1), size));
}

void *xreallocarray(void *pointer, size_t count, size_t size)
{
    return must(reallocarray(pointer, MAX(count, 1), size));
}

char *xstrdup(const char *text)
{
    return text ? must(strdup(text)) : NULL;
}

char *xstrndup(const char *text, size_t size)
{
    return must(strndup(text, size));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return must(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
